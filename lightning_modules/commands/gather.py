"""`sonoform gather`: the folds of each experiment in one table, with confidence intervals."""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import t as student

from sonoform.datamodules.songs.corpus import FOLDS
from sonoform.errors import SonoformError
from sonoform.files import write_text
from sonoform.lightning_modules.runner.runs import Run
from sonoform.lightning_modules.runner.tables import Rows, table_text
from sonoform.sections.scores import SCORES


def spread(values: list[float]) -> dict[str, float]:
    """The mean, the standard deviation, and the half-width of a 95% Student interval for the mean."""
    if len(values) < 2:
        return {"mean": values[0]}
    deviation = float(np.std(values, ddof=1))
    margin = float(student.ppf(0.975, len(values) - 1) * deviation / np.sqrt(len(values)))
    return {"mean": float(np.mean(values)), "sd": deviation, "ci95": margin}


def summarise(runs: Path, experiment: str) -> dict[str, Any]:
    """Every measure of every method over an experiment's finished folds, and which folds are missing."""
    folds = [Run(runs, experiment, fold, data="") for fold in range(FOLDS)]
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for metrics in (run.results() for run in folds if run.metrics.exists()):
        for measure in SCORES:
            for method, value in metrics[measure].items():
                values[method][measure].append(value)
    methods = {method: {name: spread(each) for name, each in row.items()} for method, row in values.items()}
    return {
        "experiment": experiment,
        "missing": [run.fold for run in folds if not run.metrics.exists()],
        "methods": methods,
    }


def summary_text(summary: dict[str, Any]) -> str:
    def cell(value: dict[str, float]) -> str:
        return f"{value['mean']:.3f}" + (
            f" ± {value['ci95']:.3f} ({value['sd']:.3f})" if "sd" in value else ""
        )

    rows: Rows = [
        {"method": method} | {name: cell(value) for name, value in row.items()}
        for method, row in summary["methods"].items()
    ]
    missing = summary["missing"]
    title = f"{summary['experiment']}: mean ± 95% interval (deviation) over {FOLDS - len(missing)} folds"
    return (table_text(title, rows) if rows else f"{title}\n") + (
        f"\nMissing folds: {', '.join(map(str, missing))}\n" if missing else ""
    )


def _experiments(runs: Path, prefix: str) -> Iterator[str]:
    folders = sorted(runs.glob("labeler-*"), key=lambda path: path.stat().st_mtime)
    names = (match[1] for path in folders if (match := re.fullmatch(r"(.*)-fold\d", path.name)))
    return (name for name in dict.fromkeys(names) if name.startswith(prefix))


def gather(runs: Path, experiment: str) -> dict[str, Any]:
    """Print an experiment's table, and save it beside its folds."""
    summary = summarise(runs, experiment)
    write_text(runs / f"{experiment}.json", json.dumps(summary, indent=2) + "\n")
    write_text(runs / f"{experiment}.md", summary_text(summary))
    print(summary_text(summary))
    return summary


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "sonoform gather", description="Put each experiment's folds in one table."
    )
    parser.add_argument("prefix", nargs="?", default="", help="only experiments whose names start with this")
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), help="where the run folders are (default: runs)"
    )
    options = parser.parse_args(argv)
    summaries = [gather(options.runs, name) for name in _experiments(options.runs, options.prefix)]
    if not summaries:
        raise SonoformError(
            f"{options.runs}: no labeler runs" + f" named {options.prefix}..." * bool(options.prefix)
        )
    if unfinished := [summary["experiment"] for summary in summaries if summary["missing"]]:
        raise SonoformError(f"folds are missing from {', '.join(unfinished)}")
