"""From a study and the user's files to checked cases, time steps and training examples."""
