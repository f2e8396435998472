[
  (class_declaration name: (_) @name body: (_) @scope)
  (record_declaration name: (_) @name body: (_) @scope)
] @definition.class

[
  (interface_declaration name: (_) @name body: (_) @scope)
  (enum_declaration name: (_) @name body: (_) @scope)
  (annotation_type_declaration name: (_) @name body: (_) @scope)
] @definition.type

[
  (method_declaration name: (_) @name !body)
  (annotation_type_element_declaration name: (_) @name)
] @definition.function @signature

[
  (method_declaration name: (_) @name)
  (constructor_declaration name: (_) @name)
  (compact_constructor_declaration name: (_) @name)
] @definition.function

[
  (field_declaration (variable_declarator name: (_) @name))
  (constant_declaration (variable_declarator name: (_) @name))
] @definition.value

(enum_constant name: (_) @name body: (_)? @scope) @definition.constant

(enum_body_declarations) @scope
