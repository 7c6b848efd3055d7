"""The `sonoform` command. Nothing heavy is imported until the arguments are known to be good."""

import argparse
import gc
import io
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from sonoform.errors import SonoformError, printable
from sonoform.exports import BOTH_TASKS, FORMATS, LIBRARY_FORMATS, Format, LibraryFormat
from sonoform.lightning_modules.runner.tasks import TASKS
from sonoform.results import LANGUAGES
from sonoform.versions import __version__

ANALYSES = {
    "sections": "find the intro, verses, choruses and so on of songs",
    "caption": "say which everyday sounds come when in recordings",
    "search": 'find sounds by everyday words, such as "a dog barking, then rain", or by example',
    "export": "import corrections, and make any format from saved results",
}
TRAINING = {f"train-{name}": task.summary for name, task in TASKS.items()}
# Each is the `main` of the module of its name in lightning_modules/commands/, which parses its own arguments.
EXPERIMENT_COMMANDS = {
    "evaluate": "score a model on annotated songs or recordings",
    "score": "score any system's files against references",
    "compare": "put runs in one table, with paired intervals",
    "cross-validate": "train and score every fold in turn",
    "gather": "gather the folds of a cross-validation into one table",
    "sync": "upload the runs' records to Weights & Biases",
    "download": "download a public data set",
    "reproduce": "rerun the published experiments on the data present",
}
ON_ALL_THREADS = ("evaluate", "cross-validate", "reproduce")  # which use torch as training does
QUERY_HELP = """queries:
  dog then rain         one sound, and later another
  dog during rain       both at once
  dog or cat            either
  rain without thunder  one and not the other
  animal                any sound of a kind; `sonoform caption --vocabulary` lists the sounds"""
INTERRUPTED = 130  # the status that a shell gives after Ctrl-C


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}\d+(\.\d*)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 83.5 or 1:23.5")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _shard(text: str) -> tuple[int, int]:
    number, _, total = text.partition("/")
    if not (number.isdecimal() and total.isdecimal() and 1 <= int(number) <= int(total)):
        raise argparse.ArgumentTypeError(f"{text!r} is not K/N with K from 1 to N, such as 2/8")
    return int(number), int(total)


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "sonoform", description="What happens when in a recording.", epilog="Each command has its own --help."
    )
    parser.add_argument("--version", action="version", version=f"sonoform {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in (ANALYSES | TRAINING | EXPERIMENT_COMMANDS).items():
        commands.add_parser(name, help=summary)
    return parser


def _new_parser(command: str, operands: str, epilog: str | None = None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        f"sonoform {command}",
        usage=f"%(prog)s {operands} [options]",
        description=f"{ANALYSES[command].capitalize()}.",
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def _add_shared_options(parser: argparse.ArgumentParser, task: str) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print JSON, one object a line")
    models = "your own model: a run folder or its model.safetensors"
    if task == "caption":
        models += "; or a tagger: yamnet, a .tflite file, or a transformers folder or hub name"
    add("--model", help=models)
    add(
        "--trust",
        metavar="CLASS",
        action="append",
        default=[],
        help="let the model import this class of yours, such as my_nets.Tiny; repeat it for each",
    )
    add("--device", default="cpu", help="where the network runs, such as cuda, cuda:1 or mps (default: cpu)")
    _add_jobs(parser)


def _add_jobs(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--jobs", metavar="N", type=_positive, help="files at a time (default: one a core, at most 8)")


def _parse_search(argv: list[str]) -> argparse.Namespace:
    parser = _new_parser("search", "(QUERY | --like CLIP) PATH...", QUERY_HELP)
    add = parser.add_argument
    add("query", metavar="QUERY", nargs="?", help="the sounds to find, in English or Japanese")
    add("paths", metavar="PATH", nargs="*", help="audio files, saved JSON captions, or folders of either")
    add("--like", metavar="CLIP", type=Path, help="rank the places that sound like this audio file")
    add("--start", metavar="TIME", type=_seconds, help="where the example starts in CLIP, as 83.5 or 1:23.5")
    add("--end", metavar="TIME", type=_seconds, help="where it ends")
    add(
        "--top", metavar="N", type=_positive, help="list only the N best matches (with --like, 50 by default)"
    )
    _add_shared_options(parser, "caption")
    arguments = parser.parse_intermixed_args(argv)
    if arguments.like and arguments.query is not None:
        arguments.paths.insert(0, arguments.query)
    if not arguments.like and (arguments.start, arguments.end) != (None, None):
        parser.error("--start and --end are times in the file of --like")
    if not arguments.paths:
        parser.error("give a query or --like CLIP, and at least one file or folder")
    return arguments


def _formats(table: Mapping[str, Format | LibraryFormat], tasks: Sequence[str]) -> dict[str, str]:
    """The names in `table` that any of `tasks` offers, each with its help."""
    return {name: format.help for name, format in table.items() if set(tasks) & set(format.tasks)}


def _formats_help(tasks: Sequence[str]) -> str:
    lines = ["formats, a file for each recording:"]
    lines.append(f"  {'json':10} the result itself, which you may correct; always written with --out")
    lines += [f"  {name:10} {help}" for name, help in _formats(FORMATS, tasks).items()]
    lines.append("\nformats, one file for all that --out holds:")
    for name, help in _formats(LIBRARY_FORMATS, tasks).items():
        format = LIBRARY_FORMATS[name]
        also = f"; for a folder, {format.comes_with} writes it too" if format.comes_with else ""
        lines.append(f"  {name:10} {format.file}: {help}{also}")
    return "\n".join(lines)


def _add_format(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", action="extend", nargs="+", default=[], help="any of the formats below, as in lab,html")


def _analysis_parser(task: str) -> argparse.ArgumentParser:
    parser = _new_parser(task, "PATH...", _formats_help([task]))
    add = parser.add_argument
    add(
        "paths",
        metavar="PATH",
        nargs="*",
        help="audio or video files, folders of them, or - for standard input",
    )
    add("--out", metavar="DIR", type=Path, help="save results here, mirroring subfolders, not on screen")
    _add_format(parser)
    if task == "sections":
        methods = "joint (default) names the sections; hhsmm only letters them, with no section model"
        add("--method", choices=("joint", "hhsmm"), default="joint", help=methods)
        add("--bpm", metavar="N", type=float, help="the rough tempo, to settle half or double time")
        add("--beat-tracker", metavar="RUN", help="a run folder or model file from train-beats")
        add("--voice-detector", metavar="RUN", help="a run folder or model file from train-voice")
        add("--lang", choices=LANGUAGES, help="the language of pages and of the screen (default: en)")
    else:
        add("--lang", choices=LANGUAGES, default="en", help="the caption's language (default: en)")
    add("--vocabulary", action="store_true", help="list the labels that the model knows")
    add("--force", action="store_true", help="analyse again where a result is saved, unless you edited it")
    add(
        "--shard",
        metavar="K/N",
        type=_shard,
        help="do only the Kth of N parts, for machines that share --out",
    )
    _add_shared_options(parser, task)
    return parser


def _parse_analysis(task: str, argv: list[str]) -> argparse.Namespace:
    parser = _analysis_parser(task)
    arguments = parser.parse_intermixed_args(argv)
    _resolve_formats(parser, arguments, [task])
    if not arguments.paths and not arguments.vocabulary:
        parser.error("give at least one file or folder")
    return arguments


def _parse_export(argv: list[str]) -> argparse.Namespace:
    parser = _new_parser("export", "RESULT... --out DIR", _formats_help(BOTH_TASKS))
    add = parser.add_argument
    add("paths", metavar="RESULT", nargs="*", help="the JSON that --out or a page saved, or folders of it")
    _add_format(parser)
    add(
        "--out",
        metavar="DIR",
        type=Path,
        help="save here, with a copy of each result; or print one text format",
    )
    add("--lang", choices=LANGUAGES, help="the language of pages (default: as before, or the caption's)")
    add(
        "--force",
        action="store_true",
        help="write everything again, and let an older correction replace a later",
    )
    _add_jobs(parser)
    parser.set_defaults(json=False)
    arguments = parser.parse_intermixed_args(argv)
    if not arguments.format and not arguments.out:
        parser.error("give --out DIR, or one --format to print")
    _resolve_formats(parser, arguments, BOTH_TASKS)
    if not arguments.paths:
        parser.error("give at least one result or folder")
    return arguments


def _resolve_formats(
    parser: argparse.ArgumentParser, arguments: argparse.Namespace, tasks: Sequence[str]
) -> None:
    """Make `arguments.format` a list of known names other than "json", which can be printed if need be."""
    known = ["json", *_formats(FORMATS, tasks), *_formats(LIBRARY_FORMATS, tasks)]
    formats = []
    for position, word in enumerate(arguments.format):
        names = [name.strip().lower() for name in word.split(",")]
        is_path = position > 0 and (word == "-" or Path(word).exists())  # as in `--format lab song.mp3`
        is_only_path = is_path and not arguments.paths  # as in `--format html library`, with such a folder
        if all(name in known for name in names) and not is_only_path:
            formats += names
        elif is_path:
            arguments.paths.append(word)
        else:
            kind = "neither a file nor a format" if position > 0 else "not a format"
            parser.error(f"{word!r} is {kind}; formats are {', '.join(known)}")
    arguments.format = [name for name in dict.fromkeys(formats) if name != "json"]

    if not arguments.out:
        arguments.json = arguments.json or "json" in formats
        printed = ["json", *arguments.format] if arguments.json else arguments.format
        if len(printed) > 1 or not all(
            name in FORMATS and FORMATS[name].is_text for name in arguments.format
        ):
            parser.error(f"--format {','.join(printed)} needs --out DIR")


def _run_experiment_command(command: str, argv: list[str]) -> None:
    """Import only the module of this `command`, since most of the others need torch."""
    match command:
        case "evaluate":
            from sonoform.lightning_modules.commands.evaluate import main
        case "score":
            from sonoform.lightning_modules.commands.score import main
        case "compare":
            from sonoform.lightning_modules.commands.compare import main
        case "cross-validate":
            from sonoform.lightning_modules.commands.cross_validate import main
        case "gather":
            from sonoform.lightning_modules.commands.gather import main
        case "sync":
            from sonoform.lightning_modules.commands.sync import main
        case "download":
            from sonoform.lightning_modules.commands.download import main
        case "reproduce":
            from sonoform.lightning_modules.commands.reproduce import main
    main(argv)


def _run(argv: list[str]) -> int:
    command = argv[0] if argv else ""
    if command in TRAINING:
        from sonoform.lightning_modules.runner.experiment import train

        train(command.removeprefix("train-"), argv[1:])
        return 0
    if command in EXPERIMENT_COMMANDS:
        _run_experiment_command(command, argv[1:])
        return 0
    if command not in ANALYSES:
        _overview().parse_args(argv or ["--help"])  # it exits, with help, the version or an error
    parsers = {"search": _parse_search, "export": _parse_export}
    arguments = parsers[command](argv[1:]) if command in parsers else _parse_analysis(command, argv[1:])

    from sonoform.cli import commands

    if command == "search":
        return commands.search(arguments)
    return commands.export(arguments) if command == "export" else commands.analyse(command, arguments)


def _prepare_process(command: str) -> None:
    """Set the process-wide thread and allocator options for `command`. A Python caller keeps its own."""
    if command in ANALYSES | TRAINING | EXPERIMENT_COMMANDS:  # `--help` imports nothing more
        from sonoform import allocator, threads

        threads.spin_briefly()
        if command == "train-labeler" and threads.cores() > 1:
            from sonoform.inference.precompile import precompile

            precompile(training=True)
        if command in TRAINING or command in ON_ALL_THREADS:
            allocator.keep_freed_memory()
            # Importing torch and Lightning makes no garbage, yet the collector would spend a second on it.
            gc.disable()
            threads.leave_busy_cores()
            if command in TRAINING:
                import pytorch_lightning  # noqa: F401
            gc.freeze()
            gc.enable()


def main(argv: list[str] | None = None) -> int:
    """Run a command.

    Args:
        argv: The command and its arguments. The default is those of this process.

    Returns:
        The exit status: 0, or 1 if anything failed, or 130 if interrupted. Bad usage exits with 2.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        if argv is None and sys.argv[1:]:
            _prepare_process(sys.argv[1])
        return _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (SonoformError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.strerror:  # without its errno
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        one_line = " ".join(message.split())
        print(f"sonoform: {printable(one_line)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("sonoform: interrupted; run the same command to resume", file=sys.stderr)
        return INTERRUPTED
    finally:
        if argv is None:
            gc.freeze()  # skips the slow garbage collection of torch's objects at exit
