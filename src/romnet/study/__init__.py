"""The study file: what to solve, what is random, and how to train."""
