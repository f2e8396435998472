(class name: (_) @name body: (_)? @scope) @definition.class
(module name: (_) @name body: (_)? @scope) @definition.module

[(method name: (_) @name) (singleton_method name: (_) @name)] @definition.method

[(assignment) (operator_assignment)] @hook.assignment

((call method: (_) @_macro arguments: (argument_list (simple_symbol) @name)) @definition.variable
  (#any-of? @_macro "attr_accessor" "attr_reader" "attr_writer"))

; Macros that define a method by the name of their first argument, most of them Rails'.
((call method: (_) @_macro arguments: (argument_list . (simple_symbol) @name)) @definition.method
  (#any-of? @_macro
    "scope" "has_many" "has_one" "belongs_to" "has_and_belongs_to_many" "enum" "attribute"
    "define_method" "alias_method"))

; private def clear
(call arguments: (_) @scope)

; A block, such as `included do`, gets a chunk. What it defines belongs to the class around it.
(call block: (_)) @definition.block
(call block: (_) @scope)

[
  (body_statement) (block_body) (singleton_class) (begin) (rescue) (ensure)
  (if) (unless) (elsif) (then) (else) (case) (when) (if_modifier) (unless_modifier)
] @scope

; References

[(identifier) (constant)] @reference
[(call receiver: (_) @qualifier method: (_)) (scope_resolution scope: (_) @qualifier)]
(call method: (_) @reference.call)

[(method) (singleton_method) (block) (do_block) (lambda)] @local.scope
(assignment left: (identifier) @local.data right: (_) @local.value)
[
  (method_parameters (identifier) @local.data) (block_parameters (identifier) @local.data)
  (optional_parameter name: (_) @local.data) (keyword_parameter name: (_) @local.data)
]

((call method: (_) @_load arguments: (argument_list . (string) @import.module)) @import
  (#any-of? @_load "require" "require_relative")
  (#set! name "*"))
