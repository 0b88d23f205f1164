"""The response G(t, s) of a finished run (Wong, Li & Tong 1999, eqs. 5 and 6), in O(M n²).

    G(k + 1, j) = a G(k, j) + δ_kj + Σ_{l≤k} K(k, l) G(l, j),      K(k, l) = α ∂⟨f_k⟩/∂v_l

Each example is replayed with its cavity field moved by ε_l u_l in every step l, the u_l being random signs.
The change of its kicks gives all of K at once: K(k, l) = α⟨Δf_k u_l⟩/ε_l. A force with a jump needs a finite
ε, which shrinks as M grows, so that its bias counts among the errors of a finite sample.

With a spectrum, each noise node has a G of its own, with sK in place of K. The fields feel Σ ν G, which is also what is
reported.
"""

import numpy as np

from learndyn.functions.compiled import NORM, TIME
from learndyn.functions.jit import kernel
from learndyn.model.force import Force, force_at
from learndyn.model.point import Point
from learndyn.theory.dmft.draws import Draws
from learndyn.theory.dmft.nodes import binning
from learndyn.theory.dmft.process import Step, looks_ahead
from learndyn.theory.dmft.shape import shape_of


@kernel(fastmath={"reassoc", "contract"})
def _replay(
    changes: np.ndarray, signs: np.ndarray, memory: np.ndarray, nudge: float, fields: np.ndarray, kicks: np.ndarray,
    label: np.ndarray, chosen: np.ndarray, counts: np.ndarray, gain: float, own: float, address: int,
    state: np.ndarray,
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
            remembered += gain * force_at(address, state, fields[i] + shift + own * remembered, label[chosen[i]])
            nudged += gain * force_at(address, state, fields[i] + shift + nudge * u[k] + own * nudged, label[chosen[i]])
        past[k], change = nudged - kicks[i], remembered - kicks[i]
        sums[k] += (nudged - remembered) * u[k]
        if change != 0:
            for j in range(k):
                sums[j] += change * u[j]
    return sums


def response(point: Point, force: Force, draws: Draws, steps: list[Step], marks: np.ndarray) -> np.ndarray:
    """G between the marks. A field in a step of gradient descent acts at its end; in continuous time G(s, s) = 1.

    With momentum the field drives the velocity, so G(s, s) = 0.
    """
    n, (s, nu) = len(steps), binning(point).noise if point.has_spectrum else np.ones((2, 1))
    changes, signs, s = np.zeros((draws.size, n)), draws.signs(n), s[:, None]
    share = draws.size ** (-1 / 3) if shape_of(point).jumps else 1e-4
    nudges = share * np.array([step.norm or 1e-3 for step in steps])
    # [node, k, j]: how much of a displacement of J_j is left in J_k; with momentum, of a push in step j − 1.
    G = np.tile(np.eye(n + 1) * (not point.has_momentum), (len(s), 1, 1))
    felt, velocity = G.copy() if looks_ahead(point) else G, np.zeros((len(s), n + 1))  # `felt` is where the force acts
    into = np.ones((len(s), n))  # what displacement of J_{j+1} a kick in step j makes
    for k, step in enumerate(steps):
        force.state[NORM], force.state[TIME], beta = step.norm, step.time, point.beta(step.length)
        memory = nu @ (felt[:, k, 1 : k + 1] * into[:, :k])
        arguments = step.fields, step.kicks, draws.label, *step.hits, step.gain, 1 - beta, force.address, force.state
        K = point.alpha / draws.size * _replay(changes, signs, memory, nudges[k], *arguments) / nudges[: k + 1]
        change = (step.keep - 1) * felt[:, k, : k + 1] + s * (K @ felt[:, : k + 1, : k + 1])
        if point.has_momentum:
            velocity *= beta
            velocity[:, : k + 2] += (1 - beta) / step.length * np.c_[change, np.ones(len(s))]
            G[:, k + 1] = step.shrink * (G[:, k] + step.length * velocity)
            felt[:, k + 1] = G[:, k + 1] + looks_ahead(point) * beta * step.length * velocity
        else:
            G[:, k + 1, : k + 1] = step.shrink * (G[:, k, : k + 1] + change / (1 + step.damped * s))
            into[:, k] = step.shrink / (1 + step.damped * s[:, 0])
    force.check()
    G = G[:, marks]
    if point.step or point.has_momentum:
        G = np.pad(G[..., 1:] * into[:, None], ((0, 0), (0, 0), (0, 1)))
    return np.tensordot(nu, G[..., marks], 1)
