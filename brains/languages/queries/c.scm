; C, and all of it that C++ shares.

; These names lie inside declarators, which nest to any depth.
(function_definition) @hook.function
(type_definition) @hook.typedef
[(struct_specifier) (union_specifier) (enum_specifier)] @hook.record
[(declaration) (field_declaration)] @hook.declaration

[(enumerator name: (_) @name) (preproc_def name: (_) @name)] @definition.constant
(preproc_function_def name: (_) @name) @definition.function

(linkage_specification) @wrapper

[
  (declaration_list) (labeled_statement)
  (preproc_if) (preproc_ifdef) (preproc_elif) (preproc_elifdef) (preproc_else)
] @scope

; References

[(identifier) (type_identifier)] @reference
(field_expression argument: (_) @qualifier field: (field_identifier) @reference)
(call_expression function: (_) @reference.call)

[(function_definition) (compound_statement)] @local.scope
(parameter_declaration
  type: (_) @local.type
  declarator: [(identifier) @local (pointer_declarator declarator: (identifier) @local)])
(declaration
  type: (_) @local.type
  declarator: [
    (identifier) @local
    (pointer_declarator declarator: (identifier) @local)
    (init_declarator
      declarator: [(identifier) @local (pointer_declarator declarator: (identifier) @local)])
  ])

((preproc_include path: (_) @import.module) (#set! name "*"))
