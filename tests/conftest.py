pytest_plugins = ["tests.support.daemons"]
