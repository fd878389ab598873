"""The steps of a deck: supports, loads and temperatures against time."""
