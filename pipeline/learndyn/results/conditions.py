"""The conditions of queries."""

from learndyn.config.conditions import Condition, axis_name, gather

__all__ = ["Condition", "axis_name", "gather"]
