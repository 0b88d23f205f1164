"""dmft against reference values of gen_error, train_error, Q, R and the bias, with standard errors.

Those of Adaline and Hebbian learning are closed forms, evaluated by quadrature. The others are from a separate program
for the same equations, as means of 16 to 32 runs of 2^15 samples.
"""

import math

import pytest

from tests.theory.dmft.compare import assert_small, batch, online, read_row, scores, solve

TILTED = {"init_error": math.acos(0.3) / math.pi}  # R(0) = 0.3
LOGISTIC = batch("logistic", alpha=2.0, weight_decay=0.1)
HOT = batch("logistic", alpha=2.0, weight_decay=0.5, temperature=0.2, **TILTED)
ADATRON = batch("adatron", alpha=1.5, margin=1.0, weight_decay=0.1)
COLD_ADALINE = batch("adaline", alpha=0.8, weight_decay=0.4, **TILTED)
HOT_ADALINE = batch("adaline", alpha=2.0, weight_decay=0.1, temperature=0.1, label_noise=0.1, **TILTED)
BIASED = batch("logistic", alpha=3.0, weight_decay=0.1, init_norm=0.5, label_noise=0.1, teacher_bias=0.5, bias_rate=1.0)
STORAGE = batch("adatron", alpha=1.0, margin=0.5, label_noise=0.5, init_error=1 / 3)


def steps(one, step=0.1):
    return one._replace(step=step)


# (point, time, values); a dash marks a training error that the reference does not determine.
QUICK = [
    (steps(LOGISTIC), 10, "0.18401(1) 0.01053(8) 3.65871(6) 1.60196(1)"),
    (LOGISTIC, 10, "0.18409(1) 0.01077(21) 3.64153(23) 1.59795(4)"),
    (steps(HOT), 10, "0.24459(1) 0.08695(21) 1.16754(4) 0.77692(3)"),
    (steps(BIASED), 10, "0.20455(2) 0.09694(13) 3.3396(4) 1.35963(7) 0.90692(6)"),
    (steps(batch("perceptron", alpha=2.0)), 2, "0.29021(6) 0.02612(20) 0.49157(10) 0.42935(9)"),
    (steps(LOGISTIC, 0.25)._replace(batch_fraction=0.1), 10, "0.20173(12) 0.04787(19) 4.2717(17) 1.6654(6)"),
    (online("perceptron", alpha=2.0), 10, "0.2285(4) 0.0438(5) 1.0850(20) 0.7846(10)"),
    (online("adatron", alpha=2.0), 10, "0.30392(26) 0.1070(6) 0.4888(6) 0.4039(5)"),
]
SLOW = [
    (steps(COLD_ADALINE), 10, "0.27925(1) 0.00030(1) 0.33148(1) 0.36804(1)"),
    (COLD_ADALINE, 10, "0.27916(1) 0.00030(1) 0.33145(1) 0.36815(1)"),
    (steps(HOT_ADALINE), 10, "0.28251(1) 0.08700(1) 0.85585(1) 0.58405(1)"),
    (HOT_ADALINE, 10, "0.28160(1) 0.08430(1) 0.84980(1) 0.58402(1)"),
    (HOT, 10, "0.24309(4) 0.0849(6) 1.15497(13) 0.77623(9)"),
    (steps(ADATRON), 10, "0.21175(4) 0.00001(1) 1.32521(11) 0.90571(9)"),
    (ADATRON, 10, "0.21184(17) 0.00001(1) 1.3217(7) 0.9043(4)"),
    (steps(STORAGE), 10, "0.44621(3) 0.00000(1) 0.98925(14) 0.16728(9)"),
    (online("perceptron", alpha=0.5), 10, "0.40282(12) - 0.9660(7) 0.2954(4)"),
    (online("perceptron", alpha=1.0), 10, "0.32090(24) 0.00840(20) 1.0178(10) 0.5382(8)"),
    (online("adatron", alpha=0.5), 10, "0.44223(5) - 0.79010(10) 0.16044(14)"),
    (online("adatron", alpha=1.0), 10, "0.38647(12) 0.0762(7) 0.6469(4) 0.28082(29)"),
    (online("hebb", alpha=0.5), 10, "0.34011(1) 0.04810(1) 274.66198(1) 7.97885(1)"),
    (online("hebb", alpha=1.0), 10, "0.29368(1) 0.08457(1) 174.66198(1) 7.97885(1)"),
    (online("hebb", alpha=2.0), 10, "0.24660(1) 0.11137(1) 124.66198(1) 7.97885(1)"),
]


@pytest.mark.parametrize(("one", "time", "row"), QUICK + [pytest.param(*row, marks=pytest.mark.slow) for row in SLOW])
def test_reference_values(one, time, row):
    values, errors = read_row(("gen_error", "train_error", "Q", "R", "bias"), row)
    ours = solve(one, [time])
    assert ours["gen_error_uncertainty"] <= one.tolerance
    assert_small(scores(ours, values, errors))
