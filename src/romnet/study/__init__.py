"""The study file: what to solve, what is random, and how to train."""

from romnet.study.study import Study

__all__ = ["Study"]
