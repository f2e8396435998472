"""What agents are told, unasked or through tools, and what is learned from them."""
