"""λ_ot and λ_dip at T = 0: roots in λ, found on rough curves and corrected by fine ones with other samples."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from learndyn.analysis.phase.any_solver import unit_of
from learndyn.analysis.phase.convex import reasons
from learndyn.analysis.phase.convex.curvature import landmarks_of
from learndyn.analysis.phase.convex.curve import Curve, solve_curve
from learndyn.analysis.phase.convex.optimum import Equilibria, NoEquilibrium
from learndyn.analysis.phase.convex.roots import Found, dip_criterion, ladder, largest_root
from learndyn.analysis.phase.convex.tail import LEAST_FLAT_SHARE
from learndyn.analysis.phase.convex.transient import Accuracy, OutOfWork
from learndyn.analysis.phase.pieces import Pieces
from learndyn.engine.curves import Status
from learndyn.model.variables import Mechanism

WORK_LIMIT = 3e10  # products of a basis vector with an example, of which a core does about 1.5e9 a second
_WORK_AIM = 8e9  # beyond this, no sample is added merely to lower the uncertainty
_NEGLIGIBLE = 2e-4  # a relative standard error that is not worth another sample
_ROOT_ACCURACY = 5e-4
_FEWEST_SAMPLES, _MOST_SAMPLES = 3, 8
_BESIDE = 0.06  # in log λ: where the slope of a criterion is taken
_NEAR = 3e-3  # in log λ: a correction that needs no curves at the new place
_FARTHEST = 0.2  # in log λ: the most by which fine curves may correct a root
_ROUNDING = 1e-6  # of ψ, which is 0 where the force is constant on all the examples
_NOISE = 3e-5  # of ψ on a rough curve, at the least
_LOST = (OutOfWork, NoEquilibrium, FloatingPointError)


class ColdSearch:
    """The searches at one point."""

    def __init__(self, equilibria: Equilibria, error: str, optimum: float, pieces: Pieces) -> None:
        self._equilibria, self._point, self._error, self._pieces = equilibria, equilibria.point, error, pieces
        self._optimum, self._ladder = optimum, ladder(self._point, optimum)
        # Each crossing of a kink adds something new to the force, so less of it can be followed.
        tolerance = 3e-2 if any(map(len, landmarks_of(self._point).kinks.values())) else 4e-3
        self._rough = Accuracy(6, 128, tolerance, pace=0.15, closeness=2e-4, smoothing=0.04)
        self._fine = Accuracy(6, 256, tolerance / 2, pace=0.08, closeness=4e-5, smoothing=0.016)
        self._limit = WORK_LIMIT
        self._curves: dict[tuple[float, Accuracy], Curve] = {}

    @property
    def _work(self) -> float:
        return sum(curve.work for curve in self._curves.values())

    def _curve(self, decay: float, accuracy: Accuracy) -> Curve:
        def solve() -> Curve:
            # A weaker decay needs at least as large a basis.
            before = [
                c.examples for (d, a), c in self._curves.items() if d >= decay and a.tolerance >= accuracy.tolerance
            ]
            enough = accuracy._replace(examples=int(max([accuracy.examples, *before])))
            point, cavity = self._point._replace(weight_decay=decay), self._equilibria.cavity(decay)
            return solve_curve(point, cavity, self._error, enough, self._limit - self._work)

        if (decay, accuracy) not in self._curves:
            self._curves[decay, accuracy] = Curve(*self._pieces.get(f"curve {decay:.8e} {tuple(accuracy)}", solve))
        return self._curves[decay, accuracy]

    def _rough_curves(self) -> dict[float, Curve]:
        return {decay: curve for (decay, accuracy), curve in self._curves.items() if accuracy == self._rough}

    def _refined(self, criterion: Callable[[Curve], float], decay: float) -> tuple[float, float, Curve]:
        """Newton's method on fine curves. The uncertainty is from the samples, the rough settings and the slope."""

        def shift(accuracy: Accuracy, seed: int) -> float:
            return criterion(self._curve(decay, accuracy._replace(seed=seed))) / slope

        # Rough curves jump by their noise wherever the nodes change, so the slope needs a wide base.
        lower, upper = (criterion(self._curve(decay * math.exp(x), self._rough)) for x in (-_BESIDE, _BESIDE))
        slope = (lower - upper) / (2 * _BESIDE)
        if not slope > 0:
            raise FloatingPointError("its criterion is lost in the sampling error")
        first = np.mean([shift(self._fine, seed) for seed in (1, 2)])
        if _NEAR < abs(first) < _FARTHEST and self._work < WORK_LIMIT / 2:
            decay *= math.exp(first)
        shifts: list[float] = []
        scatter = math.inf
        while len(shifts) < _FEWEST_SAMPLES or (
            len(shifts) < _MOST_SAMPLES and self._work < _WORK_AIM and scatter > _NEGLIGIBLE
        ):
            shifts.append(shift(self._fine, len(shifts) + 1))
            scatter = np.std(shifts) / math.sqrt(max(len(shifts) - 1, 1))
        curve = self._curve(decay, self._fine._replace(seed=1))
        twin = shift(self._rough._replace(examples=int(curve.examples)), 1)
        uncertainty = math.hypot(scatter, twin - shifts[0], np.mean(shifts) / 2)
        if not uncertainty < _FARTHEST / 2:
            raise FloatingPointError("independent samples disagree on it")
        root = decay * math.exp(np.mean(shifts))
        return root, root * uncertainty, curve

    def _ends_with_the_resolution(self) -> bool:
        """Whether overtraining by the null space goes on for as long as its flat examples are many enough to see."""
        curves = self._rough_curves()
        inside = max(decay for decay, curve in curves.items() if curve.maximum > _ROUNDING)
        last, beyond = curves[inside], curves[min(decay for decay in curves if decay > inside)]
        is_unresolved = beyond.flat_share <= LEAST_FLAT_SHARE or beyond.limit > 0
        return self._point.alpha <= 1 and last.limit > 0 and last.flat_share > LEAST_FLAT_SHARE and is_unresolved

    def _overtraining(self, decay: float) -> float:
        """Costly curves are not spent on digits that are sampling noise: a value within it counts as the root."""
        value = self._curve(decay, self._rough).maximum - _ROUNDING
        return 0.0 if abs(value) < _NOISE and self._work > _WORK_AIM / 2 else value

    def _onset(self) -> Found:
        root = largest_root(self._overtraining, self._ladder, _ROOT_ACCURACY)
        if root == 0:
            return Found({"lambda_ot": 0.0, "lambda_ot_uncertainty": self._ladder[-1]}, reason=reasons.NO_OVERTRAINING)
        if root == math.inf:
            mechanism = self._curve(self._ladder[0], self._rough).mechanism
            return Found({"lambda_ot": root, "lambda_ot_mechanism": mechanism}, Status.UNBOUNDED, reasons.ALWAYS)
        if self._ends_with_the_resolution():
            values = {"lambda_ot": math.inf, "lambda_ot_mechanism": Mechanism.NULL_SPACE}
            return Found(values, Status.UNBOUNDED, reasons.NULL_SPACE)
        root, uncertainty, curve = self._refined(lambda curve: curve.maximum, root)
        values = {"lambda_ot": root, "lambda_ot_uncertainty": uncertainty, "lambda_ot_mechanism": curve.mechanism}
        if self._point.alpha <= 1 and landmarks_of(self._point).is_flat_somewhere:
            return Found(values, reason=reasons.FEW_FLAT if curve.flat_share <= LEAST_FLAT_SHARE else "")
        return Found(values, reason=reasons.WINDOW if math.isnan(curve.limit) else "")

    def early_stopping(self) -> dict[str, float]:
        """What stopping early gains at λ_opt, if that curve is within reach."""
        if not self._optimum < math.inf:
            return {}
        accuracy = self._fine if self._optimum and self._work < WORK_LIMIT / 2 else self._rough
        try:
            curve = self._curve(self._optimum or self._ladder[-1], accuracy)
        except _LOST:
            return {}
        least = 1e-9 * unit_of(self._point, self._error)
        gain, time = (curve.depth, curve.depth_time) if curve.depth > least else (0.0, math.inf)
        return {"early_stopping_gain": gain, "early_stopping_time": time}

    def _lower_bound(self) -> float:
        """Going down from the largest λ that seemed overtrained, the first that is so by five standard errors."""
        seen = max((decay for decay, curve in self._rough_curves().items() if curve.maximum > _ROUNDING), default=0.0)
        self._limit = 1.3 * WORK_LIMIT
        with suppress(*_LOST):
            for decay in [rung for rung in self._ladder if rung <= seen][:3]:
                settings = [self._rough, self._rough._replace(smoothing=self._fine.smoothing)] * 2
                values = [self._curve(decay, one._replace(seed=seed)).maximum for seed, one in enumerate(settings)]
                if np.mean(values) > 5 * np.std(values, ddof=1) / 2 + _ROUNDING:
                    return decay
        return 0.0

    def onset(self) -> Found:
        """λ_ot, or failing that the largest λ at which overtraining was seen."""
        try:
            return self._onset()
        except _LOST as cause:
            return Found({"lambda_ot_lower_bound": self._lower_bound()}, reason=reasons.lost("lambda_ot", cause))

    def dip(self, depth: float) -> Found:
        """λ_dip."""

        def criterion(curve: Curve) -> float:
            return dip_criterion(curve.depth, depth)

        try:
            root = largest_root(lambda decay: criterion(self._curve(decay, self._rough)), self._ladder, _ROOT_ACCURACY)
            if root == 0:
                return Found({"lambda_dip": 0.0, "lambda_dip_uncertainty": self._ladder[-1]}, reason=reasons.NO_DIP)
            if root == math.inf:
                return Found({"lambda_dip": root}, Status.UNBOUNDED, reasons.ALWAYS)
            root, uncertainty, _ = self._refined(criterion, root)
        except _LOST as cause:
            return Found({}, Status.UNSUPPORTED, reasons.lost("lambda_dip", cause))
        return Found({"lambda_dip": root, "lambda_dip_uncertainty": uncertainty})
