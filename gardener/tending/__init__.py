"""The registry, supervisors, watchers, debounce and schedules."""
