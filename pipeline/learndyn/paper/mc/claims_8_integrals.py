"""The appendix: averages over the Gaussian fields of eq. 14."""

import numpy as np
from numpy import arccos, pi, sqrt

from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, compare
from learndyn.paper.mc.checks import field_density, gaussian_fields

_OVERLAPS = (-0.3, 0.2, 0.6, 0.9)


@claim("Appendix, I to VII", stated="seven closed forms")
def gaussian_averages() -> Finding:
    """The averages that the three rules need are known in closed form."""
    pairs = []
    for w in _OVERLAPS:
        x, y, weights = gaussian_fields(w)
        wrong, angle, s = x * y < 0, arccos(w), sqrt(1 - w**2)
        averages = [
            (abs(y), sqrt(2 / pi)),
            (x * np.sign(y), w * sqrt(2 / pi)),
            (wrong, angle / pi),
            (x * np.sign(y) * wrong, (w - 1) / sqrt(2 * pi)),
            (abs(y) * wrong, (1 - w) / sqrt(2 * pi)),
            (x**2 * wrong, (s**2 * angle - w * s + w**2 * angle) / pi),
            (abs(x * y) * wrong, (s**3 - w * s**2 * angle + w**2 * s - w**3 * angle) / pi),
        ]
        pairs += [(np.sum(weights * integrand), stated) for integrand, stated in averages]
    return compare(
        *np.transpose(pairs),
        of="a Gaussian average",
        atol=1e-10,
        evidence="By quadrature over both fields, at four overlaps.",
    )


@claim("Appendix, VIII and IX; section 3.4", stated="Ω(x) and Δ(x)")
def half_line_integrals() -> Finding:
    """So are the two integrals over the teacher's field that the optimal rule needs."""
    from scipy.special import erf

    nodes, weights = np.polynomial.legendre.leggauss(80)
    x, y = np.linspace(-2, 2, 5), 5 * (nodes[:, None] + 1)
    ours, stated = [], []
    for w in _OVERLAPS:
        density, s = field_density(x, y, w), sqrt(1 - w**2)
        ours += [5 * weights @ density, 5 * weights @ ((y - w * x) * density)]
        stated += [np.exp(-(x**2) / 2) / (2 * sqrt(2 * pi)) * (1 + erf(w * x / (sqrt(2) * s)))]
        stated += [s / (2 * pi) * np.exp(-(x**2) / (2 * s**2))]
    return compare(
        ours, stated, of="Ω(x) or Δ(x)", atol=1e-10, evidence="By quadrature, at five fields and four overlaps."
    )
