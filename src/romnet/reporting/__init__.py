"""Reports: the numbers of a model, their figures, and the page that holds them."""
