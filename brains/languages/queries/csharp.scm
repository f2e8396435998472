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
  (global_statement)
] @scope
