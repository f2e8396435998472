[(function_item name: (_) @name) (macro_definition name: (_) @name)] @definition.function
(function_signature_item name: (_) @name) @definition.function @signature

[
  (struct_item name: (_) @name body: (_)? @scope)
  (union_item name: (_) @name body: (_) @scope)
  (enum_item name: (_) @name body: (_) @scope)
  (trait_item name: (_) @name body: (_) @scope)
  (type_item name: (_) @name)
  (associated_type name: (_) @name)
] @definition.type

[
  (const_item name: (_) @name)
  (static_item name: (_) @name)
  (enum_variant name: (_) @name)
] @definition.constant

(field_declaration name: (_) @name) @definition.variable

(mod_item name: (_) @name body: (_) @scope) @definition.module

(impl_item type: (_) @owner body: (_) @scope)

[(foreign_mod_item) (declaration_list)] @scope

(attribute_item) @attribute
