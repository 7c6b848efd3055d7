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
from sonoform.lightning_modules.runner.tables import Rows, table_text


def _sections(options: list[str]) -> str:
    # The paper's network would take weeks for each fold on a CPU.
    paper = "paper" if torch.cuda.is_available() else "paper-cpu"
    theirs = cross_validate([f"--config={paper}", "--evaluation.hhsmm=paper", *options])["methods"]
    ours = cross_validate(options)["methods"]
    rows: Rows = [
        {"method": method, "measure": measure, "published": figure}
        | {f"config {paper}": theirs[method][measure]["mean"], "± (95%)": theirs[method][measure]["ci95"]}
        | {"config cpu": ours[method][measure]["mean"], "config cpu, joint": ours["joint"][measure]["mean"]}
        for method, figures in published.SECTIONS.items()
        for measure, figure in figures.items()
    ]
    note = (
        "" if paper == "paper" else ". No GPU was found, so the paper's network is narrowed from 2048 to 64"
    )
    return table_text(f"## Sections: RWC Popular recordings, ten labels, ten folds{note}", rows)


def _captions(options: list[str]) -> str:
    rows: Rows = [{"captioner": "published"} | published.CAPTIONS]
    for config in ("reference", "timed"):
        metrics = train("captioner", [f"--config={config}", *options]).results()
        rows.append({"captioner": config} | {name: metrics[name] for name in published.CAPTIONS})
    return table_text("## Captions: FSDKaggle2018", rows)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "sonoform reproduce",
        allow_abbrev=False,
        description="Run every published row. Other options go to each training run. Finished runs are kept.",
    )
    parser.add_argument("--rwc", help="a copy of RWC Popular (default: the downloaded one)")
    parser.add_argument("--fsd", help="a copy of FSDKaggle2018 (default: the downloaded one)")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where runs and the report go")
    options, rest = parser.parse_known_args(argv)
    parts, missing = [], []
    for name, downloaded, table in (
        ("rwc", SongData.default_source()[0], _sections),
        ("fsd", MixtureData.default_source()[0], _captions),
    ):
        if (root := getattr(options, name)) or downloaded == name:
            parts.append(
                table(
                    [f"--data={name}", *([f"--root={root}"] if root else []), f"--runs={options.runs}", *rest]
                )
            )
        else:
            missing.append(
                f"Not run on {name}: `make data-{name}` downloads it, or {name.upper()}= names a copy."
            )
    if not parts:
        raise SonoformError(" ".join(missing))
    changed = [f"Settings were changed: `{' '.join(rest)}`.\n"] if rest else []
    report = "\n".join(["# Reproduction\n", *changed, *parts, *(f"{line}\n" for line in missing)])
    write_text(options.runs / "reproduction.md", report)
    print(f"{report}\nThe report is in {options.runs / 'reproduction.md'}")
