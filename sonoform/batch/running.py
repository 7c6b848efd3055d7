"""Many files at once: on every core, each recording analysed once, and no bad file stopping the rest."""

from __future__ import annotations

import errno
import threading
from collections.abc import Callable, Collection, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from sonoform.analysers import Analyser
from sonoform.batch.cache import recall, remember
from sonoform.batch.identity import identify
from sonoform.errors import SonoformError
from sonoform.result_json import from_json, to_json
from sonoform.results import Gap, Result
from sonoform.threads import default_jobs

if TYPE_CHECKING:
    import numpy as np

T = TypeVar("T")


class Halt(Exception):
    """A failure that every other file would meet too."""


@dataclass
class Batch:
    """An analyser, and how to run it over many files.

    Attributes:
        analyser: What analyses each file.
        fail: Told of each file that fails, in one line. It may be called from any thread.
        warn: Told likewise of what the user should know, but is no failure.
        advance: Called as `advance(done, total)` after each file.
        jobs: The number of files at a time.
        force: Whether to analyse again where a result is at hand.
    """

    analyser: Analyser
    fail: Callable[[str], None]
    warn: Callable[[str], None]
    advance: Callable[[int, int], None] = lambda done, total: None
    jobs: int = field(default_factory=default_jobs)
    force: bool = False
    _stopping: threading.Event = field(default_factory=threading.Event)

    def stream(self, path: Path, rate: int, gaps: list[Gap] | None = None) -> Iterator[np.ndarray]:
        """`stream_audio`, which gives up when the batch is interrupted.

        Args:
            path: An audio file.
            rate: The sample rate in Hz.
            gaps: Where to append its gaps. Without it they are dropped, as its result has told of them.
        """
        from sonoform.audio import stream_audio

        for block in stream_audio(path, rate, [] if gaps is None else gaps):
            if self._stopping.is_set():
                raise Halt
            yield block

    def result(self, path: Path) -> Result:
        """The analyser's result for the audio file at `path`, from the cache if it is there."""
        recording = identify(path)  # first, so that no model is loaded for a bad file
        result = None if self.force else cached_result(self.analyser, path)
        if result is not None:
            return result
        self._load_model()
        data = to_json(self.analyser.analyse(partial(self.stream, path)))
        result = from_json(data)  # rounded, so that it is the same as when it comes from the cache
        remember(data, self.analyser.key, recording.sound_digest)
        return replace(result, path=str(path))

    def map(self, work: Callable[[Path], T], paths: Collection[Path]) -> Generator[T, None, None]:
        """Do some work on each file, `jobs` at a time. Close the generator to stop the workers.

        Args:
            work: Called with each path, on a worker thread.
            paths: The files.

        Yields:
            What `work` returns, in the order of `paths`. Where it raises, `fail` is told instead.

        Raises:
            SonoformError: If the model cannot be loaded, or the disk is full.
        """
        pool = ThreadPoolExecutor(self.jobs)
        try:
            outcomes = pool.map(partial(_attempt, work), paths)
            for done, outcome in enumerate(outcomes, 1):
                self.advance(done, len(paths))
                if isinstance(outcome, SonoformError):
                    self.fail(str(outcome))
                else:
                    yield outcome
        except Halt as halt:
            raise SonoformError(str(halt)) from halt
        finally:
            self._stopping.set()
            pool.shutdown(cancel_futures=True)
            self._stopping.clear()

    def _load_model(self) -> None:
        try:
            self.analyser.load()
        except SonoformError as error:
            raise Halt(error) from error
        except Exception as error:
            raise Halt(f"the model could not be loaded: {type(error).__name__}: {error}") from error


def cached_result(analyser: Analyser, path: Path) -> Result | None:
    """What `analyser` last made of the sound in the file at `path`, or None."""
    data = recall(analyser.key, identify(path).sound_digest)
    return None if data is None else replace(from_json(data), path=str(path))


def _attempt(work: Callable[[Path], T], path: Path) -> T | SonoformError:
    """The errors returned are new, so that no traceback keeps a failed file's audio in memory."""
    try:
        if not path.is_file():
            return SonoformError(f"{path}: {'not a file' if path.exists() else 'no such file or folder'}")
        return work(path)
    except Halt:
        raise
    except SonoformError as error:
        message = str(error)
        return SonoformError(message if message.startswith(str(path)) else f"{path}: {message}")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise Halt(f"{error.strerror}; make room and run the same command to go on") from error
        culprit = "" if error.filename in (None, str(path)) else f" ({error.filename})"
        return SonoformError(f"{path}: {error.strerror or error}{culprit}")
    except Exception as error:  # one odd file must not cost a night's run
        return SonoformError(f"{path}: unexpected {type(error).__name__}: {error}")
