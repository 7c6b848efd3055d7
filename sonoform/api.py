"""The Python interface. A model is loaded on first use and then kept."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from io import TextIOBase
from numbers import Number
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal

from tqdm import tqdm

from sonoform.analysers import Analyser
from sonoform.audio_metadata import identify, with_full_path
from sonoform.batch.inputs import list_inputs, load_result
from sonoform.batch.manifest import AudioFinder
from sonoform.batch.workers import AnalysisWorkers, Workers
from sonoform.errors import SonoformError
from sonoform.files import as_file
from sonoform.notebook import ResultOrigin, Results, existing, set_origin
from sonoform.results import Caption, Result, SongForm, warn_of_gaps
from sonoform.results.serialization import Json, NotAResult, RecordingDigests
from sonoform.threads import default_jobs

CONTENT = "audio bytes"  # what messages call a file that has no path
RATE_OF_A_FILE = "sample_rate is for arrays; a file has its own"

FilePath = str | PathLike[str]

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from sonoform.captions.search.matching import Match

    Audio = FilePath | bytes | IO[bytes] | ArrayLike

    # A file's path and a folder's have the same type, so these combine the methods of one result and of many.
    # They are returned as `... | Any`, so that the caller's variable can later take a plain result.
    class SongFormOrResults(SongForm, Results[SongForm]):  # type: ignore[misc]
        """A `SongForm` for one recording, and `Results` for many."""

        def save(self, *arguments: Any, **keywords: Any) -> Path: ...

    class CaptionOrResults(Caption, Results[Caption]):  # type: ignore[misc]
        """A `Caption` for one recording, and `Results` for many."""

        def save(self, *arguments: Any, **keywords: Any) -> Path: ...


def find_sections(
    audio: Audio | Iterable[Audio],
    sample_rate: int | None = None,
    *,
    model: FilePath | None = None,
    method: Literal["joint", "hhsmm"] = "joint",
    trust: Sequence[str] = (),
    bpm: float | None = None,
    beat_tracker: FilePath | None = None,
    voice_detector: FilePath | None = None,
    device: str = "cpu",
    progress: bool = True,
    frames: bool = False,
) -> SongFormOrResults | Any:
    """Find a song's sections, beats and bars.

    Args:
        audio: One recording: a file's path, its bytes or a file object; or an array or tensor of (samples,),
            or of channels and samples in either order. Or many: a folder, a list, or a batch with three axes.
        sample_rate: The rate of arrays in Hz. A file has its own.
        model: A run folder or a model file. The default is the shipped model.
        method: "joint" names the sections. "hhsmm" only letters them, with no section model.
        trust: Your own classes that the model may import, such as ["my_nets.Tiny"].
        bpm: The approximate tempo, from 50 to 240 beats a minute. It settles half or double time.
        beat_tracker: A run folder or model file from `train-beats`, in place of the shipped tracker.
        voice_detector: A run folder or model file from `train-voice`, in place of the shipped detector.
        device: Where the network runs, such as "cuda".
        progress: Whether many recordings show a progress bar.
        frames: Whether each result is to have `frames`: the networks' outputs over time.

    Returns:
        The sections, with times in seconds. Missing or damaged sound is in its `gaps`, with a warning.
        Many recordings give `Results`, in order, less any bad path, which gives a warning.

    Raises:
        SonoformError: If the audio, the model or the device cannot be used.
    """
    with _warnings_for_caller() as messages:
        analyser = Analyser(
            "sections", model, method, trust, bpm, device, beat_tracker, voice_detector, frames
        )
        return _analyse(analyser, audio, sample_rate, progress, messages)


def caption(
    audio: Audio | Iterable[Audio],
    sample_rate: int | None = None,
    *,
    model: FilePath | None = None,
    lang: Literal["en", "ja"] = "en",
    trust: Sequence[str] = (),
    device: str = "cpu",
    progress: bool = True,
    frames: bool = False,
) -> CaptionOrResults | Any:
    """Find the sounds in a recording, and describe them in a sentence.

    Args:
        audio: One recording: a file's path, its bytes or a file object; or an array or tensor of (samples,),
            or of channels and samples in either order. Or many: a folder, a list, or a batch with three axes.
        sample_rate: The rate of arrays in Hz. A file has its own.
        model: A run folder or a model file. The default is the shipped model.
        lang: The language of the sentence.
        trust: Your own classes that the model may import, such as ["my_nets.Tiny"].
        device: Where the network runs, such as "cuda".
        progress: Whether many recordings show a progress bar.
        frames: Whether each result is to have `frames`: the networks' outputs over time.

    Returns:
        The caption, with times in seconds. Missing or damaged sound is in its `gaps`, with a warning.
        Many recordings give `Results`, in order, less any bad path, which gives a warning.

    Raises:
        SonoformError: If the audio, the model or the device cannot be used.
    """
    with _warnings_for_caller() as messages:
        analyser = Analyser("caption", model, lang, trust, device=device, frames=frames)
        return _analyse(analyser, audio, sample_rate, progress, messages)


def search(
    query: str,
    paths: FilePath | Iterable[FilePath],
    *,
    model: FilePath | None = None,
    trust: Sequence[str] = (),
    device: str = "cpu",
) -> list[Match]:
    """Find where sounds come. Captions are kept in the user's cache, so each file is analysed once.

    Args:
        query: Such as "dog then rain".
        paths: Audio files, saved JSON captions, or folders of either. A bad file gives a warning.
        model: A run folder or a model file. The default is the shipped model.
        trust: Your own classes that the model may import, such as ["my_nets.Tiny"].
        device: Where the network runs, such as "cuda".

    Returns:
        The matches, best first, with times in seconds.

    Raises:
        SonoformError: If the query, the model or the device cannot be used, or there is nothing to search.
    """
    from sonoform.batch.search import search_files

    with _warnings_for_caller() as messages:
        analyser = Analyser("caption", model, "en", trust, device=device)
        batch = AnalysisWorkers(analyser, fail=messages.append, warn=messages.append)
        return search_files(query, _as_list(paths), batch)


def search_like(
    example: FilePath,
    paths: FilePath | Iterable[FilePath],
    *,
    start: float | None = None,
    end: float | None = None,
    top: int | None = None,
    model: FilePath | None = None,
    trust: Sequence[str] = (),
    device: str = "cpu",
) -> list[Match]:
    """Rank the places that sound like an example. Embeddings are cached, so each file is analysed once.

    Args:
        example: An audio file. Its sound need not be one that the model has a class for.
        paths: Audio files, or folders of them. A bad file gives a warning.
        start: Where the example starts in its file, in seconds. By default at the beginning.
        end: Where it ends. By default with the file.
        top: How many matches to return. The default is 50.
        model: As for `search`, and so are `trust` and `device`.

    Returns:
        The matches, best first. A score is a cosine similarity.

    Raises:
        SonoformError: If the example, the model or the device cannot be used, or there is nothing to search.
    """
    from sonoform.batch.search_by_example import search_by_example

    with _warnings_for_caller() as messages:
        analyser = Analyser("caption", model, "en", trust, device=device)
        batch = AnalysisWorkers(analyser, fail=messages.append, warn=messages.append)
        return search_by_example(Path(example), _as_list(paths), batch, start, end, top)


def load(path: FilePath | Iterable[FilePath]) -> Any:
    """Read saved results, with any corrections. No model is loaded, and the audio need not be there.

    Args:
        path: The JSON that `--out`, a page or `save` wrote. Or a folder of it, or a list of either.

    Returns:
        A `SongForm` or a `Caption`.
        A folder or a list gives `Results`, in order, less any bad file, which gives a warning.

    Raises:
        SonoformError: If the file is not a result, or has a mistake. The message gives its line.
    """
    finder = AudioFinder()
    if isinstance(path, str | PathLike) and not Path(path).is_dir():
        if not Path(path).is_file():
            raise SonoformError(f"{path}: no such file or folder")
        with _warnings_for_caller() as messages:
            return _load(Path(path), Path(Path(path).name), finder, messages)

    paths = _as_list(path)
    named = set(map(Path, paths))
    with _warnings_for_caller() as messages:
        listed = list(list_inputs(paths, messages.append, {".json"}))
        relative_paths = _first_relative_paths(listed)

        def load_if_ours(file: Path) -> tuple[Path, Result | None]:
            try:
                return file, _load(file, relative_paths[file], finder, messages)
            except NotAResult:
                if file in named:
                    raise
                return file, None

        results = dict(Workers(messages.append, messages.append).each(load_if_ours, relative_paths))
        return Results(result for file, _ in listed if (result := results.get(file)))


def _first_relative_paths(listed: Sequence[tuple[Path, Path]]) -> dict[Path, Path]:
    """Each of the `listed` files once, in order, with the relative path of its first mention."""
    relative_paths: dict[Path, Path] = {}
    for file, relative_path in listed:
        relative_paths.setdefault(file, relative_path)
    return relative_paths


def _load(file: Path, relative_path: Path, finder: AudioFinder, messages: list[str]) -> Result:
    saved = load_result(file)
    if saved.warning:
        messages.append(f"{file}: {saved.warning}")
    audio = partial(finder.find, file.absolute(), saved)

    result = with_full_path(saved)  # a copy, as its origin must not refer to it
    set_origin(result, ResultOrigin(lambda: saved.document, audio, name=relative_path))
    return result


@contextmanager
def _warnings_for_caller() -> Iterator[list[str]]:
    """Collect messages from any thread, and give them as warnings about the line that called us."""
    messages: list[str] = []
    try:
        yield messages
    finally:
        for message in messages:
            warnings.warn(message, stacklevel=4)  # past this function, contextlib and the public function


def _analyse(
    analyser: Analyser, audio: Any, sample_rate: int | None, progress: bool, messages: list[str]
) -> Any:
    if isinstance(audio, Iterator) and not _is_content(audio):
        audio = list(audio)
    if not _is_many(audio):
        return _analyse_one(analyser, audio, sample_rate, messages)
    items = _as_list(audio)
    if not all(map(_is_path, items)):
        return _analyse_items(analyser, items, sample_rate, progress, messages)
    if items and sample_rate is not None:
        raise SonoformError(RATE_OF_A_FILE)
    return _analyse_files(analyser, items, progress, messages)


def _is_path(audio: Any) -> bool:
    return isinstance(audio, str | PathLike)


def _as_list(items: Any) -> list[Any]:
    """A list of `items`, which may also be a single path."""
    return [items] if _is_path(items) else list(items)


def _is_content(audio: Any) -> bool:
    """Whether `audio` is a file's bytes, or a file object."""
    return isinstance(audio, bytes | bytearray | memoryview) or hasattr(audio, "read")


def _is_many(audio: Any) -> bool:
    """Whether `audio` is a folder, a batch, or a list or a table's column of anything but samples."""
    if _is_path(audio):
        return Path(audio).is_dir()
    if _is_content(audio) or not hasattr(audio, "__iter__"):
        return False
    if getattr(audio, "ndim", 1) != 1 or hasattr(audio, "detach"):  # a tensor is slow to iterate
        return audio.ndim > 2
    first = next(iter(audio), None)
    if first is None:  # empty
        return not hasattr(audio, "dtype") or audio.dtype.kind not in "fiu"
    is_sample = isinstance(first, Number) or getattr(first, "ndim", None) == 0
    return _is_path(first) or not is_sample


def _analyse_one(analyser: Analyser, audio: Any, sample_rate: int | None, messages: list[str]) -> Result:
    if not (_is_path(audio) or _is_content(audio)):
        if sample_rate is None:
            raise SonoformError("an array needs its rate, such as sample_rate=44100")
        return _analyse_array(analyser, audio, sample_rate)
    if sample_rate is not None:
        raise SonoformError(RATE_OF_A_FILE)
    if _is_path(audio):
        return _analyse_file(analyser, Path(audio), messages)
    return _analyse_content(analyser, audio, messages)


def _analyse_items(
    analyser: Analyser, items: list[Any], sample_rate: int | None, progress: bool, messages: list[str]
) -> Results:
    """Analyse arrays or bytes. One failure stops all, because no path would show which result is missing."""

    def analyse(number: int) -> Result:
        try:
            return _analyse_one(analyser, items[number], sample_rate, messages)
        except SonoformError as error:
            raise SonoformError(f"item {number}: {error}") from error

    analyser.load()  # so that an error in the model is not reported as an item's
    pool = ThreadPoolExecutor(default_jobs())
    try:
        results = pool.map(analyse, range(len(items)))
        return Results(tqdm(results, total=len(items), unit="recording", disable=not progress))
    finally:
        pool.shutdown(cancel_futures=True)


def _analyse_content(analyser: Analyser, content: Any, messages: list[str]) -> Result:
    from sonoform.audio import check_audio, stream_audio

    if isinstance(content, TextIOBase):
        raise SonoformError('the file is open as text; open it with "rb"')
    with as_file(content) as path:
        try:
            check_audio(path)
            result = analyser.analyse(partial(stream_audio, path))
        except SonoformError as error:
            raise SonoformError(str(error).replace(str(path), CONTENT)) from error
    warn_of_gaps(replace(result, path=CONTENT), messages.append)
    set_origin(result, ResultOrigin(partial(analyser.document, replace(result), RecordingDigests())))
    return result


def _analyse_array(analyser: Analyser, samples: Any, sample_rate: int) -> Result:
    from sonoform.audio import stream_array

    result = analyser.analyse(lambda rate, _gaps: stream_array(samples, sample_rate, rate))
    origin = ResultOrigin(
        partial(analyser.document, replace(result), RecordingDigests()), sample_rate=sample_rate
    )
    with suppress(TypeError):  # a plain list cannot be held weakly
        origin = replace(origin, samples=weakref.ref(samples))  # results must not keep a data set in memory
    set_origin(result, origin)
    return result


def _analyse_file(analyser: Analyser, path: Path, messages: list[str]) -> Result:
    from sonoform.audio import check_audio, stream_audio

    check_audio(path)
    result = replace(analyser.analyse(partial(stream_audio, path)), path=str(path))
    warn_of_gaps(result, messages.append)
    _set_file_origin(result, analyser, Path(path.name))
    return result


def _analyse_files(analyser: Analyser, paths: list[FilePath], progress: bool, messages: list[str]) -> Results:
    listed = list(list_inputs(paths, messages.append))
    if paths and not listed:
        raise SonoformError(f"no audio files in {', '.join(map(str, paths))}")
    relative_paths = _first_relative_paths(listed)
    results: dict[Path, Result] = {}
    with tqdm(total=len(relative_paths), unit="file", disable=not progress) as bar:
        batch = AnalysisWorkers(analyser, messages.append, messages.append, lambda done, total: bar.update())
        with closing(batch.map(batch.result, relative_paths)) as analysed:
            for result in analysed:
                file = Path(str(result.path))
                warn_of_gaps(result, messages.append)
                _set_file_origin(result, analyser, relative_paths[file])
                results[file] = result
    return Results(results[file] for file, _ in listed if file in results)


def _set_file_origin(result: Result, analyser: Analyser, relative_path: Path) -> None:
    audio = partial(existing, Path(str(result.path)).absolute())
    values = replace(result)  # a copy, as its origin must not refer to it

    def document() -> Json:
        file = audio()
        return analyser.document(values, identify(file) if file else RecordingDigests())

    set_origin(result, ResultOrigin(document, audio, name=relative_path))
