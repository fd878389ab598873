"""The command line: a thin layer over the public calls."""

from romnet.cli.process import main

__all__ = ["main"]
