"""Searching files by example. Each recording's pooled embeddings are cached, so it is analysed only once."""

import heapq
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from sonoform.audio_metadata import identify
from sonoform.batch.inputs import find_inputs
from sonoform.batch.workers import AnalysisWorkers, Workers
from sonoform.captions.search.matching import Match
from sonoform.captions.search.similarity import EMBEDDING, WEIGHT, ExampleQuery, find_centre, pool_steps
from sonoform.errors import SonoformError
from sonoform.files import cache_dir, digest, open_arrays, replacing
from sonoform.result_cache import FileCache

EMBEDDINGS_VERSION = 2  # raise it with any change to the embeddings, so that cached ones are computed again
DEFAULT_TOP = 50
CENTRE_FILES = 200  # the most from which the archive's mean embedding is estimated


def search_by_example(
    example: Path,
    paths: Sequence[str | os.PathLike[str]],
    batch: AnalysisWorkers,
    start: float | None = None,
    end: float | None = None,
    top: int | None = None,
) -> list[Match]:
    """Rank the places in some recordings that sound like an example.

    Args:
        example: An audio file.
        paths: Audio files, and folders of them.
        batch: Runs the caption model, and reports bad files.
        start: Where the example starts in its file, in seconds. By default at the beginning.
        end: Where it ends. By default with the file.
        top: How many matches to return. By default `DEFAULT_TOP`.

    Returns:
        The matches, best first.

    Raises:
        SonoformError: If the example or the model cannot be used, or there is nothing to search.
    """
    top = DEFAULT_TOP if top is None else top
    if top < 1:
        raise SonoformError(f"top must be at least 1, not {top}")
    if not 0 <= (start or 0) < (math.inf if end is None else end):
        until = "its end" if end is None else f"{end:g} s"
        raise SonoformError(f"the example cannot be from {start or 0:g} s to {until}")
    files = list(find_inputs(paths, batch.fail))
    if not files:
        raise SonoformError(f"no audio files in {', '.join(map(str, paths))}")
    example_steps = _example_steps(batch, example, start or 0.0, end)

    scope = ("sound digests", str(Path.cwd()), sorted(map(str, paths)))
    sounds = FileCache(*scope).values(files, lambda path: identify(path).sound_digest, batch.map)
    new = [path for path, sound in sounds.items() if not _cache_file(batch, sound).exists()]
    with closing(batch.map(lambda path: (path, len(_steps(batch, path, sounds[path]))), new)) as embedded:
        failed = set(new) - {path for path, _ in embedded}
    files = [path for path in sounds if path not in failed]

    def read(path: Path) -> np.ndarray:
        return _steps(batch, path, sounds[path])

    centre = find_centre(map(read, files[:: len(files) // CENTRE_FILES + 1]))
    wanted = ExampleQuery(example_steps, centre)
    matches = (match for path in files for match in wanted.matches(str(path), read(path), top))
    return heapq.nlargest(top, matches, key=lambda match: match.score)


def _example_steps(batch: AnalysisWorkers, path: Path, start: float, end: float | None) -> np.ndarray:
    """Embed the example. An error here stops the search, unlike one in a file that is searched."""
    faults: list[str] = []
    work = Workers(faults.append, batch.warn).each(
        lambda _: _steps(batch, path, identify(path).sound_digest, start, end), [path]
    )
    steps = next(work, None)
    if steps is None:
        raise SonoformError(faults[0])
    if not steps[:, WEIGHT].any():
        raise SonoformError(f"{path}: the example is silent")
    return steps


def _cache_file(batch: AnalysisWorkers, sound: str, *times: float | None) -> Path:
    name = digest(batch.analyser.key, EMBEDDINGS_VERSION, sound, times)
    return cache_dir() / "embeddings" / name[:2] / f"{name[2:]}.npz"


def _steps(batch: AnalysisWorkers, path: Path, sound: str, *times: Any) -> np.ndarray:
    """`pool_steps` of the file at `path`, whose sound has this digest, or of its part between two `times`."""
    file = _cache_file(batch, sound, *times)
    # A cache file that is missing or damaged is computed again.
    with suppress(OSError, EOFError, ValueError, BadZipFile), open_arrays(file) as saved:
        return np.hstack([saved["steps"], saved["embeddings"]], dtype=np.float32)

    def pool(captioner: Any, blocks: Iterator[np.ndarray]) -> np.ndarray:
        wanted = _between(blocks, captioner.rate, *times) if times else blocks
        return pool_steps(captioner.detector.search_windows(wanted))

    steps = batch.run(pool, path)
    embeddings = steps[:, EMBEDDING].astype(np.float16)
    steps[:, EMBEDDING] = embeddings  # so that the answer is the same as when it comes from the cache
    with suppress(OSError), replacing(file) as draft:  # a cache that cannot be written stops nothing
        np.savez(draft, steps=steps[:, : EMBEDDING.start], embeddings=embeddings)
    return steps


def _between(
    blocks: Iterable[np.ndarray], rate: int, start: float, end: float | None
) -> Iterator[np.ndarray]:
    """The part of a recording's (channels, samples) `blocks` from `start` to `end`, in seconds."""
    first = round(start * rate)
    last = None if end is None else round(end * rate)
    position = 0
    for block in blocks:
        part = block[:, max(first - position, 0) : None if last is None else last - position]
        position += block.shape[1]
        if part.size:
            yield part
        if last is not None and position >= last:
            return
    if position <= first:
        raise SonoformError(
            f"the example starts at {start:g} s, but the file ends at {position / rate:.2f} s"
        )
