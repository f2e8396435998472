; What C++ adds to c.scm.

(class_specifier) @hook.record

[(alias_declaration name: (_) @name) (concept_definition name: (_) @name)] @definition.type

(template_declaration) @wrapper

(namespace_definition) @scope
