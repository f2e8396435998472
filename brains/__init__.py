"""What a brain knows: a library with no server, watcher or timer."""
