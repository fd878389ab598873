"""Thermo-plasticity by finite elements. Reads no file and prints nothing."""
