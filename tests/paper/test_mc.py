"""Mace & Coolen's tables and claims: right data pass, and wrong data do not. `learndyn paper --quick` runs them all."""

import dataclasses

import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn.bundled import bundled
from learndyn.config.parse import load
from learndyn.paper import catalogue
from learndyn.paper.mc import checks, claims_4_formal, claims_7_tables, laws, printed
from tests.commands import compute_group

CONFIGS = sorted(bundled("configs/paper").glob("mc_*.yaml"))
CLAIMS = [entry for item in catalogue.select(["mc_claims"]) for entry in item.entries]
(TABLE_CLAIMS,) = (item.entries for item in catalogue.select(["mc_claims_7_tables"]))


def named(entry):
    return entry.function.__name__


def store(**groups):
    return xr.DataTree.from_dict(groups)


@pytest.fixture(scope="module")
def theory():
    return compute_group(load(bundled("configs/paper") / "mc_tables.yaml"))


def verdicts(theory, ending=""):
    stores = {"mc_tables": store(theory=theory)}
    return {entry(stores).verdict for entry in TABLE_CLAIMS if named(entry).endswith(ending)}


def test_every_figure_and_table_is_there_and_reads_configs_that_exist():
    items = catalogue.select(["mc"])
    figures = [f"mc_fig{number:02d}" for number in (2, 3, *range(5, 15))]
    assert [item.name for item in items if item.kind != "claims"] == [*figures, "mc_table1", "mc_table2"]
    assert {name for item in items for name in item.configs} == {path.stem for path in CONFIGS}
    assert len({named(entry) for entry in CLAIMS}) == len(CLAIMS)


def test_each_power_law_has_both_of_its_claims():
    names = {named(entry) for entry in TABLE_CLAIMS}
    assert names >= {f"{case}_{part}" for case in laws.POWER_LAWS for part in ("exponent", "prefactor")}
    assert names >= {f"{case}_solution" for case in laws.SOLUTIONS}


def test_the_tables_hold(theory):
    assert verdicts(theory) == {"holds"}
    for item in catalogue.select(["mc_table"]):
        table = item.entries[0]({"mc_tables": store(theory=theory)})
        assert all(row[-1] == pytest.approx(row[-2], rel=0.005) for row in table.rows)
        assert set(table.formats()) == {"md", "csv", "tex"}


def test_errors_that_are_one_percent_off_change_prefactors_and_solutions_but_no_exponent(theory):
    wrong = theory.assign(gen_error=1.01 * theory.gen_error)
    assert verdicts(wrong, "prefactor") == verdicts(wrong, "solution") == {"differs"}
    assert verdicts(wrong, "exponent") == {"holds"}


def test_a_slightly_wrong_power_changes_every_exponent(theory):
    wrong = theory.assign(gen_error=theory.gen_error**1.001)
    assert verdicts(wrong, "exponent") == verdicts(wrong, "exponential") == {"differs"}


def test_a_missing_value_gives_no_verdict(theory):
    with pytest.raises(ValueError, match="missing"):
        claims_7_tables.hebb_prefactor({"mc_tables": store(theory=theory.where(theory.time < 1e12))})


@pytest.mark.parametrize(("power", "verdict"), [(-0.5, "holds"), (-0.35, "differs"), (-1, "differs")])
def test_only_a_square_root_passes_for_one(power, verdict):
    N = xr.DataArray([100, 1000, 10000], dims="N", coords={"N": [100, 1000, 10000]})
    noise = xr.DataArray(np.random.default_rng(0).normal(size=(3, 100)), dims=("N", "seed"))
    assert checks.falls_as_root([noise * N ** float(power)], "").verdict == verdict


def test_the_spectrum_claim_resolves_a_wrong_edge(monkeypatch):
    right = printed.spectrum_edges
    monkeypatch.setattr(printed, "spectrum_edges", lambda alpha: 1.03 * np.array(right(alpha)))
    assert claims_4_formal.spectrum_edges({}).verdict == "differs"


def test_the_bayes_bound():
    # Independently computed: half of the optimal on-line rule's 0.883400.
    assert laws.bayes_amplitude() == pytest.approx(0.441700, abs=2e-6)


@pytest.mark.slow
@pytest.mark.parametrize("entry", [entry for entry in CLAIMS if not entry.configs], ids=named)
def test_claims_without_a_store_reach_their_verdicts(entry):
    finding = entry({})
    assert finding.verdict == entry.expected, dataclasses.asdict(finding)


@pytest.mark.slow
def test_heat_in_batch_stands_for_the_diffusion_of_eq_111():
    # By eq. 111 the on-line Hebbian field at α = η = 1 is u = R|y| + t + noise of variance 1 + t² + t.
    from scipy import integrate, stats

    t = 2.0
    R, width = t * np.sqrt(2 / np.pi), np.sqrt(1 + t**2 + t)
    stated = integrate.quad(lambda y: 2 * stats.norm.pdf(y) * stats.norm.sf((R * y + t) / width), 0, 10)[0]
    heated = {"mode": "batch", "reduction": "mean", "temperature": 0.5, "solver": "replica"}
    assert learndyn.solve(time=t, rule="hebb", alpha=1, **heated).train_error.item() == pytest.approx(stated, abs=5e-4)
