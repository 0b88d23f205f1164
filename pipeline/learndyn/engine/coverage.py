"""Finding the engines of a layer, and the one that takes a point."""

import importlib
import pkgutil
from collections.abc import Sequence
from typing import Any

from learndyn.engine.base import Engine
from learndyn.engine.curves import Request
from learndyn.model.components import Component
from learndyn.model.parameters import ALLOWANCES, SEEDS
from learndyn.model.point import Point
from learndyn.model.students import PERCEPTRON

_DEFAULTS = [(Point._fields.index(name), name, value) for name, value in Point._field_defaults.items()]
_DEFAULTS = [entry for entry in _DEFAULTS if entry[1] not in ("rule_arguments", *SEEDS)]
_NEVER_IGNORED = ALLOWANCES | {"solver"}


def discover(package: str) -> tuple[Engine, ...]:
    """The `ENGINES` of every module in a package, by rank."""
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    engines = [engine for module in modules for engine in getattr(importlib.import_module(module.name), "ENGINES", ())]
    return tuple(sorted(engines, key=lambda engine: (engine.rank, engine.name)))


def settings(point: Point) -> dict[str, Any]:
    """The parameters that differ from their defaults, seeds aside."""
    return {name: point[i] for i, name, default in _DEFAULTS if point[i] is not default and point[i] != default}


def _unaccepted(engine: Engine, point: Point) -> str | None:
    for name, accepted in engine.accepts.items():
        value = getattr(point, name)
        if not (value.is_among(accepted) if isinstance(value, Component) else value in accepted):
            return f"does not cover {name}: {value}, but only {', '.join(sorted(accepted))}"
    return None


def _refusal(engine: Engine, point: Point, request: Request, demanded: set[str]) -> str | None:
    unread = demanded - engine.reads
    reason = _unaccepted(engine, point) or engine.refusal(point, request)
    return reason or (f"does not cover {', '.join(sorted(unread))}" if unread else None)


def for_network(engines: Sequence[Engine], network: Component) -> list[Engine]:
    """Those that treat a kind of student."""
    return [engine for engine in engines if network.name in engine.accepts.get("network", (PERCEPTRON.name,))]


def first_covering(engines: Sequence[Engine], point: Point, request: Request) -> Engine | str:
    """The first engine that honours every parameter of the point, or else why none does."""
    demanded = settings(point).keys() - _NEVER_IGNORED
    for engine in engines:
        if demanded <= engine.reads and not (_unaccepted(engine, point) or engine.refusal(point, request)):
            return engine
    asked = for_network(engines, point.network) or engines  # the others' reasons would bury the useful one
    return "; ".join(f"{engine.name}: {_refusal(engine, point, request, demanded)}" for engine in asked)
