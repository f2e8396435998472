"""File watchers: inotify, watchfiles and polling."""
