"""What `sonoform sections`, `caption` and `search` do. Results go to stdout, and all else to stderr."""

import gc
import json
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.text import Text

from sonoform.analysers import Analyser
from sonoform.batch.cache import Result
from sonoform.batch.finding import find_inputs
from sonoform.batch.folder import ResultFolder
from sonoform.batch.running import DEFAULT_JOBS, Batch, Halt, search_files
from sonoform.cli.terminal import show_matches, show_result
from sonoform.errors import SonoformError
from sonoform.exports.saving import json_text, save_result
from sonoform.exports.text import RENDERERS, encoded
from sonoform.exports.timeline import printable


class _Screen:
    """Messages, a count of failures, and a progress bar that stays below whatever is printed."""

    def __init__(self) -> None:
        self.out, self.errors, self.failures = Console(), Console(stderr=True), 0
        self._bar = Progress(
            *(BarColumn(), MofNCompleteColumn(), "files", TimeRemainingColumn()),
            console=self.errors,
            transient=True,
            redirect_stdout=False,
            disable=not self.errors.is_terminal,
        )
        self._task = self._bar.add_task("")

    def say(self, message: str, style: str = "") -> None:
        self.errors.print(Text(printable(message), style), soft_wrap=True)

    def warn(self, message: str) -> None:
        self.failures += 1
        self.say(f"sonoform: {message}", "red")

    def advance(self, done: int, total: int) -> None:
        self._bar.update(self._task, completed=done, total=total)
        if 0 < done < total:  # until the first file is done, a model may be downloading with its own bar
            self._bar.start()

    def hide_bar(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


def _use_one_thread_a_file() -> None:
    """Files side by side keep the cores busier than threads inside each operation do."""
    for library in ("OMP", "MKL", "OPENBLAS"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")


@contextmanager
def _session(arguments: Namespace, task: str, option: str) -> Iterator[tuple[Batch, _Screen]]:
    screen, thresholds = _Screen(), gc.get_threshold()
    gc.set_threshold(100_000)  # importing torch makes many objects and no garbage
    on_termination = signal.signal(signal.SIGTERM, signal.default_int_handler)

    def advance(done: int, total: int) -> None:
        screen.advance(done, total)
        if done % 20 == 19:  # PyAV leaves 2 MB a file in a cycle
            gc.collect()
            if not gc.get_freeze_count():  # so that later collections skip torch
                gc.freeze()

    try:
        analyser = Analyser(task, arguments.model, option)
        yield Batch(analyser, screen.warn, advance, arguments.jobs or DEFAULT_JOBS), screen
    finally:
        screen.hide_bar()
        signal.signal(signal.SIGTERM, on_termination)
        gc.set_threshold(*thresholds)
        gc.unfreeze()


def _emit(text: str) -> None:
    sys.stdout.buffer.write(encoded(text))
    sys.stdout.buffer.flush()


def _show(result: Result, format: str | None, screen: _Screen) -> None:
    if screen.out.is_terminal:
        screen.hide_bar()
    if format is None:
        show_result(screen.out, result)
    else:
        _emit(json_text(result) if format == "json" else RENDERERS[format](result))


def _save_all(arguments: Namespace, inputs: dict[Path, Path], batch: Batch, screen: _Screen) -> None:
    folder = ResultFolder(arguments.out, batch.analyser.task, batch.analyser.key)
    named = set(map(Path, arguments.paths))
    inputs = {path: mirror for path, mirror in inputs.items() if path in named or not folder.made(path)}
    stems, formats = folder.assign_stems(inputs), list(dict.fromkeys(["json", *arguments.format]))

    def save(path: Path) -> tuple[Path, bool, Result | None]:
        wanted = formats if arguments.force else folder.unfinished(path, stems[path], formats)
        if not wanted:
            return path, False, batch.result(path) if arguments.json else None
        result, refusals = batch.result(path), []
        for format in wanted:
            try:
                save_result(result, format, folder, stems[path], batch.blocks)
            except Halt:
                raise
            except SonoformError as error:
                refusals.append(str(error))
        if refusals:
            raise SonoformError("; ".join(refusals))
        return path, True, result

    counts = {True: 0, False: 0}
    with closing(batch.map(save, inputs)) as outcomes:
        for path, is_new, result in outcomes:
            counts[is_new] += 1
            if is_new and Path(stems[path]).name != path.stem:
                screen.say(f"{path}: saved as {stems[path]}.json, as another result has its name")
            if result and arguments.json:
                _show(result, "json", screen)
    screen.say(
        f"{arguments.out}: {counts[True]} written, {counts[False]} up to date, {screen.failures} failed"
    )


def analyse(task: str, arguments: Namespace) -> int:
    """`sonoform sections` and `sonoform caption`."""
    option = arguments.method if task == "sections" else arguments.lang
    with _session(arguments, task, option) as (batch, screen):
        if arguments.vocabulary:
            _emit("".join(f"{printable(label)}\n" for label in batch.labels()))
            return 0
        batch.reuse = not arguments.force
        if not (inputs := find_inputs(arguments.paths, screen.warn)):
            raise SonoformError(f"no audio files in {', '.join(arguments.paths)}")
        if len(inputs) > 1 and batch.jobs > 1:
            _use_one_thread_a_file()
        if arguments.out:
            _save_all(arguments, inputs, batch, screen)
        else:
            format = "json" if arguments.json else next(iter(arguments.format), None)
            if format not in (None, "json") and len(inputs) > 1:
                raise SonoformError(f"--format {format} needs --out DIR for more than one file")
            with closing(batch.map(batch.result, inputs)) as results:
                for result in results:
                    _show(result, format, screen)
    return int(screen.failures > 0)


def search(arguments: Namespace) -> int:
    """`sonoform search`."""
    _use_one_thread_a_file()
    with _session(arguments, "caption", "en") as (batch, screen):
        matches = search_files(arguments.query, arguments.paths, batch)[: arguments.top]
    if arguments.json:
        _emit("".join(json.dumps(asdict(match), ensure_ascii=False) + "\n" for match in matches))
    elif matches:
        show_matches(screen.out, matches)
    if not matches:
        screen.say("no matches")
    return int(screen.failures > 0)
