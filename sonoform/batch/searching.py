"""Searching files. A saved caption is its recording's result, so it counts and the audio is not analysed."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from sonoform.analysers import OPTIONS, Analyser, warn_of_gaps
from sonoform.batch.finding import AUDIO_SUFFIXES, find_inputs
from sonoform.batch.identity import identify
from sonoform.batch.running import Batch, cached_result
from sonoform.captions.query import parse_query
from sonoform.captions.search import Match, find_matches
from sonoform.captions.tagger_files import caption_vocabulary, find_caption_model
from sonoform.errors import SonoformError
from sonoform.exports import FORMATS
from sonoform.result_json import NotAResult, SavedResult, read_result
from sonoform.results import Caption


@dataclass(frozen=True)
class _SavedCaption:
    """The caption in the JSON `file`. `audio` is the real path of the recording that it names."""

    file: Path
    audio: str
    caption: Caption
    saved: SavedResult


def search_files(
    query: str,
    paths: Sequence[str | os.PathLike[str]],
    batch: Batch,
    on_reading: Callable[[str], None] = lambda reading: None,
) -> list[Match]:
    """Search recordings, each once, whether it is given as audio, as a saved caption, or as both.

    Args:
        query: Such as "dog then rain".
        paths: Audio files, JSON captions, and folders of either. Their order does not matter.
        batch: Captions the audio that has no saved caption, and is told of bad files and of gaps.
        on_reading: Told how the query was read, before any audio is analysed.

    Returns:
        The matches, best first.

    Raises:
        SonoformError: If the query or the model cannot be used, or there is nothing to search.
    """
    inputs = find_inputs(paths, batch.fail, AUDIO_SUFFIXES | {".json"})
    json_files = [path for path in inputs if path.suffix.lower() == ".json"]
    saved = [found for found in batch.map(_read_caption, json_files) if found is not None]
    # What `--format split` cut from a recording is not another recording.
    cuts = {found.file.with_suffix(FORMATS["split"].suffix) for found in saved}
    audio_files = [path for path in inputs if path.suffix.lower() != ".json" and path.parent not in cuts]
    if not audio_files and not saved:
        raise SonoformError(f"no audio files or captions in {', '.join(map(str, paths))}")

    saved_labels = {event.label for found in saved for event in found.caption.events}
    vocabulary = caption_vocabulary(find_caption_model(batch.analyser.model))
    parsed = parse_query(query, sorted(saved_labels.union(vocabulary.labels)), vocabulary)
    on_reading(parsed.reading)

    captions = _Captions(batch, saved)
    with closing(batch.map(captions.of_audio, audio_files)) as results:
        searched = list(results)
    searched += captions.without_audio()
    for caption in searched:
        warn_of_gaps(caption, batch.warn)
    return find_matches(parsed, searched)


def _read_caption(path: Path) -> _SavedCaption | None:
    try:
        saved = read_result(path)
    except NotAResult:
        return None
    if not isinstance(saved.result, Caption):
        return None
    caption = replace(saved.result, path=saved.result.path or str(path))
    return _SavedCaption(path, os.path.realpath(str(caption.path)), caption, saved)


def _preferred(candidates: Iterable[_SavedCaption]) -> _SavedCaption:
    """Of several captions of one recording: an edited one, and then the latest."""
    return max(candidates, key=lambda found: (not found.saved.is_untouched, found.file.stat().st_mtime_ns))


class _Captions:
    """Chooses one caption for each recording, from the `saved` ones or else from `batch`."""

    def __init__(self, batch: Batch, saved: Sequence[_SavedCaption]) -> None:
        self._batch = batch
        self._by_audio = defaultdict[str, list[_SavedCaption]](list)
        self._by_digest = defaultdict[str, list[_SavedCaption]](list)
        for found in saved:
            self._by_audio[found.audio].append(found)
            for digest in found.saved.recording.digests:
                self._by_digest[digest].append(found)
        self._superseded: set[Path] = set()  # JSON files whose recording has been searched as audio
        # A caption's events are the same in every language.
        analyser = batch.analyser
        languages = OPTIONS["caption"]
        self._analysers = [Analyser("caption", analyser.model, lang, analyser.trust) for lang in languages]
        self._keys = {analyser.key for analyser in self._analysers}

    def of_audio(self, path: Path) -> Caption:
        """The caption of the audio file at `path`."""
        usable = [found for found in self._saved_for(path) if not self._is_overruled(found)]
        if usable:
            return replace(_preferred(usable).caption, path=str(path))
        for analyser in self._analysers:
            result = cached_result(analyser, path)
            if result is not None:
                return cast(Caption, result)
        return cast(Caption, self._batch.result(path))

    def without_audio(self) -> list[Caption]:
        """One saved caption for each recording that has not come to `of_audio`."""
        captions = []
        for of_path in self._by_audio.values():
            remaining = [found for found in of_path if found.file not in self._superseded]
            while remaining:  # files that were analysed from different folders can have one relative path
                best = _preferred(remaining)
                captions.append(best.caption)
                remaining.remove(best)
                sound = best.saved.recording
                remaining = [found for found in remaining if not found.saved.recording.matches(sound)]
        return captions

    def _saved_for(self, path: Path) -> list[_SavedCaption]:
        """The saved captions of the sound at `path`: those that name it, or else those from before a move."""
        recording = identify(path)
        own = []
        for found in self._by_audio.get(os.path.realpath(path), []):
            self._superseded.add(found.file)
            if found.saved.recording.matches(recording) or not found.saved.recording.digests:
                own.append(found)
            elif not found.saved.is_untouched:
                self._batch.warn(f"{found.file}: left out, because {path} has changed since it was saved")
        same_sound = [found for digest in recording.digests for found in self._by_digest.get(digest, [])]
        moved = [found for found in same_sound if not Path(found.audio).exists()]
        self._superseded.update(found.file for found in moved)
        return own or same_sound

    def _is_overruled(self, found: _SavedCaption) -> bool:
        """A user who names a model wants its answers and not another's. Their own corrections still count."""
        is_model_named = self._batch.analyser.model is not None
        return is_model_named and found.saved.is_untouched and found.saved.analyser not in self._keys
