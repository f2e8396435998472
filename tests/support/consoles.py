"""A small shop in a real daemon, and its console as a browser would reach it over plain HTTP."""

import httpx
import lxml.html

from tests.support.repos import write

B = "/console/brains/shop"
PAGES = ["/", *(f"{B}/{page}" for page in ("review", "memories", "blocks", "alerts", "files"))]
PAGES += [f"{B}/blocks/edit", f"{B}/recall", f"{B}/notes", f"{B}/review?touched=true"]


def functions(**limits):
    return "".join(f"def {name}():\n    return {limit}\n\n\n" for name, limit in limits.items())


class Shop:
    def __init__(self, garden, root):
        self.garden, self.root = garden, root
        self.limits = {"retries": 3, "timeout": 30, "workers": 8}

    async def open(self, settings=""):
        self.edit()
        await self.garden.start(settings)
        await self.garden.add("shop", self.root)
        return self

    def edit(self, **limits):
        self.limits |= limits
        write(self.root, {"app/limits.py": functions(**self.limits)})

    async def remember(self, text, symbol=None, **options):
        """As an agent. Returns the id."""
        anchors = [f"app/limits.py::{symbol}"] if symbol else []
        garden = self.garden
        return (await garden.remember("shop", text, *anchors, client=garden.agent, **options))["id"]

    async def call(self, method, path, body=None):
        return await self.garden.call(method, f"/v1/brains/shop/{path}", body)

    async def memory(self, id):
        return await self.call("GET", f"memories/{id}")

    async def as_agent(self, id, verb, **body):
        path = f"/v1/brains/shop/memories/{id}/{verb}"
        return await self.garden.call("POST", path, body, self.garden.agent)

    async def put_block(self, name, purpose):
        version = (await self.call("GET", "blocks"))["store_version"]
        body = {"store_version": version, "purpose": purpose, "paths": ["app/"]}
        await self.call("PUT", f"blocks/{name}", body)

    async def link(self, client=None):
        return (await self.garden.call("POST", "/v1/console/link", client=client))["url"]


class Visitor(httpx.AsyncClient):
    def __init__(self, url):
        super().__init__(
            base_url=url, follow_redirects=True, timeout=None, trust_env=False, verify=False
        )

    async def sign_in(self, link):
        page = lxml.html.fromstring((await self.get(link)).text)
        [self.headers["Gardener-Console-Key"]] = page.xpath("//meta[@name='console-key']/@content")

    async def page(self, path, /, **query):
        response = await self.get(path, params=query or None)
        assert response.status_code == 200, response.text
        return lxml.html.fromstring(response.text)

    async def reads(self, path, /, **query):
        return words((await self.page(path, **query)).get_element_by_id("main"))

    async def press(self, element, label, **typed):
        """Sends the form of a button within the element, as the script does."""
        [button] = [each for each in element.iter("button") if words(each).startswith(label)]
        form = next(button.iterancestors("form"))
        pressed = {button.get("name"): button.get("value")} if button.get("name") else {}
        return await self.post(form.get("action"), json=dict(form.form_values()) | pressed | typed)


def words(element):
    return " ".join(element.text_content().split())
