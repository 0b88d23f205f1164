"""Rewrite the gallery and the list of disagreements in docs/papers.md from a run of `learndyn paper`.

Usage: python docs/gallery/refresh.py [DIR], where DIR is results/paper by default.
"""

import csv
import sys
from pathlib import Path

from PIL import Image

from learndyn.paper.catalogue import PARTS, Item, items
from learndyn.paper.tables import Table

GALLERY = Path(__file__).parent
PAGE = GALLERY.parent / "papers.md"
WIDTH = 900  # pixels, at most


def shrink(source: Path, target: Path) -> None:
    picture = Image.open(source).convert("RGB")
    picture.thumbnail((WIDTH, 2 * WIDTH), Image.Resampling.LANCZOS)
    picture.save(target, optimize=True)


def gallery(figures: list[Item]) -> str:
    paragraphs = []
    for part, title in PARTS.items():
        paragraphs.append(f"### {title}")
        for item in (item for item in figures if item.part == part):
            (entry,) = item.entries
            paragraphs += [
                f"![{entry.title}](gallery/{item.name}.png)",
                f"**{entry.title}** (`{item.name}`). {entry.text}",
            ]
    return "\n\n".join(paragraphs) + "\n"


def disagreements(claims: list[dict[str, str]]) -> str:
    others = sorted((c for c in claims if c["verdict"] != "holds"), key=lambda c: c["verdict"] != "differs")
    rows = [
        [f"`{c['id']}` ({c['source']}). {c['statement']}", c["stated"], c["ours"], c["verdict"], c["evidence"]]
        for c in others
    ]
    table = Table(["Claim", "Stated", "Ours", "Verdict", "Evidence"], rows).markdown()
    return f"Of {len(claims)} claims, {len(claims) - len(others)} hold. These are the others.\n\n{table}"


def main(out: Path) -> None:
    figures = [item for item in items() if item.kind == "figure"]
    sources = {item.name: out / "figures" / f"{item.name}.png" for item in figures}
    for path in (out / "claims.csv", *sources.values()):
        if not path.is_file():
            sys.exit(f"{path} does not exist. Run 'learndyn paper' first, or name its folder.")
    claims = list(csv.DictReader((out / "claims.csv").read_text("utf-8").splitlines()))
    if len(claims) != sum(len(item.entries) for item in items() if item.kind == "claims"):
        sys.exit(f"{out / 'claims.csv'} does not hold today's claims. Run 'learndyn paper' again, without --only.")
    for old in GALLERY.glob("*.png"):
        old.unlink()
    for name, source in sources.items():
        shrink(source, GALLERY / f"{name}.png")
    page = PAGE.read_text("utf-8")
    for name, text in {"disagreements": disagreements(claims), "gallery": gallery(figures)}.items():
        before, rest = page.split(f"<!-- {name} -->")
        page = f"{before}<!-- {name} -->\n\n{text}\n{rest[rest.index('<!-- end -->') :]}"
    PAGE.write_text(page, "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "results/paper"))
