"""The material cards of a deck."""
