; What JSX adds to ecmascript.scm: no definitions.

; References

[(jsx_opening_element name: (_) @reference.call) (jsx_self_closing_element name: (_) @reference.call)]
(jsx_closing_element) @ignore
