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

; References

(identifier) @reference
(attribute object: (_) @qualifier)
(call function: (_) @reference.call)
(decorator [(identifier) (attribute)] @reference.call)
(keyword_argument name: (_) @ignore)

[
  (function_definition) (lambda) (list_comprehension) (set_comprehension)
  (dictionary_comprehension) (generator_expression)
] @local.scope
(parameters (identifier) @local)
(lambda_parameters (identifier) @local)
(typed_parameter (identifier) @local type: (_) @local.type)
(default_parameter name: (_) @local value: (_) @local.value)
(typed_default_parameter name: (_) @local type: (_) @local.type value: (_) @local.value)
(assignment left: (identifier) @local type: (_)? @local.type right: (_)? @local.value)
(named_expression name: (_) @local value: (_) @local.value)
(as_pattern . (_) @local.value alias: (as_pattern_target (identifier) @local))
[
  (for_statement left: (identifier) @local)
  (for_in_clause left: (identifier) @local)
  (pattern_list (identifier) @local)
  (tuple_pattern (identifier) @local)
  (list_splat_pattern (identifier) @local)
  (dictionary_splat_pattern (identifier) @local)
]

(import_statement
  name: [
    (dotted_name) @import.module
    (aliased_import name: (_) @import.module alias: (_) @import.alias)
  ]) @import
(import_from_statement
  module_name: (_) @import.module
  [
    name: (dotted_name) @import.name
    (aliased_import name: (_) @import.name alias: (_) @import.alias)
    (wildcard_import) @import.name
  ]) @import
