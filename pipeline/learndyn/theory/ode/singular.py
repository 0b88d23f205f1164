"""The two places where the flow's coordinates fail: the teacher's axis and the origin.

R and P² are regular there, so one tiny Euler step in them takes the student off.
"""

import math

from learndyn.model.schedules import CONSTANT
from learndyn.theory.ode.flow import ANGLE, Flow, Terms
from learndyn.theory.ode.quadrature import FF, FV, F


def instant(flow: Flow, time: float, rate: float) -> float:
    """The length of that step. Its error is as small as the step itself."""
    return min(max(1e-16 / max(1.0, rate * rate), 1e-12 * time), 1e-6 / (flow.point.weight_decay or 1e-300))


def head_start(flow: Flow, time: float, norm: float) -> float:
    """The factor on the rate in that step. Where a schedule is still all but 0, the step would stay below rounding."""
    rate = abs(flow.rate(time, norm)) if flow.rate and not flow.point.temperature else 0.0
    return max(1e-6 / rate, 1.0) if rate else 1.0


def driven(flow: Flow, terms: Terms) -> bool:
    """Whether there is noise on the axis itself, beyond what the least angle that stands for it leaves."""
    forced = flow.online and terms.eta != 0 and terms.moments[FF] > 1e-90
    return bool(flow.point.temperature or (forced and terms.noise > 1e-90 * terms.norm**2))


def leave_axis(flow: Flow, time: float, y: list[float]) -> list[float]:
    """The state an instant later, which is the same one if there is no noise."""
    terms = flow.at(time, y)
    if driven(flow, terms):
        P = math.sqrt(terms.noise * instant(flow, time, terms.eta / terms.norm)) * head_start(flow, time, terms.norm)
        y[ANGLE] = math.copysign(math.asinh(terms.norm / P), y[ANGLE])
    return y


def at_origin(flow: Flow, time: float, bias: float) -> tuple[float, float, float]:
    """(dR/dt, dP²/dt, dθ/dt) at J = 0, where every field equals θ."""
    point = flow.point
    error = flow.error(0.0, 0.0, 1.0, bias) if "error" in point.rule.asks else math.nan
    moments = flow.averages(0.0, 0.0, 1.0, bias, time, error)
    eta = point.eta if point.schedule == CONSTANT else 0.0  # inverse_time is proportional to J
    if flow.rate:
        eta = point.eta * flow.rate(time, 0.0)
    drive, mean = (m if abs(m) > 1e-13 * math.sqrt(moments[FF]) else 0.0 for m in (moments[FV], moments[F]))
    return eta * drive, flow.online * eta * eta * moments[FF] + 2 * point.temperature, point.bias_rate * eta * mean
