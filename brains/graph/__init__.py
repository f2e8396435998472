"""The reference graph: who calls, imports or refers to what, resolved when it is asked."""
