"""`sonoform reproduce`: every published row, on whichever real data is present, in one report."""

import argparse
import contextlib
import io
import math
import random
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment

from sonoform.datamodules.cache import download_command
from sonoform.datamodules.songs.datamodule import SongData
from sonoform.datamodules.songs.features import prepare_features
from sonoform.datamodules.sounds.mixture_data import MixtureData
from sonoform.errors import SonoformError
from sonoform.files import write_text
from sonoform.lightning_modules.commands.cross_validate import cross_validate, folds_at_a_time
from sonoform.lightning_modules.metrics import published_scores
from sonoform.lightning_modules.runner.cluster import check_device, describe_device
from sonoform.lightning_modules.runner.config import ALIASES, CONFIGS, ConfigSection, merge_configs
from sonoform.lightning_modules.runner.experiment import train
from sonoform.lightning_modules.runner.plan import Plan
from sonoform.lightning_modules.runner.runs import finished_folds
from sonoform.lightning_modules.runner.settings import CLASS_SECTIONS, settings_from_arguments
from sonoform.lightning_modules.runner.tables import Rows, table_text, warnings_text
from sonoform.lightning_modules.runner.tasks import TASKS
from sonoform.threads import set_torch_threads

REPORT = "reproduction.md"
OUR_LABELER = "cpu"
NARROW_LABELER = "paper-cpu"  # the paper's own network would take weeks for each fold without a GPU
UNITS = {"days": 24 * 3600, "hours": 3600, "minutes": 60}
# Each of these names a class, a file or a data set, which cannot suit both tasks.
TASK_SPECIFIC_SETTINGS = (
    *CLASS_SECTIONS,
    "root",
    "data.root",
    "data.source",
    "model.init_from",
    "checkpoint",
    "export",
)
TIMED_STEPS = 3  # in each of two epochs. The first of each only warms up.
TIMED_SONGS = 2  # at least
TIMED_CLIPS = 200
TIMED_MIXTURES = 8


class Reproduction(NamedTuple):
    """A run, or a cross-validation: its `task`, its `config` and the `source` of its data."""

    task: str
    config: str
    source: str


class Forecast(NamedTuple):
    """The seconds that a run takes to fill the cache, which runs on the same data share, and to train."""

    preparing: float
    training: float


class SampleScale(NamedTuple):
    """How a whole data set compares with the sample that is timed."""

    preparing: float  # the ratio of the items that are cached
    validation: float  # the ratio of the validation items
    training_items: int  # in an epoch of the whole data set


ResultsByRun = Mapping[Reproduction, dict[str, Any]]  # a cross-validation's summary, or a captioner's metrics


def _parse(argv: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        "sonoform reproduce",
        allow_abbrev=False,
        description="Run every published row. Finished runs are kept.",
        epilog="Any other option goes to the training runs that take it. To choose, put the task or the "
        "config before it: --labeler.trainer.max_epochs=5, --timed.data.train_size=2000.",
    )
    add = parser.add_argument
    add("--rwc", help="a copy of RWC Popular (default: the downloaded one)")
    add("--fsd", help="a copy of FSDKaggle2018 (default: the downloaded one)")
    add("--runs", type=Path, default=Path("runs"), help="where runs and the report go")
    add("--estimate", action="store_true", help="say how long it would take, and stop")
    add("--jobs", type=int, help="the labeler's folds at a time, as for cross-validate")
    add("--online", action="store_true", help="log to W&B's servers")
    options, rest = parser.parse_known_args(argv)
    if options.jobs is not None and options.jobs < 1:
        raise SonoformError(f"--jobs must be 1 or more, not {options.jobs}")
    return options, rest


def _targets(options: argparse.Namespace) -> tuple[list[Reproduction], list[str]]:
    """The runs whose data is present, and a line for each data set that is not."""
    paper = "paper" if torch.cuda.is_available() else NARROW_LABELER
    targets = []
    missing = []
    for task, configs, source, data_class in (
        ("labeler", (paper, OUR_LABELER), "rwc", SongData),
        ("captioner", ("reference", "timed"), "fsd", MixtureData),
    ):
        if getattr(options, source) or data_class.default_source()[0] == source:
            targets += [Reproduction(task, config, source) for config in configs]
        else:
            missing.append(
                f"Not run on {source}: `{download_command(source)}` downloads it, "
                f"or --{source} ({source.upper()}=) names a copy."
            )
    if not targets:
        raise SonoformError(" ".join(missing))
    return targets, missing


def _arguments(target: Reproduction, options: argparse.Namespace) -> list[str]:
    arguments = [f"--config={target.config}", f"--data={target.source}", f"--runs={options.runs}"]
    if root := getattr(options, target.source):
        arguments.append(f"--root={root}")
    if target.config == NARROW_LABELER:
        arguments.append("--evaluation.hhsmm=paper")
    return [*arguments, "--online"] if options.online else arguments


def route_options(argv: Sequence[str], targets: Sequence[Reproduction]) -> dict[Reproduction, list[str]]:
    """Give each option to the runs that take it, or to those of its prefix, as in `--labeler.patience=3`."""
    routed: dict[Reproduction, list[str]] = {target: [] for target in targets}
    arguments = iter(argv)
    for option in arguments:
        if option.startswith("--") and "=" not in option:
            value = next(arguments, "--")
            if value.startswith("--"):
                raise SonoformError(f"{option} needs a value")
            option = f"{option}={value}"
        key = option.removeprefix("--").partition("=")[0]
        prefix, _, rest = option.removeprefix("--").partition(".")

        if prefix in TASKS or any(prefix == target.config for target in targets):
            receivers = [target for target in targets if prefix in (target.task, target.config)]
            option = f"--{rest}"
        else:
            receivers = [target for target in targets if _accepts(target, option)]
        if not receivers:
            configs = ", ".join(target.config for target in targets)
            raise SonoformError(f"--{key} applies to none of these runs: {configs}")
        for target in receivers:
            routed[target].append(option)
    return routed


def _accepts(target: Reproduction, option: str) -> bool:
    settings = settings_from_arguments([option])
    for key, value, _ in settings:
        if key in TASK_SPECIFIC_SETTINGS or (key == "config" and "." in value):
            name = option.removeprefix("--").partition("=")[0]
            raise SonoformError(f"say which task --{name} is for: --labeler.{name} or --captioner.{name}")
    return all(_has_setting(target, key, value) for key, value, _ in settings)


def _has_setting(target: Reproduction, key: str, value: str) -> bool:
    if key == "config":
        return all((CONFIGS / target.task / f"{name}.yaml").is_file() for name in value.split(","))
    if key in ("fold", "data.fold"):  # the labeler runs them all
        return target.task != "labeler"
    if ALIASES.get(key, key).startswith("model.network"):  # a captioner's network has other sizes
        return target.task == "labeler"
    section, _, name = ALIASES.get(key, key).partition(".")
    if section not in CLASS_SECTIONS:
        return True
    return name.partition(".")[0].removesuffix("+") in _parameters(target, section)


@cache
def _parameters(target: Reproduction, section: str) -> list[str]:
    chosen = merge_configs(target.task, [target.config], [f"--data={target.source}"]).classes[section]
    return ConfigSection(section, chosen, [], getattr(chosen, "from_data", ())).parameters


class _Stopwatch(Callback):
    """Notes when each training step ends, and how long each validation takes."""

    def __init__(self) -> None:
        self.step_ends: list[list[float]] = []  # by epoch
        self.validations: list[float] = []

    def on_train_start(self, *_: Any) -> None:
        self.training_start = _now()

    def on_train_epoch_start(self, *_: Any) -> None:
        self.step_ends.append([])

    def on_train_batch_end(self, *_: Any) -> None:
        self.step_ends[-1].append(_now())

    def on_validation_end(self, *_: Any) -> None:
        self.validations.append(_now() - self.step_ends[-1][-1])


def _now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def _sample_songs(data: Any) -> SampleScale:
    # At random, because the songs that an earlier forecast timed are in the cache.
    count = min(max(TIMED_SONGS, torch.get_num_threads()), len(data.songs) - 1)
    warm_up, *sample = random.SystemRandom().sample(data.songs, count + 1)
    prepare_features([warm_up], data.frames)  # the first use of a kernel loads or compiles it
    scale = SampleScale(len(data.songs) / count, len(data.validation) / count, len(data.train + data.extra))
    data.songs = data.validation = sample
    data.train = list(islice(cycle(sample), TIMED_STEPS * data.batch_size))
    data.extra = []
    return scale


def _sample_clips(data: Any) -> SampleScale:
    clips = sum(map(len, data.clips.values()))
    for split, found in data.clips.items():
        shuffled = random.SystemRandom().sample(found, len(found))
        one_of_each_class = {clip.label: clip for clip in shuffled}.values()
        others = shuffled[:TIMED_CLIPS] if split == "train" else []
        data.clips[split] = list(dict.fromkeys([*one_of_each_class, *others]))
    sampled = sum(map(len, data.clips.values()))
    scale = SampleScale(clips / sampled, data.sizes["validation"] / TIMED_MIXTURES, data.sizes["train"])
    data.class_views = 0  # or a frozen CNN would still embed each class as often
    data.sizes = dict.fromkeys(data.sizes, TIMED_MIXTURES) | {"train": TIMED_STEPS * data.batch_size}
    return scale


def forecast(plan: Plan) -> Forecast:
    """Time two short epochs on a sample of the data, and multiply. The `plan` cannot be trained after it."""
    data = plan.datamodule
    scale = _sample_songs(data) if isinstance(data, SongData) else _sample_clips(data)
    watch = _Stopwatch()
    short_run = Trainer(
        accelerator=type(plan.trainer.accelerator)(),
        devices=1,
        precision=plan.trainer.precision,
        max_epochs=2,
        callbacks=[watch],
        plugins=[LightningEnvironment()],  # so that it resumes nothing under SLURM
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    start = _now()
    with contextlib.redirect_stdout(io.StringIO()):  # what modules say about so short a run
        short_run.fit(plan.model, data)
    step = statistics.median(after - before for ends in watch.step_ends for before, after in pairwise(ends))

    batches = math.ceil(scale.training_items / data.batch_size)
    limit = plan.trainer.limit_train_batches
    batches = min(batches, limit) if isinstance(limit, int) else max(1, int(batches * limit))
    epochs: float = plan.trainer.max_epochs or 0
    if epochs < 0:  # only patience ends the run, and not before this
        epochs = plan.settings["patience"] + 1
    if plan.trainer.max_steps > 0:
        epochs = min(epochs, plan.trainer.max_steps * plan.trainer.accumulate_grad_batches / batches)
    epoch = batches * step + scale.validation * watch.validations[-1]
    return Forecast(scale.preparing * (watch.training_start - start), epochs * epoch)


def duration_text(seconds: float) -> str:
    """Return `seconds` in the largest unit of which there are two or more."""
    for unit, length in UNITS.items():
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"


def _remaining(plan: Plan, jobs: int) -> tuple[int, Forecast]:
    """How many of the runs of a `plan` are unfinished, and the time of them all, `jobs` folds at a time."""
    runs = [plan.run]
    if plan.task == "labeler":
        runs = [replace(plan.run, fold=fold) for fold in range(plan.datamodule.fold_count)]
    left = sum(not run.metrics.exists() for run in runs)
    if not left:
        return 0, Forecast(0, 0)
    jobs = min(jobs, len(runs))
    threads = torch.get_num_threads()
    set_torch_threads(max(1, threads // jobs))  # as each fold will have
    try:
        one = forecast(plan)
    finally:
        set_torch_threads(threads)
    rounds = math.ceil(left / jobs)
    return left, Forecast(one.preparing, rounds * one.training)


def _print_forecast(arguments: Mapping[Reproduction, list[str]], jobs: int) -> None:
    """Check every run's settings and data, and print how long they will take."""
    plans = {target: Plan(target.task, argv) for target, argv in arguments.items()}
    for plan in plans.values():
        if plan.trainer.world_size > 1 or plan.settings["trainer"]["fast_dev_run"]:
            raise SonoformError("trainer.devices and trainer.fast_dev_run do not apply to a reproduction")
        check_device(plan.trainer.strategy.root_device, plan.settings["trainer"]["accelerator"])
    print(f"{describe_device(plan.trainer)}. Timing a little of each run on it...", flush=True)

    rows: Rows = []
    total = 0.0
    prepared = set()
    for target in arguments:
        left, seconds = _remaining(plans.pop(target), jobs)  # which frees its model
        if target.source in prepared:
            seconds = seconds._replace(preparing=0)
        if left:
            prepared.add(target.source)
        total += sum(seconds)
        stages = {stage: duration_text(value) for stage, value in seconds._asdict().items()}
        rows.append({"task": target.task, "config": target.config, "runs left": left} | stages)
    title = f"Expected to take about {duration_text(total)} without scoring, or less if runs stop early."
    print(table_text(title, rows), flush=True)


def _sections(runs: Path, results: ResultsByRun) -> str:
    rows: Rows = []
    for method, figures in published_scores.SECTIONS.items():
        for measure, figure in figures.items():
            row: dict[str, Any] = {}
            for target, summary in results.items():
                found = summary["methods"].get(method, {}).get(measure, {})  # none with the HHSMM off
                row[f"config {target.config}"] = found.get("mean")
                if target.config == OUR_LABELER:
                    row[f"config {target.config}, joint"] = summary["methods"]["joint"][measure]["mean"]
                else:
                    row["± (95%)"] = found.get("ci95")
            rows.append({"method": method, "measure": measure, "published": figure} | row)

    paper, summary = next(iter(results.items()))
    folds = list(finished_folds(runs, summary["experiment"]).values())
    songs = sum(fold["songs"] for fold in folds)
    title = f"## Sections: RWC Popular, {songs} songs, {len(folds[0]['labels'])} labels, {len(folds)} folds"
    if paper.config == NARROW_LABELER:
        title += f". No GPU was found, so the paper's network is narrowed, as in the config {NARROW_LABELER}"
    warnings = [f"{x['experiment']}, {warning}" for x in results.values() for warning in x["warnings"]]
    if songs != published_scores.SECTION_SONGS:
        warnings.append(f"the published figures are of all {published_scores.SECTION_SONGS} songs")
    return table_text(title, rows) + warnings_text(warnings)


def _captions(results: ResultsByRun) -> str:
    sizes = {"classes": published_scores.CAPTION_CLASSES, "mixtures": published_scores.CAPTION_MIXTURES}
    rows: Rows = [{"captioner": "published"} | sizes | published_scores.CAPTIONS]
    measures = [*published_scores.CAPTIONS, "unparsed"]
    warnings = []
    for target, metrics in results.items():
        test_sets = {target.config: metrics}
        for name, part in metrics.items():
            if isinstance(part, dict) and "exact_match" in part:
                test_sets[f"{target.config}, {name.replace('_', ' ')}"] = part
        for title, scores in test_sets.items():
            own_sizes = {name: metrics[name] for name in sizes}
            rows.append({"captioner": title} | own_sizes | {name: scores.get(name) for name in measures})
        warnings += [f"{target.config}: {warning}" for warning in metrics["warnings"]]
    return table_text("## Captions: FSDKaggle2018", rows) + warnings_text(warnings)


def _report(
    runs: Path, routed: Mapping[Reproduction, list[str]], results: ResultsByRun, missing: list[str]
) -> str:
    parts = ["# Reproduction\n"]
    parts += [f"Changed in {x.config}: `{' '.join(changes)}`.\n" for x, changes in routed.items() if changes]
    if labelers := {target: found for target, found in results.items() if target.task == "labeler"}:
        parts.append(_sections(runs, labelers))
    if captioners := {target: found for target, found in results.items() if target.task == "captioner"}:
        parts.append(_captions(captioners))
    if pending := [f"the {target.task} {target.config}" for target in routed if target not in results]:
        parts.append(f"Not finished: {', '.join(pending)}.\n")
    return "\n".join([*parts, *(f"{line}\n" for line in missing)])


def main(argv: list[str]) -> None:
    """Run `sonoform reproduce` with the arguments `argv`."""
    options, rest = _parse(argv)
    targets, missing = _targets(options)
    routed = route_options(rest, targets)
    arguments = {target: _arguments(target, options) + routed[target] for target in targets}
    jobs = options.jobs or folds_at_a_time()
    _print_forecast(arguments, jobs)
    if options.estimate:
        return

    results = {}
    for target in targets:
        if target.task == "labeler":
            results[target] = cross_validate(arguments[target], jobs)
        else:
            results[target] = train(target.task, arguments[target]).results()
        report = _report(options.runs, routed, results, missing)
        write_text(options.runs / REPORT, report)
    print(f"{report}\nThe report is in {options.runs / REPORT}")
