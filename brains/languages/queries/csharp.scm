[
  (class_declaration name: (_) @name body: (_)? @scope)
  (record_declaration name: (_) @name body: (_)? @scope)
] @definition.class

[
  (struct_declaration name: (_) @name body: (_)? @scope)
  (interface_declaration name: (_) @name body: (_)? @scope)
  (enum_declaration name: (_) @name body: (_)? @scope)
  (delegate_declaration name: (_) @name)
] @definition.type

[
  (method_declaration name: (_) @name !body)
  (constructor_declaration name: (_) @name !body)
  (local_function_statement name: (_) @name !body)
] @definition.function @signature

[
  (method_declaration name: (_) @name)
  (constructor_declaration name: (_) @name)
  (local_function_statement name: (_) @name)
] @definition.function

((destructor_declaration name: (_) @name) @definition.method (#set! format "~{}"))
((indexer_declaration "this" @name) @definition.method (#set! format "{}[]"))
((operator_declaration operator: _ @name) @definition.method (#set! format "operator{}"))
((conversion_operator_declaration type: (_) @name) @definition.method
  (#set! strip "(?s).*\\.")
  (#set! format "operator {}"))

[(property_declaration name: (_) @name) (event_declaration name: (_) @name)] @definition.variable

[
  (field_declaration
    (modifier "const")
    (variable_declaration (variable_declarator name: (_) @name)))
  (enum_member_declaration name: (_) @name)
] @definition.constant

[
  (field_declaration (variable_declaration (variable_declarator name: (_) @name)))
  (event_field_declaration (variable_declaration (variable_declarator name: (_) @name)))
] @definition.value

[
  (namespace_declaration) (file_scoped_namespace_declaration) (declaration_list)
  (global_statement) (extension_declaration) (extension_body)
] @scope

; References

(identifier) @reference
[
  (member_access_expression expression: _ @qualifier)
  (conditional_access_expression condition: (_) @qualifier [(member_binding_expression) (invocation_expression)])
  (qualified_name qualifier: (_) @qualifier)
]
(member_binding_expression name: (identifier) @member)
[
  (invocation_expression function: (_) @reference.call)
  (invocation_expression function: (generic_name (identifier) @reference.call))
  (invocation_expression function: (_ name: (generic_name (identifier) @reference.call)))
  (object_creation_expression type: [(generic_name (identifier) @reference.call) (_) @reference.call])
]
[
  (argument name: (_) @ignore)
  (namespace_declaration name: (_) @ignore)
  (file_scoped_namespace_declaration name: (_) @ignore)
]

[(method_declaration) (constructor_declaration) (lambda_expression) (block)] @local.scope
(parameter type: (_)? @local.type name: (_) @local)
(variable_declaration type: (implicit_type) (variable_declarator name: (_) @local (_) @local.value .))
((variable_declaration type: (_) @local.type (variable_declarator name: (_) @local))
  (#not-eq? @local.type "var"))

(using_directive name: (_) @import.alias (_) @import.path) @import
((using_directive !name [(identifier) (qualified_name)] @import.module) @import (#set! name "*"))
