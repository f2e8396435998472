"""The local copy of the ledger's memories, which every read uses and which can be rebuilt."""
