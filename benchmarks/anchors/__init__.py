"""How often an anchor's verdict is wrong."""
