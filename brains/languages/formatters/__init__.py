"""What each language's formatters may change without changing the code."""
