"""The full solver: Newton's method on the whole mesh, for one case in double precision."""
