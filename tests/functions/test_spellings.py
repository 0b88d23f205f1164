"""Rules as people write them: compiled, they give what they give in Python, or a message with a spelling that works."""

import functools
import math
import pickle
import re

import numba
import numpy as np
import pytest
import scipy.special
import scipy.stats
from scipy.special import erf, erfc, erfcx, expit  # noqa: F401  (named in the rules' text)

from learndyn import InputError, rule
from learndyn.config.rule_file import load_functions
from learndyn.functions.compiled import was_miscompiled
from learndyn.model.force import Force
from tests.points import point

DIGITS, LARGE = 2, 100_000
TABLE, LISTED = np.arange(8.0), [1.0, 2.0]
X = np.array([-6.5, -0.3, 0.0, 0.005, 0.02, 1.0, 7.0])
slow = functools.partial(pytest.param, marks=pytest.mark.slow)


@np.vectorize
def numpy_step(u):
    return 1.0 if u > 0 else 0.0


@numba.vectorize
def numba_step(u):
    return 1.0 if u > 0 else 0.0


def typed(expression):
    """A rule of which Python keeps no source."""
    return eval(f"lambda x, label: {expression}")


def assert_compiles_faithfully(function):
    force = Force(pickle.loads(pickle.dumps(point("online", rule(function)))))
    for label in (-1.0, 1.0):
        np.testing.assert_allclose(force(X, label), [function(x, label) for x in X], rtol=1e-14)


@pytest.mark.parametrize(
    "expression",
    [
        "np.clip(label - x, -1, 1) + np.heaviside(x, 0.3) + float(x < 1) + 2 * (label * x < 1).astype(float)",
        "0.0 if x > 5 else np.where(x < 0, label, np.select([x == 0, x < 1], [3, x], default=0.5))",
        "expit(x) + 2 * erf(x) + scipy.special.log_ndtr(x)",
        "label if label * x < 10**-DIGITS else 0.0",
        slow("erfc(x) + erfcx(abs(x)) + scipy.special.ndtr(x) + scipy.special.owens_t(x, 2) + expit(TABLE * x).sum()"),
        slow("numpy_step(x) + 2 * numba_step(1 - x) + numpy_step(TABLE - x).sum()"),
        slow("TABLE[np.clip(int(x), 0, 3)] + np.clip(x, None, 0) + x.clip(0, 1) + np.max([0, 1 - x])"),
        slow("np.clip(TABLE, x, 7).sum() + np.where(TABLE > x, 1, label).sum() + np.zeros(2, dtype=float).sum()"),
        slow("min(x, float('inf')) + np.where(x < 1, label, 0.0)[()]"),
        slow("1.0 * (x < pow(10, -DIGITS)) + (x < sum([4**-k for k in range(3, 6)])) + (1e22 * x < LARGE**4)"),
        slow("TABLE[2 ** int(abs(x) % 3)] + (-1) ** int(x)"),
    ],
)
def test_everyday_spellings(expression):
    assert_compiles_faithfully(typed(expression))


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def doubling(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


@pytest.mark.parametrize("decorator", [passing_on, doubling, slow(lambda f: doubling(rule(f))), slow(np.vectorize)])
def test_decorators(decorator):
    def hinge(x, label, width=1.0):
        return label * (label * x < width)

    assert_compiles_faithfully(decorator(hinge))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expression", "miscompiled"),
    [("x < 10**-DIGITS", True), ("x < np.power(10, -2)", True), ("x**-DIGITS + 10**DIGITS + (-1) ** int(x)", False)],
)
def test_which_rules_the_first_release_miscompiled(expression, miscompiled):
    assert was_miscompiled(rule(typed(expression)).freeze()) == miscompiled


def test_an_integer_never_wraps_round_unseen():
    force = Force(point("online", rule(typed("int(x) * LARGE * LARGE * LARGE > 1 if x > 100 else 0"))))
    assert force(200, 1) == 1
    with pytest.raises(InputError, match="OverflowError"):
        force(1e4, 1)


@pytest.mark.parametrize("names", ["y, x", "S, h", "y_true, y_pred", "target, output", "yTrue, yHat", "σ, field"])
def test_the_label_may_not_come_first(names):
    with pytest.raises(InputError, match=re.escape(f"Write ({', '.join(names.split(', ')[::-1])})")):
        rule(eval(f"lambda {names}: 0.0"))


@pytest.mark.parametrize("names", ["x, y", "y, t", "y, label", "s, t", "h, x_teacher", "y_pred, y_true", "a, b"])
def test_other_names_are_free(names):
    assert rule(eval(f"lambda {names}: 0.0")).freeze().arguments == ()


def cumulative(u):
    return scipy.stats.norm.cdf(u)


def with_stats(x, label):
    return label * cumulative(-label * x)


def with_base(x, label):
    u = abs(x)
    return math.log(u, 2)


def with_list(x, label):
    return LISTED[0] * label


def with_bad_clip(x, label):
    return np.clip(x, "low", 1)


@pytest.mark.parametrize(
    ("function", "culprit", "below", "words"),
    [
        (with_stats, cumulative, 1, "scipy.special.ndtr(u)"),
        (with_base, with_base, 2, "math.log(a) / math.log(base)"),
        (with_list, with_list, 1, "np.array("),
        (with_bad_clip, with_bad_clip, 1, 'np.clip(x, "low", 1)'),
    ],
)
def test_a_refusal_names_the_users_own_line(function, culprit, below, words):
    line = culprit.__code__.co_firstlineno + below
    with pytest.raises(InputError, match=rf"at test_spellings.py, line {line}\b.*{re.escape(words)}"):
        Force(point("online", rule(function)))


@pytest.mark.parametrize("edge", [1.0, slow(50.0)])  # seen when it is compiled, or only in a run
def test_a_rule_that_never_returns_is_named_with_its_loop(edge):
    def endless(x, label):
        while abs(x) > edge:
            x = -x
        return label + x

    first = endless.__code__.co_firstlineno
    with pytest.raises(InputError, match=rf"'endless'.* does not return .* line ({first + 1}|{first + 2}) "):
        Force(point("online", rule(endless)))(np.full(10**6, 60.0), 1)


CLEAN = "# règle\nfrom learndyn import rule\n\n@rule\ndef mine(x, label, é=1.0):\n    return label * (x < \\\n é)\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n\n", "\n\f\n").encode(),
        CLEAN.replace("règle", "a\u2028b\x85c").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\r\n").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("règle", "coding: mac-roman").encode("mac-roman"),
        CLEAN.replace("règle", "coding: latin-1").encode(),
    ],
)
def test_a_rule_file_however_it_was_saved(tmp_path, saved):
    (tmp_path / "clean.py").write_bytes(CLEAN.encode())
    (tmp_path / "saved.py").write_bytes(saved)
    clean, found = (load_functions(tmp_path / name)["mine"].freeze() for name in ("clean.py", "saved.py"))
    assert found == clean and (b"\r\r" in saved or found.origin == "rule 'mine' (saved.py, line 5)")


def test_a_name_added_since_the_first_release_stays_a_rules_keyword():
    assert rule(lambda x, label, lambda_dip=2.0: lambda_dip).freeze().keywords == {"lambda_dip": 2.0}
