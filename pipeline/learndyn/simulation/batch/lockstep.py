"""Runs that advance together, so that their products with the inputs become matrix products."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from learndyn.engine.base import Checkpoints
from learndyn.engine.curves import Curves
from learndyn.model.point import Point
from learndyn.simulation.batch.learner import Work
from learndyn.simulation.batch.run import Run

MOST_COLUMNS = 128  # a wider product is no faster


def _product(vectors: list[np.ndarray], matrix: np.ndarray) -> Sequence[np.ndarray] | np.ndarray:
    if len(vectors) <= 3:  # a matrix product first repacks the matrix, which so few columns do not repay
        return [vector.astype(matrix.dtype, copy=False) @ matrix for vector in vectors]
    return np.array(vectors, matrix.dtype) @ matrix


class Lockstep:
    """Computes points, each with the Run that `begin` makes for it, and keeps their checkpoints."""

    def __init__(self, begin: Callable[[Point], Run], curves: Curves, checkpoints: Checkpoints) -> None:
        self._begin, self._curves, self._checkpoints = begin, curves, checkpoints
        self._round = 0  # of checkpoints: each run saves at the end of its next step
        self._unsaved: list[Run] = []  # finished, but lost with the task unless saved too

    def _work(self, row: int, point: Point, ask: bool) -> Work[None]:
        run, saved = self._begin(point), self._round
        if not run.learner.schedule_table:  # its grid, and so every step, depends on the last time
            run.keep = functools.partial(self._checkpoints.keep, point)
        run.resume(self._checkpoints.load(point))
        while not run.done:
            yield from run.advance()
            if ask:
                self._ask()
            if saved < self._round:
                saved = self._round
                self._checkpoints.save(point, run.state())
        run.report(self._curves, row)
        self._unsaved = [*self._unsaved[-MOST_COLUMNS:], run]

    def _ask(self) -> None:
        if self._checkpoints.due():
            self._round += 1
            while self._unsaved:
                run = self._unsaved.pop()
                self._checkpoints.save(run.point, run.state())

    def alone(self, row: int, point: Point) -> None:
        """Compute a point that draws its own examples, and so yields nothing."""
        with np.errstate(all="ignore"):  # a blow-up is flagged
            next(self._work(row, point, ask=True), None)

    def together(self, points: Sequence[Point], X: np.ndarray) -> None:
        """Compute points on the inputs X. Each yields J for X·J, then f for f·X, and so on in turn."""
        waiting = (self._work(row, point, ask=False) for row, point in enumerate(points))
        columns: list[tuple[Work[None], np.ndarray]] = []
        with np.errstate(all="ignore"):  # a blow-up is flagged
            while True:
                started = ((work, J) for work in waiting if (J := next(work, None)) is not None)
                columns += itertools.islice(started, MOST_COLUMNS - len(columns))
                if not columns:
                    return
                works = [work for work, _ in columns]
                fields = _product([J for _, J in columns], X.T)
                mean_forces = _product([work.send(x) for work, x in zip(works, fields, strict=True)], X)
                columns = []
                for work, mean_force in zip(works, mean_forces, strict=True):
                    try:
                        columns.append((work, work.send(mean_force)))
                    except StopIteration:
                        continue
                self._ask()
