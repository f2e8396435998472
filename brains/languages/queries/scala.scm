[
  (class_definition name: (_) @name body: (_)? @scope)
  (object_definition name: (_) @name body: (_)? @scope)
] @definition.class
[
  (trait_definition name: (_) @name body: (_)? @scope)
  (enum_definition name: (_) @name body: (_) @scope)
  (type_definition name: (_) @name)
] @definition.type
(package_object name: (_) @name body: (_) @scope) @definition.module

(function_definition name: (_) @name) @definition.function
(function_declaration name: (_) @name) @definition.function @signature

[
  (val_definition pattern: (identifier) @name) (var_definition pattern: (identifier) @name)
  (val_declaration name: (_) @name) (var_declaration name: (_) @name)
  (given_definition name: (_) @name)
] @definition.value
[(simple_enum_case name: (_) @name) (full_enum_case name: (_) @name)] @definition.constant

(package_clause body: (_) @scope)
[(enum_case_definitions) (extension_definition)] @scope

; References

[(identifier) (type_identifier)] @reference
[(field_expression value: (_) @qualifier field: (identifier)) (stable_type_identifier . (_) @qualifier)]
(infix_expression left: (_) @qualifier operator: (identifier) @reference.call)
[
  (call_expression function: (_) @reference.call)
  (generic_function function: (_) @reference.call)
  (instance_expression . (_) @reference.call)
]
[(package_identifier) (import_declaration)] @ignore

[(function_definition) (function_declaration) (lambda_expression) (block)] @local.scope
(parameter name: (_) @local type: (_) @local.type)
(lambda_expression parameters: (identifier) @local)
[
  (val_definition pattern: (identifier) @local type: (_)? @local.type value: (_) @local.value)
  (var_definition pattern: (identifier) @local type: (_)? @local.type value: (_) @local.value)
]

; A path has no node of its own, so the module is the statement's text up to its last part.
((import_declaration
  [
    (identifier) @import.name
    (as_renamed_identifier name: (_) @import.name alias: (_) @import.alias)
    (namespace_selectors
      [
        (identifier) @import.name
        (arrow_renamed_identifier name: (_) @import.name alias: (_) @import.alias)
        (as_renamed_identifier name: (_) @import.name alias: (_) @import.alias)
      ])
  ] .) @import.module
  (#set! strip "(?s)^import\\s+|\\.[^.]*$"))
((import_declaration (namespace_wildcard)) @import.module
  (#set! strip "(?s)^import\\s+|\\.[^.]*$")
  (#set! name "*"))
