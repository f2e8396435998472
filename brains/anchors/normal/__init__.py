"""Normal forms: what is left of code, prose and data once a formatter's choices are gone."""
