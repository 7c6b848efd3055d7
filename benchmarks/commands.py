"""The rows for the commands that do not analyse: exports, scores and training."""

import shutil
from pathlib import Path

from benchmarks.analysis import ONE_THREAD
from benchmarks.measuring import SONOFORM, Cost, every_core_busy, print_row, process
from benchmarks.recordings import loop
from sonoform.exports import FORMATS

SCORED_FILES = 100
SMALL_RUNS = {
    "train-labeler": ["--data.demo_songs=10", "--evaluation.hhsmm=off"],
    "train-captioner": [
        *("--config=timed", "--data.train_size=32", "--data.validation_size=4", "--data.test_size=4"),
        "--evaluation.condition_size=0",
    ],
}


def show_help() -> None:
    """Print the cost of `--help`."""
    python = process("-c", "", repeats=5)
    cost = process(*SONOFORM, "--help", repeats=5)
    print_row("`--help`", cost, f"{cost.wall / python.wall:.1f} x bare Python")


def exports(song: Path, seconds: float, scratch: Path) -> None:
    """Print the cost of each format for `song` repeated for `seconds`, and for a tenth, in `scratch`."""
    offered = [name for name, format in FORMATS.items() if "sections" in format.tasks]
    offered.remove("npz")  # only an analysis has frame-level outputs to write
    texts = [name for name in offered if FORMATS[name].is_text]
    sizes = {"short": seconds / 10, "long": seconds}
    recordings = [loop(song, length, scratch / f"{size}.mka") for size, length in sizes.items()]
    results = scratch / "to-export"
    process(*SONOFORM, "sections", *recordings, "--out", results)

    rows = {"every text format": texts} | {f"`{name}`": [name] for name in offered if name not in texts}
    for title, formats in rows.items():
        short, long = (
            process(*SONOFORM, "export", results / f"{size}.json", "--out", results, "--format", *formats)
            for size in sizes
        )
        beside = f"ten times the length: {long.cpu / short.cpu:.1f} x the CPU, {long.megabytes:.0f} MB"
        print_row(f"`export` of {sizes['short']:.0f} s, {title}", short, beside)


def scoring(song: Path, torch: Cost, scratch: Path) -> None:
    """Print the costs of `evaluate` and `score`, with the model's own answer for `song` as the truth.

    Args:
        song: A recording.
        torch: The cost of importing torch.
        scratch: A folder to write in.
    """
    root = scratch / "annotated"
    process(*SONOFORM, "sections", song, "--out", scratch / "truth", "--format=lab")
    truth = scratch / "truth" / f"{song.stem}.lab"
    root.mkdir()
    shutil.copy(song, root)
    shutil.copy(truth, root)
    cost = process(*SONOFORM, "evaluate", "--dataset=folder", "--root", root, "--out", scratch / "scores")
    print_row("`evaluate`, one song", cost, f"{cost.wall / torch.wall:.1f} x `import torch`")

    labs = scratch / "labs"
    labs.mkdir()
    for number in range(SCORED_FILES):
        shutil.copy(truth, labs / f"{number}.lab")
    print_row(f"`score`, {SCORED_FILES} songs", process(*SONOFORM, "score", labs, labs))


def training(torch: Cost, scratch: Path) -> None:
    """Print the costs of tiny training runs in `scratch` beside that of importing `torch`, then use them."""

    def train(command: str, runs: str, **environment: str) -> Cost:
        options = ["--data=demo", "--trainer.max_epochs=1", *SMALL_RUNS[command]]
        return process(*SONOFORM, command, *options, "--runs", scratch / runs, **environment)

    for command in SMALL_RUNS:
        cost = train(command, command)
        print_row(
            f"`{command}`, a tiny run on `demo`", cost, f"{cost.wall / torch.wall:.1f} x `import torch`"
        )
    with every_core_busy():
        default = train("train-labeler", "busy")
        single = train("train-labeler", "single", **ONE_THREAD)
    print_row(
        "That `train-labeler`, every core busy", default, f"{default.wall / single.wall:.2f} x one thread"
    )

    runs = [next((scratch / name).rglob("metrics.json")).parent for name in ("busy", "single")]
    print_row("`compare`", process(*SONOFORM, "compare", *runs))
    print_row("`gather`", process(*SONOFORM, "gather", "--runs", scratch / "train-captioner"))
