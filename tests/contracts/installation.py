"""An installed Gardener of any version, reached only as a user's programs reach it."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from gardener.clients.http import daemon_url
from gardener.home import Home

SETTINGS = "[server]\nport = 0\n\n[embedding]\nenabled = false\n"
BRAIN = "/v1/brains/shop"


class Installation:
    """`folder` holds its home and the root of the brain `shop`. `programs` is a venv's `bin`."""

    def __init__(self, folder, programs=None):
        self.folder, self.root, self.home = folder, folder / "shop", Home.at(folder / "home")
        self.programs = programs or Path(sys.executable).parent
        inherited = {key: value for key, value in os.environ.items() if "GARDENER_" not in key}
        self.environment = inherited | {
            "GARDENER_HOME": str(folder / "home"),
            "GARDENER_TENDING__BARRIER_TIMEOUT_MS": "60000",  # for a starved machine
            "CLAUDE_CONFIG_DIR": str(folder / "claude"),
            "CODEX_HOME": str(folder / "codex"),
        }

    @contextmanager
    def running(self):
        self.home.create()
        if not self.home.settings.exists():
            self.home.settings.write_text(SETTINGS)
        try:
            self.run("up")
            yield self
        finally:
            self.run("down")

    def run(self, *arguments, program="gardener", input=""):
        done = subprocess.run(
            [self.programs / program, *arguments],
            cwd=self.root,
            env=self.environment,
            input=input,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def request(self, method, path, body=None, token=None):
        """By default as the operator."""
        token = token or (self.home.tokens / "operator").read_text()
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, */*"}
        url = daemon_url(self.home) + path
        return httpx.request(
            method, url, json=body, headers=headers, timeout=None, trust_env=False, verify=False
        )

    def call(self, method, path, body=None, token=None):
        """The JSON of a request that must succeed."""
        response = self.request(method, path, body, token)
        assert response.is_success, response.text
        return response.json()
