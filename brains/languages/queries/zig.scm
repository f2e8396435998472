(function_declaration name: (_) @name body: (_) @scope) @definition.function
(function_declaration name: (_) @name) @definition.function @signature

(variable_declaration
  . (identifier) @name
  [
    (struct_declaration) (enum_declaration) (union_declaration) (opaque_declaration)
    (error_set_declaration)
  ] @scope) @definition.type
((variable_declaration "const" . (identifier) @name) @definition.constant
  (#not-match? @definition.constant "^[^=]*= *@import"))
(variable_declaration "var" . (identifier) @name) @definition.variable
(container_field name: (identifier) @name) @definition.variable

(test_declaration) @definition.block

; A generic type is a function that returns one.
(expression_statement (return_expression [(struct_declaration) (union_declaration)] @scope))

; References

(identifier) @reference
(field_expression object: (_) @qualifier)
(field_expression !object member: (_) @member)
(call_expression function: (_) @reference.call)

[(function_declaration) (block)] @local.scope
(parameter name: (_) @local type: (_) @local.type)
(variable_declaration ["const" "var"] . (identifier) @local (_) @local.value .)
(payload (identifier) @local)

((variable_declaration
  "pub"? @import.export
  (identifier) @import.alias
  [
    (builtin_function (builtin_identifier) @_load (arguments (string) @import.module))
    (field_expression
      object: (builtin_function (builtin_identifier) @_load (arguments (string) @import.module))
      member: (_) @import.name)
  ]) @import
  (#eq? @_load "@import"))
