"""Abaqus and CalculiX decks, in and out."""

from romnet.formats.deck.reading import read_deck, read_deck_mesh, unsupported_keywords
from romnet.formats.deck.writing import write_deck

__all__ = ["read_deck", "read_deck_mesh", "unsupported_keywords", "write_deck"]
