"""What Gardener shows to programs, as lines of `subject | trait | trait`.

At each release, `python -m tests.contracts.surface` adds what is new to `released/`.
It refuses if something there was broken. Prose, such as descriptions and help, is no part of a
contract, and neither are bounds on lengths and numbers.
"""

import asyncio
import dataclasses
import inspect
import json
import re
import shlex
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from prometheus_client.parser import text_string_to_metric_families

import brains
import gardener
from brains import errors
from gardener.cli.main import build
from gardener.clients.systemd import unit_text
from gardener.settings import Settings
from tests.contracts.installation import BRAIN, Installation
from tests.support.daemons import until

RELEASED = Path(__file__).with_name("released")

# A trait may be gained but never lost. For these two, which burden the caller, it is the reverse.
REQUIRED = "required"  # the caller must give it
NULLABLE = "nullable"  # the caller may get null


def breaks(released, present):
    """How a contract's present form would fail a program that was written for the released one."""
    found = []
    for subject, traits in released.items():
        if subject not in present:
            found.append(f"{subject} is gone")
            continue
        now, burdens = set(present[subject]), {REQUIRED, NULLABLE}
        found += [f"{subject} lost {each}" for each in traits if each not in now | burdens]
        found += [f"{subject} became {each}" for each in sorted(now & burdens - set(traits))]
    for subject, traits in present.items():
        owner = subject.rpartition(" ")[0]
        if subject not in released and owner in released and REQUIRED in traits:
            found.append(f"{subject} is new and required")
    return found


def read(name):
    lines = (RELEASED / f"{name}.txt").read_text().splitlines()
    return {subject: traits for subject, *traits in (line.split(" | ") for line in lines)}


def write(name, contract):
    lines = (" | ".join([subject, *contract[subject]]) + "\n" for subject in sorted(contract))
    (RELEASED / f"{name}.txt").write_text("".join(lines))


@contextmanager
def installed(folder):
    """A running installation with one memory, and every client connected."""
    installation = Installation(folder)
    installation.root.mkdir()
    (installation.root / "net.py").write_text("RETRIES = 3\n")
    with installation.running():
        rule = {"text": "Never log a card number.", "kind": "constraint"}
        installation.call("POST", f"{BRAIN}/memories", rule)
        for client in ("claude", "codex", "cursor"):
            installation.run("connect", client)
        yield installation


def _types(schema):
    """Each type or value that a JSON schema allows."""
    if "$ref" in schema:
        return [schema["$ref"].rpartition("/")[2]]
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        return [name for each in alternatives for name in _types(each)]
    if "enum" in schema or "const" in schema:
        return [json.dumps(value) for value in schema.get("enum", [schema.get("const")])]
    kind = schema.get("format") or schema.get("type", "any")
    patterned = next(iter(schema.get("patternProperties", {}).values()), None)
    inner = schema.get("items") or patterned or schema.get("additionalProperties")
    if isinstance(inner, dict):
        return [f"{kind} of {name}" for name in _types(inner)]
    return kind if isinstance(kind, list) else [kind]


def _traits(schema, *, required, sent=True, received=False):
    types = _types(schema)
    traits = [name for name in types if sent or name != "null"]
    traits += [NULLABLE] * (received and "null" in types)
    # The default of a whole section repeats those of its fields, and grows with them.
    if schema.get("default") is not None and not isinstance(schema["default"], dict):
        traits.append(f"default {json.dumps(schema['default'])}")
    return traits + [REQUIRED] * (required and sent) + ["always"] * (required and received)


def _fields(name, schema, **direction):
    yield name, _types(schema)
    for field, inner in schema.get("properties", {}).items():
        required = field in schema.get("required", ())
        yield f"{name} {field}", _traits(inner, required=required, **direction)


def _reachable(part, schemas):
    """The names of the schemas that a part of the OpenAPI document refers to, at any depth."""
    found, waiting = set(), [part]
    while waiting:
        names = set(re.findall(r"#/components/schemas/([\w-]+)", json.dumps(waiting.pop())))
        waiting += [schemas[name] for name in names - found]
        found |= names
    return found


def _content(part):
    return [
        f"{media} {name}"
        for media, content in part.get("content", {}).items()
        for name in _types(content.get("schema", {}))
    ]


def http(installation):
    document = installation.call("GET", "/openapi.json")
    requests, responses = [], []
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{path} {method.upper()}"
            answers = [
                f"{status} {content}".replace(" application/json", "").strip()
                for status, response in operation["responses"].items()
                for content in _content(response) or [""]
            ]
            yield route, [operation["operationId"], *answers]
            for each in operation.get("parameters", ()):
                traits = _traits(each["schema"], required=each.get("required", False))
                yield f"{route} {each['in']}:{each['name']}", traits
            if body := operation.get("requestBody"):
                yield f"{route} body", _content(body) + [REQUIRED] * body.get("required", False)
            requests += [body, operation.get("parameters")]
            responses.append(operation["responses"])
    schemas = document["components"]["schemas"]
    sent, received = _reachable(requests, schemas), _reachable(responses, schemas)
    for name, schema in schemas.items():
        yield from _fields(name, schema, sent=name in sent, received=name in received)
    for kind in vars(errors).values():
        if isinstance(kind, type) and issubclass(kind, errors.GardenerError):
            yield f"error code {kind.code}", []


def mcp(installation):
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    for tool in installation.call("POST", "/mcp", listing)["result"]["tools"]:
        yield from _fields(tool["name"], tool["inputSchema"])
        hints = [f"{name} {json.dumps(value)}" for name, value in tool["annotations"].items()]
        yield f"{tool['name']} (annotations)", hints


def metrics(installation):
    def scrape():
        return installation.request("GET", "/metrics").text

    # The audit chain is first checked a moment after the start.
    asyncio.run(until(lambda: "\ngardener_audit_chain_ok " in scrape()))
    for family in text_string_to_metric_families(scrape()):
        traits = [family.type]
        for sample in family.samples:
            # One trait for all the labels, since a further label would split each series.
            traits.append(f"{sample.name.removeprefix(family.name)}{{{','.join(sample.labels)}}}")
            traits += [f"{key}={value}" for key, value in sample.labels.items() if key != "version"]
        yield family.name, list(dict.fromkeys(traits))


def written(installation):
    """The commands that `connect` and `service install` put in a user's files."""
    for file, parse, key in (
        ("shop/.mcp.json", json.loads, "mcpServers"),
        ("shop/.cursor/mcp.json", json.loads, "mcpServers"),
        ("codex/config.toml", tomllib.loads, "mcp_servers"),
    ):
        server = parse((installation.folder / file).read_text())[key]["gardener"]
        yield f"{file} {key}.gardener", _words(installation, [server["command"], *server["args"]])
    file = "shop/.claude/settings.local.json"
    for event, (group,) in json.loads((installation.folder / file).read_text())["hooks"].items():
        yield f"{file} {event}", _words(installation, shlex.split(group["hooks"][0]["command"]))
    start = re.search(r"(?m)^ExecStart=(.*)", unit_text(installation.home))[1]
    yield "gardener.service ExecStart", _words(installation, shlex.split(start))


def _words(installation, command):
    programs = f"{Path(sys.executable).parent}/"
    words = (word.replace(str(installation.folder), "$FOLDER") for word in command)
    return [re.sub(r"^python[\d.]*$", "python", word.removeprefix(programs)) for word in words]


def commands(_installation):
    return _command("gardener", typer.main.get_command(build()))


def _command(name, command):
    yield name, ["runs"] * getattr(command, "invoke_without_command", True)
    position = 0
    for parameter in command.params:
        choices = [json.dumps(str(each)) for each in getattr(parameter.type, "choices", ())]
        is_flag = getattr(parameter, "is_flag", False)
        traits = choices or ["flag" if is_flag else parameter.type.name]
        traits += ["many"] * (parameter.multiple or parameter.nargs == -1)
        traits += [REQUIRED] * parameter.required
        if parameter.default is not None and parameter.default is not False:
            traits.append(f"default {json.dumps(parameter.default, default=str)}")
        if parameter.envvar:
            traits.append(f"${parameter.envvar}")
        if parameter.param_type_name == "argument":
            position += 1
            yield f"{name} <{position}>", traits
        else:
            for spelling in (*parameter.opts, *parameter.secondary_opts):
                yield f"{name} {spelling}", traits
    for word, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", inner)


def settings(_installation):
    schema = Settings.model_json_schema()
    for section, described in schema["properties"].items():
        inner = schema["$defs"][_types(described)[0].removeprefix("object of ")]
        yield from _fields(section if "$ref" in described else f"{section}.NAME", inner)
    config = Settings.model_config
    yield "environment", [f"{config['env_prefix']}SECTION{config['env_nested_delimiter']}KEY"]


def library(_installation):
    for package in (brains, gardener):
        for name in package.__all__:
            yield from _python(f"{package.__name__}.{name}", getattr(package, name))
    yield "brains.GardenerError()", sorted(vars(brains.GardenerError("")))


def _python(name, value):
    if inspect.isclass(value):
        yield name, ["class"]
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        yield from ((f"{name}.{field.name}", []) for field in fields)
        for attribute in vars(value):
            if not attribute.startswith("_"):
                yield from _python(f"{name}.{attribute}", getattr(value, attribute))
    elif inspect.isroutine(value):
        yield name, ["async def" if inspect.iscoroutinefunction(value) else "def"]
        for position, each in enumerate(inspect.signature(value).parameters.values()):
            if each.kind is each.VAR_POSITIONAL:
                yield f"{name} *", [f"position {position}"]
                continue
            traits = ["keyword"] * (each.kind is not each.POSITIONAL_ONLY)
            traits += [f"position {position}"] * (each.kind is not each.KEYWORD_ONLY)
            traits.append(REQUIRED if each.default is each.empty else f"default {each.default!r}")
            yield f"{name} {each.name}", traits
    else:
        yield name, []


CONTRACTS = {
    each.__name__: each for each in (http, mcp, metrics, written, commands, settings, library)
}


def main():
    with TemporaryDirectory() as folder, installed(Path(folder).resolve()) as installation:
        present = {name: dict(take(installation)) for name, take in CONTRACTS.items()}
    names = [path.stem for path in RELEASED.glob("*.txt")]
    if broken := [each for name in names for each in breaks(read(name), present[name])]:
        sys.exit("\n".join(["Nothing was written, since this breaks the last release:", *broken]))
    for name, contract in present.items():
        write(name, contract)


if __name__ == "__main__":
    main()
