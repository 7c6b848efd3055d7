"""The `sonoform` command. Nothing heavy is imported until the arguments are known to be good."""

import argparse
import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path

from sonoform import __version__
from sonoform.errors import SonoformError
from sonoform.exports import FORMATS, TEXT_FORMATS

ANALYSES = {
    "sections": "find the intro, verses, choruses and so on of songs",
    "caption": "say which everyday sounds come when in recordings",
    "search": 'find sounds in order, such as "dog then rain"',
}
# These parse their own arguments: name -> (summary, module with a `main`, its leading arguments).
FORWARDED = {
    "train-labeler": ("train a model for `sections`", "lightning_modules.runner.experiment", ["labeler"]),
    "train-captioner": ("train a model for `caption`", "lightning_modules.runner.experiment", ["captioner"]),
    "evaluate": ("score a sections model on annotated songs", "lightning_modules.commands.evaluate", []),
    "cross-validate": ("train and score every fold in turn", "lightning_modules.commands.cross_validate", []),
    "gather": (
        "gather the folds of a cross-validation into one table",
        "lightning_modules.commands.gather",
        [],
    ),
    "download": ("download a public data set", "datamodules.downloads", []),
    "reproduce": (
        "rerun the published experiments on the data present",
        "lightning_modules.commands.reproduce",
        [],
    ),
}


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "sonoform", description="What happens when in a recording.", epilog="Each command has its own --help."
    )
    parser.add_argument("--version", action="version", version=f"sonoform {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in (ANALYSES | {name: entry[0] for name, entry in FORWARDED.items()}).items():
        commands.add_parser(name, help=summary)
    return parser


def _parser(command: str) -> argparse.ArgumentParser:
    summary = ANALYSES[command].capitalize() + "."
    usage = f"%(prog)s {'QUERY ' * (command == 'search')}PATH... [options]"
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(f"sonoform {command}", usage, summary, formatter_class=layout)
    add = parser.add_argument
    if command == "search":
        add(
            "query",
            metavar="QUERY",
            help='sounds joined by "then"; `sonoform caption --vocabulary` lists them',
        )
        add("paths", metavar="PATH", nargs="+", help="audio files, saved JSON captions, or folders of either")
        add("--top", metavar="N", type=_positive, help="list only the N best matches")
    else:
        add("paths", metavar="PATH", nargs="*", help="audio or video files, or folders of them")
        add("--out", metavar="DIR", type=Path, help="save results here, mirroring subfolders, not on screen")
        add(
            "--format",
            action="extend",
            nargs="+",
            default=[],
            help="any of the formats below, as in lab,html",
        )
        if command == "sections":
            methods = "joint (default) names the sections; hhsmm only letters them, with no trained model"
            add("--method", choices=("joint", "hhsmm"), default="joint", help=methods)
        else:
            add("--lang", choices=("en", "ja"), default="en", help="the caption's language (default: en)")
        add("--vocabulary", action="store_true", help="list the labels that the model knows")
        add("--force", action="store_true", help="analyse again even where a result is saved")
        parser.epilog = "formats:\n" + "\n".join(
            f"  {name:9} {FORMATS[name][1]}" for name in _formats(command)
        )
    add("--json", action="store_true", help="print JSON, one object a line")
    add("--model", metavar="RUN", help="your own model: a run folder or its model.safetensors")
    add("--jobs", metavar="N", type=_positive, help="files at a time (default: one a core, at most 8)")
    return parser


def _formats(command: str) -> list[str]:
    return [name for name in FORMATS if command == "sections" or name != "preview"]


def _parse(command: str, argv: list[str]) -> argparse.Namespace:
    parser = _parser(command)
    arguments = parser.parse_intermixed_args(argv)
    if command == "search":
        return arguments
    words, arguments.format = arguments.format, []
    for position, word in enumerate(words):
        names = [name.strip().lower() for name in word.split(",")]
        if set(names) <= set(_formats(command)):
            arguments.format += names
        elif position and Path(word).exists():  # as in `--format lab song.mp3`
            arguments.paths.append(word)
        else:
            kind = "neither a file nor a format" if position else "not a format"
            parser.error(f"{word!r} is {kind}; formats are {', '.join(_formats(command))}")
    if not arguments.paths and not arguments.vocabulary:
        parser.error("give at least one file or folder")
    printed = {*arguments.format, *["json"] * arguments.json}
    if not arguments.out and (len(printed) > 1 or not printed <= set(TEXT_FORMATS)):
        parser.error(f"--format {','.join(sorted(printed))} needs --out DIR")
    return arguments


def _run(argv: list[str]) -> int:
    command = argv[0] if argv else ""
    if command in FORWARDED:
        _, module, leading = FORWARDED[command]
        import_module(f"sonoform.{module}").main(*leading, argv[1:])
        return 0
    if command not in ANALYSES:
        _overview().parse_args(argv or ["--help"])  # it exits, with help, the version or an error
    arguments = _parse(command, argv[1:])
    from sonoform.cli import commands

    return commands.search(arguments) if command == "search" else commands.analyse(command, arguments)


def main(argv: list[str] | None = None) -> int:
    """Run a command. The status is 0, or 1 if anything failed, 2 for bad usage and 130 if interrupted."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (SonoformError, OSError) as error:
        from sonoform.exports.timeline import printable

        print(f"sonoform: {printable(' '.join(str(error).split()))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("sonoform: interrupted; the same command goes on from here", file=sys.stderr)
        return 130
    finally:
        if argv is None:
            gc.freeze()  # spares the exiting interpreter a last sweep over all of torch
