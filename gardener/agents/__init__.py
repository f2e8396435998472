"""Conversations with agents: what is injected, retracted and learned."""
