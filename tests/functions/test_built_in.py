"""The built-in rules come from a disk cache. Users' functions never do."""

import subprocess
import sys

import numpy as np
import pytest

import learndyn
from learndyn.functions import compiled
from learndyn.model.builtin_rules import BUILTIN_RULES, RULE_FUNCTIONS
from learndyn.model.costs import perceptron_cost

NAMESAKE = """
import learndyn
from learndyn.functions.compiled import Compiled, _built_in
from learndyn.model.builtin_rules import BUILTIN_RULES

@learndyn.rule
def hebb(x, label):
    return 7 * label

forces = [Compiled(rule, [])(0.0, 1.0) for rule in (hebb.freeze(), BUILTIN_RULES["hebb"])]
print(*forces, _built_in(BUILTIN_RULES["hebb"]).cache_hits, _built_in.cache_info().currsize)
"""


@pytest.mark.parametrize("name", BUILTIN_RULES)
def test_the_cached_code_gives_what_python_gives(name):
    rule, x = BUILTIN_RULES[name], np.linspace(-9, 9, 37)
    compiled.compile_function(rule)
    loaded, force = compiled._built_in.__wrapped__(rule), compiled.Compiled(rule, [0.3] * len(rule.keywords))
    assert loaded.cache_hits == 1
    force.address, given = loaded.address, {"norm": 1.5, "error": 0.2, "margin": 0.3}
    plain = [RULE_FUNCTIONS[name](one, -1.0, *map(given.get, rule.arguments)) for one in x]
    np.testing.assert_allclose(force(x, -1.0, norm=1.5, error=0.2), plain, rtol=1e-12)


def test_another_process_loads_a_rule_beside_a_users_of_the_same_name():
    compiled.compile_function(BUILTIN_RULES["hebb"])
    said = subprocess.run([sys.executable, "-c", NAMESAKE], check=True, capture_output=True, text=True).stdout
    assert said.split() == ["7.0", "1.0", "1", "1"]


def test_a_shared_loss_reads_the_keywords_of_each_rule_that_has_it():
    def narrow(x, label, margin=0.0):
        return label

    def wide(x, label, gain=1.0, margin=0.0):
        return gain * label

    def own_cost(x, label, margin):
        return max(margin - label * x, 0.0)

    for cost in (perceptron_cost, own_cost):
        first, second = (learndyn.rule(loss=cost)(force).freeze().loss for force in (narrow, wide))
        assert compiled.Compiled(first, [3.0])(1.0, 1.0) == compiled.Compiled(second, [7.0, 3.0])(1.0, 1.0) == 2
