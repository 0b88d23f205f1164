"""From stores to verdicts and to the report, in this process."""

import csv
import dataclasses
from html.parser import HTMLParser

import pytest
import xarray as xr

from learndyn.bundled import bundled
from learndyn.config.parse import load
from learndyn.paper.catalogue import select
from learndyn.paper.quick import reduced
from learndyn.paper.render import make
from learndyn.paper.report import typeset, write_report
from learndyn.storage.aggregate import aggregate
from tests.commands import compute_group

BIAS_CLAIMS, BIAS_FIGURE = select(["wlt_claims_4"])[0], select(["wlt_fig03"])[0]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    trees = {}
    for name in BIAS_CLAIMS.configs:
        path = tmp_path_factory.mktemp("configs") / f"{name}.yaml"
        path.write_text(reduced(bundled(f"configs/paper/{name}.yaml").read_text(encoding="utf-8")))
        sweep = load(path)
        as_lists = dataclasses.replace(sweep, scalars=frozenset())
        groups = {group: compute_group(dataclasses.replace(as_lists, compute=(group,))) for group in sweep.compute}
        trees[name] = xr.DataTree.from_dict(aggregate(sweep, groups))
    return trees


def verdicts(stores, folder):
    return {claim["id"]: claim["verdict"] for claim in make(BIAS_CLAIMS, stores, folder)["claims"]}


def with_bias_times(stores, factor):
    tree = stores["wlt_bias_limit"].copy(deep=True)
    tree["simulation"]["bias"] = tree["simulation"]["bias"] * factor
    return stores | {"wlt_bias_limit": tree}


def test_verdicts_come_from_the_stores(stores, tmp_path):
    right = verdicts(stores, tmp_path)
    assert set(right.values()) == {"holds"}
    assert verdicts(with_bias_times(stores, 1.1), tmp_path) == right | {"wlt_bias_limit": "differs"}
    assert verdicts(with_bias_times(stores, float("nan")), tmp_path) == right | {"wlt_bias_limit": "error"}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.ids, self.text = [], [], [], path.read_text(encoding="utf-8")
        self.feed(self.text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]
        self.ids += [value for name, value in attrs if name == "id"]


def report(records, folder):
    """The page of the report. The records' configs are blanked first, since these stores exist only in memory."""
    for _, record in records:
        record.update(configs=[], claims=[claim | {"configs": ""} for claim in record["claims"]])
    write_report(records, {}, folder, quick=True, only=())
    return Page(folder / "report.html")


def test_the_report_stands_alone_and_shows_what_went_wrong(stores, tmp_path):
    records = [(item, make(item, with_bias_times(stores, 2), tmp_path)) for item in (BIAS_FIGURE, BIAS_CLAIMS)]
    records[1][1]["claims"][0]["evidence"] = "<script>alert(1)</script>"
    page = report(records, tmp_path)
    assert "script" not in page.tags
    assert page.tags.count("img") == 1
    assert all(link.startswith("data:") or link[1:] in page.ids for link in page.links)
    assert "has the verdict “differs”, and “holds” was expected" in page.text
    rows = {row["id"]: row for row in csv.DictReader((tmp_path / "claims.csv").read_text("utf-8").splitlines())}
    assert (rows["wlt_bias_limit"]["verdict"], rows["wlt_bias_limit"]["expected"]) == ("differs", "holds")
    assert (tmp_path / "figures/wlt_fig03.pdf").read_bytes().startswith(b"%PDF")


def test_a_figure_that_fails_leaves_no_old_picture(tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/wlt_fig03.png").touch()
    record = make(BIAS_FIGURE, {"wlt_fig03": xr.DataTree()}, tmp_path)
    assert "wlt/fig03.py, line" in record["error"]
    assert not list((tmp_path / "figures").iterdir())
    assert "could not be made" in report([(BIAS_FIGURE, record)], tmp_path).text


def test_typesetting():
    assert typeset("λ_opt < t^(−1/3), gen_error, `a_b`") == (
        "λ<sub>opt</sub> &lt; t<sup>−1/3</sup>, gen_error, <code>a_b</code>"
    )
