"""Run every study of configs/examples/, and renew its pictures in the gallery:  python -m docs.studies [NAME ...]"""

import itertools
import runpy
import sys
from pathlib import Path

import learndyn
from docs.gallery.refresh import shrink
from learndyn.bundled import script_of, writes_data

ROOT = Path(__file__).parents[1]
CONFIGS, PICTURES = ROOT / "configs/examples", ROOT / "docs/examples"

# By config: its question, and what each of the pictures shows that `run` leaves and the gallery has.
STUDIES = {
    "double_descent": (
        "Can more examples, or more training, make a student worse?",
        {"learning_curves": "The loss against time", "against_alpha": "The loss against α"},
    ),
    "phase_retrieval": (
        "How long does phase retrieval take to escape from a small overlap?",
        {"learning_curves": "The size of the overlap and the loss against time, for four starts"},
    ),
    "cosine_schedule": (
        "What does a cosine schedule gain over a constant rate?",
        {"learning_curves": "The loss against time, for two schedules and two rates"},
    ),
    "scaling_laws": (
        "How does the loss scale with time and with the number of examples?",
        {"learning_curves": "The loss against time, for six training sets", "against_alpha": "The loss against α"},
    ),
    "imbalanced_clusters": (
        "What does a bias gain when one class is rare?",
        {"learning_curves": "The error against time, for three shares of the rare class, with and without a bias"},
    ),
    "best_momentum": (
        "Which momentum is best for each α?",
        {"learning_curves": "The loss against time", "search_best_momentum": "The best β against α"},
    ),
    "digits": (
        "Does the theory predict learning curves on real images?",
        {"learning_curves": "The test error on digits against time, with dashed lines for the theory"},
    ),
    "plateau": (
        "How long does a committee machine stay on its plateau?",
        {"learning_curves": "The loss and the specialization against time", "search_escape": "The escape time"},
    ),
    "overparameterization": (
        "Do more hidden units help or harm?",
        {"against_hidden": "The loss and the specialization against the number of hidden units"},
    ),
    "relu_overfitting": (
        "How does a ReLU network overfit a finite training set?",
        {"learning_curves": "The loss, the training loss and the specialization against time, for three values of α"},
    ),
}


def picture(name: str, plot: str) -> str:
    return f"{name}.png" if plot == "learning_curves" else f"{name}_{plot}.png"


def _block(language: str, lines: list[str]) -> str:
    return "\n".join([f"```{language}", *lines, "```"])


def sections() -> str:
    """The gallery's text. A config's opening comment is the answer to its question."""
    parts = []
    for name, (question, plots) in STUDIES.items():
        config = CONFIGS / f"{name}.yaml"
        lines = config.read_text("utf-8").splitlines()
        answer = [line.removeprefix("# ") for line in itertools.takewhile(lambda line: line.startswith("#"), lines)]
        steps = [f"learndyn init --example {name}", *[f"python {name}.py"] * writes_data(config)]
        parts += [f"## {question}", "\n".join(answer), _block("sh", [*steps, f"learndyn run {name}.yaml"])]
        parts.append(_block("yml", [f"# {name}.yaml", *lines[len(answer) :]]))
        if script := script_of(config):
            parts.append(_block("py", [f"# {script.name}", *script.read_text("utf-8").splitlines()]))
        parts += [f"![{shown}](examples/{picture(name, plot)})" for plot, shown in plots.items()]
    return "\n" + "\n\n".join(parts) + "\n\n"


def refresh(name: str, out: Path) -> None:
    config = CONFIGS / f"{name}.yaml"
    if writes_data(config):
        runpy.run_path(str(script_of(config)))
    learndyn.run(config, out)
    for plot in STUDIES[name][1]:
        shrink(out / f"{name}_plots/{plot}.png", PICTURES / picture(name, plot))


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - STUDIES.keys():
        sys.exit(f"There is no study called {', '.join(sorted(unknown))}. Use: {', '.join(STUDIES)}")
    for study in sys.argv[1:] or STUDIES:
        refresh(study, ROOT / "results/studies")
