"""Simulation and N = inf theory of perceptron learning dynamics."""

from learndyn.model.rules import rule

__version__ = "0.1.0"
__all__ = ["rule"]
