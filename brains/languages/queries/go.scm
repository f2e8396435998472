(function_declaration name: (_) @name) @definition.function

(method_declaration
  receiver: (parameter_list (parameter_declaration type: (_) @owner))
  name: (_) @name) @definition.method
(method_declaration name: (_) @name) @definition.method

(method_elem name: (_) @name) @definition.method @signature

[
  (type_spec name: (_) @name type: (_) @scope)
  (type_alias name: (_) @name type: (_) @scope)
] @definition.type

((const_spec (identifier) @name) @definition.constant (#not-eq? @name "_"))
([(var_spec name: (_) @name) (field_declaration name: (_) @name)] @definition.variable
  (#not-eq? @name "_"))

; In a group, each name spans its own line. Alone, it takes in the keyword.
[(type_declaration "(") (const_declaration "(") (var_spec_list) (field_declaration_list)] @scope
[(type_declaration) (const_declaration) (var_declaration)] @wrapper
