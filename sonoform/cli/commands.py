"""What `sonoform sections`, `caption`, `search` and `export` do."""

import gc
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from glob import glob
from pathlib import Path

from sonoform.analysers import Analyser
from sonoform.audio_metadata import Tags, identify, read_tags
from sonoform.batch.inputs import Shard, find_inputs, load_result
from sonoform.batch.manifest import AudioFinder
from sonoform.batch.outputs import ResultUpdate
from sonoform.batch.search import search_files
from sonoform.batch.store import ResultStore, Summary
from sonoform.batch.workers import AnalysisWorkers, Workers
from sonoform.cli.terminal import STANDARD_INPUT, Screen, show_matches, show_result
from sonoform.errors import SonoformError, printable, some_of
from sonoform.exports import FORMATS, LIBRARY_FORMATS, write_format
from sonoform.exports.context import Export
from sonoform.exports.timeline import label_names
from sonoform.files import as_file
from sonoform.results import Result, spans_of, warn_of_gaps
from sonoform.results.serialization import json_text

ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000  # importing torch makes many objects and no garbage


def analyse(task: str, arguments: Namespace) -> int:
    """Run `sonoform sections` or `sonoform caption`, as `task` says, and return the exit status."""
    if arguments.out and STANDARD_INPUT in arguments.paths:
        raise SonoformError(
            "--out keeps the results of files; for standard input, print --json or a --format"
        )
    with _running() as screen, _with_standard_input(arguments.paths, screen) as paths:
        option = arguments.method if task == "sections" else arguments.lang
        for_songs = {
            name: getattr(arguments, name, None) for name in ("bpm", "beat_tracker", "voice_detector")
        }
        analyser = Analyser(
            task,
            arguments.model,
            option,
            arguments.trust,
            device=arguments.device,
            frames="npz" in arguments.format,
            **for_songs,
        )
        if arguments.vocabulary:
            screen.emit("".join(f"{printable(label)}\n" for label in analyser.labels()))
            return 0
        inputs = find_inputs(paths, screen.fail)
        if not inputs:
            raise SonoformError(f"no audio files in {', '.join(arguments.paths)}")
        if arguments.shard:
            inputs = Shard(*arguments.shard).select(inputs)
        batch = AnalysisWorkers(
            analyser, screen.fail, screen.warn, screen.advance, arguments.jobs, arguments.force
        )
        if arguments.out:
            _save_results(arguments, inputs, batch, screen)
        else:
            _print_results(arguments, inputs, batch, screen)
    return 1 if screen.failures else 0


def search(arguments: Namespace) -> int:
    """Run `sonoform search` with its parsed `arguments`, and return the exit status."""
    with _running() as screen, _with_standard_input(arguments.paths, screen) as paths:
        analyser = Analyser("caption", arguments.model, "en", arguments.trust, device=arguments.device)
        batch = AnalysisWorkers(analyser, screen.fail, screen.warn, screen.advance, arguments.jobs)
        if arguments.like:
            from sonoform.batch.search_by_example import search_by_example  # which needs NumPy

            matches = search_by_example(
                arguments.like, paths, batch, arguments.start, arguments.end, arguments.top
            )
        else:
            matches = search_files(
                arguments.query, paths, batch, lambda text: screen.say(f"searching for: {text}", "dim")
            )
    matches = [
        replace(match, path=match.path and screen.shown(match.path)) for match in matches[: arguments.top]
    ]
    if not matches:
        screen.say("no matches")
    elif arguments.json:
        screen.emit("".join(json_text(vars(match)) for match in matches))
    else:
        show_matches(screen.out, matches)
    return 1 if screen.failures else 0


def export(arguments: Namespace) -> int:
    """Run `sonoform export` with its parsed `arguments`, and return the exit status."""
    paths = [match for path in arguments.paths for match in _expand(path)]
    with _running() as screen:
        if not any(Path(path).exists() for path in paths):  # before --out is made
            raise SonoformError(f"{', '.join(paths)}: no such file or folder")
        if arguments.out:
            workers = Workers(screen.fail, screen.warn, screen.advance, arguments.jobs)
            store = _open_store(arguments, workers, screen)
            _print_summary(store.root, store.export(paths), screen)
            for name in arguments.format:
                if name in LIBRARY_FORMATS and not (store.root / LIBRARY_FORMATS[name].file).exists():
                    screen.fail(f"{store.root}: no results for --format {name}")
        else:
            _print_saved(paths, arguments, screen)
    return 1 if screen.failures else 0


def _expand(path: str) -> list[str]:
    """The files that a pattern such as "~/Downloads/song*.json" means, if the shell has not expanded it."""
    if os.path.lexists(path):
        return [path]
    return sorted(glob(os.path.expanduser(path))) or [path]  # noqa: PTH111, PTH207 (the pattern is absolute)


@contextmanager
def _running() -> Iterator[Screen]:
    """The screen for a command, which `kill` stops as cleanly as Ctrl-C does."""
    screen = Screen()
    thresholds = gc.get_threshold()
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    on_termination = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield screen
    finally:
        screen.close_bar()
        signal.signal(signal.SIGTERM, on_termination)
        gc.set_threshold(*thresholds)


@contextmanager
def _with_standard_input(paths: list[str], screen: Screen) -> Iterator[list[str]]:
    """Yield `paths`, with a copy of standard input in place of "-". Reading audio needs to seek."""
    if STANDARD_INPUT not in paths:
        yield paths
        return
    with as_file(sys.stdin.buffer) as copy:
        screen.standard_input = str(copy)
        yield [str(copy) if path == STANDARD_INPUT else path for path in paths]


def _print_results(
    arguments: Namespace, inputs: dict[Path, Path], batch: AnalysisWorkers, screen: Screen
) -> None:
    if arguments.format and len(inputs) > 1:
        raise SonoformError(f"--format {arguments.format[0]} needs --out DIR for more than one file")
    analyser = batch.analyser
    with closing(batch.map(batch.result, inputs)) as results:
        for result in results:
            audio = Path(str(result.path))
            result = replace(result, path=screen.shown(str(audio)))
            warn_of_gaps(result, screen.warn)
            if arguments.json:
                screen.emit(json_text(analyser.document(result, identify(audio))))
            elif arguments.format:
                _print_format(arguments.format[0], result, read_tags(audio))
            else:
                labels = {span.label for span in spans_of(result)}
                names = label_names(labels, analyser.task, arguments.lang, analyser.wording.get("words"))
                with screen.above_bar():
                    show_result(screen.out, result, names)


def _print_saved(paths: list[str], arguments: Namespace, screen: Screen) -> None:
    file = Path(paths[0])
    if len(paths) > 1 or file.is_dir():
        raise SonoformError("more than one result needs --out DIR")
    saved = load_result(file)
    warn_of_gaps(saved.result, screen.warn)
    if saved.warning:
        screen.warn(f"{file}: {saved.warning}")
    if arguments.json:
        screen.emit(json_text(saved.document))
        return
    (name,) = arguments.format
    if saved.task not in FORMATS[name].tasks:
        raise SonoformError(f"{file}: --format {name} is not for a result of `sonoform {saved.task}`")
    entry = AudioFinder().locate(file, saved).entry
    _print_format(name, replace(saved.result, path=entry.audio or None), Tags.from_json(entry.tags))


def _print_format(name: str, result: Result, tags: Tags) -> None:
    write_format(name, Export(result, Path.cwd(), None, lambda _: nullcontext(sys.stdout.buffer), tags=tags))
    sys.stdout.buffer.flush()


def _open_store(arguments: Namespace, workers: Workers, screen: Screen) -> ResultStore:
    return ResultStore(arguments.out, workers, screen.say, arguments.format, arguments.lang, arguments.force)


def _save_results(
    arguments: Namespace, inputs: dict[Path, Path], batch: AnalysisWorkers, screen: Screen
) -> None:
    store = _open_store(arguments, batch, screen)
    named = set(map(Path, arguments.paths))
    # A preview in the library is not another song, unless the user names it.
    inputs = {
        path: relative_path
        for path, relative_path in inputs.items()
        if path in named or not store.manifest.holds(path)
    }

    def report(update: ResultUpdate) -> None:
        audio = Path(str(update.result.path))
        stem = update.entry.stem
        if update.has_written and Path(stem).name != audio.stem:
            screen.say(f"{audio}: saved as {stem}.json, as another result has its name")
        elif update.has_written and Path(stem).parent != inputs[audio].parent:
            screen.say(f"{audio}: saved as {stem}.json, where its result was")
        if arguments.json:
            screen.emit(json_text(update.document))

    has_folder = bool(arguments.shard) or any(path.is_dir() for path in named)
    _print_summary(store.root, store.analyse(inputs, batch, has_folder, report), screen)


def _print_summary(root: Path, summary: Summary, screen: Screen) -> None:
    if summary.corrections:
        noun = "correction" if len(summary.corrections) == 1 else "corrections"
        applied = [f"{file} to {result}" for file, result in summary.corrections]
        screen.say(f"applied the {noun} {some_of(applied)}")
    if summary.library_files:
        screen.say(f"the whole library: {', '.join(map(str, summary.library_files))}")
    if summary.written or summary.up_to_date or screen.failures or not summary.library_files:
        screen.say(
            f"{root}: {summary.written} written, {summary.up_to_date} up to date, {screen.failures} failed"
        )
