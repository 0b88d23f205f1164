"""What must be true of every figure, table, claim and config, without running any."""

import subprocess
import sys
from collections import Counter

import pytest

from learndyn.bundled import bundled
from learndyn.config.parse import load
from learndyn.paper.catalogue import items, select
from learndyn.paper.quick import reduced
from tests.commands import ROOT, invoke

CONFIGS = sorted(bundled("configs/paper").glob("*.yaml"))
CLAIMS = [(f"{i.part}_{e.function.__name__}", e) for i in items() if i.kind == "claims" for e in i.entries]


def test_configs_and_their_readers_match():
    assert {name for item in items() for name in item.configs} == {path.stem for path in CONFIGS}


def test_everything_is_described_and_named_once():
    assert all(entry.text for item in items() for entry in item.entries)
    assert Counter(name for name, _ in CLAIMS).most_common(1)[0][1] == 1


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_a_config_is_valid_in_both_sizes(path, tmp_path):
    for rules in path.parent.glob("*.py"):
        (tmp_path / rules.name).write_bytes(rules.read_bytes())
    text, small = path.read_text(encoding="utf-8"), tmp_path / path.name
    small.write_text(reduced(text), encoding="utf-8")
    assert "# quick" not in reduced(text)
    assert (load(small).resolved() != load(path).resolved()) == ("# quick" in text)


def test_quick_takes_the_declared_values_and_nothing_else():
    config = "# N: 5\ngrid:\n  N: 1000  # quick: 250\n  seed: {count: 8} # quick: {count: 2}\n  eta: 1  # slow\n"
    assert reduced(config) == (
        "# N: 5\ngrid:\n  N: 250  # in full: 1000\n  seed: {count: 2}  # in full: {count: 8}\n  eta: 1  # slow\n"
    )


def test_only_selects_by_the_start_of_a_name():
    assert [item.name for item in select(["wlt_fig"])] == ["wlt_fig01", "wlt_fig02", "wlt_fig03"]
    result = invoke("paper", "--only", "wlt_fig1")
    assert result.exit_code == 2
    assert "Did you mean 'wlt_fig01'?" in result.output


def test_a_file_is_no_output_folder():
    result = invoke("paper", "--out", __file__)
    assert result.exit_code == 2
    assert "Give a folder" in result.output


def test_declaring_the_rules_is_cheap(tmp_path):
    script = """
import sys
from learndyn.cluster.choice import ClusterChoice
from learndyn.runner.session import Session
before = set(sys.modules)
from learndyn.paper.build import Build
Build.of(Session(ClusterChoice(1, None, None)), {})
print(*set(sys.modules) - before)
"""
    modules = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"matplotlib", "xarray", "jinja2", "learndyn.paper.wlt"} & set(modules.stdout.split())
    assert not list(tmp_path.iterdir())


def test_the_manual_shows_each_figure_and_each_disagreement():
    page = (ROOT / "docs/papers.md").read_text(encoding="utf-8")
    pictures = {path.stem: path.stat().st_size for path in (ROOT / "docs/gallery").glob("*.png")}
    mend = "run: python docs/gallery/refresh.py"
    assert set(pictures) == {item.name for item in items() if item.kind == "figure"}, mend
    assert all(f"gallery/{name}.png" in page for name in pictures), mend
    assert {name for name, e in CLAIMS if f"`{name}`" in page} >= {n for n, e in CLAIMS if e.expected != "holds"}, mend
    assert sum(pictures.values()) < 3e6
