(class name: (_) @name body: (_)? @scope) @definition.class
(module name: (_) @name body: (_)? @scope) @definition.module

[(method name: (_) @name) (singleton_method name: (_) @name)] @definition.method

[(assignment) (operator_assignment)] @hook.assignment

((call method: (_) @_macro arguments: (argument_list (simple_symbol) @name)) @definition.variable
  (#any-of? @_macro "attr_accessor" "attr_reader" "attr_writer"))

; private def clear
(call arguments: (_) @scope)

; A block, such as `included do`, gets a chunk. What it defines belongs to the class around it.
(call block: (_)) @definition.block
(call block: (_) @scope)

[
  (body_statement) (block_body) (singleton_class) (begin) (rescue) (ensure)
  (if) (unless) (elsif) (then) (else) (case) (when) (if_modifier) (unless_modifier)
] @scope
