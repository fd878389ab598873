"""Materials and their constitutive laws."""
