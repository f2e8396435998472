"""No input is a fault of the server's: each field of each operation gets each awkward value."""

import json
from urllib.parse import quote, urlencode

from gardener.api.tools import listing
from tests.support.conversations import FACT, FILES
from tests.support.repos import make_repo

STRINGS = ["", "a\0b", "a\ud83db", "a\udc80b", "x" * 5000, "[!", "\\", "0001-01-01T00:00+23:00"]
AWKWARD = {"string": STRINGS, "integer": [-1, 10**30], "number": [-1, 10**400, float("nan")]}


def variants(schema, sound, schemas):
    """Values for a schema that are awkward in one place, and otherwise like `sound`."""
    schema = schemas.get(schema.get("$ref", "").rpartition("/")[2], schema)
    for each in schema.get("anyOf", ()):
        yield from variants(each, sound, schemas)
    if "properties" in schema:
        base = {name: sound[name] for name in schema.get("required", ())}
        for name, field in schema["properties"].items():
            yield from (base | {name: value} for value in variants(field, sound, schemas))
    elif schema.get("type") == "array":
        yield from ([value] for value in variants(schema["items"], sound, schemas))
    elif schema.get("type") == "object":
        yield from ({"m_1": 10**30}, *({text: 1} for text in STRINGS))
    elif "enum" not in schema:
        yield from AWKWARD.get(schema.get("type"), ())


def target(path, values, query=()):
    for name, value in values.items():
        path = path.replace(f"{{{name}}}", quote(str(value), safe="", errors="surrogatepass"))
    return f"{path}?{urlencode(query, doseq=True, errors='surrogatepass')}"


def requests(document, sound):
    schemas = document["components"]["schemas"]

    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            schema, body = {}, None
            if content := operation.get("requestBody"):
                schema = content["content"]["application/json"]["schema"]
                named = schemas.get(schema.get("$ref", "").rpartition("/")[2], {})
                body = {name: sound[name] for name in named.get("required", ())}
            for value in variants(schema, sound, schemas):
                yield method, target(path, sound), value
            for each in operation.get("parameters", ()):
                for value in variants(each["schema"], sound, schemas):
                    if each["in"] == "path":
                        yield method, target(path, sound | {each["name"]: value}), body
                    elif each["in"] == "query":
                        yield method, target(path, sound, {each["name"]: value}), body
    for tool in listing()["tools"]:
        for value in variants(tool["inputSchema"], sound, {}):
            yield "post", f"/v1/tools/{tool['name']}", {"conversation": "c", "arguments": value}


class Sound(dict):
    def __missing__(self, name):
        return "word"


async def test_no_awkward_value_gives_a_500(garden, tmp_path):
    await garden.start()
    shop = make_repo(tmp_path / "shop", FILES)
    await garden.add("shop", shop)
    id = (await garden.remember("shop", FACT, "pay.py::charge"))["id"]
    sound = Sound(name="shop", id=id, by=id, text=FACT, helpful=True, folder=str(shop))
    sound.update(roots=[str(shop)], tool="status", store_version=0, paths=["web/"])
    sound.update(files=[{"name": "a.md", "text": "- Deploys are weekly."}])
    document = await garden.call("GET", "/openapi.json")

    statuses, failures = set(), []
    for method, target, body in requests(document, sound):
        content = None if body is None else json.dumps(body)
        headers = {"Content-Type": "application/json"}
        response = await garden.operator.request(method, target, content=content, headers=headers)
        statuses.add(response.status_code)
        if response.status_code >= 500:
            failures.append(f"{method} {target:.80} {content or '':.160} {response.text:.100}")
    assert not failures, "\n".join(failures)
    assert {200, 404, 422} <= statuses
    assert (await garden.status("shop"))["state"] == "watching"


async def test_the_error_names_the_field(garden, tmp_path):
    await garden.start()
    for path, body, field in (
        ("/v1/locate", {"folder": f"{tmp_path}/\ud83d"}, "folder"),
        ("/v1/brains", {"name": "a", "roots": [f"{tmp_path}/\ud83d"]}, "roots"),
        (
            "/v1/brains",
            {"name": "a", "roots": [str(tmp_path)], "instructions": ["\ud83d"]},
            "instr",
        ),
        ("/v1/context", {"recalled": {"m_1": 10**30}}, "recalled"),
    ):
        response = await garden.operator.post(
            path, content=json.dumps(body), headers={"Content-Type": "application/json"}
        )
        assert response.status_code == 422
        assert field in response.json()["error"]["message"]
