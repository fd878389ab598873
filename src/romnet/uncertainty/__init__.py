"""Monte Carlo over temperature fields: its quantities, maps, folder and report."""
