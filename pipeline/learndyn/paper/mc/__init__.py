"""Mace & Coolen (1998): Statistical mechanical analysis of the dynamics of learning in perceptrons."""
