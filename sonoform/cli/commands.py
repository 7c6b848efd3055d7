"""What `sonoform sections`, `caption` and `search` do."""

import gc
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path

from sonoform.analysers import Analyser, warn_of_gaps
from sonoform.batch.finding import find_inputs
from sonoform.batch.folder import ResultFolder, Update
from sonoform.batch.identity import identify
from sonoform.batch.naming import claim_stems
from sonoform.batch.running import Batch
from sonoform.batch.searching import search_files
from sonoform.cli.screen import Screen
from sonoform.cli.terminal import show_matches, show_result
from sonoform.errors import SonoformError
from sonoform.exports import FORMATS
from sonoform.exports.export import Export
from sonoform.exports.timeline import printable
from sonoform.result_json import json_text, to_document
from sonoform.threads import default_jobs

ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000  # importing torch makes many objects and no garbage


def analyse(task: str, arguments: Namespace) -> int:
    """Run `sonoform sections` or `sonoform caption`.

    Args:
        task: Which of the two.
        arguments: As parsed.

    Returns:
        The exit status.
    """
    option = arguments.method if task == "sections" else arguments.lang
    analyser = Analyser(task, arguments.model, option, arguments.trust, getattr(arguments, "bpm", None))
    with _running(analyser, arguments.jobs) as (batch, screen):
        if arguments.vocabulary:
            screen.emit("".join(f"{printable(label)}\n" for label in analyser.labels()))
            return 0
        batch.force = arguments.force
        inputs = find_inputs(arguments.paths, screen.fail)
        if not inputs:
            raise SonoformError(f"no audio files in {', '.join(arguments.paths)}")
        if arguments.out:
            _save_results(arguments, inputs, batch, screen)
        else:
            _print_results(arguments, inputs, batch, screen)
    return 1 if screen.failures else 0


def search(arguments: Namespace) -> int:
    """Run `sonoform search` with its parsed `arguments`, and return the exit status."""
    analyser = Analyser("caption", arguments.model, "en", arguments.trust)
    with _running(analyser, arguments.jobs) as (batch, screen):
        matches = search_files(
            arguments.query,
            arguments.paths,
            batch,
            lambda reading: screen.say(f"searching for: {reading}", "dim"),
        )
    matches = matches[: arguments.top]
    if not matches:
        screen.say("no matches")
    elif arguments.json:
        screen.emit("".join(json_text(asdict(match)) for match in matches))
    else:
        show_matches(screen.out, matches)
    return 1 if screen.failures else 0


@contextmanager
def _running(analyser: Analyser, jobs: int | None) -> Iterator[tuple[Batch, Screen]]:
    """A batch that reports to the screen, and that `kill` stops as cleanly as Ctrl-C does."""
    screen = Screen()
    thresholds = gc.get_threshold()
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    on_termination = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield Batch(analyser, screen.fail, screen.warn, screen.advance, jobs or default_jobs()), screen
    finally:
        screen.close_bar()
        signal.signal(signal.SIGTERM, on_termination)
        gc.set_threshold(*thresholds)


def _print_results(arguments: Namespace, inputs: dict[Path, Path], batch: Batch, screen: Screen) -> None:
    if arguments.format and len(inputs) > 1:
        raise SonoformError(f"--format {arguments.format[0]} needs --out DIR for more than one file")
    with closing(batch.map(batch.result, inputs)) as results:
        for result in results:
            audio = Path(str(result.path))
            warn_of_gaps(result, screen.warn)
            if arguments.json:
                screen.emit(json_text(to_document(result, identify(audio), batch.analyser.key)))
            elif arguments.format:
                stream = partial(batch.stream, audio)
                export = Export(result, Path.cwd(), stream, lambda _: nullcontext(sys.stdout.buffer))
                FORMATS[arguments.format[0]].write(export)
                sys.stdout.buffer.flush()
            else:
                with screen.above_bar():
                    show_result(screen.out, result)


def _save_results(arguments: Namespace, inputs: dict[Path, Path], batch: Batch, screen: Screen) -> None:
    folder = ResultFolder(arguments.out, batch)
    named = set(map(Path, arguments.paths))
    with folder.ledger.locked():  # a preview in the library is not another song, unless the user names it
        inputs = {
            path: mirror for path, mirror in inputs.items() if path in named or not folder.ledger.holds(path)
        }
    stems = claim_stems(folder.ledger, batch.analyser.task, inputs)

    def save(audio: Path) -> Update:
        return folder.update(audio, stems[audio], arguments.format)

    written = 0
    up_to_date = 0
    with closing(batch.map(save, inputs)) as updates:
        for update in updates:
            stem = stems[update.audio]
            if update.has_written:
                written += 1
            else:
                up_to_date += 1
            if update.has_written and Path(stem).name != update.audio.stem:
                screen.say(f"{update.audio}: saved as {stem}.json, as another result has its name")
            if arguments.json:
                screen.emit(json_text(update.document))
    screen.say(f"{arguments.out}: {written} written, {up_to_date} up to date, {screen.failures} failed")
