from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brains.readers.code import read_code
from tests.support.readings import chunk_with, reading, spans, text_of

# Each sample comes with its symbols in order, under the first letters of their kinds.
KINDS = {
    "f": "function",
    "m": "method",
    "c": "class",
    "t": "type",
    "mod": "module",
    "k": "constant",
    "v": "variable",
}
SAMPLES = {
    "a.py": (
        """\
import os
LIMIT = RETRIES = 3
low, (high, *rest) = 1, (2, 3)
name: str
type Pair[T] = tuple[T, T]
os.sep = "é"
try:
    from fast import load
except ImportError:
    def load(): ...
if os.name == "nt":
    SEP = ";"
else:
    SEP = ":"
@dataclass
class Cart:
    total = 0
    class Meta:
        ordering = []
    @overload
    def add(self): ...
    async def add(self, item):
        local = 1
        def inner(): ...
""",
        "k:LIMIT k:RETRIES v:low v:high v:rest v:name t:Pair f:load k:SEP k:SEP c:Cart v:Cart.total"
        " c:Cart.Meta v:Cart.Meta.ordering m:Cart.add m:Cart.add f:Cart.add.inner",
    ),
    "a.js": (
        """\
const fs = require("fs");
export const limit = 3, twice = (x) => x * 2;
let count;
export default function () {}
function* ids() { function inner() {} }
class Cart {
  static EMPTY = 0;
  #clear = () => {};
  get total() {}
}
Cart.prototype.add = function () {};
exports.load = async () => {};
module.exports = { save() {}, size: 1 };
const api = { url: "", users: { list: () => [] } };
document.title = "x";
(function ($) {
  function wrapped() {}
})(jQuery);
if (old) { function shim() {} }
test("x", () => { const local = 1; });
""",
        "k:limit f:twice v:count f:default f:ids f:ids.inner"
        " c:Cart k:Cart.EMPTY m:Cart.#clear m:Cart.total"
        " m:Cart.add f:load f:save k:api m:api.users.list f:wrapped f:shim",
    ),
    "a.ts": (
        """\
export interface Item { id: number; price(): number }
export type Id = string;
enum Colour { Red, Green = 2 }
export function parse(a: string): Item;
export function parse(a: unknown) {}
declare const VERSION: string;
namespace Shop { export function open() {} }
@Injectable()
export abstract class Cart<T> {
  private items: T[] = [];
  @Log()
  add(item: T) {}
  abstract clear(): void;
}
export const handler = (async () => {}) satisfies Handler;
""",
        "t:Item v:Item.id m:Item.price t:Id t:Colour k:Colour.Red k:Colour.Green f:parse f:parse"
        " k:VERSION mod:Shop f:Shop.open c:Cart v:Cart.items m:Cart.add m:Cart.clear f:handler",
    ),
    "a.tsx": ("export const Button = (p: Props) => <b>{p.label}</b>;\n", "f:Button"),
    "a.go": (
        """\
package shop
const Limit = 3
const (
	Red = iota
	Green
)
var (
	a, b int
)
var _ Store = (*Cart)(nil)
type Store interface { Load() error }
type (
	ID = string
)
type Cart[T any] struct {
	Items []T
}
func (c *Cart[T]) Add(item T) { var local int }
func (Cart[K, V]) Size() int { return 0 }
func New() {}
""",
        "k:Limit k:Red k:Green v:a v:b t:Store m:Store.Load t:ID t:Cart v:Cart.Items m:Cart.Add"
        " m:Cart.Size f:New",
    ),
    "a.rs": (
        """\
mod other;
pub const LIMIT: u8 = 3;
#[derive(Debug)]
// why
#[repr(C)]
pub struct Cart<T> { items: Vec<T> }
enum Colour { Red }
trait Store { type Key; fn load(&self); }
impl<T> Cart<T> {
    const EMPTY: u8 = 0;
    pub fn add(&mut self) { fn inner() {} }
}
impl<'a, T> fmt::Display for &'a shop::Cart<T> { fn fmt(&self) {} }
macro_rules! twice { () => {} }
extern "C" { fn abs(x: i32) -> i32; }
mod tests { fn adds() {} }
""",
        "k:LIMIT t:Cart v:Cart.items t:Colour k:Colour.Red t:Store t:Store.Key m:Store.load"
        " k:Cart.EMPTY m:Cart.add m:Cart.fmt f:twice f:abs mod:tests f:tests.adds",
    ),
    "A.java": (
        """\
package com.shop;
@Entity
public class Cart {
    static final int LIMIT = 3;
    int a, b;
    Cart() {}
    @Override
    public void add(int a) { int local; }
    void add(String a) {}
    enum Colour { RED; int hue() { return 0; } }
}
interface Store { int MAX = 1; void load(); }
record Point(int x) { Point {} }
""",
        "c:Cart k:Cart.LIMIT v:Cart.a v:Cart.b m:Cart.Cart m:Cart.add m:Cart.add t:Cart.Colour"
        " k:Cart.Colour.RED m:Cart.Colour.hue t:Store k:Store.MAX m:Store.load c:Point"
        " m:Point.Point",
    ),
    "a.c": (
        """\
#define LIMIT 3
#define TWICE(x) ((x) * 2)
static const char *names[] = {"a"}, *last;
const int most = 1;
int (*hook)(void);
struct cart *find(int id);
struct cart { int size; union { int a; }; };
typedef struct { int x; } point, *point_ref;
typedef unsigned long id_t;
typedef void (*callback)(int);
enum { RED };
#ifdef _WIN32
static char **split(void) { int local; }
#else
int (*pick(int n))(void) { return 0; }
#endif
""",
        "k:LIMIT f:TWICE v:names v:last k:most v:hook f:find t:cart v:cart.size v:cart.a t:point"
        " t:point_ref v:point.x t:id_t t:callback k:RED f:split f:pick",
    ),
    "a.cpp": (
        """\
namespace shop::detail {
using Id = int;
template <typename T>
class Cart : public Base {
 public:
  Cart();
  ~Cart() {}
  T& at(int i) const;
  bool operator == (const Cart&) const { return true; }
  operator bool() const { return true; }
  static constexpr int LIMIT = 3;
  struct Slot { int n; };
};
template <typename T>
T& Cart<T>::at(int i) const { return 0; }
void Cart::Slot::clear() {}
enum class Colour { Red };
class SHOP_API Till { public: void open(); };
}
extern "C" { void plain() {} }
""",
        "t:Id c:Cart m:Cart.Cart m:Cart.~Cart m:Cart.at m:Cart.operator== m:Cart.operator_bool"
        " k:Cart.LIMIT t:Cart.Slot v:Cart.Slot.n m:Cart.at m:Cart.Slot.clear t:Colour k:Colour.Red"
        " c:Till m:Till.open f:plain",
    ),
    "A.cs": (
        """\
namespace Shop.Core {
  [Serializable]
  public class Cart {
    const int Limit = 3;
    public int Total { get; set; }
    public Cart() {}
#if DEBUG
    [Obsolete]
    void Dump() { void Inner() {} }
#endif
    public int Size() => 0;
    public static Cart operator +(Cart a, Cart b) => a;
  }
  interface IStore { void Load(); }
  enum Colour { Red }
  record Point(int X);
}
""",
        "c:Cart k:Cart.Limit v:Cart.Total m:Cart.Cart m:Cart.Dump m:Cart.Size m:Cart.operator+"
        " t:IStore m:IStore.Load t:Colour k:Colour.Red c:Point",
    ),
    "B.cs": ("namespace Shop;\nstruct Id { int value; }\n", "t:Id v:Id.value"),
    "a.rb": (
        """\
module Shop
  LIMIT = 3
  def self.open; end
  class Billing::Cart < Base
    attr_reader :total
    def empty?
      local = 1
    end
    private def clear; end
    class << self
      def build; end
    end
  end
  Point = Struct.new(:x) do
    def norm; end
  end
end
unless defined?(helper)
  def helper; end
end
""",
        "mod:Shop k:Shop.LIMIT m:Shop.open c:Shop.Billing.Cart v:Shop.Billing.Cart.total"
        " m:Shop.Billing.Cart.empty? m:Shop.Billing.Cart.clear m:Shop.Billing.Cart.build"
        " k:Shop.Point m:Shop.Point.norm f:helper",
    ),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_symbols(path):
    source, expected = SAMPLES[path]
    found = [(s.kind, s.name.replace(" ", "_")) for s in reading(path, source).symbols]
    listed = (item.split(":") for item in expected.split())
    assert found == [(KINDS[kind], name) for kind, name in listed]


@pytest.mark.parametrize(
    ("path", "name", "begins"),
    [
        ("a.py", "Cart", "@dataclass\nclass Cart"),
        ("a.js", "twice", "export const"),
        ("a.ts", "Cart", "@Injectable()\nexport abstract"),
        ("a.ts", "Cart.add", "@Log()"),
        ("a.ts", "VERSION", "declare const"),
        ("a.go", "Limit", "const Limit = 3"),
        ("a.go", "ID", "ID = string"),
        ("a.rs", "Cart", "#[derive(Debug)]"),
        ("A.java", "Cart", "@Entity"),
        ("a.cpp", "Cart", "template <typename T>\nclass"),
        ("A.cs", "Cart.Dump", "[Obsolete]"),
    ],
)
def test_a_span_takes_in_what_leads_up_to_the_definition(path, name, begins):
    assert text_of(reading(path, SAMPLES[path][0]), name).startswith(begins)


@pytest.mark.parametrize(
    ("language", "definition", "rest"),
    [
        ("ruby", "A = <<~X # note\n  a\nX", "\n# Next.\nB = 1\n"),
        ("ruby", "A = join(<<-X, <<-Y) if b\n  a\nX\n  b\nY", "\n"),
        ("ruby", "def a() = <<~X\n  a\nX", "\n"),
        ("ruby", "A = 1 << 2", "\n# Next.\nB = <<X\nX\n"),
        ("typescript", "export const a = () => 1", " // note\n\n// Next.\n;[1].forEach(a)\n"),
        ("typescript", "function a() {}", " // note\nlet b\n"),
        ("typescript", "let a = 1;", " // note\n"),
    ],
)
def test_a_span_ends_where_the_definition_does(language, definition, rest):
    first = read_code(language, definition + rest).symbols[0]
    assert (first.start, first.end) == (0, len(definition))


@pytest.mark.parametrize(
    ("language", "source", "names"),
    [
        ("cpp", "typedef struct A<int,\n  long> { int b; } C;", ["C", "A", "C.b"]),
        ("cpp", "struct A { operator unsigned\n  int(); };", ["A", "A.operator unsigned int"]),
        ("javascript", "class A { [b +\n  c]() {} d() {} }", ["A", "A.d"]),
    ],
)
def test_no_name_holds_a_line_break(language, source, names):
    assert [symbol.name for symbol in read_code(language, source).symbols] == names


def outline(parsed):
    return [(c.symbol, c.defines, c.start_line, c.end_line) for c in parsed.chunks]


def test_a_chunk_for_each_definition_and_for_what_lies_between():
    source = """\
import os
A = 1
B = 2

# About the cart.
class Cart:
    total = 0

    # About adding.
    def add(self):
        def inner():
            pass

    size = 1
TABLE = [
"""
    assert outline(reading("a.py", source + "    0,\n" * 8 + "]\nmain()\n")) == [
        (None, False, 1, 3),
        ("Cart", True, 5, 7),
        ("Cart.add", True, 9, 12),
        ("Cart", False, 14, 14),
        ("TABLE", True, 15, 24),
        (None, False, 25, 25),
    ]


def test_block_comments_lead_their_method_and_closing_braces_follow_it():
    source = "class A {\n  int x; /* of x */\n  /**\n  Adds.\n  */\n  void add() {\n  }\n}\n"
    assert outline(reading("A.java", source)) == [("A", True, 1, 2), ("A.add", True, 3, 8)]


@pytest.mark.parametrize(
    ("path", "opens", "closes"), [("a.js", "it('a', () => {", "});"), ("a.rb", "it 'a' do", "end")]
)
def test_handlers_and_test_cases_get_chunks_but_no_symbols(path, opens, closes):
    case = f"{opens}\n" + "  step()\n" * 8 + f"{closes}\n"
    parsed = reading(path, f"{opens}\n{case}{case}{closes}\n")
    assert outline(parsed) == [(None, False, 1, 1), (None, False, 2, 11), (None, False, 12, 22)]
    assert parsed.symbols == ()


def test_a_long_function_is_split_and_defined_where_its_name_is():
    parsed = reading("a.py", "# note\n" * 100 + "def long():\n" + "    step()\n" * 200)
    assert {chunk.symbol for chunk in parsed.chunks} == {"long"}
    assert [c for c in parsed.chunks if c.defines] == [chunk_with(parsed, "def long")]
    assert len(parsed.chunks) == 4


def test_offsets_count_characters_and_only_newlines_count_as_lines():
    parsed = reading(
        "a.py", 's = "日本😀\u2028\x85"; t = "é"\n\x0c\ndef größe():\n    return "ß"\n'
    )
    assert text_of(parsed, "t") == 't = "é"'
    assert text_of(parsed, "größe") == 'def größe():\n    return "ß"'
    assert spans(parsed)[-1] == ("größe", 3, 4)


def test_definitions_around_broken_syntax_are_still_found():
    parsed = reading("a.py", "def before():\n    pass\n\nx = = 1\n\ndef after():\n    pass\n")
    assert {"before", "after"} <= {symbol.name for symbol in parsed.symbols}


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.js", "if (a) {\n" * 3000 + "function found() {}\n" + "}\n" * 3000),
        ("a.c", "int\n" + "*\n" * 3000 + "found(void) {}\n"),
        ("A.java", "class found {\n" * 3000 + "}\n" * 3000),
    ],
    ids=["blocks", "declarators", "classes"],
)
def test_deep_nesting(path, source):
    assert reading(path, source).symbols[0].name == "found"


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(SAMPLES)), st.data())
def test_whatever_an_edit_breaks_no_line_is_lost_or_shared(path, data):
    source = SAMPLES[path][0]
    start = data.draw(st.integers(0, len(source)))
    removed = data.draw(st.integers(0, 80))
    typed = data.draw(st.text("{}()<>\"'/*#é; \n", max_size=4))
    parsed = reading(path, source[:start] + typed + source[start + removed :])
    assert all(a.end_line < b.start_line for a, b in pairwise(parsed.chunks))
    assert all(symbol.name and symbol.start < symbol.end for symbol in parsed.symbols)
