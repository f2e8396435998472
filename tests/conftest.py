import gc
import sys

import pytest
import structlog

pytest_plugins = ["tests.support.daemons", "tests.support.shops"]


def pytest_configure():
    """A daemon in the tests' own process logs to standard error, as a real one does."""
    structlog.configure(logger_factory=lambda *_: structlog.PrintLogger(sys.stderr))


def pytest_collection_finish():
    """What has been imported lives on. Each full collection would otherwise go through it all."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _scratch_client_folders(tmp_path_factory):
    """No test reads or writes the configuration of the agent clients of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME"):
            patch.setenv(variable, str(tmp_path_factory.mktemp("client")))
        yield
