import gc

pytest_plugins = ["tests.support.daemons", "tests.support.shops"]


def pytest_collection_finish():
    """What has been imported lives on. Each full collection would otherwise go through it all."""
    gc.collect()
    gc.freeze()
