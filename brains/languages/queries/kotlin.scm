(class_declaration "interface" name: (_) @name (class_body)? @scope) @definition.type
(class_declaration name: (_) @name (enum_class_body) @scope) @definition.type
[
  (class_declaration name: (_) @name (class_body)? @scope)
  (object_declaration name: (_) @name (class_body)? @scope)
] @definition.class
(class_declaration name: (_) @owner (primary_constructor (class_parameters) @scope))
(type_alias type: (_) @name) @definition.type

(function_declaration (user_type) @owner . name: (_) @name) @definition.function
(function_declaration name: (_) @name (function_body)) @definition.function
(function_declaration name: (_) @name) @definition.function @signature
(secondary_constructor "constructor" @name) @definition.function

(property_declaration (variable_declaration . (identifier) @name)) @definition.value
(class_parameter ["val" "var"] . (identifier) @name) @definition.variable
(enum_entry (identifier) @name) @definition.constant

(companion_object (class_body) @scope)

; References

(identifier) @reference
(navigation_expression . (_) @qualifier (identifier))
[(call_expression . (_) @reference.call) (constructor_invocation . (_) @reference.call)]
(infix_expression . (_) . (identifier) @reference.call)
[(package_header) (import)] @ignore
(value_argument . (identifier) @ignore "=")

[(function_declaration) (secondary_constructor) (lambda_literal) (block)] @local.scope
(parameter . (identifier) @local.data . (_) @local.type)
(variable_declaration . (identifier) @local.data (user_type)? @local.type)
(property_declaration (variable_declaration . (identifier) @local.data) (call_expression) @local.value)

(import (qualified_identifier) @import.module "*" @import.name)
((import (qualified_identifier) @import.path (identifier)? @import.alias) @_all
  (#not-match? @_all "[*]"))
