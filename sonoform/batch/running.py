"""Many files at once: on every core, each recording analysed once, and no bad file stopping the rest."""

from __future__ import annotations

import errno
import json
import os
import threading
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sonoform.analysers import OPTIONS, Analyser
from sonoform.batch import cache as store
from sonoform.batch.finding import AUDIO_SUFFIXES, find_inputs
from sonoform.errors import SonoformError
from sonoform.results import Caption

if TYPE_CHECKING:
    import numpy as np

    from sonoform.captions.search import Match

T = TypeVar("T")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
DEFAULT_JOBS = min(CORES, 8)


class Halt(SonoformError):
    """A failure that every other file would meet too."""


@dataclass
class Batch:
    """`warn` is told of each file that fails, and `advance` how many of how many are over."""

    analyser: Analyser
    warn: Callable[[str], None]
    advance: Callable[[int, int], None] = lambda done, total: None
    jobs: int = DEFAULT_JOBS
    reuse: bool = True
    _stopping: threading.Event = field(default_factory=threading.Event)

    def labels(self) -> list[str]:
        """The model's labels, without loading it if it has ever been loaded."""
        return store.recall(self.analyser.key, "labels") or list(self._model().labels)

    def blocks(self, path: Path, rate: int) -> Iterator[np.ndarray]:
        """`stream_audio` that gives up when the batch is interrupted."""
        from sonoform.audio import stream_audio

        for block in stream_audio(path, rate):
            if self._stopping.is_set():
                raise Halt
            yield block

    def result(self, path: Path) -> store.Result:
        """The saved result for this audio, model and option, or else a new one."""
        key = (self.analyser.key, store.content_digest(path))
        if not self.reuse or (saved := store.recall(*key)) is None:
            from sonoform.audio import check_audio

            check_audio(path)
            model = self._model()
            store.remember(saved := store.to_json(model(self.blocks(path, model.rate))), *key)
        return replace(store.from_json(saved), path=str(path))

    def map(self, work: Callable[[Path], T], paths: Collection[Path]) -> Generator[T, None, None]:
        """What `work` gives for each path that does not fail, in order. Close it to stop the workers."""
        pool = ThreadPoolExecutor(self.jobs)
        try:
            self.advance(0, len(paths))
            outcomes = pool.map(lambda path: _attempt(work, path), paths)
            for done, outcome in enumerate(outcomes, 1):
                self.advance(done, len(paths))
                if isinstance(outcome, SonoformError):
                    self.warn(str(outcome))
                else:
                    yield outcome
        finally:
            self._stopping.set()
            pool.shutdown(cancel_futures=True)
            self._stopping.clear()

    def _model(self) -> Any:
        try:
            model = self.analyser.load()
        except SonoformError as error:
            raise Halt(error) from error
        except Exception as error:
            raise Halt(f"the model could not be loaded: {type(error).__name__}: {error}") from error
        if store.recall(self.analyser.key, "labels") is None:
            store.remember(list(model.labels), self.analyser.key, "labels")
        return model


def _attempt(work: Callable[[Path], T], path: Path) -> T | SonoformError:
    """The errors returned are new, so that no traceback keeps a failed file's audio in memory."""
    try:
        if not path.is_file():
            return SonoformError(f"{path}: {'not a file' if path.exists() else 'no such file or folder'}")
        return work(path)
    except Halt:
        raise
    except SonoformError as error:
        return SonoformError(str(error) if str(error).startswith(str(path)) else f"{path}: {error}")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise Halt(f"{error.strerror}; make room and run the same command to go on") from error
        culprit = "" if error.filename in (None, str(path)) else f" ({error.filename})"
        return SonoformError(f"{path}: {error.strerror or error}{culprit}")
    except Exception as error:  # one odd file must not cost a night's run
        return SonoformError(f"{path}: unexpected {type(error).__name__}: {error}")


def _written_caption(path: Path) -> tuple[str, Caption] | None:
    """The audio's digest and the caption in a JSON file of `sonoform caption`. None for any other JSON."""
    with path.open("rb") as file:
        if b'"sonoform"' not in file.read(32):
            return None
    try:
        data = json.loads(path.read_bytes())
        result = store.from_json(data)
    except (ValueError, KeyError, TypeError) as error:
        raise SonoformError(f"{path}: not a readable result: {error}") from error
    return (data.get("audio_digest", str(path)), result) if isinstance(result, Caption) else None


def search_files(query: str, paths: Sequence[str | os.PathLike[str]], batch: Batch) -> list[Match]:
    """Search audio files, and the JSON captions of any audio that is not itself among `paths`."""
    from sonoform.captions.search import find_matches, parse_query

    inputs = find_inputs(paths, batch.warn, AUDIO_SUFFIXES | {".json"})
    audio = [path for path in inputs if path.suffix.lower() != ".json"]
    documents = [path for path in inputs if path.suffix.lower() == ".json"]
    written = dict(filter(None, batch.map(_written_caption, documents)))
    if not audio and not written:
        raise SonoformError(f"no audio files or captions in {', '.join(map(str, paths))}")

    # A caption's events are the same in every language.
    keys = [Analyser("caption", batch.analyser.model, lang).key for lang in OPTIONS["caption"]]

    def saved(name: str) -> Any:
        return next(filter(None, (store.recall(key, name) for key in keys)), None)

    def heard(path: Path) -> Any:
        written.pop(content := store.content_digest(path), None)
        return (
            replace(store.from_json(data), path=str(path)) if (data := saved(content)) else batch.result(path)
        )

    labels = {event.label for caption in written.values() for event in caption.events}
    parsed = parse_query(query, sorted(labels.union(saved("labels") or batch.labels())))
    with closing(batch.map(heard, audio)) as captions:
        return find_matches(parsed, [*captions, *written.values()])
