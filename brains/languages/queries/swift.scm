(class_declaration declaration_kind: "extension" name: (_) @owner body: (_) @scope)
(class_declaration declaration_kind: ["class" "actor"] name: (_) @name body: (_) @scope) @definition.class
[
  (class_declaration declaration_kind: ["struct" "enum"] name: (_) @name body: (_) @scope)
  (protocol_declaration name: (_) @name body: (_) @scope)
  (typealias_declaration (type_identifier) @name)
  (associatedtype_declaration (type_identifier) @name)
] @definition.type

(protocol_function_declaration "func" . name: _ @name) @definition.function @signature
[
  (function_declaration "func" . name: _ @name)
  (init_declaration "init" @name)
  (deinit_declaration "deinit" @name)
  (subscript_declaration "subscript" @name)
] @definition.function

[
  (property_declaration (pattern (simple_identifier) @name))
  (protocol_property_declaration (pattern (simple_identifier) @name))
] @definition.value
(enum_entry name: (simple_identifier) @name) @definition.constant

; References

[(simple_identifier) (type_identifier)] @reference
(navigation_expression target: (_) @qualifier (navigation_suffix (simple_identifier)))
(prefix_expression "." (simple_identifier) @member)
[(call_expression . (_) @reference.call) (constructor_expression . (_) @reference.call)]
[(value_argument_label) @ignore (parameter external_name: (_) @ignore)]

[(function_declaration) (protocol_function_declaration) (init_declaration) (lambda_literal)] @local.scope
(parameter name: (simple_identifier) @local.data (user_type)? @local.type)
(lambda_parameter (simple_identifier) @local.data)
(property_declaration
  (pattern (simple_identifier) @local.data) (type_annotation)? @local.type value: (_)? @local.value)

((import_declaration (identifier) @import.module) @import (#set! name "*"))
