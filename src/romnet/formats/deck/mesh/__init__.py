"""The nodes, elements, sets and ties of a deck."""
