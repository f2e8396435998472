; Most bodies define nothing, which their text shows far sooner than their nodes.
((function_definition name: (_) @name body: (_) @scope) @definition.function
  (#set! scope-contains "def |class "))

(class_definition name: (_) @name body: (_) @scope) @definition.class

(type_alias_statement
  left: (type [(identifier) @name (generic_type (identifier) @name)])) @definition.type

(decorated_definition) @wrapper

(expression_statement (assignment left: (identifier) @name)) @definition.value

; a = b = 1
(expression_statement (assignment right: (assignment)) @wrapper)
(assignment left: (identifier) @name) @definition.value
(assignment right: (assignment)) @wrapper

; a, (b, *c) = values
(expression_statement (assignment left: [(pattern_list) (tuple_pattern) (list_pattern)]) @wrapper)
(assignment left: [(pattern_list) (tuple_pattern) (list_pattern)]) @wrapper
[(pattern_list) (tuple_pattern) (list_pattern)] @wrapper
[
  (pattern_list (identifier) @name)
  (tuple_pattern (identifier) @name)
  (list_pattern (identifier) @name)
  (list_splat_pattern (identifier) @name)
] @definition.value

; A loop's own variables are no symbols.
(for_statement [(block) (else_clause) (ERROR)] @scope)

[
  (block) (if_statement) (elif_clause) (else_clause) (while_statement) (with_statement)
  (try_statement) (except_clause) (finally_clause) (match_statement) (case_clause)
] @scope
