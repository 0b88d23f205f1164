"""The two places where the flow's coordinates fail: the teacher's axis and the origin.

R and P² are regular there, so one tiny Euler step in them takes the student off.
"""

import math

from learndyn.model.schedules import CONSTANT
from learndyn.theory.ode.flow import ANGLE, Flow, Terms
from learndyn.theory.ode.quadrature import FF, FV, F


def instant(time: float, rate: float) -> float:
    """The length of that step. Its error is as small as the step itself."""
    return max(1e-16 / max(1.0, rate * rate), 1e-12 * time)


def driven(flow: Flow, terms: Terms) -> bool:
    """Whether there is noise on the axis itself, beyond what the least angle that stands for it leaves."""
    forced = flow.online and terms.eta > 0 and terms.moments[FF] > 1e-90
    return bool(flow.point.temperature or (forced and terms.noise > 1e-90 * terms.norm**2))


def leave_axis(flow: Flow, time: float, y: list[float]) -> list[float]:
    """The state an instant later, which is the same one if there is no noise."""
    terms = flow.at(time, y)
    if driven(flow, terms):
        P = math.sqrt(terms.noise * instant(time, terms.eta / terms.norm))
        y[ANGLE] = math.copysign(math.asinh(terms.norm / P), y[ANGLE])
    return y


def at_origin(flow: Flow, time: float, bias: float) -> tuple[float, float, float]:
    """(dR/dt, dP²/dt, dθ/dt) at J = 0, where every field equals θ."""
    point = flow.point
    error = flow.error(0.0, 0.0, 1.0, bias) if "error" in point.rule.asks else math.nan
    moments = flow.averages(0.0, 0.0, 1.0, bias, time, error)
    eta = point.eta if point.schedule == CONSTANT else 0.0  # inverse_time is proportional to J
    drive, mean = (m if abs(m) > 1e-13 * math.sqrt(moments[FF]) else 0.0 for m in (moments[FV], moments[F]))
    return eta * drive, flow.online * eta * eta * moments[FF] + 2 * point.temperature, point.bias_rate * eta * mean
