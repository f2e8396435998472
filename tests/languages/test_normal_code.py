"""What a formatter may change keeps a form; any real edit changes it."""

import pytest

from brains.languages.forms import Document
from brains.languages.syntax import FormatterRules

# Each case is put where its language allows statements.
FRAMES = {
    "go": "package p\nfunc f() {{\n{}\n}}\n",
    "rs": "fn f() {{\n{}\n}}\n",
    "c": "void f() {{\n{}\n}}\n",
    "cpp": "void f() {{\n{}\n}}\n",
    "java": "class A {{ void f() {{\n{}\n}} }}\n",
    "cs": "class A {{ void F() {{\n{}\n}} }}\n",
}

SAME = [
    ("py", "x = f(a,b)  # why", "x = f(\n    a,\n    b,\n)"),
    ("py", "def f():\n  'Old.'\n  return 1", 'def f():\n    """New."""\n    return (1)'),
    ("py", "a = 1; b = 2;", "a = 1\nb = 2"),
    ("py", "x = a + \\\n  b * c", "x = (a + (b * c))"),
    ("py", "x = (a + b) + c", "x = a + b + c"),
    ("py", "for (a, b) in (c, d): pass", "for a, b in c, d:\n    pass"),
    ("py", "x = a,", "x = (a,)"),
    ("py", "x[(a, b)]", "x[a, b,]"),
    ("py", "x[(a,)]", "x[a,]"),
    ("py", "class A(): pass", "class A: pass"),
    ("py", "f((a for a in b))", "f(a for a in b)"),
    ("py", "with a as b, c: pass", "with (\n  a as b,\n  c,\n): pass"),
    ("py", "with a as b: pass", "with (a as b): pass"),
    ("py", "with a: pass", "with (a,): pass"),
    ("py", "from a import b", "from a import (\n  b,\n)"),
    ("py", "import b\nfrom a import y, x\nz", "from a import (x, y)\n\nimport b\nz"),
    ("py", "x = u'it\\'s' ' \\x41'", 'x = "it\'s A"'),
    ("py", "x = R'\\d', '\\N{BULLET}'", "x = '\\\\d', '•'"),
    ("py", "x = 'a{' f'{b+1:>3}' 'c'", 'x = F"a{{{b + 1:>3}c"'),
    ("py", "x = 0XFF, 1_000, 1E5, .5, 1., 2J", "x = 255, 1000, 100000.0, 0.50, 1.0, 2j"),
    ("py", "x: A | B[c] | D = 1", "x: (\n  A\n  | B[c]\n  | D\n) = 1"),
    ("py", "x: A[b, C[d]] | None = 1", "x: (A[b, C[d]] | None) = 1"),
    ("py", "x = await (a) ** 2", "x = (await a) ** 2"),
    ("py", "match x:\n case (a, b): pass", "match (x):\n case a, b: pass"),
    ("js", 'f(\'a\', "b\\"")', 'f("a", \'b"\',);'),
    ("js", "x = {'a': 1, '2': 0XA, 'b'() {}}", "x = { a: 1.0, 2: 0xa, b() {}, };"),
    ("js", "f(x => x, async y => y)", "f((x) => x, async (y) => y)"),
    ("js", "x = new A, y = /a/ig", "(x = new A()), (y = /a/gi);"),
    ("js", "x = a && (b && c) || d % e * f", "x = (a && b && c) || (d % e) * f"),
    ("js", "(function () {}());;", "(function () {})()"),
    ("js", "class A { a = 1;; b() {}; }", "class A {\n a = 1\n b() {}\n}"),
    ("js", "do {} while ((a = b));", "do {} while (a = b)"),
    ("js", "for (a; b; c) d", "for (a; b; c) d;"),
    ("jsx", "x = <a b='c'>one two <b/></a>", 'x = (<a b="c">\n  one\n  two{" "}\n  <b />\n</a>);'),
    ("ts", "type A = 'a' | 'b'", 'type A =\n  | "a"\n  | "b";'),
    ("ts", "interface A { a: 1, 'b': 2 }", "interface A {\n a: 1;\n b: 2;\n}"),
    ("ts", "enum A { 'a', 'b' = 1 }", "enum A { a, b = 1, }"),
    ("tsx", "f = <T,>(x: T) => g(y => y)", "f = <T,>(x: T,) => g((y) => y);"),
    ("go", "if (a) { x := []int{1,2}; g(x) }", "if a {\nx := []int{\n1,\n2,\n}\ng(x)\n}"),
    ("go", "x := 0XFF + len(`a\\b`)", 'x := 0xFF + len("a\\\\b")'),
    ("go", "for ; a; {}", "for a {}"),
    ("go", "x := func() (int) {}", "x := func() int {}"),
    ("go!", 'package p\nimport ("b"; "a")', 'package p\n\nimport (\n"a"\n"b"\n)'),
    ("rs", "g(|x| x + 1)", "g(|x| {\n x + 1\n},)"),
    ("rs", "match x { A => a, | B | C => { b }, }", "match x { A => { a } B | C => b }"),
    ("rs", "match x { A => return 1, }", "match x { A => { return 1; } }"),
    ("rs", "assert!(g(a, |x| x), vec!(1));", "assert!(g(a, |x| { x },), vec!(1),);"),
    ("rs", 'g(r#"a"b"#, "c\\\n   d", 1_0u8)', 'g("a\\"b", "cd", 10u8)'),
    ("rs", "use b::{y, x}; #[cfg(t)] use a::{z};", "#[cfg(t)] use a::z; use b::{x, y,};"),
    ("rs!", "fn f<T>(a: T) where T: A {}", "/// Doc.\nfn f<T,>(a: T,)\nwhere\n T: A,\n{}"),
    ("c", 'return (g("a b", - 1, 0XFul));', 'return g("a " /* c */ "b", -1, 0xfUL);'),
    ("c", "int a[] = {1,2};", "int a[] = {\n1,\n2,\n};"),
    ("c!", "#define A(x) g(x,1)\n", "#  define A(x) \\\n  g(x, 1) // why\n"),
    ("c!", "#include <b>\n#include <a>\nint x;", "#include <a>\n#include <b>\nint x;"),
    ("cpp", "a<b<c> > d = (e);", "a<b<c>> d = e;"),
    ("java", 'g((x) -> "a b" + x, 1l);', 'g(x -> "a " + "b" + x, 1L);'),
    ("java", 'g("a b");', 'g("a "\n + "b");'),
    ("java", 'g("""\n  a\n  """);', 'g("""\n      a\n      """);'),
    ("java!", "import b.B; import a.A; class C {}", "import a.A;\nimport b.B;\nclass C {}"),
    ("cs", 'G((x) => (x), new[] {1,}, $"{a+b}");', 'G(x => x, new[] { 1 }, $"{a + b}");'),
    ("cs!", "class A {\n/// <b>Old.</b>\nint b; }", "class A {\n/** New. */\nint b; }"),
    ("rb", "x = <<-E\na\nE\n", "x = <<~E\n  a\nE\n"),
    ("rb", "puts 'a', :b => 1", 'puts("a", b: 1)'),
    ("rb", "a.each { |b| c; d }", "a.each do |b|\n  c\n  d\nend"),
    ("rb", "def f a; if (a) then %w[b c] end end", "def f(a)\n if a\n  ['b', 'c']\n end\nend"),
    ("rb", "x = <<~E\n  a\n   b\nE\n", "x = <<~E\n    a\n     b\n  E\n"),
]

DIFFERENT = [
    ("py", "x = (a,)", "x = (a)"),
    ("py", "x[a,]", "x[a]"),
    ("py", "(a,) = x", "(a) = x"),
    ("py", "f((a, b))", "f(a, b)"),
    ("py", "x = (a, b), c", "x = a, (b, c)"),
    ("py", "x = ()", "x = ((),)"),
    ("py", "assert (a, b)", "assert a, b"),
    ("py", "x = (a + b) * c", "x = a + b * c"),
    ("py", "x = a - (b - c)", "x = a - b - c"),
    ("py", "x = (a ** b) ** c", "x = a ** b ** c"),
    ("py", "x = (a < b) < c", "x = a < b < c"),
    ("py", "x = (-a).b", "x = -a.b"),
    ("py", "x = (await a).b", "x = await a.b"),
    ("py", "x = await (a ** 2)", "x = await a ** 2"),
    ("py", "x = (lambda: a)()", "x = lambda: a()"),
    ("py", "if a:\n  b\n  c", "if a:\n  b\nc"),
    ("py", "if a:\n if b: c\n else: d", "if a:\n if b: c\nelse: d"),
    ("py", "x = 1", "x = 1.0"),
    ("py", "x = 'a'", "x = b'a'"),
    ("py", "x = 'a'", "x = a"),
    ("py", "x = '{a}'", "x = f'{a}'"),
    ("py", "x = r'\\n'", "x = '\\n'"),
    ("py", "x = 'a b'", "x = 'a  b'"),
    ("py", "x = 'a', 'b'", "x = 'a' 'b'"),
    ("py", "x = f'{a:>3}'", "x = f'{a: >3}'"),
    ("py", "x = f'{a=}'", "x = f'{a = }'"),
    ("py", "def f():\n f'{a}'", "def f():\n f'{b}'"),
    ("py", "def f():\n import a\n import b", "def f():\n import b\n import a"),
    ("py", "import a\nx\nimport b", "import b\nx\nimport a"),
    ("js", "x = [a,,b]", "x = [a,b]"),
    ("js", "x = [a,,]", "x = [a,]"),
    ("js", "x = [,]", "x = []"),
    ("js", "for (a;;) b", "for (;a;) b"),
    ("js", "for (;a;) b", "for (;;a) b"),
    ("js", "if (a); b", "if (a) b"),
    ("js", "function f() { return\na }", "function f() { return a }"),
    ("js", "(a?.b).c", "a?.b.c"),
    ("js", "new (a())", "new a()"),
    ("js", "(new a).b", "new a.b"),
    ("js", "f((a, b))", "f(a, b)"),
    ("js", "f = () => ({a})", "f = () => {a}"),
    ("js", "x = {a: 'b'}", "x = {a: b}"),
    ("js", "x = `a ${b}`", "x = `a  ${b}`"),
    ("js", "x = '\\0'", "x = '\\\\0'"),
    ("js", "import 'a'; import 'b'", "import 'b'; import 'a'"),
    ("jsx", "x = <a><b/> <c/></a>", "x = <a><b/>\n<c/></a>"),
    ("ts", "type A = (B | C)[]", "type A = B | C[]"),
    ("ts", "type A = (() => B) | C", "type A = () => B | C"),
    ("ts", "type A = `a ${B}`", "type A = `a${B}`"),
    ("ts", "type A = (typeof b)[number]", "type A = typeof b"),
    ("go", "for a(); ; {}", "for ; ; a() {}"),
    ("go", "x := (*a).b", "x := *a.b"),
    ("go", "x := ' '", "x := '\\t'"),
    ("go", "x := 010", "x := 10"),
    ("go!", "//go:build linux\npackage p", "//go:build darwin\npackage p"),
    ("go!", 'package p\n// #define A 1\nimport "C"', 'package p\n// #define A 2\nimport "C"'),
    ("rs", "g()", "g();"),
    ("rs", "g(|x| { h(x) })", "g(|x| { h(x); })"),
    ("rs", "let x = (a,);", "let x = (a);"),
    ("rs", "let (a,) = x;", "let (a) = x;"),
    ("rs", "let x: (A,);", "let x: (A);"),
    ("rs", "m!((a,));", "m!((a));"),
    ("rs", "g([a; 2], vec![a; 2])", "g([a; 2], vec![a, 2])"),
    ("rs", "(a.b)()", "a.b()"),
    ("rs", 'g(br"a")', 'g(r"a")'),
    ("rs!", "macro_rules! m { ($($a:expr),*) => {} }", "macro_rules! m { ($($a:expr);*) => {} }"),
    ("rs", "#[cfg(t)] use a; use b;", "use a; #[cfg(t)] use b;"),
    ("c", "for (a;;);", "for (;a;);"),
    ("c", "while (a); b();", "while (a) b();"),
    ("c", "x = (*a)++;", "x = *a++;"),
    ("c", "x = (int)(a + b);", "x = (int)a + b;"),
    ("c", "int (*a)[2];", "int *a[2];"),
    ("c", "x = 1u;", "x = 1;"),
    ("c!", "#define A(x) x\n", "#define A (x) x\n"),
    ("c!", '#define A "a b"\n', '#define A "a  b"\n'),
    ("c!", "#define A (1 + 2)\n", "#define A 1 + 2\n"),
    ("c!", "#ifdef A\nint x;\n#endif\n", "#ifndef A\nint x;\n#endif\n"),
    ("cpp", 'g(R"(a b)");', 'g(R"(a  b)");'),
    ("java", 'g(a + ("b" + c));', 'g(a + "b" + c);'),
    ("java", "g(((A) b).c);", "g((A) b.c);"),
    ("cs", "int[,] a;", "int[] a;"),
    ("cs", 'G($"{a:x}");', 'G($"{a:y}");'),
    ("cs", "G((a?.b).c);", "G(a?.b.c);"),
    ("rb", "x = '#{a}'", 'x = "#{a}"'),
    ("rb", "x = '\\n'", 'x = "\\n"'),
    ("rb", "x = {'a' => 1}", "x = {'a': 1}"),
    ("rb", "f a { b }", "f a do b end"),
    ("rb", "f -1", "f - 1"),
    ("rb", "f [1]", "f[1]"),
    ("rb", "super", "super()"),
    ("rb", "f { |a,| a }", "f { |a| a }"),
    ("rb", "x = <<-E\n  a\nE\n", "x = <<-E\n    a\nE\n"),
    ("rb", "# frozen_string_literal: true\na", "a"),
]


def form(kind, code):
    document = Document(f"a.{kind.rstrip('!')}", FRAMES.get(kind, "{}").format(code))
    assert not document.broken(), code
    return document.form()


@pytest.mark.parametrize(("kind", "before", "after"), SAME)
def test_formatting_is_no_change(kind, before, after):
    assert form(kind, before).tokens == form(kind, after).tokens
    assert form(kind, before).digest == form(kind, after).digest


@pytest.mark.parametrize(("kind", "before", "after"), DIFFERENT)
def test_an_edit_is_a_change(kind, before, after):
    assert form(kind, before).digest != form(kind, after).digest


@pytest.mark.parametrize(
    ("name", "code", "laid_out", "edited"),
    [
        (
            "a.py",
            "if a:\n  b()\n  c()\n",
            "if a :  # why\n\n    b( )\n    # more\n    c()\n",
            "if a:\n  b()\nc()\n",
        ),
        ("a.py", "x = 'a b'", "x='a b'", "x = 'a  b'"),
        (
            "a.js",
            "function f() { return a }",
            "function f(){\nreturn a}",
            "function f(){return\na}",
        ),
        ("a.rb", "a -b\n", "a  -b # why\n", "a - b\n"),
        ("a.go", 'var a = f(" b")', 'var a=f(\n/* c */ " b")', 'var a = f("b")'),
    ],
)
def test_without_rules_nesting_and_strings_count_and_layout_does_not(name, code, laid_out, edited):
    forms = [Document(name, text, FormatterRules()).form() for text in (code, laid_out, edited)]
    assert forms[0] == forms[1] != forms[2]


def test_without_rules_a_span_keeps_its_form_among_other_neighbours():
    method = "def f():\n        return 1"
    old, new = f"class A:\n    {method}\n", f"class A:\n    x = 1\n    {method}\n    y = 2\n"
    document = Document("a.py", old, FormatterRules())
    form = document.form(old.index(method))
    found = Document("a.py", new, FormatterRules()).find(form)
    assert [new[start:end] for start, end in found] == [method]
