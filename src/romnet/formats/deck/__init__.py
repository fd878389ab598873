"""Abaqus and CalculiX decks."""

from typing import TYPE_CHECKING

from romnet.formats.deck.deck_reader import read_deck, read_deck_mesh, unsupported_keywords

if TYPE_CHECKING:
    from romnet.formats.deck.export.deck_writer import write_deck

__all__ = ["read_deck", "read_deck_mesh", "unsupported_keywords", "write_deck"]


def __getattr__(name: str) -> object:
    """Import the writer only when it is used: it loads Numba, which is slow to start."""
    if name != "write_deck":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from romnet.formats.deck.export.deck_writer import write_deck

    return write_deck
