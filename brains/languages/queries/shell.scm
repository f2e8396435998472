(function_definition name: (_) @name) @definition.function

(variable_assignment name: (variable_name) @name) @definition.value
(declaration_command) @wrapper

[(if_statement) (elif_clause) (else_clause) (compound_statement) (list)] @scope

; References

(command_name (word) @reference @reference.call)
[(simple_expansion (variable_name) @reference) (expansion (variable_name) @reference)]

(function_definition) @local.scope
(declaration_command "local" (variable_assignment name: (_) @local.data))

((command name: (_) @_load . argument: (_) @import.module)
  (#any-of? @_load "source" ".")
  (#set! name "*"))
