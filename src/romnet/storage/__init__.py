"""What romnet keeps on disk for itself: model files, and the stages of a training run."""
