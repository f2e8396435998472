"""The schema as it is today. The migrations must arrive at exactly this."""
