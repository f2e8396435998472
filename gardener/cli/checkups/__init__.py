"""The checks of `gardener doctor`. They start, migrate and download nothing."""
