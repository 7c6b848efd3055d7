"""`sonoform reproduce`: every published row, on whichever real data is present, in one report."""

import argparse
from pathlib import Path

import torch

from sonoform.datamodules.songs.datamodule import SongData
from sonoform.datamodules.sounds.datamodule import MixtureData
from sonoform.errors import SonoformError
from sonoform.files import write_text
from sonoform.lightning_modules import published
from sonoform.lightning_modules.commands.cross_validate import cross_validate
from sonoform.lightning_modules.runner.experiment import train
from sonoform.lightning_modules.runner.tables import Rows, table_text, warnings_text

REPORT = "reproduction.md"


def _sections(arguments: list[str]) -> str:
    title = "## Sections: RWC Popular recordings, ten labels, ten folds"
    paper = "paper"
    if not torch.cuda.is_available():  # the paper's network would take weeks for each fold
        paper = "paper-cpu"
        title += ". No GPU was found, so the paper's network is narrowed from 2048 to 64"
    theirs = cross_validate([f"--config={paper}", "--evaluation.hhsmm=paper", *arguments])
    ours = cross_validate(arguments)

    rows: Rows = []
    for method, figures in published.SECTIONS.items():
        if method not in theirs["methods"]:  # the HHSMM was switched off
            continue
        for measure, figure in figures.items():
            rows.append(
                {
                    "method": method,
                    "measure": measure,
                    "published": figure,
                    f"config {paper}": theirs["methods"][method][measure]["mean"],
                    "± (95%)": theirs["methods"][method][measure]["ci95"],
                    "config cpu": ours["methods"][method][measure]["mean"],
                    "config cpu, joint": ours["methods"]["joint"][measure]["mean"],
                }
            )
    warnings = [
        f"{summary['experiment']}, {warning}" for summary in (theirs, ours) for warning in summary["warnings"]
    ]
    return table_text(title, rows) + warnings_text(warnings)


def _captions(arguments: list[str]) -> str:
    rows: Rows = [{"captioner": "published"} | published.CAPTIONS]
    warnings = []
    for config in ("reference", "timed"):
        metrics = train("captioner", [f"--config={config}", *arguments]).results()
        rows.append({"captioner": config} | {name: metrics[name] for name in published.CAPTIONS})
        warnings += [f"{config}: {warning}" for warning in metrics["warnings"]]
    return table_text("## Captions: FSDKaggle2018", rows) + warnings_text(warnings)


def main(argv: list[str]) -> None:
    """Run `sonoform reproduce` with the arguments `argv`."""
    parser = argparse.ArgumentParser(
        "sonoform reproduce",
        allow_abbrev=False,
        description="Run every published row. Other options go to each training run. Finished runs are kept.",
    )
    parser.add_argument("--rwc", help="a copy of RWC Popular (default: the downloaded one)")
    parser.add_argument("--fsd", help="a copy of FSDKaggle2018 (default: the downloaded one)")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where runs and the report go")
    options, rest = parser.parse_known_args(argv)

    tables = []
    missing = []
    for source, root, data_class, run_half in (
        ("rwc", options.rwc, SongData, _sections),
        ("fsd", options.fsd, MixtureData, _captions),
    ):
        default_source, _ = data_class.default_source()
        if root or default_source == source:
            root_option = [f"--root={root}"] if root else []
            tables.append(run_half([f"--data={source}", *root_option, f"--runs={options.runs}", *rest]))
        else:
            missing.append(
                f"Not run on {source}: `make data-{source}` downloads it, or {source.upper()}= names a copy."
            )
    if not tables:
        raise SonoformError(" ".join(missing))

    changed = [f"Settings were changed: `{' '.join(rest)}`.\n"] if rest else []
    report = "\n".join(["# Reproduction\n", *changed, *tables, *(f"{line}\n" for line in missing)])
    write_text(options.runs / REPORT, report)
    print(f"{report}\nThe report is in {options.runs / REPORT}")
