"""Writing a problem as a deck."""
