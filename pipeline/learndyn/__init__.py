"""Simulation and N = inf theory of perceptron learning dynamics.

The names in `__all__` and the module `learndyn.complete_set` are public. Every other module is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from learndyn.api import open, run, simulate, solve
    from learndyn.exceptions import InputError, RunError
    from learndyn.figures.plots import plot
    from learndyn.model.activations import activation
    from learndyn.model.rules import rule
    from learndyn.model.schedules import schedule
    from learndyn.model.teachers import teacher
    from learndyn.results.description import info
    from learndyn.results.merging import merge
    from learndyn.results.queries import query

from learndyn.bundled import bundled as _bundled_file

SNAKEFILE = str(_bundled_file("Snakefile"))  # for `module:` in a Snakefile of your own
__version__ = "0.1.0"
__all__ = [
    "SNAKEFILE",
    "InputError",
    "RunError",
    "activation",
    "info",
    "merge",
    "open",
    "plot",
    "query",
    "rule",
    "run",
    "schedule",
    "simulate",
    "solve",
    "teacher",
]

# Imported on first use, so that `learndyn --help` and a worker load only what they need.
_HOMES = {
    "InputError": "exceptions",
    "RunError": "exceptions",
    "activation": "model.activations",
    "rule": "model.rules",
    "schedule": "model.schedules",
    "teacher": "model.teachers",
    "info": "results.description",
    "merge": "results.merging",
    "plot": "figures.plots",
    "query": "results.queries",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'learndyn' has no attribute '{name}'")
    return getattr(importlib.import_module(f"learndyn.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
