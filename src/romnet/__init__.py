"""Damage fields of hot parts under uncertain temperatures, by ROM-nets."""
