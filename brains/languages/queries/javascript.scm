; What JavaScript adds to ecmascript.scm.

(field_definition property: (_) @key value: (_)? @hook.binding) @definition.value

; References

(formal_parameters (identifier) @local)
