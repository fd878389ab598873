"""The solid's side of a reduced model, for 16 cases at once in single precision."""
