"""Plain solvers of the same equations, without the fast paths."""

import math

import numpy as np
from scipy.linalg import solve_triangular

from learndyn.model.force import Force


def per_sample_logistic(alpha, decay, h, n, M, seed):
    """Wong, Li & Tong's eqs. 5-9 as they stand, for logistic descent from Q = 1, R = 0: O(M n³).

    Every sample's response to its cavity field is found by a backward sweep. Returns R, C and G, with
    G[k, j] the response of J_k to a displacement of J_j.
    """
    normals = np.random.default_rng(seed).standard_normal((n + 1, M))
    z, e = normals[0], normals[1:]
    S, a = np.sign(z), 1 - decay * h
    R, G, L, V = np.zeros(n + 1), np.eye(n + 1), np.zeros((n, n)), np.zeros((n + 1, n + 1))
    f, slope, back, kicks = np.zeros((n, M)), np.zeros((n, M)), np.zeros((n, M)), np.zeros((n, n))
    V[0, 0] = 1
    for k in range(n):
        L[k, :k] = solve_triangular(L[:k, :k], V[k, :k], lower=True) if k else 0
        L[k, k] = math.sqrt(max(V[k, k] - L[k, :k] @ L[k, :k], 0) + 1e-10)
        x = R[k] * z + L[k, : k + 1] @ e[: k + 1] + G[k, 1 : k + 1] @ f[:k]
        wrong = 1 / (1 + np.exp(S * x))
        f[k], slope[k] = h * S * wrong, -h * wrong * (1 - wrong)
        back[k] = slope[k]
        for j in range(k - 1, -1, -1):  # ∂f_k/∂v_j
            back[j] = slope[j] * (G[j + 1 : k + 1, j + 1] @ back[j + 1 : k + 1])
        G[k + 1, : k + 1] = a * G[k, : k + 1] + alpha * back[: k + 1].mean(axis=1) @ G[: k + 1, : k + 1]
        R[k + 1] = a * R[k] + alpha * (f[k] @ z) / M
        kicks[k, : k + 1] = kicks[: k + 1, k] = alpha * (f[: k + 1] @ f[k]) / M
        memory = G[: k + 2, 1 : k + 2]
        V[k + 1, : k + 2] = G[k + 1, 0] * G[: k + 2, 0] + memory @ (kicks[: k + 1, : k + 1] @ memory[-1])
        V[: k + 2, k + 1] = V[k + 1, : k + 2]
    return R, V + np.outer(R, R), G


def explicit_pass(point, draws, h, n):
    """The effective process with explicit orthonormal vectors in double precision. Returns R, Q, θ and the fields."""
    M, alpha, force, next_hits = draws.size, point.alpha, Force(point), draws.hits()
    U, rho, directions, gaussian = [], [], [], []
    (R, P), bias = point.start_overlaps, point.init_bias
    W = np.zeros(3 * n + 6)  # one coordinate for each U_i from the left, for the start and each heat from the right
    W[-1] = P

    def orthonormal(vector, others, scale):
        for other in 2 * others:
            vector = vector - other * (other @ vector) / scale
        return vector / math.sqrt(vector @ vector / scale)

    def append(vector, factor):
        U.append(orthonormal(vector, U, M))
        rho.append(factor)

    for vector in (np.ones(M), draws.z, draws.label):
        append(vector, 1.0)
    for k in range(n + 1):
        directions.append(orthonormal(W, directions, 1))
        append(draws.innovations(k, 1, 1)[0].astype(float), 1.0)
        gaussian.append(U[-1])
        x = bias + R * draws.z + sum((o @ W) * e for o, e in zip(directions, gaussian, strict=True))
        x = x + (np.array(rho) * W[: len(U)]) @ U / math.sqrt(alpha)
        if k == n:
            return R, R**2 + W @ W, bias, x
        gain = point.eta if point.mode == "online" else h * point.eta * point.kappa / (alpha * point.batch_fraction)
        f = np.zeros(M)
        for example, count in zip(*next_hits((k + 1) * h), strict=True):
            for _ in range(count):
                f[example] += gain * force(x[example] + f[example], draws.label[example])
        append(f, math.sqrt(1 - alpha * (k + 2) / M))
        a = 1 - point.weight_decay * h
        W = a * W + alpha * sum(o * (f @ e) / M for o, e in zip(directions, gaussian, strict=True))
        W[: len(U)] += math.sqrt(alpha) * np.array(rho) * (np.array(U) @ f) / M
        W[-2 - k] = math.sqrt(2 * point.temperature * h)
        R, bias = a * R + alpha * (f @ draws.z) / M, bias + point.bias_rate * alpha * f.mean()
