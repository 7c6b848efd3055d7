"""The Python interface. A model is loaded on first use and then kept."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sonoform.analysers import Analyser, warn_of_gaps
from sonoform.errors import SonoformError
from sonoform.results import Caption, SongForm

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from sonoform.captions.search import Match

FilePath = str | PathLike[str]


def find_sections(
    audio: FilePath | ArrayLike,
    sample_rate: int | None = None,
    *,
    model: FilePath | None = None,
    method: Literal["joint", "hhsmm"] = "joint",
    trust: Sequence[str] = (),
    bpm: float | None = None,
) -> SongForm:
    """Find a song's sections, beats and bars.

    Args:
        audio: A file, or an array or tensor: (samples,), or channels and samples in either order.
        sample_rate: The rate of an array in Hz. A file has its own.
        model: A run folder or a model file. The default is the shipped model.
        method: "joint" names the sections. "hhsmm" only letters them, with no section model.
        trust: Your own classes that the model may import, such as ["my_nets.Tiny"].
        bpm: About the tempo, from 50 to 240 beats a minute. It settles half or double time.

    Returns:
        The sections, with times in seconds. Missing or damaged sound is in its `gaps`, with a warning.

    Raises:
        SonoformError: If the audio or the model cannot be used.
    """
    with _warnings_for_caller() as messages:
        return _analyse(Analyser("sections", model, method, trust, bpm), audio, sample_rate, messages)


def caption(
    audio: FilePath | ArrayLike,
    sample_rate: int | None = None,
    *,
    model: FilePath | None = None,
    lang: Literal["en", "ja"] = "en",
    trust: Sequence[str] = (),
) -> Caption:
    """Find the sounds in a recording, and tell them in a sentence.

    Args:
        audio: A file, or an array or tensor: (samples,), or channels and samples in either order.
        sample_rate: The rate of an array in Hz. A file has its own.
        model: A run folder or a model file. The default is the shipped model.
        lang: The language of the sentence.
        trust: Your own classes that the model may import, such as ["my_nets.Tiny"].

    Returns:
        The caption, with times in seconds. Missing or damaged sound is in its `gaps`, with a warning.

    Raises:
        SonoformError: If the audio or the model cannot be used.
    """
    with _warnings_for_caller() as messages:
        return _analyse(Analyser("caption", model, lang, trust), audio, sample_rate, messages)


def search(
    query: str,
    paths: FilePath | Iterable[FilePath],
    *,
    model: FilePath | None = None,
    trust: Sequence[str] = (),
) -> list[Match]:
    """Find where sounds come. Captions are kept in the user's cache, so each file is analysed once.

    Args:
        query: Such as "dog then rain".
        paths: Audio files, saved JSON captions, or folders of either. A bad file gives a warning.
        model: A run folder or a model file. The default is the shipped model.
        trust: Your own classes that the model may import, such as ["my_nets.Tiny"].

    Returns:
        The matches, best first, with times in seconds.

    Raises:
        SonoformError: If the query or the model cannot be used, or there is nothing to search.
    """
    from sonoform.batch.running import Batch
    from sonoform.batch.searching import search_files

    paths = [paths] if isinstance(paths, str | PathLike) else list(paths)
    with _warnings_for_caller() as messages:
        batch = Batch(Analyser("caption", model, "en", trust), fail=messages.append, warn=messages.append)
        return search_files(query, paths, batch)


@contextmanager
def _warnings_for_caller() -> Iterator[list[str]]:
    """Collect messages from any thread, and give them as warnings about the line that called us."""
    messages: list[str] = []
    try:
        yield messages
    finally:
        for message in messages:
            warnings.warn(message, stacklevel=4)  # past this function, contextlib and the public function


def _analyse(analyser: Analyser, audio: Any, sample_rate: int | None, messages: list[str]) -> Any:
    from sonoform.audio import check_audio, stream_array, stream_audio

    if not isinstance(audio, str | PathLike):
        if sample_rate is None:
            raise SonoformError("an array needs its rate, such as sample_rate=44100")
        return analyser.analyse(lambda rate, _gaps: stream_array(audio, sample_rate, rate))
    if sample_rate is not None:
        raise SonoformError("sample_rate is for arrays; a file has its own")
    path = Path(audio)
    check_audio(path)
    result = replace(analyser.analyse(partial(stream_audio, path)), path=str(path))
    warn_of_gaps(result, messages.append)
    return result
