((call target: (_) @_def (arguments . (alias) @name) (do_block) @scope) @definition.module
  (#any-of? @_def "defmodule" "defprotocol"))
((call
  target: (_) @_def
  (arguments . (alias) @owner (keywords (pair value: (alias) @name))?)
  (do_block) @scope) @definition.module
  (#eq? @_def "defimpl"))

((call
  target: (_) @_def
  (arguments
    . [
      (identifier) @name
      (call target: (identifier) @name)
      (binary_operator left: [(identifier) @name (call target: (identifier) @name)] operator: "when")
    ])) @definition.function
  (#any-of? @_def
    "def" "defp" "defmacro" "defmacrop" "defguard" "defguardp" "defdelegate" "defn" "defnp"))

((unary_operator operator: "@" operand: (call target: (_) @_about)) @attribute
  (#any-of? @_about "doc" "spec" "impl" "deprecated"))
((unary_operator operator: "@" operand: (call target: (identifier) @name)) @definition.constant
  (#not-match? @name
    "^((module|type)?doc|spec|impl|deprecated|typep?|opaque|(macro)?callback|behaviour|derive|tag)$"))

; A test's case gets a chunk. What a condition defines belongs to the module around it.
((call target: (_) @_macro (do_block)) @definition.block (#any-of? @_macro "test" "setup"))
((call target: (_) @_macro (do_block) @scope) (#any-of? @_macro "describe" "if" "unless"))
(else_block) @scope

; References

[(identifier) (alias)] @reference
(dot left: (_) @qualifier right: (identifier))
[(call target: (_) @reference.call) (binary_operator operator: "|>" right: (identifier) @reference.call)]
((call target: (identifier) @ignore) (#match? @ignore "^(def[a-z]*|doc|moduledoc|spec|alias)$"))
((unary_operator operand: (call target: (_) @_spec (arguments (_ left: (call target: (_) @ignore)))))
  (#eq? @_spec "spec"))

((call
  target: (_) @_alias
  (arguments
    . [(alias) @import.path (dot left: (_) @import.module right: (tuple (alias) @import.path))]
    (keywords (pair value: (alias) @import.alias))?)) @import
  (#eq? @_alias "alias"))
((call target: (_) @_import (arguments . (alias) @import.module)) @import
  (#any-of? @_import "import" "use")
  (#set! name "*"))
