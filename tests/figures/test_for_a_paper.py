"""Sizes, styles, limits and Axes of the user's choice."""

import re
import shutil
from math import inf

import matplotlib as mpl
import numpy as np
import pytest
from click.testing import CliRunner
from cycler import cycler
from matplotlib.figure import Figure

import learndyn
from learndyn import InputError
from learndyn.cli.stores import plot as plot_command
from learndyn.results import sources
from tests.figures.looking import faults, finite, symbols, texts, theory_lines, ticks
from tests.figures.test_phase import two_rules
from tests.marks import slow
from tests.results.stores import main_job, make_store

SERIF = {"font.family": "serif", "font.size": 8, "mathtext.fontset": "dejavuserif"}
ONE = {"alpha": 2, "T": 0}
NAMES = {"slow_50% & α": {}, "$fast$ {learning} #rule": {"eta": 2}, "_a^b~c\\d<e": {"eta": 3}}


def named_cases():
    return make_store(cases=NAMES, time=[0, 0.01, 0.1, 1, 10, inf], compute="theory")


@pytest.mark.parametrize(
    ("store", "options"),
    [
        (main_job, ONE | {"figsize": (3.4, 2.6)}),
        slow(two_rules, {"kind": "phase", "figsize": (3.4, 2.6)}),
        slow(main_job, {}),
        slow(main_job, {"var": "gen_error,Q"}),
        slow(main_job, {"kind": "parameter", "figsize": (3.4, 3)}),
        slow(main_job, {"kind": "phase"}),
        slow(main_job, {"kind": "phase", "alpha": 2, "figsize": (3.4, 2.6)}),
        slow(main_job, {"kind": "phase-ratio", "hue": "alpha", "figsize": (3.4, 2.6)}),
        slow(main_job, {"x": "time", "y": "lambda", "T": 0}),
        slow(main_job, {"x": "T", "y": "lambda", "alpha": 2, "figsize": (3.4, 2)}),
        slow(named_cases, {"x": "case", "time": 1}),
        slow(named_cases, {"col": "case"}),
        slow(lambda: make_store(compute="theory", outputs=["two_time"], time=[1, 2, 3, 4]), {"kind": "two-time"}),
        slow(lambda: make_store(compute="simulation", outputs=["fields"], time=[1, 2]), {"var": "field_density"}),
    ],
)
def test_nothing_is_cut_off_or_overlaps_in_a_single_column(store, options):
    figure = learndyn.plot(store(), style=SERIF, **{"figsize": 3.4} | options)
    assert figure.get_figwidth() == 3.4
    assert faults(figure) == []


def test_a_pdf_has_the_size_asked_for_and_embeds_truetype_fonts(tmp_path):
    with mpl.rc_context({"savefig.bbox": "tight", "pdf.fonttype": 3, "pdf.use14corefonts": True}):
        figure = learndyn.plot(named_cases(), figsize=(3.5, 2.5), style=["current", SERIF], out=tmp_path / "ours.pdf")
        figure.savefig(tmp_path / "theirs.pdf")
    for name in ("ours.pdf", "theirs.pdf"):
        pdf = (tmp_path / name).read_bytes()
        assert re.search(rb"/MediaBox \[ 0 0 252 180 \]", pdf)
        assert b"/FontFile2" in pdf and b"DejaVuSerif" in pdf
        assert b"/Type3" not in pdf and b"/Type1" not in pdf


def test_the_users_settings_count_only_when_asked_for():
    theirs = SERIF | {"axes.prop_cycle": cycler(color=["#111111", "#ff0000", "#00ff00"]), "lines.linewidth": 2.8}
    with mpl.rc_context(theirs):
        before = dict(mpl.rcParams)
        (ours,), (followed,) = (learndyn.plot(main_job(), style=style, **ONE).axes for style in (None, "current"))
        assert dict(mpl.rcParams) == before
    assert (theory_lines(ours)[1].get_color(), theory_lines(ours)[1].get_linewidth()) == ("#d55e00", 1.4)
    assert {line.get_linewidth() for line in followed.lines if line.get_color() == "#ff0000"} == {2.8, 1.8}
    followed.figure.draw_without_rendering()
    assert {(text.get_family()[0], text.get_size()) for text in followed.get_yticklabels()} == {("serif", 8)}


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("latex") and shutil.which("dvipng")), reason="needs LaTeX")
def test_latex_can_set_our_labels_and_any_users_text(tmp_path):
    style = SERIF | {"text.usetex": True}
    figure = learndyn.plot(named_cases(), style=style, figsize=3.4, title=r"5% of $\eta_0$", out=tmp_path / "a.pdf")
    assert faults(figure) == []


def test_a_title_is_text_but_for_its_mathematics():
    figure = learndyn.plot(named_cases(), title=r"$5 or $6 at $\eta^*$", caption="a_b\nc")
    assert (figure.get_suptitle(), figure.get_supxlabel()) == (r"\$5 or \$6 at $\eta^*$", "a_b\nc")


def test_without_a_caption_the_log_names_the_slice(caplog):
    figure = learndyn.plot(main_job(), alpha=2, hue="lambda", col="alpha", title="", caption=False)
    assert figure.get_suptitle() == figure.get_supxlabel() == ""
    assert "temperature = 0 (one of 2 values)" in caplog.text


def test_ticks_follow_new_limits():
    (ax,) = learndyn.plot(named_cases(), log_y=True, var="Q").axes
    assert ticks(ax.xaxis) == ["0", "0.01", "0.1", "1", "10", "∞"]
    ax.set(xlim=(2, 6), ylim=(2e-7, 4e-5))
    assert ticks(ax.xaxis) == ["2", "3", "4", "5", "6"]
    assert ticks(ax.yaxis) == [r"$\mathdefault{10^{-6}}$", r"$\mathdefault{10^{-5}}$"]
    ax.set_xlim(0.5, 1e3)
    assert ticks(ax.xaxis) == ["0.5", "1", "2", "5", "10", "∞"]  # and no number behind the dotted line


@pytest.mark.slow
def test_a_phase_diagram_keeps_within_new_limits():
    (ax,) = learndyn.plot(main_job(), kind="phase", alpha=2).axes
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts if text.get_visible()] == ["overtraining", "no overtraining"]
    ax.set_ylim(0.01, 0.06)
    assert ticks(ax.yaxis)[0] == "0.01"
    assert all(line.get_clip_on() for line in ax.lines)
    assert not any(text.get_visible() for text in ax.texts)


@pytest.mark.slow
def test_limits():
    figure = learndyn.plot(main_job(), T=0, xlim=(0, 5), ylim=(None, 0.45))
    assert {(ax.get_xscale(), ax.get_xlim(), ax.get_ylim()[1]) for ax in figure.axes} == {("linear", (0, 5), 0.45)}
    mesh = learndyn.plot(main_job(), x="T", y="lambda", alpha=2, clim=(0.2, 0.9)).axes[1].collections[0]
    assert (mesh.get_clim(), mesh.colorbar.extend) == ((0.2, 0.9), "min")


@pytest.mark.parametrize(("eta", "is_shared"), [(1.5, True), (0.01, False)])
def test_panels_share_their_scale_unless_that_flattens_a_curve(eta, is_shared):
    store = make_store(eta=[1, eta], time=[0.1, 0.2, 0.3, 0.4], compute="theory")
    left, right = learndyn.plot(store, var="R", col="eta", log_y=False).axes
    assert (left.get_ylim() == right.get_ylim()) == is_shared
    assert bool(ticks(right.yaxis)) != is_shared


@pytest.mark.parametrize(
    "options", [slow(ONE), slow({"kind": "phase", "alpha": 2}), {"y": "T", "alpha": 2, "group": "theory"}]
)
def test_the_rest_of_the_users_figure_stays_as_it_was(options):
    figure = Figure(figsize=(7, 3))
    other, ax = figure.subplots(1, 2)
    other.plot([0, 1], [2, 3])

    def state():
        return (
            other.get_position().bounds,
            other.viewLim.bounds,
            figure.get_layout_engine(),
            [*figure.get_size_inches()],
        )

    before = state()
    assert learndyn.plot(main_job(), ax=ax, **options) is figure
    assert state() == before
    assert ax.has_data() and not (figure.texts or figure.legends or ax.texts[2:])


@pytest.mark.slow
def test_several_axes_take_the_panels_in_order():
    axes = Figure(figsize=(4, 8)).subplots(3)
    learndyn.plot(main_job(), ax=axes, T=0)
    expected = main_job()["summary"]["gen_error_mean"].sel(alpha=5, temperature=0, weight_decay=1)
    np.testing.assert_array_equal(finite(symbols(axes[2])[2]), expected)
    assert [ax.get_xlabel() for ax in axes] == ["", "", "time $t$"]


def test_what_the_user_has_set_or_drawn_on_the_axes_is_kept():
    ax = Figure().subplots()
    ax.plot([1, 500], [0.9, 0.9], label="mine")
    ax.set(xscale="log", ylim=(0, 1), ylabel="my label")
    learndyn.plot(main_job(), ax=ax, title="(a)", weight_decay=1, time=[1, 10], **ONE)
    assert (ax.get_xscale(), ax.get_ylim(), ax.get_ylabel(), ax.get_title()) == ("log", (0, 1), "my label", "(a)")
    assert ax.get_xlim()[1] > 500
    assert [text.get_text() for text in ax.legend().get_texts()] == ["mine", "theory", "simulation"]


@pytest.mark.slow
def test_a_crowded_panel_makes_room_for_its_legend():
    ax = Figure(figsize=(3, 2.5), layout="constrained").subplots()
    for height in np.linspace(0.15, 0.3, 12):
        ax.plot([0, 1, 5, 9, 12], [height] * 5)
    learndyn.plot(main_job(), ax=ax, time=[0.1, 1, 10], **ONE)
    assert faults(ax.figure) == []


@pytest.mark.slow
def test_a_rules_keyword_stays_a_filter():
    def rule(x, label, title=1.0, style=1.0, ax=0.0):
        return title * style * (label - x) + ax

    grid = {"mode": "online", "rule": rule, "title": [0.5, 1], "style": [0.5, 1], "ax": [0, 0.1]}
    store = make_store(grid, time=[1, 2, 3, 4], compute="theory")
    figure = learndyn.plot(store, title=0.5, style=1, ax=0, caption="mine")
    expected = store["theory"]["gen_error"].sel(title=0.5, style=1, ax=0)
    np.testing.assert_array_equal([finite(line) for line in theory_lines(figure.axes[0])], [expected])
    assert "mine" in texts(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ax": Figure().subplots(), "T": 0}, r"3 panels \(3 values of alpha\), and 1 Axes is given.*subplots\(1, 3\)"),
        ({"ax": Figure()}, "must be Matplotlib Axes"),
        ({"ax": Figure().subplots(), "figsize": 3}, "no meaning with ax"),
        ({"figsize": (0, 2)}, "is not a size"),
        ({"figsize": (800, 600)}, "in inches"),
        slow({"figsize": (3.4, 0.8), **ONE}, "no room for 1 panel"),
        ({"xlim": 3}, "a lower and an upper limit"),
        ({"ylim": (2, 1)}, "must come first"),
        ({"xlim": (0, 1), "log_x": True}, "above 0"),
        ({"xlim": (1e6, None), **ONE}, "nothing to show"),
        ({"clim": (0, 1)}, "heat map"),
        ({"title": r"$\nosuch$"}, "cannot be set as mathematics"),
        ({"caption": 3}, "must be text"),
        ({"style": "gplot"}, "Did you mean 'ggplot'"),
        ({"style": True}, "'current'"),
        ({"style": {"font.sise": 8}}, "font.sise"),
    ],
)
def test_bad_arguments_name_the_mend(options, message):
    with pytest.raises(InputError, match=message):
        learndyn.plot(main_job(), **options)


@pytest.mark.slow
def test_the_command_takes_a_style_file_as_editors_save_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "open_store", lambda path: main_job())
    (sheet := tmp_path / "my.mplstyle").write_bytes(
        b'\xef\xbb\xbffont.family : serif # mine\r\ntext.color: "#ff0000"\r\n'
    )
    flags = ["s.zarr", "-w", "alpha=2", "-w", "T=0", "--style", str(sheet), "-o", str(out := tmp_path / "a.svg")]
    result = CliRunner().invoke(plot_command, [*flags, "--figsize", "3.5,2.5", "--title", "Mine", "--ylim", ":0.77"])
    assert result.exit_code == 0
    assert all(part in out.read_text() for part in ('width="252pt" height="180pt"', "DejaVuSerif", "#ff0000", "Mine"))
    sheet.write_text("font.size: 8\nfont.famly: serif\n")
    assert "line 2: 'font.famly' is no setting" in str(CliRunner().invoke(plot_command, flags).exception)
