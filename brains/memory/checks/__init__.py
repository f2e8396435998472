"""The write gate's checks of a text: safety, quality and contradiction."""
