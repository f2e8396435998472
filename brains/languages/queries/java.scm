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

; References

[(identifier) (type_identifier)] @reference
[
  (method_invocation object: (_) @qualifier) (field_access object: (_) @qualifier)
  (method_reference . (_) @qualifier (identifier)) (scoped_type_identifier . (_) @qualifier)
]
(method_invocation name: (_) @reference.call)
(object_creation_expression type: [(generic_type . (_) @reference.call) (_) @reference.call])
(package_declaration) @ignore

[(method_declaration) (constructor_declaration) (lambda_expression)] @local.scope
[
  (formal_parameter type: (_) @local.type name: (_) @local.data)
  (local_variable_declaration type: (_) @local.type (variable_declarator name: (_) @local.data))
  (enhanced_for_statement type: (_) @local.type name: (_) @local.data)
  (lambda_expression parameters: (identifier) @local.data)
]

(import_declaration (scoped_identifier) @import.path .) @import
(import_declaration (_) @import.module (asterisk) @import.name) @import
