; What JavaScript and TypeScript share.

[
  (function_declaration name: (_) @name body: (_) @scope)
  (generator_function_declaration name: (_) @name body: (_) @scope)
  (method_definition name: (_) @key body: (_) @scope)
] @definition.function

(class_declaration name: (_) @name body: (_) @scope) @definition.class

(lexical_declaration
  kind: "const"
  (variable_declarator name: (identifier) @name value: (_)? @hook.variable)) @definition.constant

[
  (lexical_declaration
    kind: "let"
    (variable_declarator name: (identifier) @name value: (_)? @hook.variable))
  (variable_declaration (variable_declarator name: (identifier) @name value: (_)? @hook.variable))
] @definition.value

; An object's functions are symbols, at any depth. Its data is not.
(pair key: (_) @key value: (_) @hook.binding)

(assignment_expression left: (_) @name right: (_) @hook.assignment) @definition.value
(export_statement value: (_) @hook.default_export)
(call_expression) @hook.call

[(export_statement) (expression_statement)] @wrapper

(decorator) @attribute

[
  (statement_block) (if_statement) (else_clause) (try_statement) (catch_clause) (finally_clause)
  (parenthesized_expression) (unary_expression)
] @scope
