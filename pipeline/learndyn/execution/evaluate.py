"""Compute one task, so that a point that raises takes no other with it."""

import traceback
from collections.abc import Sequence
from pathlib import Path

from learndyn.analysis.explosion import warn_of_explosions
from learndyn.engine.base import Checkpoints, Context, Engine
from learndyn.engine.curves import Curves, Request, Status
from learndyn.exceptions import InputError, RunError, reraise_interrupt
from learndyn.model.point import Point
from learndyn.planning.engines import shared_schedule_table
from learndyn.planning.tasks import Call, Task
from learndyn.simulation import dominant_modes
from learndyn.simulation.caveats import add_caveat

_PACKAGE = Path(__file__).parents[1]


def seeded(call: Call) -> list[Point]:
    """A call's points with their seeds."""
    seeds = zip(call.keys["seed"].tolist(), call.keys["noise_seed"].tolist(), strict=True)
    return [
        point._replace(seed=seed, noise_seed=noise_seed) if seed or noise_seed else point
        for point, (seed, noise_seed) in zip(call.points, seeds, strict=True)
    ]


def _fault(engine: Engine, error: Exception) -> str:
    """An unforeseen error, with the last of our own lines that it passed."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = [frame for frame in frames if Path(frame.filename).is_relative_to(_PACKAGE)][-1]
    place = f"{Path(frame.filename).relative_to(_PACKAGE)}, line {frame.lineno}"
    return f"{engine.name}: {type(error).__name__}: {error} ({place})"


def _copy_fresh_loss(curves: Curves, points: Sequence[Point]) -> None:
    """A complete set is all the examples that there are."""
    wanted = curves.request.wants_train_loss
    if rows := [row for row, point in enumerate(points) if point.complete_set and wanted(point)]:
        for name in curves.values.keys() & {"loss", "loss_uncertainty"}:
            curves[f"train_{name}"][rows] = curves[name][rows]


def _warn_of_dominant_modes(curves: Curves, points: Sequence[Point]) -> None:
    for row, point in enumerate(points):
        for caveat in dominant_modes.caveats(point) if point.has_spectrum else ():
            add_caveat(curves, row, caveat)


def _isolating(engine: Engine, points: Sequence[Point], request: Request, context: Context) -> Curves:
    """Halve a list that raises until the culprits stand alone."""
    try:
        curves = engine.compute(points, request, context).seal()
        warn_of_explosions(curves, request.times, lambda rows: map(points.__getitem__, rows))
        _copy_fresh_loss(curves, points)
        if engine.kind == "simulation":
            _warn_of_dominant_modes(curves, points)
        return curves
    except RunError:
        raise
    except Exception as error:
        reraise_interrupt(error)
        reason = str(error) if isinstance(error, InputError) else _fault(engine, error)
    if len(points) > 1:
        halves = points[: len(points) // 2], points[len(points) // 2 :]
        return Curves.joined([_isolating(engine, half, request, context) for half in halves])
    curves = Curves(1, request)
    curves.flag(0, Status.FAILED, reason)
    return curves


def evaluate(task: Task, checkpoints: Checkpoints | None = None) -> Curves:
    """The results of a task, in the order of its keys."""
    context = Context(shared_schedule_table, checkpoints or Checkpoints())
    return Curves.joined([_isolating(task.engine, seeded(call), task.request, context) for call in task.calls])
