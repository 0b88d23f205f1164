"""MkDocs hooks: the README is the first page, and equations become MathML, which browsers draw without a script."""

import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
OUTSIDE = ["CITATION.cff", "notebooks/rule_to_figure.ipynb"]  # linked from the manual


def on_config(config):
    fence = {"name": "math", "class": "math", "format": lambda source, *_, **__: _mathml(source)}
    config.mdx_configs.setdefault("pymdownx.superfences", {})["custom_fences"] = [fence]


def _mathml(source):
    return f"<div>{convert(source, display='block')}</div>"


def on_files(files, config):
    readme = (ROOT / "README.md").read_text("utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "index.md", content=readme))
    for name in OUTSIDE:
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))


def on_page_markdown(markdown, **_):
    return re.sub(r"\]\(\.\./(?=notebooks/)", "](", markdown)
