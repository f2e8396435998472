; What TypeScript adds to ecmascript.scm.

[
  (function_signature name: (_) @name)
  (method_signature name: (_) @key)
  (abstract_method_signature name: (_) @key)
] @definition.function @signature

(abstract_class_declaration name: (_) @name body: (_) @scope) @definition.class

[
  (interface_declaration name: (_) @name body: (_) @scope)
  (enum_declaration name: (_) @name body: (_) @scope)
  (type_alias_declaration name: (_) @name)
] @definition.type

[
  (internal_module name: (_) @key body: (_)? @scope)
  (module name: (_) @key body: (_)? @scope)
] @definition.module

[
  (public_field_definition name: (_) @key value: (_)? @hook.binding)
  (property_signature name: (_) @key)
] @definition.value

; The members of an enum, with a value and without.
[(enum_assignment name: (_) @name) (property_identifier) @name] @definition.constant

(ambient_declaration) @wrapper

; References

(type_identifier) @reference
(nested_type_identifier module: (_) @qualifier)

[(function_signature) (method_signature) (function_type)] @local.scope
[
  (required_parameter pattern: (identifier) @local type: (_)? @local.type)
  (optional_parameter pattern: (identifier) @local type: (_)? @local.type)
  (variable_declarator name: (identifier) @local type: (_) @local.type)
  (type_parameter name: (_) @local)
]

(import_require_clause (identifier) @import.alias source: (_) @import.module) @import
