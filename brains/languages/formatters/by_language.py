"""The grammar of each language that Gardener parses."""

from brains.languages.formatters import c_family, go, javascript, python, ruby, rust

GRAMMARS = {
    "python": python.GRAMMAR,
    "javascript": javascript.GRAMMAR,
    "typescript": javascript.GRAMMAR,
    "tsx": javascript.GRAMMAR,
    "go": go.GRAMMAR,
    "rust": rust.GRAMMAR,
    "ruby": ruby.GRAMMAR,
    "c": c_family.NATIVE,
    "cpp": c_family.NATIVE,
    "java": c_family.MANAGED,
    "csharp": c_family.MANAGED,
}
