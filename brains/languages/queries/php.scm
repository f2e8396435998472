(class_declaration name: (_) @name body: (_) @scope) @definition.class

[
  (interface_declaration name: (_) @name body: (_) @scope)
  (trait_declaration name: (_) @name body: (_) @scope)
  (enum_declaration name: (_) @name body: (_) @scope)
] @definition.type

(method_declaration name: (_) @name !body) @definition.function @signature
[(function_definition name: (_) @name) (method_declaration name: (_) @name)] @definition.function

[(const_declaration (const_element . (name) @name)) (enum_case name: (_) @name)] @definition.constant
((expression_statement
  (function_call_expression
    function: (name) @_define
    arguments: (arguments . (argument (_ (string_content) @name))))) @definition.constant
  (#eq? @_define "define"))

(property_declaration (property_element name: (variable_name (name) @name))) @definition.variable
(method_declaration parameters: (formal_parameters (property_promotion_parameter)) @scope)
(property_promotion_parameter name: (variable_name (name) @name)) @definition.variable

[(namespace_definition) (compound_statement) (if_statement) (else_clause) (else_if_clause)] @scope

; References

(name) @reference
[
  (member_call_expression object: (_) @qualifier name: (name))
  (nullsafe_member_call_expression object: (_) @qualifier name: (name))
  (member_access_expression object: (_) @qualifier name: (name))
  (nullsafe_member_access_expression object: (_) @qualifier name: (name))
  (scoped_call_expression scope: (_) @qualifier name: (name))
  (class_constant_access_expression . (_) @qualifier)
  (qualified_name (namespace_name) @qualifier)
]
[
  (function_call_expression function: (_) @reference.call)
  (member_call_expression name: (_) @reference.call)
  (nullsafe_member_call_expression name: (_) @reference.call)
  (scoped_call_expression name: (_) @reference.call)
  (object_creation_expression [(name) (qualified_name)] @reference.call)
]
[(variable_name) (namespace_name) (namespace_use_declaration)] @ignore
(argument name: (_) @ignore)

[(function_definition) (method_declaration) (anonymous_function) (arrow_function)] @local.scope
(simple_parameter type: (_) @local.type name: (_) @local)
(assignment_expression left: (variable_name) @local right: (_) @local.value)

((namespace_use_declaration
  (namespace_use_clause . (_) @import.path alias: (_)? @import.alias))
  (#set! separator "\\"))
((namespace_use_declaration
  (namespace_name) @import.module
  body: (_ (namespace_use_clause . (_) @import.path alias: (_)? @import.alias)))
  (#set! separator "\\"))
