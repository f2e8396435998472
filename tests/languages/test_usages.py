"""The references and imports that a file's reading reports."""

from pathlib import Path

import pytest

from brains.languages.file_types import file_type
from brains.readers.reading import read

FIXTURES = Path(__file__).with_name("fixtures")


def used(path, source=None):
    source = source or (FIXTURES / f"{path}.txt").read_text("utf-8").split("--- symbols")[0]
    parsed = read(file_type(path), source.encode(), with_references=True)
    for each in parsed.references:
        assert each.line == source.count("\n", 0, each.offset) + 1
        assert each.name in source[each.offset :].split()[0]
    return parsed


def spelled(reference):
    """As `qualifier.name`, with `!` for a call."""
    name = ".".join(filter(None, (reference.qualifier, reference.name)))
    return name + "!" * (reference.kind == "call")


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.py", "# a()\nx = 'é b()' f'{c()}'\n'd()'", "c!"),
        (
            "a.py",
            "@wrap\ndef f(g, n=n):\n  g(); h(k=f); os.path.join()",
            "wrap! n h! f os os.path os.path.join!",
        ),
        (
            "a.py",
            "def f(a: Cart | None, b):\n  c = Till(1)\n  a.x(); b.y(); c.z()",
            "Cart Till! Cart().x! ?.y! Till().z!",
        ),
        (
            "a.py",
            "class A:\n def f(self): self.g(); super().f(); A().h()",
            "self.g! super! super().f! A! A().h!",
        ),
        ("a.py", "def f():\n  def g(): pass\n  g()\n  [h for h in i]\n  h()", "g! i h!"),
        ("a.py", "def f():\n  from a import g\n  g = g()\n  g()", "g!"),
        (
            "a.ts",
            "function f(a: Cart) { const b = new Till(); a?.x(); b!.y<T>(`${z()} w()`) }",
            "Cart Till! Cart().x! Till().y! T z!",
        ),
        (
            "a.ts",
            "class A extends B { m() { this.n\n // o()\n .p(); super.m() } }",
            "B this.n this.n.p! super.m!",
        ),
        (
            "a.tsx",
            "function W() { const on = () => 1; return <Row.A b={on}>c()</Row.A> }",
            "Row Row.A! on",
        ),
        ("a.js", "a((g) => g()); g(); x({ h, i: j })", "a! g! x! h j"),
        (
            "a.go",
            "package p\nfunc (c *Cart) F() { till := till.New(); c.G(); till.H(); i(&T{K: 1}) }",
            "Cart till till.New! Cart().G! till.New().H! i! T ?.K",
        ),
        (
            "a.rs",
            "fn f(a: &mut Cart) { a.b(); C::d::<T>(); m!(e(1)) }",
            "Cart Cart().b! C C.d! T m! e!",
        ),
        (
            "A.java",
            "class A { void f(Cart size) { size(); size.b(); new C<D>(); } }",
            "Cart size! Cart().b! C! D",
        ),
        (
            "A.cs",
            "class A { void F() { var a = new Cart(); a.B<int>(); C?.D(); } }",
            "Cart! Cart().B! C C.D!",
        ),
        ("a.cpp", "void f(Cart *a) { a->b(); ns::c(); }", "Cart Cart().b! ns ns.c!"),
        ("a.rb", "def f(a)\n a.b(1); C::D.e; g\nend", "?.b! C C.D C.D.e! g"),
    ],
)
def test_references(path, source, expected):
    assert " ".join(map(spelled, used(path, source).references)) == expected


@pytest.mark.parametrize(
    ("path", "calls"),
    [
        (
            "a.php",
            "define TaxRate this.sum Item().price Base.fee round_up TaxRate().of function_exists",
        ),
        ("a.kt", "Base listOf TaxRate sum Item().price TaxRate().of Cart load"),
        ("a.swift", "items Rate sum Item().price Rate().of"),
        ("a.scala", "List TaxRate sum Item().price TaxRate().of Cart"),
        ("a.sh", "source build version tee cat echo :"),
        ("a.lua", "setmetatable tax.rate self.sum"),
        ("a.ex", "is_list sum TaxRate.apply round"),
        ("a.zig", "Rate.init self.sum round"),
        ("a.vue", "ref defineComponent"),
        ("a.cu", "add"),
    ],
)
def test_calls(path, calls):
    found = [spelled(each) for each in used(path).references if each.kind == "call"]
    assert found == [f"{call}!" for call in calls.split()]


def test_terraform_refers_by_address():
    found = set(map(spelled, used("a.tf").references))
    assert found >= {"var.region", "local.prefix", "aws_ami.base", "aws_sqs_queue.jobs"}


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        (
            "a.py",
            "import a.b, c as d\nfrom ..e import f as g, h\nfrom . import *",
            "a.b|| c||d ..e|f|g ..e|h| .|*|",
        ),
        (
            "a.ts",
            "import a, {b as c, type d} from 'm'; import * as e from 'n'; import 'o'",
            "m|default|a m|b|c m|d| n||e o||",
        ),
        (
            "a.ts",
            "export {a as b} from 'm'; export * from 'n'; export * as c from 'o'",
            "m|a|b+ n|*|+ o||c+",
        ),
        ("a.ts", "export {a as b}; export default function c() {}", "|a|b+ |c|default+"),
        (
            "a.js",
            "const a = require('m'), {b, c: d} = require('n'), e = require('o').f",
            "m||a m|| n|b| n|c|d n|| o|| o|f|e",
        ),
        ("a.go", 'package p\nimport ("a/b"; c "d"; . "e")', "a/b|| d||c e|*|"),
        (
            "a.rs",
            "pub use a::{b as c, d::{e, self}, f::*}; use g::h;",
            "a|b|c+ a::d|e|+ a::d|self|+ a::f|*|+ g|h|",
        ),
        ("A.java", "import a.B; import static c.D.*;", "a|B| c.D|*|"),
        ("A.cs", "using A = B.C; using D.E;", "B|C|A D.E|*|"),
        ("a.c", '#include "a/b.h"\n', "a/b.h|*|"),
        ("a.rb", "require_relative 'a'", "a|*|"),
        ("a.php", None, r"Shop\Tax|Rate|TaxRate Shop|Item| Shop|Stock|Store Shop|round_up|"),
        ("a.kt", None, "shop.tax|Rate|TaxRate shop.stock|*| shop|Item|"),
        ("a.swift", None, "Foundation|*| Shop.Item|*|"),
        ("a.scala", None, "shop.tax|Rate|TaxRate shop.tax|Fee| shop.stock|*| shop|Item|"),
        ("a.sh", None, "./lib/log.sh|*|"),
        ("a.lua", None, "shop.tax||tax shop.setup||"),
        ("a.ex", None, "Shop.Tax|Rate|TaxRate Shop|Item| Shop|Stock| Shop|Fee| Shop.Math|*|"),
        ("a.zig", None, "std||std item.zig|Item|Item+"),
        ("a.tf", None, "./vpc||vpc"),
    ],
)
def test_imports(path, source, expected):
    """Each is `module|name|alias`, with `+` if it is exported again."""
    found = ("|".join(each[:3]) + "+" * each.reexports for each in used(path, source).imports)
    assert " ".join(found) == expected
