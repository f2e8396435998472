"""How a ledger of any earlier schema is brought up to date."""
