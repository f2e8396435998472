"""A stop is an ordinary exit, so that systemd records no failure."""

import subprocess
import sys

from tests.support.conversations import environment
from tests.support.daemons import SETTINGS

# The real model, kept at work for longer than a stop waits for it.
BUSY_DAEMON = """
import os, signal
from brains.index.embedder import OnnxEmbedder
from gardener.home import Home
from gardener.server.serve import serve

def load_and_keep_working(self, model, load=OnnxEmbedder.__init__):
    load(self, model)
    os.kill(os.getpid(), signal.SIGTERM)
    while True:
        self.embed("seed")

OnnxEmbedder.__init__ = load_and_keep_working
serve(Home.from_environment())
"""


def test_it_stops_cleanly_while_a_thread_is_inside_the_model(shell):
    shell.home.settings.write_text(SETTINGS.format(embedding="true"))
    command = [sys.executable, "-c", BUSY_DAEMON]
    done = subprocess.run(command, env=environment(shell.home), capture_output=True, text=True)
    assert (done.returncode, '"stopped"' in done.stderr) == (0, True), done.stderr
