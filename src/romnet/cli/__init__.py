"""The command line: a thin layer over the public calls."""

from romnet.cli.running import main

__all__ = ["main"]
