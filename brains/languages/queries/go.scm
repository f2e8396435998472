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

; References

[(identifier) (type_identifier) (package_identifier)] @reference
(selector_expression operand: (_) @qualifier field: (_) @reference)
(qualified_type package: (_) @qualifier)
(call_expression function: (_) @reference.call)
(keyed_element . (literal_element (identifier) @member))
(package_clause) @ignore

[
  (function_declaration) (method_declaration) (func_literal) (function_type) (method_elem) (block)
  (if_statement) (for_statement)
] @local.scope
(parameter_declaration name: (_) @local type: (_) @local.type @local.value)
(variadic_parameter_declaration name: (_) @local)
(var_spec name: (_) @local type: (_)? @local.type value: (_)? @local.value)
(short_var_declaration left: (expression_list (identifier) @local) right: (_) @local.value)
(range_clause left: (expression_list (identifier) @local) right: (_) @local.value)

(import_spec !name path: (_) @import.module)
(import_spec name: [(package_identifier) (blank_identifier)] @import.alias path: (_) @import.module) @import
((import_spec name: (dot) path: (_) @import.module) (#set! name "*"))
