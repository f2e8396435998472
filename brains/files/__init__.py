"""Which files of a root count, their text, git, and the `Checkout` that shows them."""
