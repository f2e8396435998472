import json
import re
import sys
from pathlib import Path

import pytest

from tests.support.conversations import PATIENT
from tests.support.daemons import SETTINGS
from tests.support.real_clients import DRIVERS, Sandbox, require
from tests.support.repos import make_repo

GARDENER = Path(sys.executable).with_name("gardener")
RULE = "Never log a card number."
# Each file has one function, and one memory that cites it. No two share a word that matters.
FACTS = {
    "pay": "Charging tries the gateway 3 times.",
    "tax": "Rounding keeps 3 decimals.",
    "ship": "Parcels hold 3 boxes.",
    "stock": "Warehouses reserve 3 pallets.",
    "mail": "Newsletters bounce after 3 refusals.",
    "coupon": "Vouchers expire in 3 weeks.",
}
_REMEMBER = """
import json, sys
from gardener.clients.http import Client
from gardener.home import Home
for body in json.loads(sys.argv[1]):
    print(Client(Home.from_environment(), "operator").call("POST", sys.argv[2], body)["id"])
"""


class WiredShop:
    """A repository with a daemon and memories, and a real client that `connect` has wired."""

    rule, facts = RULE, FACTS

    def __init__(self, sandbox, folder):
        self.sandbox = sandbox
        code = {f"{name}.py": f"def {name}():\n    return 3\n" for name in FACTS}
        self.folder = make_repo(folder, code)
        settings = sandbox.home / ".config/gardener/gardener.toml"
        settings.parent.mkdir(parents=True)
        patient = "[tending]\nbarrier_timeout_ms = 60000\n"
        settings.write_text(SETTINGS.format(embedding="false") + patient)

    def gardener(self, *arguments):
        return self.sandbox.run(GARDENER, *arguments, cwd=self.folder)

    def start(self):
        self.gardener("up")
        bodies = [{"text": text, "anchors": [f"{name}.py::{name}"]} for name, text in FACTS.items()]
        bodies.append({"text": RULE, "kind": "constraint"})
        route = "/v1/brains/shop/memories"
        ids = self.sandbox.run(sys.executable, "-c", _REMEMBER, json.dumps(bodies), route).split()
        self._ids = dict(zip(FACTS, ids, strict=False))

    def connect(self, name):
        """Hooks then get more time, and nothing else changes: a busy machine must fail no test."""
        changes = json.loads(self.gardener("connect", name, "--json"))["changes"]
        self.wired_files = [Path(change["path"]) for change in changes]
        for path in self.wired_files:
            text = path.read_text().replace(" hook --as", f" hook {' '.join(PATIENT)} --as")
            path.write_text(re.sub(r'("timeout": |TIMEOUT_MS = )5', r"\g<1>60", text))

    def change(self, name):
        """Makes a file's memory false."""
        (self.folder / f"{name}.py").write_text(f"def {name}():\n    return 5\n")

    def retraction(self, name):
        return f"Retracted: [{self._ids[name]}"


@pytest.fixture
def wired(tmp_path):
    """`shop, client = wired(name)`."""
    shops = []

    def wired(name):
        require(name)
        shops.append(shop := WiredShop(Sandbox(tmp_path / "user"), tmp_path / "shop"))
        client = DRIVERS[name](shop.sandbox, shop.folder)
        shop.start()
        shop.connect(name)
        return shop, client

    yield wired
    for shop in shops:
        try:
            shop.gardener("down")
        finally:
            shop.sandbox.close()
