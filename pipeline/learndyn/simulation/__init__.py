"""Finite-N simulators. A module that defines `ENGINES` is found by the planner."""
