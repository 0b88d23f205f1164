"""A solver that is added later changes the boundaries of the points that it takes, and of no others."""

import json

import pytest

import learndyn
from learndyn.analysis.phase import ENGINES
from learndyn.engine.coverage import discover
from learndyn.planning.engines import engines
from learndyn.planning.keys import point_key
from learndyn.theory import solvers
from learndyn.theory.hebb_exact import HebbExact
from tests.points import point
from tests.storage.test_stored_results import job_of, run

GENERAL, DIP = (next(e for e in ENGINES if e.name == name) for name in ("general_phase", "dip_phase"))
TAKEN, LEFT = (point("batch", rule, alpha=2.0, step=0.1, reduction="sum") for rule in ("hebb", "adaline"))


class Later(HebbExact):
    name, rank = "later", 25


@pytest.fixture
def add_solver(monkeypatch):
    def forget():
        solvers.solvers.cache_clear()
        solvers._for_network.cache_clear()
        engines.cache_clear()

    def add():
        everyone = sorted([*discover("learndyn.theory"), Later()], key=lambda solver: solver.rank)
        monkeypatch.setattr(solvers, "discover", lambda package: tuple(everyone))
        forget()

    yield add
    forget()


# The numbers pin each engine's `revision`, a checksum of its own revision and those of the first solvers.
@pytest.mark.parametrize(("engine", "released"), [(GENERAL, 1437377419), (DIP, 2283167528)])
def test_only_the_keys_of_its_own_points_change(engine, released, add_solver, monkeypatch):
    taken, left = {point_key(engine, TAKEN)}, {point_key(engine, LEFT)}
    add_solver()
    for revision in (1, 2):
        monkeypatch.setattr(Later, "revision", revision)
        taken.add(point_key(engine, TAKEN))
        left.add(point_key(engine, LEFT))
        assert engine.revision == released
    assert (len(taken), len(left)) == (3, 1)


@pytest.mark.slow
def test_a_store_gives_back_no_boundary_from_another_revision_of_it(tmp_path, add_solver, monkeypatch):
    config = (
        "grid: {mode: batch, rule: hebb, alpha: 2, reduction: sum, temperature: 0.1, init_norm: 0}\n"
        "time: inf\ncompute: theory\nphase: {error: gen_error, find: [lambda_opt]}"
    )
    add_solver()
    assert run(job := job_of(tmp_path, config)) == 2
    assert json.loads(learndyn.open(job.store).attrs["engines"]) == {"later": 1, "general_phase": GENERAL.revision}
    monkeypatch.setattr(Later, "revision", 2)
    assert run(job_of(tmp_path)) == 2
