"""Meshes, shape functions, constraints and linear solvers. Knows no material."""
