[(function_item name: (_) @name) (macro_definition name: (_) @name)] @definition.function
(function_signature_item name: (_) @name) @definition.function @signature

[
  (struct_item name: (_) @name body: (_)? @scope)
  (union_item name: (_) @name body: (_) @scope)
  (enum_item name: (_) @name body: (_) @scope)
  (trait_item name: (_) @name body: (_) @scope)
  (type_item name: (_) @name)
  (associated_type name: (_) @name)
] @definition.type

[
  (const_item name: (_) @name)
  (static_item name: (_) @name)
  (enum_variant name: (_) @name)
] @definition.constant

(field_declaration name: (_) @name) @definition.variable

(mod_item name: (_) @name body: (_) @scope) @definition.module

(impl_item type: (_) @owner body: (_) @scope)

[(foreign_mod_item) (declaration_list)] @scope

(attribute_item) @attribute

(macro_invocation (token_tree) @hook.macro)
(expression_statement (macro_invocation (token_tree) @hook.macro))

; References

[(identifier) (type_identifier)] @reference
(field_expression value: (_) @qualifier field: (_) @reference)
[(scoped_identifier path: (_) @qualifier) (scoped_type_identifier path: (_) @qualifier)]
[
  (call_expression function: (_) @reference.call)
  (generic_function function: (_) @reference.call)
  (macro_invocation macro: (_) @reference.call)
]
; A macro's arguments are mere tokens.
((token_tree (identifier) @reference.call . (token_tree) @_arguments) (#match? @_arguments "^\\("))
(use_declaration) @ignore

[(function_item) (closure_expression) (block)] @local.scope
(parameter pattern: (identifier) @local type: (_) @local.type)
(let_declaration pattern: (identifier) @local type: (_)? @local.type value: (_)? @local.value)
[(closure_parameters (identifier) @local) (for_expression pattern: (identifier) @local)]

((use_declaration
  (visibility_modifier)? @import.export
  argument: [
    (identifier) @import.path (scoped_identifier) @import.path
    (use_wildcard) @import.path (self) @import.path
    (use_as_clause path: (_) @import.path alias: (_) @import.alias)
  ])
  (#set! separator "::"))
((use_declaration
  (visibility_modifier)? @import.export
  argument: (scoped_use_list
    path: (_) @import.module
    list: (use_list [
      (identifier) @import.path (scoped_identifier) @import.path
      (use_wildcard) @import.path (self) @import.path
      (use_as_clause path: (_) @import.path alias: (_) @import.alias)
    ])))
  (#set! separator "::"))
((use_declaration
  (visibility_modifier)? @import.export
  argument: (scoped_use_list
    path: (_) @import.module
    list: (use_list (scoped_use_list
      path: (_) @import.module
      list: (use_list [
        (identifier) @import.path (scoped_identifier) @import.path
        (use_wildcard) @import.path (self) @import.path
        (use_as_clause path: (_) @import.path alias: (_) @import.alias)
      ])))))
  (#set! separator "::"))
