"""What keeps brains fresh: the registry, supervisors, ticks and schedules."""
