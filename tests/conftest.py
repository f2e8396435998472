pytest_plugins = ["tests.support.daemons", "tests.support.shops"]
