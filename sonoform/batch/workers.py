"""Running work over many files on a thread pool, so that a bad file does not stop the rest."""

from __future__ import annotations

import errno
import threading
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sonoform.analysers import Analyser
from sonoform.audio_metadata import identify
from sonoform.batch.decoders import Decoders, can_start_python
from sonoform.errors import SonoformError
from sonoform.result_cache import cache_get, cache_put
from sonoform.results import Frames, Gap, Result
from sonoform.results.serialization import RecordingDigests, from_json, to_json
from sonoform.threads import default_jobs

if TYPE_CHECKING:
    import numpy as np

T = TypeVar("T")

# Files queued for each job: enough that a long file blocks no other job, and bounded to limit memory.
FILES_AHEAD = 64
# The fewest files for each job that justify decoder processes, which take as long to start as one song.
FILES_FOR_A_DECODER = 4


class FatalError(Exception):
    """A failure that every other file would meet too."""


class Workers:
    """A thread pool for work on files, with callbacks for failures, warnings and progress.

    Args:
        fail: Called with a one-line message for each file that fails, from any thread.
        warn: Called with each one-line warning, from any thread.
        advance: Called as `advance(done, total)` after each file of `map`.
        jobs: The number of files at a time. The default is one a core, up to a limit.
    """

    def __init__(
        self,
        fail: Callable[[str], None],
        warn: Callable[[str], None],
        advance: Callable[[int, int], None] = lambda done, total: None,
        jobs: int | None = None,
    ) -> None:
        self.fail = fail
        self.warn = warn
        self.advance = advance
        self.jobs = jobs or default_jobs()
        self._stopping = threading.Event()

    def stream(self, path: Path, rate: int, gaps: list[Gap] | None = None) -> Iterator[np.ndarray]:
        """`stream_audio`, which gives up when the work is interrupted.

        Args:
            path: An audio file.
            rate: The sample rate in Hz.
            gaps: Where to append its gaps. Without it they are dropped, as its result has reported them.
        """
        from sonoform.audio import stream_audio

        return self._until_stopped(stream_audio(path, rate, [] if gaps is None else gaps))

    def _until_stopped(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for block in blocks:
            if self._stopping.is_set():
                raise FatalError
            yield block

    def map(self, work: Callable[[Path], T], paths: Collection[Path]) -> Generator[T, None, None]:
        """Do some work on each file, `jobs` at a time. Close the generator to stop the workers.

        Args:
            work: Called with each path, on a worker thread.
            paths: The files.

        Yields:
            What `work` returns, in the order of `paths`. Where it raises, `fail` is called instead.

        Raises:
            SonoformError: If the model cannot be loaded, or the disk is full.
        """
        pool = ThreadPoolExecutor(self.jobs)

        def outcomes() -> Iterator[T | SonoformError]:
            started: deque[Future[T | SonoformError]] = deque()
            waiting = deque(paths)
            for finished in range(1, len(paths) + 1):
                while waiting and len(started) < FILES_AHEAD * self.jobs:
                    started.append(pool.submit(_attempt, work, waiting.popleft()))
                outcome = started.popleft().result()
                self.advance(finished, len(paths))
                yield outcome

        try:
            yield from self._successes(outcomes())
        finally:
            self._stopping.set()
            pool.shutdown(cancel_futures=True)
            self._stopping.clear()

    def each(self, work: Callable[[Path], T], paths: Iterable[Path]) -> Generator[T, None, None]:
        """Like `map`, but on this thread and with no progress: for quick work, which threads would slow."""
        return self._successes(_attempt(work, path) for path in paths)

    def _successes(self, outcomes: Iterable[T | SonoformError]) -> Generator[T, None, None]:
        try:
            for outcome in outcomes:
                if isinstance(outcome, SonoformError):
                    self.fail(str(outcome))
                else:
                    yield outcome
        except FatalError as error:
            raise SonoformError(str(error)) from error


def _attempt(work: Callable[[Path], T], path: Path) -> T | SonoformError:
    """Run `work`, and return any error as a new one, so that no traceback keeps the audio in memory."""
    try:
        if not path.is_file():
            return SonoformError(f"{path}: {'not a file' if path.exists() else 'no such file or folder'}")
        return work(path)
    except FatalError:
        raise
    except SonoformError as error:
        message = str(error)
        return SonoformError(message if message.startswith(str(path)) else f"{path}: {message}")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise FatalError(
                f"{error.strerror}; free some space, and run the same command to resume"
            ) from error
        culprit = "" if error.filename in (None, str(path)) else f" ({error.filename})"
        return SonoformError(f"{path}: {error.strerror or error}{culprit}")
    except Exception as error:  # one unusual file must not stop a long run
        return SonoformError(f"{path}: unexpected {type(error).__name__}: {error}")


class AnalysisWorkers(Workers):
    """`Workers` that analyse audio files, with a cache of results.

    Args:
        analyser: What analyses each file.
        fail: See `Workers`, as for `warn`, `advance` and `jobs`.
        force: Whether to analyse again where a result is cached.
    """

    def __init__(
        self,
        analyser: Analyser,
        fail: Callable[[str], None],
        warn: Callable[[str], None],
        advance: Callable[[int, int], None] = lambda done, total: None,
        jobs: int | None = None,
        force: bool = False,
    ) -> None:
        super().__init__(fail, warn, advance, jobs)
        self.analyser = analyser
        self.force = force
        self._key = analyser.key
        self._decoders: Decoders | None = None
        self._latest = threading.local()

    def map(self, work: Callable[[Path], T], paths: Collection[Path]) -> Generator[T, None, None]:
        """As `Workers.map`. Where there are many `paths`, other processes decode what `work` analyses."""
        if self.jobs > 1 and len(paths) >= FILES_FOR_A_DECODER * self.jobs and can_start_python():
            self._decoders = Decoders()
        try:
            yield from super().map(work, paths)
        finally:
            if self._decoders:
                self._decoders.close()
            self._decoders = None

    def result(self, path: Path, bpm: float | None = None) -> Result:
        """The result for the audio file at `path`, from the cache if it is there. `bpm` is a tempo hint."""
        recording = identify(path)  # first, so that no model is loaded for a bad file
        bpm = bpm or self.analyser.bpm
        key = f"{self._key} {bpm}" if bpm else self._key
        result = None if self.force or self.analyser.frames else cached_result(key, recording, path)
        if result is not None:
            return result
        self._load_model()
        analysed = self.analyser.analyse(partial(self._decode, path), bpm)
        self._latest.frames = {(path.resolve(), bpm): analysed.frames}
        data = to_json(analysed)
        result = from_json(data)  # rounded, so that it is the same as when it comes from the cache
        cache_put(data, key, recording.sound_digest)
        return replace(result, path=str(path), frames=analysed.frames)

    def frames(self, path: Path, bpm: float | None = None) -> Frames | None:
        """The `frames` of `result`. A file that this thread has just analysed is not analysed again."""
        latest = getattr(self._latest, "frames", {})
        key = (path.resolve(), bpm or self.analyser.bpm)
        return latest[key] if key in latest else self.result(path, bpm).frames

    def run(self, work: Callable[[Any, Iterator[np.ndarray]], T], path: Path) -> T:
        """`Analyser.run` on the audio file at `path`."""
        self._load_model()
        return self.analyser.run(work, lambda rate: self._decode(path, rate, []))

    def _decode(self, path: Path, rate: int, gaps: list[Gap]) -> Iterator[np.ndarray]:
        if self._decoders:
            return self._until_stopped(self._decoders.stream(path, rate, gaps))
        return self.stream(path, rate, gaps)

    def _load_model(self) -> None:
        try:
            self.analyser.load()
        except SonoformError as error:
            raise FatalError(error) from error
        except Exception as error:
            raise FatalError(f"the model could not be loaded: {type(error).__name__}: {error}") from error


def cached_result(key: str, recording: RecordingDigests, path: Path) -> Result | None:
    """What the analyser with this `key` last made of `recording`, which is now at `path`, or None."""
    data = cache_get(key, recording.sound_digest)
    return None if data is None else from_json(data | {"path": str(path)})
