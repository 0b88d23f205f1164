import collections
import math
import pickle
import runpy

import numpy as np
import pytest
from scipy.special import log_ndtr

import learndyn
from learndyn import InputError, rule
from learndyn.model.force import Force
from tests.points import point

X = np.array([-30, -2, -0.3, 0.4, 0.6, 3])


@pytest.mark.parametrize("S", [-1.0, 1.0])
@pytest.mark.parametrize(
    ("name", "keywords", "expected"),
    [
        ("hebb", {}, lambda x, S: S + 0 * x),
        ("perceptron", {"margin": 0.5}, lambda x, S: S * (S * x <= 0.5)),
        ("adatron", {"margin": 0.5}, lambda x, S: S * np.maximum(0.5 - S * x, 0)),
        ("adaline", {}, lambda x, S: S - x),
        ("logistic", {}, lambda x, S: S * (1 - np.tanh(S * x / 2)) / 2),
        ("backprop", {}, lambda x, S: (S - np.tanh(x)) / np.cosh(x) ** 2),
        # |J| tan πE = 2, and the force is that times φ(u)/Φ(u).
        ("optimal", {}, lambda x, S: 2 * S * np.exp(-(x**2) / 8 - log_ndtr(S * x / 2)) / np.sqrt(2 * np.pi)),
    ],
)
def test_builtin_forces(name, keywords, expected, S):
    force = Force(point("online", name, **keywords))
    np.testing.assert_allclose(force(X, S, norm=2, error=0.25), expected(X, S), rtol=1e-10, atol=1e-12)


def defined(text, **scope):
    """A rule as typed at the bare prompt, where Python keeps no source."""
    exec(text, scope)
    return rule(scope["force"])


SCALE = 2.0
TABLE = np.array([1.0, 3.0])


def helper(u, shift=1.0):
    return SCALE * math.tanh(u) + shift


@rule
def composite(x, label, time, *, gain=1.0):
    """A docstring."""
    return gain * label * helper(x) * TABLE[1] + np.exp(-time)


def test_a_rule_travels_with_its_helpers_and_constants():
    travelled = pickle.loads(pickle.dumps(point("online", composite, gain=0.5)))
    assert Force(travelled)(0.3, -1, time=2) == pytest.approx(composite(0.3, -1, 2, gain=0.5))
    assert "SCALE = 2.0" in travelled.rule.source


@pytest.mark.parametrize(("name", "value"), [("SCALE", 2.5), ("TABLE", np.array([1.0, 4])), ("helper", lambda u: u)])
def test_what_a_rule_uses_is_part_of_it(monkeypatch, name, value):
    before = composite.freeze()
    assert composite.freeze() == before
    monkeypatch.setitem(globals(), name, value)
    assert composite.freeze() != before


def test_every_digit_of_a_long_table_counts():
    def looking_up(table):
        return defined("def force(x, label): return TABLES[0][1000]", TABLES=(table,)).freeze()

    table = np.ones(2001)
    before = looking_up(table)
    table[1000] += 1e-12
    assert looking_up(table) != before == looking_up(np.ones(2001))


def test_a_named_tuple_travels_without_its_class():
    constants = collections.namedtuple("Local", "gain shift")(2.0, 1.0)
    own = defined("def force(x, label): return C.gain * x + C.shift", C=constants)
    assert Force(pickle.loads(pickle.dumps(point("online", own))))(3, 1) == 7


def test_a_file_edited_since_its_import_does_not_change_the_function(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def force(x, label):\n    return label - x\n")
    loaded = rule(runpy.run_path(str(path))["force"])
    assert "label - x" in loaded.freeze().source
    path.write_text("def force(x, label):\n    return x - label  # edited\n")
    assert Force(point("online", loaded))(0.25, 1) == 0.75


def test_a_rule_is_compiled_once_however_often_it_arrives():
    first, second = (pickle.loads(pickle.dumps(point("online", composite, gain=gain))) for gain in (1, 2))
    assert Force(first).address == Force(second).address


def test_closures_and_rules_without_source():
    def scaled(factor):
        return rule(lambda x, label: factor * label)

    assert [Force(point("online", scaled(factor)))(0, 1) for factor in (2, 3)] == [2, 3]
    typed = [defined(f"def force(x, label): return {factor} * c", c=2.0) for factor in (1, 1, 5)]
    assert typed[0].freeze() == typed[1].freeze() != typed[2].freeze()
    assert Force(point("online", typed[2]))(0, 1) == 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def force(x): return x", "first two arguments"),
        ("def force(label, x): return x", "first two arguments"),
        ("def force(x, label, eta=1.0): return x", "'eta' collides"),
        ("def force(x, label, T=1.0): return x", "'T' collides"),
        ("def force(x, label, gen_error=1.0): return x", "'gen_error' collides"),
        ("def force(x, label, margin=1.0): return x", "Write margin=0.0"),
        ("def force(x, label, y): return y", "'y' collides"),
        ("def force(x, label, width): return x", "needs a number as default"),
        ("import numpy\ndef force(x, label): return numpy.random.rand()", "random numbers"),
        ("table = {}\ndef force(x, label): return table[x]", "'table' is a dict"),
        ("def force(x, label): return force(x, label)", "calls itself"),
        ("K = 10**10\ndef force(x, label): return label * (K * K)", "in Python but .* when compiled"),
        ("def force(x, label):\n    return undefined(x)", "does not compile.*undefined"),
    ],
)
def test_bad_rules_are_named_with_their_line(text, message):
    with pytest.raises(InputError, match=rf"rule 'force' \(<string>, line \d\).*{message}"):
        learndyn.simulate(time=1, mode="online", rule=defined(text))


@pytest.mark.parametrize("body", ["return math.log(x)", "if x > 0: return x", "assert x > 0; return x"])
def test_a_rule_that_gives_no_number_is_never_taken_for_zero(body):
    force = Force(point("online", defined(f"def force(x, label):\n    {body}", math=math)))
    assert force(1.0, 1) in (0, 1)
    with pytest.raises(InputError, match=r"rule 'force' .* returned NaN or raised at x = -1"):
        force(-1.0, 1)
