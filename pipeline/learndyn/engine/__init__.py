"""The contract between the sweep and whatever computes points."""
