import json

import jsonschema
import pytest
from ruamel.yaml import YAML

from learndyn.config.parse import load
from learndyn.planning.plan import make_plan
from tests.commands import ROOT, invoke, with_data

CONFIGS = sorted(path for folder in ("", "paper/", "examples/") for path in ROOT.glob(f"configs/{folder}*.yaml"))
SCHEMA = jsonschema.Draft202012Validator(json.loads(invoke("schema").stdout))


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_shipped_configs_are_valid_and_wholly_covered(path, tmp_path):
    path = with_data(path, tmp_path)
    SCHEMA.validate(YAML(typ="safe").load(path))
    assert [part.unsupported for part in make_plan(load(path)).group_plans if part.unsupported] == []


@pytest.mark.parametrize("grid", [{"T": -1}, {"mode": "offline"}, {"eta": {"start": 0}}, {"N": [1.5]}])
def test_the_schema_rejects_what_the_checks_reject(grid):
    assert SCHEMA.is_valid({"grid": {}, "time": 1})
    assert not SCHEMA.is_valid({"grid": grid, "time": 1})


@pytest.mark.parametrize("fault", [{"maximize": "R"}, {"minimize": "status"}, {"within": [1]}, {"at": [1, 2]}])
def test_the_schema_knows_searches(fault):
    search = {"minimize": "gen_error", "over": "eta", "at": "inf", "within": [0.1, 1]}
    assert SCHEMA.is_valid({"grid": {}, "search": {"best": search}}) and not SCHEMA.is_valid({"grid": {}})
    assert not SCHEMA.is_valid({"grid": {}, "search": {"best": search | fault}})


@pytest.mark.parametrize("section", [{"grid": {"start": [1, 2.5]}}, {"cases": {"fast": {"momentum": 2}}}])
def test_a_keyword_may_have_the_name_of_a_later_parameter(section):
    config = {"grid": {}, "time": 1} | section
    assert SCHEMA.is_valid(config | {"rules": "mine.py"}) and not SCHEMA.is_valid(config)
    assert not SCHEMA.is_valid(config | {"rules": "mine.py", "grid": {"T": -1}})
