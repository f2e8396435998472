"""What keeps brains fresh and serves them."""
