; A symbol is named by its address.

((block (identifier) @_block (string_lit (template_literal) @owner) (string_lit (template_literal) @name))
  @definition.type
  (#eq? @_block "resource"))
((block (identifier) @_block (string_lit (template_literal) @owner) (string_lit (template_literal) @name))
  @definition.type
  (#eq? @_block "data")
  (#set! format "data.{}"))
((block (identifier) @_block (string_lit (template_literal) @name)) @definition.variable
  (#eq? @_block "variable")
  (#set! format "var.{}"))
((block (identifier) @owner (string_lit (template_literal) @name)) @definition.module
  (#any-of? @owner "module" "provider" "check"))
((block (identifier) @owner (string_lit (template_literal) @name)) @definition.variable
  (#eq? @owner "output"))
((block (identifier) @name) @definition.module (#eq? @name "terraform"))
((block (identifier) @owner (body) @scope) (#eq? @owner "locals") (#set! strip "s$"))

(attribute . (identifier) @name) @definition.variable
(body) @scope

; References

(get_attr (identifier) @member)
(_ (variable_expr) @qualifier . (get_attr))
((_ (variable_expr) @_data . (get_attr) @qualifier . (get_attr)) (#eq? @_data "data"))

((block
  (identifier) @_block
  (string_lit (template_literal) @import.alias)
  (body (attribute (identifier) @_source (expression) @import.module)))
  (#eq? @_block "module")
  (#eq? @_source "source"))
