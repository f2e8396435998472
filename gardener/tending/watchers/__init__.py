"""Three ways to learn which paths of a root have changed, behind one interface."""
