"""The kernel of the two-layer network: x = J·y with y = tanh Wξ (Mace & Coolen 1998, section 1.2).

    J ← (1 − ηλ) J + η f y          W_i ← (1 − ηλ) W_i + η f J_i (1 − y_i²) ξ

For the `backprop` rule, f = −∂E/∂x with E = ½(S − tanh x)², so this is gradient descent on E.
"""

import math

import numpy as np

from learndyn.functions.jit import kernel
from learndyn.model.force import NORM, TIME, force_at
from learndyn.simulation.online.draws import normal, sign, word
from learndyn.simulation.online.kernel_parameters import GOOD, ending, fresh_label
from learndyn.simulation.online.sgd_kernel import chosen, dot


@kernel(_nrt=False)
def backpropagate(
    laws: np.ndarray,
    force: int,
    rule: np.ndarray,
    B: np.ndarray,
    inputs: np.ndarray,
    labels: np.ndarray,
    W: np.ndarray,
    J: np.ndarray,
    y: np.ndarray,
    first: int,
    last: int,
) -> int:
    """Take steps. Without `labels`, examples are fresh and made in row 0 of `inputs`. `y` is room for work."""
    law = laws[0]
    N, p, d = law.N, len(labels), 1 - law.eta * law.weight_decay
    for k in range(first, last):
        mu = chosen(law, k, p) if p else 0
        xi = inputs[mu]
        if p:
            S = labels[mu]
        else:
            parity = 1.0
            for j in range(N):
                bits = word(law.input_key, k * N + j)
                xi[j] = sign(bits) if law.binary else normal(bits)
                parity *= math.copysign(1.0, xi[j])
            S = fresh_label(law, k, dot(B, xi), parity)
        for i in range(len(J)):
            y[i] = math.tanh(dot(W[i], xi))
        rule[NORM], rule[TIME] = math.sqrt(dot(J, J)), (k + 0.5) * law.eta
        a = law.eta * force_at(force, rule, dot(J, y), S)
        for i in range(len(J)):
            signal = a * J[i] * (1 - y[i] * y[i])
            for j in range(N):
                W[i, j] = d * W[i, j] + signal * xi[j]
            J[i] = d * J[i] + a * y[i]
        if ending(dot(J, J), 0.0) != GOOD:
            break
    return ending(dot(J, J), 0.0)
