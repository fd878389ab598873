"""Hyper-reduced models: empirical cubature, and their solver for a batch of inputs."""
