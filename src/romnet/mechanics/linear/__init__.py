"""Sparse matrices of 3 x 3 blocks, solved by conjugate gradients and multigrid."""
