"""Compiled arithmetic. Kernels check nothing and allocate nothing; their callers do."""
