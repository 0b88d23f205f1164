"""Solver `spectral`: batch Adaline at finite α, exactly."""

from learndyn.theory.spectral.engine import Spectral

ENGINES = (Spectral(),)
