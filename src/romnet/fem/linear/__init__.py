"""Sparse matrices of 3 x 3 blocks, and their iterative and direct solvers."""
