"""`sonoform compare`: any number of runs in one table, with paired bootstrap intervals against the first."""

import argparse
import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from sonoform.errors import SonoformError, some_of
from sonoform.exports.text import csv_text
from sonoform.files import digest
from sonoform.lightning_modules.runner.runs import (
    CONFIG,
    METRICS,
    RECORD_KEYS,
    find_experiments,
    finished_config,
    finished_folds,
    fold_folders,
    folder_safe_name,
    missing_folds,
    read_metrics,
    result_settings,
    seed_groups,
    split_name,
    with_current_names,
)
from sonoform.lightning_modules.runner.settings import CHOICES, read_yaml, settings_from_document
from sonoform.lightning_modules.runner.tables import (
    Rows,
    as_grid,
    grid_text,
    latex_escaped,
    latex_tabular,
    table_text,
    warnings_text,
)
from sonoform.lightning_modules.scoring.items import read_items
from sonoform.results.serialization import json_text

MAIN_METHOD = "joint"  # what `sonoform sections` uses
FEW_ITEMS = 20  # with fewer, a bootstrap interval is too narrow
MUST_AGREE = ("data", "labels", "split")  # keys of the metrics
RESAMPLES = 10_000
PERCENTILES = (2.5, 97.5)
TIE = 1e-9
SUMMARY_SUFFIXES = (".json", ".md")  # of the files that `gather` writes
HIDDEN_SETTINGS = ("trainer.logger", "model.trust", "data.root", "data.workers", "data.fold", "checkpoint")

Key = tuple[str, str]  # an item's name, and a digest of its truth
Comparison = dict[str, Any]


class System:
    """One row of the table: a run, the folds of an experiment, or several of these, such as seeds.

    Args:
        argument: The user's names of them, joined by commas.
        runs: The folder in which a `--name` is looked for.

    Attributes:
        scores: By method, measure and item, the score in each run that has the item.
        folders: By method and item, the first run that has it.
        metrics: The `metrics.json` of each run.
        configs: The `config.yaml` of each run that has one.
        warnings: The warnings of its runs, and one for any missing folds.
    """

    def __init__(self, argument: str, runs: Path) -> None:
        self.argument = argument
        self.scores: dict[str, dict[str, dict[Key, list[float]]]] = {}
        self.folders: dict[str, dict[Key, Path]] = {}
        self.metrics: list[dict[str, Any]] = []
        self.configs: list[dict[str, Any]] = []
        self.warnings: list[str] = []
        is_one = Path(argument).exists() or _named(argument, runs)
        for part in [argument] if is_one else argument.split(","):
            for folder in self._run_folders(part, runs):
                self._read(folder)

    def _run_folders(self, name: str, runs: Path) -> list[Path]:
        path = Path(name).parent if Path(name).name == METRICS else Path(name)
        if (path / METRICS).is_file():
            return [path]
        in_folder = sorted({split_name(file.parent.name)[0] for file in path.glob(f"*/{METRICS}")})
        experiment = path.stem if path.suffix in SUMMARY_SUFFIXES else path.name
        if in_folder:
            runs, experiments = path, in_folder
        elif finished_folds(path.parent, experiment):
            runs, experiments = path.parent, [experiment]
        else:
            experiments = _named(name, runs)

        if not experiments and path.is_dir():
            raise SonoformError(f"{path}: not a finished run, as it has no {METRICS}")
        if not experiments:
            raise SonoformError(f"{name}: no such run, finished fold, or --name under {runs}")
        if len(experiments) > 1 and [*map(len, seed_groups(runs, experiments))] != [len(experiments)]:
            raise SonoformError(f"{name}: stands for several experiments{_differences(runs, experiments)}")
        for experiment in experiments:
            if missing := missing_folds(runs, experiment):
                self.warnings.append(f"{runs / experiment}: has no fold {', '.join(map(str, missing))}")
        folders = [folder for experiment in experiments for folder in fold_folders(runs, experiment).values()]
        return [folder for folder in folders if (folder / METRICS).is_file()]

    def _read(self, folder: Path) -> None:
        metrics = read_metrics(folder)
        self.metrics.append(metrics)
        self.warnings += [f"{folder}: {warning}" for warning in metrics.get("warnings", [])]
        if (folder / CONFIG).is_file():
            self.configs.append(read_yaml(folder / CONFIG))
        # An item with every measure comes first, so that the measures keep their order.
        for item in sorted(read_items(folder), key=lambda item: len(item.scores), reverse=True):
            key = (item.name, digest(item.truth))
            self.folders.setdefault(item.method, {}).setdefault(key, folder)
            by_measure = self.scores.setdefault(item.method, {})
            for measure, score in with_current_names(item.scores, metrics.get("format", 1)).items():
                by_measure.setdefault(measure, {}).setdefault(key, []).append(score)

    def settings(self) -> dict[str, str]:
        """Return each setting as text, by its dotted key. Where its runs differ, their values are listed."""
        values = defaultdict(list)
        for config in self.configs:
            for key, text in _setting_texts(config).items():
                if key not in (*RECORD_KEYS, *HIDDEN_SETTINGS):
                    values[key].append(text)
        return {key: ", ".join(dict.fromkeys(texts)) for key, texts in values.items()}


def _named(name: str, runs: Path) -> list[str]:
    """The experiments under `runs` that were given this `--name`, and have a finished fold."""
    experiments = []
    for experiment in find_experiments(runs, ""):
        is_candidate = f"-{folder_safe_name(name)}-" in experiment  # which spares reading every config
        if is_candidate and finished_config(runs, experiment).get("config_name") == name:
            experiments.append(experiment)
    return experiments


def _differences(runs: Path, experiments: Sequence[str]) -> str:
    """The rest of a message: the settings in which `experiments` differ, and each one's path and values."""
    settings = [_setting_texts(result_settings(finished_config(runs, x))) for x in experiments]
    keys = dict.fromkeys(key for own in settings for key in own)
    differing = [key for key in keys if len({own.get(key) for own in settings}) > 1]
    choices = []
    for experiment, own in zip(experiments, settings, strict=True):
        values = some_of([own.get(key) or "none" for key in differing])
        choices.append(f"{runs / experiment} ({values})" if differing else str(runs / experiment))
    cause = f", which differ in {some_of(differing)}" if differing else ""
    return f"{cause}; give one of them: {some_of(choices)}"


def _setting_texts(config: dict[str, Any]) -> dict[str, str]:
    given = {setting.key: setting.value for setting in settings_from_document(config, None)}
    return {key: _setting_text(value) for key, value in (dict.fromkeys(CHOICES) | given).items()}


def _setting_text(value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return re.sub(r"^(sonoform|torch)\.(\w+\.)+(?=[A-Z]\w*$)", "", value)  # a known class needs no module


def bootstrap_interval(differences: np.ndarray) -> list[float] | None:
    """Return the 95% percentile interval of the mean of (items,) `differences`, or None for one item."""
    if len(differences) < 2:
        return None
    rng = np.random.default_rng(0)
    means = [
        differences[rng.integers(len(differences), size=len(differences))].mean() for _ in range(RESAMPLES)
    ]
    return np.percentile(means, PERCENTILES).tolist()


def paired_difference(first: Sequence[float], second: Sequence[float]) -> dict[str, Any]:
    """Compare two systems' scores on the same items, in the same order.

    Returns:
        The means "first" and "second", their "difference" and its "interval", the number of "items", and
        on how many of them the second is "higher" and "lower".
    """
    differences = np.subtract(second, first)
    return {
        "first": float(np.mean(first)),
        "second": float(np.mean(second)),
        "difference": float(differences.mean()),
        "interval": bootstrap_interval(differences),
        "items": len(differences),
        "higher": int((differences > TIE).sum()),
        "lower": int((differences < -TIE).sum()),
    }


def _choose_methods(systems: Sequence[System], given: str | None) -> list[str]:
    shared = [method for method in systems[0].scores if all(method in x.scores for x in systems)]
    if given is None and not shared:
        kinds = "; ".join(f"{x.argument} has items of {', '.join(x.scores)}" for x in systems)
        raise SonoformError(f"the runs are of different kinds: {kinds}")
    if given is None:
        given = MAIN_METHOD if MAIN_METHOD in shared else shared[0]
    methods = given.split(",") if "," in given else [given] * len(systems)
    if len(methods) != len(systems):
        raise SonoformError(f"--method takes one method, or one for each of the {len(systems)} runs")
    for system, method in zip(systems, methods, strict=True):
        if method not in system.scores:
            raise SonoformError(
                f"{system.argument}: has no method {method!r}, only {', '.join(system.scores)}"
            )
    return methods


def _check_same_items(first: set[Key], other: set[Key], name: str, may_differ: bool) -> list[str]:
    """Refuse the run `name` if its items differ from the first's, or if they may, return a warning."""
    if first == other:
        return []
    shared = len(first & other)
    counts = f"the first has {len(first)}, {name} has {len(other)}, and they share {shared}"
    if shared and may_differ:
        return [f"the runs have different test items: {counts}; only those of all runs are compared"]
    only_first = {item for item, _ in first - other}
    only_other = {item for item, _ in other - first}
    if only_first == only_other:
        cause = f"{some_of(sorted(only_first))}: the same name with another truth"
    else:
        cause = f"only one has {some_of(sorted(only_first ^ only_other))}"
    advice = "--shared compares those" if shared else "give all the same data, fold and split"
    raise SonoformError(f"the runs have different test items ({cause}): {counts}; {advice}")


def _warnings(systems: Sequence[System], methods: Sequence[str], may_differ: bool) -> list[str]:
    items = [set(system.folders[method]) for system, method in zip(systems, methods, strict=True)]
    warnings = []
    for system, own in zip(systems, items, strict=True):
        warnings += _check_same_items(items[0], own, system.argument, may_differ)
    for key in MUST_AGREE:
        values = dict.fromkeys(str(metrics[key]) for x in systems for metrics in x.metrics if key in metrics)
        if len(values) > 1:
            warnings.append(f"the runs differ in their {key}: {' and '.join(values)}")
    return warnings + [warning for system in systems for warning in system.warnings]


def _aligned_scores(systems: Sequence[System], methods: Sequence[str]) -> dict[str, dict[Key, list[float]]]:
    """By measure and item, each system's mean score. Only what all the systems have is kept."""
    scores = [system.scores[method] for system, method in zip(systems, methods, strict=True)]
    aligned = {}
    for measure in scores[0]:
        if shared := set.intersection(*(set(own.get(measure, ())) for own in scores)):
            aligned[measure] = {key: [fmean(own[measure][key]) for own in scores] for key in sorted(shared)}
    if not aligned:
        raise SonoformError("the runs have no measure in common on any item")
    return aligned


def _describe(systems: Sequence[System], methods: Sequence[str]) -> Rows:
    """Each system's name, its parameter count, and the settings in which the systems differ."""
    settings = [
        system.settings() | {"method": method} for system, method in zip(systems, methods, strict=True)
    ]
    keys = dict.fromkeys(key for own in settings for key in own)
    # A setting that only one network has is no difference: the networks' classes show that.
    differing = [key for key in keys if len({own[key] for own in settings if key in own}) > 1]
    names = [system.configs[0].get("config_name") if system.configs else None for system in systems]
    rows = []
    for system, name, own in zip(systems, names, settings, strict=True):
        rows.append(
            {
                "name": name if name and names.count(name) == 1 else system.argument,
                "settings": {key: own.get(key) for key in differing},
                "parameters": system.metrics[0].get("parameters"),
                "measures": {},
            }
        )
    return rows


def compare(options: argparse.Namespace) -> Comparison:
    """Compare the runs that the parsed `options` name.

    Returns:
        The "runs", their "methods", the "warnings", and the "table". Each of its rows has a "name",
        "settings", "parameters" and "measures": the "mean" of each and, after the first row, its
        `paired_difference`. Two runs also get the second's "measures", and the items that "changed" most.
    """
    systems = [System(argument, options.runs) for argument in options.run]
    methods = _choose_methods(systems, options.method)
    warnings = _warnings(systems, methods, options.shared)
    aligned = _aligned_scores(systems, methods)
    for name in [*options.columns, *filter(None, [options.measure])]:
        if name not in aligned:
            raise SonoformError(f"no measure {name!r}: the runs share only {', '.join(aligned)}")
    ranking = options.measure or next(iter(options.columns or aligned))
    if len(systems) > 1 and len(aligned[ranking]) < FEW_ITEMS:
        warnings.append(
            f"an interval from under {FEW_ITEMS} items is too narrow; compare whole cross-validations"
        )

    table = _describe(systems, methods)
    for measure in options.columns or aligned:
        by_system = list(zip(*aligned[measure].values(), strict=True))
        for row, scores in zip(table, by_system, strict=True):
            paired = {} if row is table[0] else paired_difference(by_system[0], scores)
            row["measures"][measure] = {"mean": fmean(scores), "items": len(scores)} | paired
    comparison = {"runs": options.run, "methods": methods, "table": table}

    if len(systems) == 2:
        folders = systems[0].folders[methods[0]]
        changed: Rows = [
            {"item": key[0], "run": folders[key].name, "first": a, "second": b, "difference": b - a}
            for key, (a, b) in aligned[ranking].items()
            if abs(b - a) > TIE
        ]
        changed.sort(key=lambda row: abs(row["difference"]), reverse=True)
        top = changed[: max(options.top, 0)]
        comparison |= {"measures": table[1]["measures"], "measure": ranking, "changed": top}
    return comparison | {"warnings": list(dict.fromkeys(warnings))}


def _caption(comparison: Comparison) -> str:
    items = max(found["items"] for found in comparison["table"][0]["measures"].values())
    text = f"Means over {items} items ({', '.join(dict.fromkeys(comparison['methods']))})"
    if len(comparison["table"]) > 1:
        text += ", and the difference from the first run with its 95% paired bootstrap interval"
    return text


def _parameter_cell(comparison: Comparison, row: dict[str, Any]) -> dict[str, str]:
    """A `row`'s parameter count by its heading, or nothing if no run has one, as after `evaluate`."""
    if not any(each["parameters"] for each in comparison["table"]):
        return {}
    return {"parameters": f"{row['parameters']:,}" if row["parameters"] else ""}


def as_text(comparison: Comparison) -> str:
    """Return the table with a column for each run, which fits a terminal better than a row for each."""
    header = [""]
    columns = []
    for row in comparison["table"]:
        cells = row["settings"] | _parameter_cell(comparison, row)
        for measure, found in row["measures"].items():
            cells[measure] = f"{found['mean']:.3f}"
            if "difference" in found:
                cells[measure] += f"  {found['difference']:+.3f}"
            if found.get("interval"):
                cells[measure] += " ({:+.3f} to {:+.3f})".format(*found["interval"])
        header.append(row["name"])
        columns.append(cells)
    text = grid_text(_caption(comparison), header, [[key, *(x[key] for x in columns)] for key in columns[0]])
    if changed := [
        row | {"difference": f"{row['difference']:+.3f}"} for row in comparison.get("changed", ())
    ]:
        text += "\n" + table_text(f"The items whose {comparison['measure']} changed most", changed)
    return text


def as_csv(comparison: Comparison) -> str:
    """Return the table with a row for each run, and a column for each number."""
    rows = []
    for row in comparison["table"]:
        cells = {"name": row["name"], **row["settings"], "parameters": row["parameters"]}
        for measure, found in row["measures"].items():
            low, high = found.get("interval") or (None, None)
            cells[measure] = found["mean"]
            cells |= {
                f"{measure}_difference": found.get("difference"),
                f"{measure}_low": low,
                f"{measure}_high": high,
            }
        rows.append(cells)
    return csv_text(*as_grid(rows))


def as_latex(comparison: Comparison) -> str:
    """Return the table with a row for each run, and under it a row of its differences from the first."""
    first = comparison["table"][0]
    last_words = [key.rpartition(".")[2] for key in first["settings"]]
    settings = last_words if len(set(last_words)) == len(last_words) else list(first["settings"])
    parameters = _parameter_cell(comparison, first)
    header = ["run", *settings, *parameters, *first["measures"]]
    rows = []
    for row in comparison["table"]:
        about = [latex_escaped(text or "") for text in (row["name"], *row["settings"].values())]
        about += _parameter_cell(comparison, row).values()
        rows.append(about + [f"{found['mean']:.3f}" for found in row["measures"].values()])
        if row is not first:
            rows.append([""] * len(about) + [_latex_difference(found) for found in row["measures"].values()])

    comments = [f"{_caption(comparison)}. It needs \\usepackage{{booktabs}}."]
    comments += [f"warning: {warning}" for warning in comparison["warnings"]]
    alignment = "l" * (1 + len(settings)) + "r" * len(parameters) + "c" * len(first["measures"])
    tabular = latex_tabular(alignment, [latex_escaped(name) for name in header], rows)
    return "".join(f"% {' '.join(comment.split())}\n" for comment in comments) + tabular


def _latex_difference(found: dict[str, Any]) -> str:
    interval = r"\;[{:+.3f}, {:+.3f}]".format(*found["interval"]) if found["interval"] else ""
    return rf"{{\scriptsize ${found['difference']:+.3f}{interval}$}}"


WRITERS: dict[str, Callable[[Comparison], str]] = {
    "text": as_text,
    "csv": as_csv,
    "latex": as_latex,
    "json": json_text,
}


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "sonoform compare",
        description="Put runs with the same test items in one table, with intervals against the first.",
        epilog="A RUN is the --name of a run, its folder, the --out of `evaluate`, or a fold's folder "
        "without its -fold0, which stands for all folds. Several seeds, joined by commas, are averaged.",
    )
    add = parser.add_argument
    add("run", nargs="+", metavar="RUN", help="the baseline, and then the runs to compare with it")
    add("--runs", type=Path, default=Path("runs"), help="where names are looked for (default: runs)")
    add("--format", type=str.lower, choices=WRITERS, default="text", help="of the table (default: text)")
    add("--json", dest="format", action="store_const", const="json", help="the same as --format json")
    add("--columns", type=lambda text: text.split(","), default=[], metavar="A,B", help="only these measures")
    add("--method", help=f"such as {MAIN_METHOD} (the default), or one for each run: fusion,{MAIN_METHOD}")
    add("--shared", action="store_true", help="if the runs' items differ, use those that all have")
    add("--measure", help="by which two runs' items are ranked (default: the first in the table)")
    add("--top", type=int, default=10, metavar="N", help="how many of those items to list (default: 10)")
    return parser.parse_intermixed_args(argv)


def main(argv: list[str]) -> None:
    """Run `sonoform compare` with the arguments `argv`."""
    options = _parse(argv)
    comparison = compare(options)
    print(WRITERS[options.format](comparison), end="")
    print(warnings_text(comparison["warnings"]), end="", file=sys.stderr)
