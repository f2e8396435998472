"""Where each language's definitions are."""
