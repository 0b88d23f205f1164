import re

import learndyn
from learndyn.engine.curves import Status
from learndyn.theory.ode import engine


def test_a_fault_in_an_engine_fails_its_point_alone_and_names_the_place(monkeypatch, caplog):
    solve = engine.solve
    monkeypatch.setattr(engine, "solve", lambda point, *rest: solve(point, *rest) if point.eta == 1 else 1 / 0)
    curves = learndyn.solve(time=1, mode="online", rule="hebb", eta=[1, 2])
    assert curves["status"].values.tolist() == [Status.OK, Status.FAILED]
    assert re.search(r"ZeroDivisionError: .* \(theory/ode/engine.py, line \d+\)", caplog.text)
