"""Simulators of batch learning."""

from learndyn.simulation.batch.eigenmodes import Eigenmodes

ENGINES = (Eigenmodes(),)
