(function_declaration
  name: (method_index_expression table: (_) @owner method: (_) @name)) @definition.method
(function_declaration name: [(identifier) (dot_index_expression)] @name) @definition.function

(assignment_statement
  (variable_list . (_) @name) (expression_list . (function_definition))) @definition.function
(assignment_statement
  (variable_list . (_) @name) (expression_list . (table_constructor) @scope)) @definition.value
((assignment_statement (variable_list [(identifier) (dot_index_expression)] @name) (expression_list) @_value)
  @definition.value
  (#not-match? @_value "^require\\b"))

; A table's functions are symbols. Its data is not.
(field name: (identifier) @name value: (function_definition)) @definition.function

(variable_declaration) @wrapper
(return_statement (expression_list (table_constructor) @scope))
[(block) (if_statement) (elseif_statement) (else_statement) (do_statement)] @scope

; References

(identifier) @reference
[(dot_index_expression table: (_) @qualifier) (method_index_expression table: (_) @qualifier)]
(function_call name: (_) @reference.call)
(field . name: (identifier) @ignore)

[(function_declaration) (function_definition)] @local.scope
(parameters (identifier) @local)
(variable_declaration
  (assignment_statement (variable_list (identifier) @local) (expression_list) @local.value))

((assignment_statement
  (variable_list . (identifier) @import.alias)
  (expression_list
    . (function_call name: (_) @_load arguments: (arguments (string) @import.module)))) @import
  (#eq? @_load "require"))
((chunk (function_call name: (_) @_load arguments: (arguments (string) @import.module)) @import)
  (#eq? @_load "require"))
