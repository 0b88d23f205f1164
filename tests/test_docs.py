"""The manual's examples run, its generated tables are current, and its links lead somewhere.

A block whose first line is a comment naming a file is saved as that file. Other `python` blocks, and the
`$` lines of `console` blocks, are run. Each page has a folder of its own, with a small store of the main job.
"""

import re
import shutil
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

import learndyn
from docs.generate import filled
from docs.studies import CONFIGS, STUDIES
from tests.commands import ROOT, with_learndyn_on_path

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```(console|python|yaml)\n(.*?)^```", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@each_page
def test_generated_tables_are_current(page):
    assert filled(page.read_text()) == page.read_text(), "run: make docs"


@each_page
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_gallery_has_every_study():
    assert STUDIES.keys() == {config.stem for config in CONFIGS.glob("*.yaml")}


@pytest.fixture(scope="module")
def main_job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("main_job")
    config = YAML(typ="safe").load(ROOT / "configs/overtraining.yaml")
    config["grid"] |= {"weight_decay": [0.1, 0.3, 1], "temperature": [0, 0.1, 0.2], "seed": {"count": 4}, "N": 200}
    YAML().dump(config, folder / "overtraining.yaml")
    learndyn.run(folder / "overtraining.yaml", folder / "results")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem)
def test_examples(page, main_job, tmp_path):
    shutil.copytree(main_job, tmp_path, dirs_exist_ok=True)
    env = with_learndyn_on_path()

    def run(*command):
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
        assert result.returncode == 0, f"{command[-1]}\n{result.stdout}\n{result.stderr}"

    script = ""
    for language, text in BLOCK.findall(page.read_text()):
        if named := re.match(r"# (Snakefile|\w+\.(?:py|yaml))\n", text):
            (tmp_path / named[1]).write_text(text)
        elif language == "python":
            script += text  # a later block may use an earlier one's names
        elif language == "yaml":
            (tmp_path / "unnamed.yaml").write_text(text)
            run("learndyn", "plan", "unnamed.yaml")
        else:
            for command in re.findall(r"^\$ (.*)", text.replace("\\\n", ""), re.MULTILINE):
                run("bash", "-o", "pipefail", "-c", command)
    if script:
        (tmp_path / "examples.py").write_text(script)
        run(sys.executable, "examples.py")
