"""The response G(t, s) of a finished run (Wong, Li & Tong 1999, eqs. 5 and 6), in O(M n²).

    G(k + 1, j) = a G(k, j) + δ_kj + Σ_{l≤k} K(k, l) G(l, j),      K(k, l) = α ∂⟨f_k⟩/∂v_l

Each example is replayed with its cavity field moved by ε_l u_l in every step l, the u_l being random signs.
The change of its kicks gives all of K at once: K(k, l) = α⟨Δf_k u_l⟩/ε_l. A force with a jump needs a finite
ε, which shrinks as M grows, so that its bias counts among the errors of a finite sample.
"""

import numpy as np

from learndyn.functions.compiled import NORM, TIME
from learndyn.functions.jit import kernel
from learndyn.model.force import Force, force_at
from learndyn.model.point import Point
from learndyn.theory.dmft.draws import Draws
from learndyn.theory.dmft.process import Step
from learndyn.theory.dmft.shape import shape_of


@kernel(fastmath={"reassoc", "contract"})
def _replay(
    changes: np.ndarray, signs: np.ndarray, memory: np.ndarray, nudge: float, fields: np.ndarray, kicks: np.ndarray,
    label: np.ndarray, chosen: np.ndarray, counts: np.ndarray, gain: float, address: int, state: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Enter Δf_k of step k = len(memory) into `changes`, and return its sums with each u_l."""
    k = len(memory)
    sums = np.zeros(k + 1)
    for i in range(len(chosen)):
        past, u = changes[chosen[i]], signs[chosen[i]]
        shift = 0.0
        for j in range(k):
            shift += memory[j] * past[j]
        remembered = nudged = 0.0  # the kick without this step's nudge, which would only add noise for l < k, and with
        for _ in range(counts[i]):
            remembered += gain * force_at(address, state, fields[i] + shift + remembered, label[chosen[i]])
            nudged += gain * force_at(address, state, fields[i] + shift + nudge * u[k] + nudged, label[chosen[i]])
        past[k], change = nudged - kicks[i], remembered - kicks[i]
        sums[k] += (nudged - remembered) * u[k]
        if change != 0:
            for j in range(k):
                sums[j] += change * u[j]
    return sums


def has_response(point: Point) -> bool:
    """Whether one G serves all the weights, with no velocity beside them."""
    return not (point.has_spectrum or point.has_momentum)


def response(point: Point, force: Force, draws: Draws, steps: list[Step], marks: np.ndarray) -> np.ndarray:
    """G between the marks. A field in a step of gradient descent acts at its end; in continuous time G(s, s) = 1."""
    n = len(steps)
    changes, signs = np.zeros((draws.size, n)), draws.signs(n)
    share = draws.size ** (-1 / 3) if shape_of(point).jumps else 1e-4
    nudges = share * np.array([step.norm or 1e-3 for step in steps])
    G = np.eye(n + 1)  # [k, j]: how much of a displacement of J_j is left in J_k
    into = np.zeros(n)  # what displacement of J_{j+1} a kick in step j makes
    for k, step in enumerate(steps):
        force.state[NORM], force.state[TIME] = step.norm, step.time
        memory = G[k, 1 : k + 1] * into[:k]
        arguments = step.fields, step.kicks, draws.label, *step.hits, step.gain, force.address, force.state
        K = point.alpha / draws.size * _replay(changes, signs, memory, nudges[k], *arguments) / nudges[: k + 1]
        G[k + 1, : k + 1] = step.shrink * (step.keep * G[k, : k + 1] + K @ G[: k + 1, : k + 1])
        into[k] = step.shrink
    force.check()
    if point.step:
        G = np.column_stack([G[:, 1:] * into, np.zeros(n + 1)])
    return G[np.ix_(marks, marks)]
