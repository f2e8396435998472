"""One module for each page, with what its buttons do."""
