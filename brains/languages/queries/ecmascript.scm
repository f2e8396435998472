; What JavaScript and TypeScript share.

[
  (function_declaration name: (_) @name body: (_) @scope)
  (generator_function_declaration name: (_) @name body: (_) @scope)
  (method_definition name: (_) @key body: (_) @scope)
] @definition.function

(class_declaration name: (_) @name body: (_) @scope) @definition.class

(lexical_declaration
  kind: "const"
  (variable_declarator name: (identifier) @name value: (_)? @hook.variable)) @definition.constant

[
  (lexical_declaration
    kind: "let"
    (variable_declarator name: (identifier) @name value: (_)? @hook.variable))
  (variable_declaration (variable_declarator name: (identifier) @name value: (_)? @hook.variable))
] @definition.value

; An object's functions are symbols, at any depth. Its data is not.
(pair key: (_) @key value: (_) @hook.binding)

(assignment_expression left: (_) @name right: (_) @hook.assignment) @definition.value
(export_statement value: (_) @hook.default_export)
(call_expression) @hook.call

[(export_statement) (expression_statement)] @wrapper

(decorator) @attribute

[
  (statement_block) (if_statement) (else_clause) (try_statement) (catch_clause) (finally_clause)
  (parenthesized_expression) (unary_expression) (return_statement) (object)
] @scope

; References

[(identifier) (shorthand_property_identifier)] @reference
(member_expression object: (_) @qualifier property: (_) @reference)
(call_expression function: (_) @reference.call)
(new_expression constructor: (_) @reference.call)
(decorator [(identifier) (member_expression)] @reference.call)
(shorthand_property_identifier_pattern) @member

[
  (function_declaration) (generator_function_declaration) (function_expression) (arrow_function)
  (generator_function) (method_definition) (statement_block) (for_statement) (for_in_statement)
  (catch_clause)
] @local.scope
(variable_declarator name: (identifier) @local value: (_)? @local.value)
[
  (arrow_function parameter: (_) @local)
  (catch_clause parameter: (identifier) @local)
  (for_in_statement left: (identifier) @local)
  (array_pattern (identifier) @local)
  (rest_pattern (identifier) @local)
  (pair_pattern value: (identifier) @local)
  (assignment_pattern left: (identifier) @local)
  (shorthand_property_identifier_pattern) @local
]
(function_expression name: (_) @ignore)

((import_statement (import_clause (identifier) @import.alias) source: (_) @import.module) @import
  (#set! name "default"))
(import_statement
  (import_clause
    [
      (namespace_import (identifier) @import.alias)
      (named_imports (import_specifier name: (_) @import.name alias: (_)? @import.alias))
    ])
  source: (_) @import.module) @import
(import_statement . source: (_) @import.module)

(export_statement
  (export_clause (export_specifier name: (_) @import.name alias: (_)? @import.alias))
  source: (_) @import.module) @import @import.export
(export_statement
  (export_clause (export_specifier name: (_) @import.name alias: (_)? @import.alias))
  !source) @import @import.export
(export_statement "*" @import.name source: (_) @import.module) @import.export
(export_statement
  (namespace_export (_) @import.alias) source: (_) @import.module) @import @import.export
((export_statement
  "default"
  [value: (identifier) @import.name declaration: (_ name: (_) @import.name)]) @import.export
  (#set! alias "default"))

((variable_declarator
  name: [
    (identifier) @import.alias
    (object_pattern
      [
        (shorthand_property_identifier_pattern) @import.name
        (pair_pattern key: (_) @import.name value: (identifier) @import.alias)
      ])
  ]
  value: [
    (call_expression function: (_) @_load arguments: (arguments . (string) @import.module))
    (await_expression
      (call_expression function: (_) @_load arguments: (arguments . (string) @import.module)))
  ]) @import
  (#any-of? @_load "require" "import"))
((variable_declarator
  name: (identifier) @import.alias
  value: (member_expression
    object: (call_expression function: (_) @_load arguments: (arguments . (string) @import.module))
    property: (_) @import.name)) @import
  (#eq? @_load "require"))
((call_expression function: (_) @_load arguments: (arguments . (string) @import.module))
  (#any-of? @_load "require" "import"))
