; What C++ adds to c.scm.

(class_specifier) @hook.record

[(alias_declaration name: (_) @name) (concept_definition name: (_) @name)] @definition.type

(template_declaration) @wrapper

(namespace_definition) @scope

; References

(namespace_identifier) @reference
(qualified_identifier scope: (_) @qualifier)
(field_expression argument: (_) @qualifier field: (template_method name: (_) @reference @reference.call))
[(template_function name: (_) @reference.call) (new_expression type: (_) @reference.call)]

(parameter_declaration type: (_) @local.type declarator: (reference_declarator (identifier) @local))
