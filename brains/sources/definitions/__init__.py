"""What counts as a definition in each language: one module of `Rules` per grammar."""
