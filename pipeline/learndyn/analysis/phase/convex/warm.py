"""At T > 0: a lower bound on λ_ot, its estimate, and λ_dip. Small runs locate a root, and a `GapFit` sharpens it."""

import functools
import math

import numpy as np
from scipy.special import stdtrit

from learndyn.analysis.phase.convex import paired, reasons
from learndyn.analysis.phase.convex.gap_fit import FIT_ERROR, SPAN, Criterion, Estimate, GapFit
from learndyn.analysis.phase.convex.optimum import Equilibria, NoEquilibrium
from learndyn.analysis.phase.convex.paired import Gaps
from learndyn.analysis.phase.convex.roots import Found, dip_criterion, ladder, largest_root, peak
from learndyn.analysis.phase.pieces import Pieces
from learndyn.engine.curves import Status

WORK_AIM = 2e10  # of `Pair.work`, beyond which no sample is added
_EXAMPLES = 8192
_LAST_SCALE = 1e-7  # a curve ends after about 14 of its slowest relaxation times
_LONG_ENOUGH = 1e-4  # a curve that is cut short at a larger scale is not extrapolated
_LEAST_GAIN = 1e-6
_FEWEST_SAMPLES, _MOST_SAMPLES = 4, 32
_AIM = 0.005  # a relative standard error that is not worth another sample
_WIDEST = 0.25  # the greatest relative uncertainty of an estimate
_CONFIDENCE = 0.977  # that of two standard errors


def _overtraining(grid: np.ndarray, gaps: Gaps) -> float:
    return paired.summed(grid, gaps).max()


def _deepest(grid: np.ndarray, gaps: Gaps) -> tuple[float, float]:
    """The time and the depth of the dip."""
    return peak(grid[grid >= 0], paired.summed(grid, gaps) * np.exp(gaps.log_scale))


def _lower_bound(fit: GapFit, root: Estimate) -> float:
    """The largest λ at which overtraining exceeds its sampling error and the whole correction for the steps."""
    x = float(np.clip(root.value, SPAN[0], SPAN[-1]))
    _, scatter, correction = fit.estimate(lambda level: _overtraining(fit.grid, fit.gaps(x, level)))
    margin = stdtrit(len(fit.samples) - 1, _CONFIDENCE) * scatter + correction
    return fit.centre * math.exp(min(fit.root(_overtraining, margin).value, SPAN[-1]) - FIT_ERROR)


def _extrapolated(fit: GapFit, root: Estimate) -> tuple[float, float]:
    """log(λ_ot/centre) and its uncertainty, of which half the way from the last time to t = inf is a part."""
    late, last = fit.late_root(0), fit.late_root(1)
    if late.value > root.value:
        return late.value, math.hypot(late.uncertainty, (late.value - last.value) / 2)
    x = float(np.clip(root.value, SPAN[0], SPAN[-1]))
    place = fit.estimate(lambda level: float(paired.summed(fit.grid, fit.gaps(x, level)).argmax())).value
    is_a_dip = fit.grid[fit.grid >= 0][int(place)] < 0.75 * fit.grid[-1]
    return root.value, root.uncertainty if is_a_dip or math.isfinite(late.value) else math.inf


class WarmSearch:
    """The searches at one point."""

    def __init__(self, equilibria: Equilibria, optimum: float, pieces: Pieces) -> None:
        self._equilibria, self._point, self._pieces = equilibria, equilibria.point, pieces
        self._optimum, self._ladder = optimum, ladder(self._point, optimum)
        self._work: dict[str, float] = {}
        self._overtrained_up_to = math.inf

    def _pilot(self, decay: float, last_scale: float) -> tuple[np.ndarray, Gaps]:
        def solve() -> np.ndarray:
            lead = 2 * self._equilibria.cavity(decay).chi  # χ is the mean relaxation time
            return paired.pilot(self._point._replace(weight_decay=decay), lead, last_scale)

        grid, *gaps = self._pieces.get(f"pilot {decay:.8e} {last_scale}", solve)
        return grid, Gaps(*(values[grid >= 0] for values in gaps))

    def _run(self, centre: float, grid: np.ndarray, x: float, parts: int, seed: int) -> np.ndarray:
        def solve() -> np.ndarray:
            point = self._point._replace(weight_decay=centre * math.exp(x))
            gaps, work = paired.run(point, grid, parts, _EXAMPLES, seed)
            return np.r_[work, *gaps]

        name = f"gaps {centre:.8e} {len(grid)} {x} {parts} {seed}"
        kept = self._pieces.get(name, solve)
        self._work[name] = kept[0]
        return kept[1:].reshape(2, -1)

    def _locate(self, criterion: Criterion, last_scale: float) -> float:
        return largest_root(lambda decay: criterion(*self._pilot(decay, last_scale)), self._ladder, 0.05)

    def _sharpen(self, criterion: Criterion, centre: float, last_scale: float) -> tuple[GapFit, Estimate]:
        """The fit moves once if the root lies outside it, and there is work to spare."""
        for _ in range(2):
            grid, _gaps = self._pilot(centre, last_scale)
            fit = GapFit(centre, grid, functools.partial(self._run, centre, grid))
            while len(fit.samples) < _MOST_SAMPLES:
                fit.add_sample()
                if len(fit.samples) >= _FEWEST_SAMPLES:
                    root, is_spent = fit.root(criterion), sum(self._work.values()) > WORK_AIM
                    if root.scatter < _AIM or math.isinf(root.value) or is_spent:
                        break
            if math.isfinite(root.value) or sum(self._work.values()) > WORK_AIM / 2:
                break
            centre *= 2 if root.value > 0 else 0.5
        return fit, root

    def onset(self) -> Found:
        """The bound, and the estimate where one can be trusted."""
        try:
            centre = min(self._locate(_overtraining, _LAST_SCALE), self._ladder[0])
            if not centre:
                self._overtrained_up_to = 0.0
                return Found({"lambda_ot_lower_bound": 0.0}, reason=reasons.BOUND)
            fit, root = self._sharpen(_overtraining, centre, _LAST_SCALE)
        except NoEquilibrium as cause:
            return Found({"lambda_ot_lower_bound": 0.0}, reason=reasons.lost("lambda_ot", cause))
        self._overtrained_up_to = _lower_bound(fit, root)
        values = {"lambda_ot_lower_bound": self._overtrained_up_to}
        x, uncertainty = _extrapolated(fit, root)
        if not uncertainty < _WIDEST or self._pilot(fit.centre, _LAST_SCALE)[1].log_scale[-1] > math.log(_LONG_ENOUGH):
            return Found(values, reason=reasons.UNSETTLED)
        estimate = fit.centre * math.exp(x)
        values |= {"lambda_ot_estimate": estimate, "lambda_ot_uncertainty": estimate * uncertainty}
        return Found(values, reason=reasons.ESTIMATE)

    def early_stopping(self) -> dict[str, float]:
        """What stopping early gains at λ_opt, from one sample. Nothing is known if the curve ends too soon."""
        if not 0 < self._optimum < math.inf:
            return {}
        grid, gaps = self._pilot(self._optimum, _LEAST_GAIN)
        if gaps.log_scale[-1] > math.log(_LONG_ENOUGH):
            return {}
        if self._optimum < self._overtrained_up_to:
            whole, half = (self._run(self._optimum, grid, 0.0, parts, 1) for parts in (1, 2))
            time, depth = _deepest(grid, Gaps(*(4 * half - whole) / 3))
            if depth > _LEAST_GAIN:
                return {"early_stopping_gain": depth, "early_stopping_time": time}
        return {"early_stopping_gain": 0.0, "early_stopping_time": math.inf}

    def dip(self, depth: float) -> Found:
        """λ_dip."""

        def criterion(grid: np.ndarray, gaps: Gaps) -> float:
            return dip_criterion(_deepest(grid, gaps)[1], depth)

        try:
            centre = self._locate(criterion, depth)
            if centre == math.inf:
                return Found({"lambda_dip": centre}, Status.UNBOUNDED, reasons.ALWAYS)
            if not centre:  # no dip, as far down as the curves reach their end
                reached = [d for d in self._ladder if self._pilot(d, depth)[1].log_scale[-1] < math.log(10 * depth)]
                if not reached or reached[-1] > self._optimum > 0:
                    return Found({}, Status.UNSUPPORTED, reasons.SHORT_CURVES)
                return Found({"lambda_dip": 0.0, "lambda_dip_uncertainty": reached[-1]}, reason=reasons.NO_DIP)
            fit, root = self._sharpen(criterion, centre, depth)
        except NoEquilibrium as cause:
            return Found({}, Status.UNSUPPORTED, reasons.lost("lambda_dip", cause))
        if self._pilot(fit.centre, depth)[1].log_scale[-1] > math.log(10 * depth):
            return Found({}, Status.UNSUPPORTED, reasons.SHORT_CURVES)
        if not root.uncertainty < _WIDEST:
            return Found({}, Status.UNSUPPORTED, reasons.NOISY_DIP)
        decay = fit.centre * math.exp(root.value)
        return Found({"lambda_dip": decay, "lambda_dip_uncertainty": decay * root.uncertainty})
