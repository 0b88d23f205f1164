"""From a checked config to the points that each engine computes."""
