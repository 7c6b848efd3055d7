"""Searching files. A saved caption is its recording's result, so it counts and the audio is not analysed.

A summary of each file is cached between searches, so only the captions that have the query's
sounds are read again. They are read one at a time, and only their matches stay in memory.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import astuple, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, cast

from sonoform.analysers import OPTIONS, Analyser
from sonoform.audio_metadata import full_path, identify
from sonoform.batch.inputs import find_inputs
from sonoform.batch.workers import AnalysisWorkers, cached_result
from sonoform.captions.search.matching import Match, find_matches, may_match
from sonoform.captions.search.query import Query, parse_query
from sonoform.captions.taggers.model_files import caption_vocabulary, find_caption_model
from sonoform.errors import SonoformError
from sonoform.exports import FORMATS
from sonoform.files import AUDIO_SUFFIXES
from sonoform.result_cache import FileCache
from sonoform.results import Caption, warn_of_gaps
from sonoform.results.serialization import NotAResult, RecordingDigests, read_result
from sonoform.versions import EXPORTS_VERSION


class _CaptionSummary(NamedTuple):
    """Enough of a caption to tell whether a search must read it."""

    labels: Sequence[str]
    has_gaps: bool

    @classmethod
    def of(cls, caption: Caption) -> "_CaptionSummary":
        return cls(sorted({event.label for event in caption.events}), bool(caption.gaps))

    def may_match(self, query: Query, path: str | Path) -> bool:
        return self.has_gaps or may_match(query, self.labels, str(path))


class _SavedCaption(NamedTuple):
    """The caption in the JSON `file`. `path` is its recording's as written, and `audio` the real one."""

    file: Path
    path: str
    audio: str
    recording: RecordingDigests
    analyser: str
    is_untouched: bool
    recency: Sequence[float]
    contents: _CaptionSummary


def search_files(
    query: str,
    paths: Sequence[str | os.PathLike[str]],
    batch: AnalysisWorkers,
    on_reading: Callable[[str], None] = lambda reading: None,
) -> list[Match]:
    """Search recordings, each once, whether it is given as audio, as a saved caption, or as both.

    Args:
        query: Such as "dog then rain".
        paths: Audio files, JSON captions, and folders of either. Their order does not matter.
        batch: Captions the audio that has no saved caption, and reports bad files and gaps.
        on_reading: Called with a paraphrase of the parsed query, before any audio is analysed.

    Returns:
        The matches, best first.

    Raises:
        SonoformError: If the query or the model cannot be used, or there is nothing to search.
    """
    json_files: list[Path] = []
    audio_files: list[Path] = []
    for path in find_inputs(paths, batch.fail, AUDIO_SUFFIXES | {".json"}):
        (json_files if path.suffix.lower() == ".json" else audio_files).append(path)
    scope = (str(Path.cwd()), sorted(map(str, paths)), EXPORTS_VERSION)
    real_path = _real_paths()
    saved = _saved_captions(json_files, batch, FileCache("captions", *scope), real_path)
    # What `--format split` cut from a recording is not another recording.
    cuts = {str(found.file)[: -len(".json")] + FORMATS["split"].suffix for found in saved}
    audio_files = [path for path in audio_files if str(path).rpartition(os.sep)[0] not in cuts]
    if not audio_files and not saved:
        raise SonoformError(f"no audio files or captions in {', '.join(map(str, paths))}")

    saved_labels = {label for found in saved for label in found.contents.labels}
    vocabulary = caption_vocabulary(find_caption_model(batch.analyser.model))
    names = chain(map(str, audio_files), (found.path for found in saved))
    parsed = parse_query(query, sorted(saved_labels.union(vocabulary.labels)), vocabulary, names)
    on_reading(parsed.reading)
    if parsed.left_out:
        batch.warn(f"left out of the search for sounds: {', '.join(map(repr, parsed.left_out))}")

    digests = FileCache("recordings", *scope).values(
        audio_files, lambda path: astuple(identify(path)), batch.map
    )
    recordings = {path: RecordingDigests(*pair) for path, pair in digests.items()}
    captions = _Captions(batch, saved, real_path, FileCache("analysed", batch.analyser.key, *scope))
    with closing(captions.candidates(parsed, recordings)) as searched:
        return find_matches(parsed, searched)


def _real_paths() -> Callable[[str], str]:
    """`os.path.realpath`, which looks at each folder only once."""
    real_folder = cache(os.path.realpath)

    def real_path(path: str) -> str:
        folder, name = os.path.split(path)
        if os.path.islink(path):  # noqa: PTH114 (a Path for each file would double the time)
            return os.path.realpath(path)
        return real_folder(folder) + os.sep + name

    return real_path


def _saved_captions(
    files: Sequence[Path], batch: AnalysisWorkers, summaries: FileCache, real_path: Callable[[str], str]
) -> list[_SavedCaption]:
    captions = []
    for file, summary in summaries.values(files, _summary, batch.each).items():
        if summary:
            path, key, digests, analyser, is_untouched, recency, contents = summary
            recording = RecordingDigests(*digests)
            path = full_path(path, recording, key) if path else str(file)
            origin = (recording, analyser, is_untouched, recency)
            captions.append(_SavedCaption(file, path, real_path(path), *origin, _CaptionSummary(*contents)))
    return captions


def _summary(file: Path) -> list[Any]:
    """What is cached of the caption in `file`. It is empty for any other JSON."""
    try:
        saved = read_result(file)
    except NotAResult:
        return []
    if not isinstance(saved.result, Caption):
        return []
    origin = [astuple(saved.recording), saved.analyser, saved.is_untouched, saved.recency]
    return [saved.result.path, saved.audio_key, *origin, _CaptionSummary.of(saved.result)]


def _preferred(candidates: Sequence[_SavedCaption]) -> _SavedCaption:
    """Of several captions of one recording: an edited one, and then the latest."""
    return max(candidates, key=lambda found: (not found.is_untouched, *found.recency))


class _Captions:
    """Chooses one caption for each recording.

    Args:
        batch: Analyses the recordings that have no saved caption.
        saved: The saved captions.
        real_path: Like `os.path.realpath`.
        analysed: The `_CaptionSummary` of each file that `batch` has analysed before.
    """

    def __init__(
        self,
        batch: AnalysisWorkers,
        saved: Iterable[_SavedCaption],
        real_path: Callable[[str], str],
        analysed: FileCache,
    ) -> None:
        self._batch = batch
        self._real_path = real_path
        self._analysed = analysed
        self._by_audio = defaultdict[str, list[_SavedCaption]](list)
        self._by_digest = defaultdict[str, list[_SavedCaption]](list)
        for found in saved:
            self._by_audio[found.audio].append(found)
            for digest in found.recording.digests:
                self._by_digest[digest].append(found)
        self._superseded: set[Path] = set()  # JSON files whose recording has been given as audio
        # A caption's events are the same in every language.
        analyser = batch.analyser
        self._keys = [
            Analyser("caption", analyser.model, lang, analyser.trust).key for lang in OPTIONS["caption"]
        ]

    def candidates(
        self, query: Query, recordings: Mapping[Path, RecordingDigests]
    ) -> Generator[Caption, None, None]:
        """The captions that may match `query`: of the files in `recordings`, and the other saved ones."""
        chosen = defaultdict[Path, list[str]](list)  # each JSON file, and the recordings that it stands for
        known = []
        unknown = []
        for path, recording in recordings.items():
            usable = [found for found in self._saved_for(path, recording) if not self._is_overruled(found)]
            if usable:
                best = _preferred(usable)
                if best.contents.may_match(query, path):
                    chosen[best.file].append(str(path))
            elif (contents := self._analysed.get(path)) is None:
                unknown.append(path)
            elif _CaptionSummary(*contents).may_match(query, path):
                known.append(path)
        for found in self._without_audio():
            if found.contents.may_match(query, found.path):
                chosen[found.file].append(found.path)

        def read(file: Path) -> list[Caption]:
            caption = cast(Caption, read_result(file).result)
            return [caption if caption.path == path else replace(caption, path=path) for path in chosen[file]]

        def analyse(path: Path) -> Caption:
            caption = self._analyse(path, recordings[path])
            self._analysed.put(path, _CaptionSummary.of(caption))
            return caption

        saved = chain.from_iterable(self._batch.each(read, chosen))
        cached = self._batch.each(lambda path: self._analyse(path, recordings[path]), known)
        with closing(self._batch.map(analyse, unknown)) as new:
            for caption in chain(saved, cached, new):
                warn_of_gaps(caption, self._batch.warn)
                yield caption
        self._analysed.save()

    def _analyse(self, path: Path, recording: RecordingDigests) -> Caption:
        for key in self._keys:
            if result := cached_result(key, recording, path):
                return cast(Caption, result)
        return cast(Caption, self._batch.result(path))

    def _without_audio(self) -> Iterator[_SavedCaption]:
        """One saved caption for each recording whose audio is not among the searched files."""
        for of_path in self._by_audio.values():
            remaining = [found for found in of_path if found.file not in self._superseded]
            while remaining:  # files that were analysed from different folders can have one relative path
                best = _preferred(remaining)
                yield best
                others = (found for found in remaining if found is not best)
                remaining = [found for found in others if not found.recording.matches(best.recording)]

    def _saved_for(self, path: Path, recording: RecordingDigests) -> list[_SavedCaption]:
        """The saved captions of the sound at `path`: those that name it, or else those from before a move."""
        if not self._by_audio:
            return []
        audio = self._real_path(str(path))
        own = []
        for found in self._by_audio.get(audio, []):
            self._superseded.add(found.file)
            if found.recording.matches(recording) or not found.recording.digests:
                own.append(found)
            elif not found.is_untouched:
                self._batch.warn(f"{found.file}: left out, because {path} has changed since it was saved")
        same_sound = [found for digest in recording.digests for found in self._by_digest.get(digest, [])]
        moved = [found for found in same_sound if found.audio != audio and not Path(found.audio).exists()]
        self._superseded.update(found.file for found in moved)
        return own or same_sound

    def _is_overruled(self, found: _SavedCaption) -> bool:
        """Whether a saved caption is ignored: the user named another model, and has not corrected it."""
        is_model_named = self._batch.analyser.model is not None
        return is_model_named and found.is_untouched and found.analyser not in self._keys
