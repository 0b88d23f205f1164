"""What is derived from learning curves: seed statistics and phase boundaries."""
