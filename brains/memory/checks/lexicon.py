"""What the conflict detector knows of English and of software. Words are listed unstemmed."""

from functools import lru_cache

import Stemmer

# The first word of a line stands for the others.
_SYNONYMS = """
store keep kept retain save persist live reside locate
require need mandatory
write written wrote
build built
send sent
run ran
take took taken
choose chose chosen
go went
allow permit
maximum max
minimum min
config configuration
database db
directory folder dir
repository repo
production prod
development dev
postgresql postgres
kubernetes k8s
javascript js
typescript ts
synchronous sync
asynchronous async
"""


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    # A stemmer must not be shared between threads, and a new one costs next to nothing.
    american = word.replace("isation", "ization").replace("alise", "alize")
    return str(Stemmer.Stemmer("english", 0).stemWord(american))


_CANONICAL = {
    _stem(word): _stem(line.split()[0]) for line in _SYNONYMS.split("\n") for word in line.split()
}


def key_of(word: str) -> str:
    """One key for a lower-case word's inflections and close synonyms."""
    stem = _stem(word)
    return _CANONICAL.get(stem, stem)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _keys(text: str) -> frozenset[str]:
    return frozenset(map(key_of, text.split()))


NEGATIONS = _words("not no never none nobody nothing neither nor")
AUXILIARIES = _words(
    "is are am was were be been being do does did has have had can could may must shall should "
    "will would gets get"
)
COPULAS = _words("is are was were be")
PREPOSITIONS = _words(
    "in on at to into onto from by with without for of as via through over under per every "
    "between inside within during against across than about"
)
CONDITIONS = _words("if when whenever unless while until except where once")
DETERMINERS = _words("a an the our your their its my this that these those each any all")
EMPTY_WORDS = DETERMINERS | _words(
    "we you i they it there us them one someone somebody something and or now still always "
    "currently just please really very already again anymore ever then only actually today"
)
# A clause with one of these is not about every case, or not about now.
HEDGES = _words(
    "some sometimes usually often occasionally rarely mostly might maybe perhaps probably "
    "previously formerly originally initially"
)
IDLE_LABELS = _words(
    "note fact decision constraint rule pattern update correction important warning tip fyi"
)
ADDITIVES = _words("also too additionally another")
# Verbs that add nothing to what their object says: "use mocks" is about mocks.
LIGHT_VERBS = _keys("use set happen occur go stay remain equal")
CHANGES = _keys("move switch migrate change upgrade downgrade raise lower bump increase reduce")

# A subject has one value for these, and may have many for the next.
ONE_VALUED_VERBS = _keys(
    "store return default own maintain write implement define host deploy base name prefer choose "
    "listen bind pin format encode serialize hash sort order version license indent build manage "
    "start expire take target point map"
)
MANY_VALUED_VERBS = _keys(
    "support include contain depend import expose emit call test accept handle provide offer add "
    "fix work like allow show check cover fail raise throw read mention affect reference close"
)
VERBS = ONE_VALUED_VERBS | MANY_VALUED_VERBS | LIGHT_VERBS | _keys("run require send")
ORDERS = _words("use run set prefer keep add put enable enabled disable disabled do always never")
# Nouns that name a property with one value: "the default branch is main".
PROPERTIES = _keys(
    "default main primary preferred current official name owner maintainer author lead version "
    "type format encoding language framework manager runner database backend engine provider "
    "level mode path directory location host url region branch license licence strategy "
    "algorithm protocol style convention timezone port prefix"
)
# A number after one of these names a thing, and measures nothing.
NUMBERED = _keys("number bug issue ticket pr step phase migration rfc shard line chapter case")
ENVIRONMENTS = _keys(
    "production staging development local locally ci test windows linux macos docker mobile "
    "desktop android ios"
)

# Choosing one member of a family is, as a rule, not choosing another.
_FAMILIES = """
monday tuesday wednesday thursday friday saturday sunday
postgresql mysql mariadb sqlite oracle mongodb dynamodb cassandra redis memcached
kafka rabbitmq sqs nats pulsar
python java kotlin rust golang ruby php javascript typescript scala swift elixir c++ c#
npm yarn pnpm bun
pip poetry uv pipenv conda pdm
pytest unittest nose
jest vitest mocha jasmine
react vue angular svelte
django flask fastapi
webpack vite rollup parcel
maven gradle bazel
aws gcp azure heroku
json xml yaml toml protobuf csv msgpack
rest grpc graphql soap
string integer int bigint float decimal boolean uuid list tuple dict
tabs spaces
dark light
browser client server
"""
FAMILY_OF = {
    key: number for number, line in enumerate(_FAMILIES.split("\n")) for key in _keys(line)
}
# A project may well use several of these, though not for one purpose.
COEXISTING = _keys("sqlite mongodb dynamodb cassandra redis memcached rest grpc graphql") | {
    key
    for key, family in FAMILY_OF.items()
    if family in {FAMILY_OF[key_of(member)] for member in ("python", "json", "string", "aws")}
}

# Each line is one scale: the words before the slash deny those after it.
_OPPOSED_ADJECTIVES = """
required / optional
synchronous / asynchronous
public / private
safe / dangerous
stable reliable / flaky
present available / absent missing removed
open / closed
true / false
up / down
before / after
above / below
faster / slower
larger bigger higher more / smaller lower less fewer
ascending / descending
inclusive / exclusive
absolute / relative
internal / external
automatic automatically / manual manually
eager eagerly / lazy lazily
parallel concurrently / sequential sequentially serially
explicit / implicit
static / dynamic
full / empty
stateful / stateless
writable / readonly
optin / optout
recommended / deprecated discouraged
"""
_OPPOSED_VERBS = """
enable activate / disable deactivate
allow accept / forbid forbidden prohibit ban deny reject refuse disallow
include / exclude omit
respect honor honour / ignore
pass succeed / fail
increase / decrease
"""


def _scales(table: str) -> dict[str, tuple[str, bool]]:
    scales: dict[str, tuple[str, bool]] = {}
    for line in table.strip().split("\n"):
        for side, words in enumerate(line.split("/")):
            scales |= dict.fromkeys(_keys(words), (key_of(line.split()[0]), bool(side)))
    return scales


# From a word's key to its scale, and whether it stands at the denying end.
OPPOSED_VERBS = _scales(_OPPOSED_VERBS)
OPPOSED = _scales(_OPPOSED_ADJECTIVES) | OPPOSED_VERBS
# Swapping what stands on either side of these reverses the clause.
ORDERINGS = _keys("before above faster larger")
