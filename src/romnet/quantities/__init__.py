"""The results at integration points: how each is accumulated, finished and compared."""
