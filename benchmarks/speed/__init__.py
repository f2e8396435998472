"""Freshness, speed and memory on Django, beside ripgrep and two peers: `make bench`."""
