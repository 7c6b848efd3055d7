"""The files that are made from the results in an output folder: each one's exports, and the library's files.

The library's files are the index, one table and the DJ collections. They are made from whatever JSON the
folder holds when a run ends, whichever run or machine put it there.
"""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from sonoform.audio_metadata import Tags, audio_key, remember_location, with_full_path
from sonoform.batch.inputs import load_result
from sonoform.batch.manifest import LIBRARY, AudioFinder, Manifest, ManifestEntry
from sonoform.batch.workers import AnalysisWorkers, Workers
from sonoform.errors import SonoformError, some_of
from sonoform.exports import FORMATS, LIBRARY_FORMATS, library_text, write_format
from sonoform.exports.context import (
    INDEX,
    CollectionTrack,
    Drafts,
    Export,
    Library,
    LibraryItem,
    Opener,
    Stream,
)
from sonoform.files import (
    digest,
    encoded,
    file_digest,
    files_under,
    is_file,
    is_vacant,
    locked,
    path_from,
    pure_path,
)
from sonoform.result_cache import FileCache
from sonoform.results import Result, spans_of, warn_of_gaps
from sonoform.results.serialization import Json, NotAResult, RecordingDigests, language_of
from sonoform.versions import EXPORTS_VERSION

LIBRARY_LOCK = ".sonoform.library.lock"  # not the manifest's, so that other shards go on saving meanwhile
INDEX_MARK = b'<meta name="generator" content="sonoform">'
INDEX_HEAD_BYTES = 200
INDEX_INTERVAL_SECONDS = 60


@dataclass(frozen=True)
class ResultUpdate:
    """One result in an output folder, and whether bringing its files up to date wrote anything.

    Attributes:
        entry: Its name, its audio and that file's tags.
        result: What its JSON holds, with the audio's present path.
        document: The whole of that JSON.
        has_audio: Whether the very sound that was analysed is at that path.
        has_written: Whether any file had to be written.
    """

    entry: ManifestEntry
    result: Result
    document: Json
    has_audio: bool = True
    has_written: bool = False


class Exporter:
    """Keeps the files that are made from results up to date. Threads may share one.

    Args:
        manifest: The output folder's manifest.
        workers: They read the audio, and report failures and warnings.
        lang: The language that the user has given for pages, if any.
        force: Whether to write files again that are up to date.

    Attributes:
        has_folder: Whether the user has named a folder of inputs. Its results are a library, however few.
    """

    def __init__(self, manifest: Manifest, workers: Workers, lang: str | None, force: bool) -> None:
        self.manifest = manifest
        self.root = manifest.root
        self.workers = workers
        self.lang = lang
        self.force = force
        self.has_folder = False
        self._has_room_for_index = _has_room_for_index(self.root / INDEX)
        self._has_linked_pages = False
        self._indexed_at = time.monotonic()

    @property
    def is_library(self) -> bool:
        """Whether `html` also writes the index, and `csv` the library's table."""
        return self.has_folder or len(self.manifest.owners) > 1

    @property
    def links_pages(self) -> bool:
        """Whether pages link to an index."""
        return self.is_library and self._has_room_for_index

    def update_exports(self, update: ResultUpdate, formats: Sequence[str] = ()) -> ResultUpdate:
        """Write the `formats` of one result, and refresh those of earlier runs, unless they are up to date.

        Raises:
            SonoformError: If one of `formats` cannot be written. The others are written all the same.
        """
        warn_of_gaps(update.result, self.workers.warn)
        entry = update.entry
        wanted = [name for name in formats if name in FORMATS and entry.task in FORMATS[name].tasks]
        present = [  # a format whose files the user has deleted is not brought back
            format
            for format, earlier in self.manifest.entries(entry.stem).items()
            if format in FORMATS and any((self.root / name).exists() for name in earlier.files)
        ]
        failures = []
        for format in dict.fromkeys([*wanted, *present]):
            try:
                if self._update_export(update, format):
                    update = replace(update, has_written=True)
            except SonoformError as error:
                if format in wanted:
                    failures.append(str(error))
                else:
                    self.workers.warn(f"{update.result.path}: its {format} is out of date: {error}")
        if failures:
            raise SonoformError("; ".join(failures))
        return update

    def move_exports(self, old: str, new: str) -> None:
        """Rename the exports of the stem `old`, edited or not, to `new`. The manifest must be locked."""
        for format, entry in self.manifest.entries(old).items():
            if format not in FORMATS:
                continue
            old_name = FORMATS[format].file(old)
            new_name = FORMATS[format].file(new)
            files = {new_name + name.removeprefix(old_name): value for name, value in entry.files.items()}
            if (self.root / old_name).exists() and not (self.root / new_name).exists():
                (self.root / old_name).rename(self.root / new_name)
            if not (self.root / old_name).exists():  # the user may have moved it already
                self.manifest.append(replace(entry, stem=new, files=files, basis=""))

    def _update_export(self, update: ResultUpdate, format: str) -> bool:
        """Write one format unless it is up to date, and return whether it was written."""
        stem = update.entry.stem
        entry = replace(update.entry, format=format, tags={}, files={}, backup="", saved_at=0.0)
        previous = self.manifest.entry(stem, format)
        if format == "html":
            lang = self.lang or (previous and previous.lang) or language_of(update.document)
            entry = replace(entry, lang=lang, is_alone=not self.links_pages)
            if update.has_audio:
                remember_location(entry.recording, entry.audio)
        entry = replace(entry, basis=self._basis(update, entry, update.has_audio))
        if previous and not self.force:
            # An export that was made with the audio stays valid while the audio is unavailable.
            bases = (entry.basis, update.has_audio or self._basis(update, entry, has_audio=True))
            if previous.basis in bases and self.manifest.is_complete(previous):
                return False

        name = FORMATS[format].file(stem)
        is_linked = format == "html" and not entry.is_alone
        stream = self._stream(update, previous)
        with self._saving(entry, name) as open_file:
            export = Export(
                self._with_frames(update) if format == "npz" else update.result,
                (self.root / name).parent,
                stream,
                open_file,
                entry.lang or "en",
                update.document,
                Path(f"{stem}.json").name,
                Tags.from_json(update.entry.tags),
                page=name if is_linked else "",
                depth=stem.count("/"),
            )
            write_format(format, export)
        self._has_linked_pages |= is_linked
        if format == "html" and not stream:
            self.workers.warn(f"{self.root / name} has no sound, as its audio was not found")
        return True

    def _with_frames(self, update: ResultUpdate) -> Result:
        """The result with its frame-level outputs, if this run has the model that gives them."""
        if not (
            update.has_audio and isinstance(self.workers, AnalysisWorkers) and self.workers.analyser.frames
        ):
            return update.result
        frames = self.workers.frames(Path(update.entry.audio), update.document.get("bpm_hint"))
        return replace(update.result, frames=frames)

    def _basis(self, update: ResultUpdate, entry: ManifestEntry, has_audio: bool) -> str:
        """A hash of all that the export `entry` is made from."""
        if entry.format == "npz":  # the network's outputs, which no correction changes
            return digest(update.document.get("analyser"), entry.sound_digest)
        relative_path = str(path_from(self.root, Path(entry.audio)))  # titles and CUE sheets depend on it
        content = update.document | {"path": relative_path}
        audio = (entry.sound_digest, update.entry.tags, has_audio)
        page = (entry.lang, entry.is_alone, audio_key(entry.audio)) if entry.format == "html" else ()
        return digest(content, audio, page, EXPORTS_VERSION)

    def _stream(self, update: ResultUpdate, previous: ManifestEntry | None) -> Stream | None:
        """The recording's audio. If the file is missing, a page reuses the audio in the `previous` page."""
        if update.has_audio:
            return partial(self.workers.stream, Path(update.entry.audio))
        if not previous or previous.format != "html":
            return None
        page = self.root / FORMATS["html"].file(previous.stem)
        if not page.is_file() or not previous.recording.matches(update.entry.recording):
            return None
        from sonoform.exports.page import embedded_stream

        return embedded_stream(page)

    @contextmanager
    def _saving(self, entry: ManifestEntry, name: str) -> Iterator[Opener]:
        """Yield an `Export.open` for the file or folder `name`, then commit its drafts under `entry`."""
        with Drafts(self.root / name) as drafts:
            yield drafts.open
            by_name = {path.relative_to(self.root).as_posix(): draft for path, draft in drafts.files.items()}
            digests = {path: file_digest(draft) for path, draft in by_name.items()}
            self.manifest.commit(replace(entry, files=digests), by_name)

    def library_formats(self, formats: Sequence[str]) -> dict[str, bool]:
        """The library formats to update, each with whether `formats` asks for it."""
        earlier = self.manifest.entries(LIBRARY)
        due = {}
        for name, format in LIBRARY_FORMATS.items():
            is_wanted = name in formats or (self.is_library and format.comes_with in formats)
            is_present = name in earlier and self.manifest.is_complete(earlier[name])
            if is_wanted or is_present or (name == "index" and self._has_linked_pages):
                due[name] = is_wanted
        return due

    def update_library(self, formats: Sequence[str]) -> list[Path]:
        """Write the library's files that are due, and return them. Only those in `formats` can fail a run."""
        due = self.library_formats(formats)
        if not due:
            return []
        written = []
        # One lock covers listing and writing, so the last shard to end leaves files that cover them all.
        with locked(self.root / LIBRARY_LOCK):
            library, basis = self._read_library(self.workers.warn)
            tasks = {item.task for item in library.items}
            for name, is_wanted in due.items():
                earlier = self.manifest.entry(LIBRARY, name)
                is_empty = not earlier and tasks.isdisjoint(LIBRARY_FORMATS[name].tasks)
                if is_empty or (earlier and earlier.basis == basis and not is_wanted):
                    continue
                try:
                    written.append(self._write_library(name, library, basis))
                except SonoformError as error:
                    (self.workers.fail if name in formats else self.workers.warn)(str(error))
        return written

    def update_interim_index(self, at_once: bool = False) -> None:
        """Write the index during a long run, for the pages' links. `update_library` reports any error."""
        is_old = time.monotonic() - self._indexed_at > INDEX_INTERVAL_SECONDS
        if not self._has_linked_pages or not (at_once or is_old or is_vacant(self.root / INDEX)):
            return
        with suppress(OSError, SonoformError), locked(self.root / LIBRARY_LOCK):
            self._write_library("index", *self._read_library(warn=lambda message: None))
        self._indexed_at = time.monotonic()

    def _write_library(self, name: str, library: Library, basis: str) -> Path:
        format = LIBRARY_FORMATS[name]
        entry = ManifestEntry(LIBRARY, "", "", name, basis=basis)
        with self._saving(entry, format.file) as open_file, open_file("") as file:
            file.writelines(map(encoded, library_text(name, library)))
        return self.root / format.file

    def _read_library(self, warn: Callable[[str], None]) -> tuple[Library, str]:
        """The library, and a hash that changes with it. Only modified results are read again."""
        with self.manifest.locked():  # to catch up with other machines
            recorded = {entry.stem: entry for entry in self.manifest.results()}
        root = self.root.resolve()
        files = files_under(root, on_error=lambda error: None)  # an unreadable folder has no results
        names = {"/".join(file.parts[len(root.parts) :]) for file in files}
        # On a network's disk a listing can lag behind the manifest.
        stems = {name.removesuffix(".json") for name in names if name.endswith(".json")} | recorded.keys()

        summaries = FileCache("library", str(root), EXPORTS_VERSION)
        items = []
        unreadable = []
        languages = Counter[str]()
        for stem in sorted(stems):
            try:
                summary = _summary(f"{root}{os.sep}{stem}.json", summaries)
            except FileNotFoundError:
                continue
            except (OSError, SonoformError):
                unreadable.append(f"{stem}.json")
                continue
            if not summary:
                continue
            task, digests, lang, *contents = summary
            entry = recorded.get(stem)
            if not entry and self._has_result(task, RecordingDigests(*digests), names):
                continue  # the user's own copy of a result
            page = FORMATS["html"].file(stem)
            page_entry = self.manifest.entry(stem, "html")
            has_page = page in names or (page_entry and not is_vacant(root / page))
            languages[(page_entry and page_entry.lang) or lang] += 1
            tags = entry.tags if entry else {}
            is_missing = bool(entry and entry.audio_digest and not is_file(entry.audio))
            about = (tags.get("title", ""), tags.get("artist", ""), is_missing, task)
            items.append(LibraryItem(stem, page if has_page else "", *about, *contents))
        summaries.save()
        if unreadable:
            warn(f"{self.root}: the library leaves out what cannot be read: {some_of(unreadable)}")

        lang = self.lang or max(languages, key=languages.__getitem__, default="en")
        name = root.name or "sonoform"
        library = Library(name, lang, items, self._read_item, cache(partial(self._songs, items)), warn)
        states = [(item.page, item.is_missing) for item in items]
        audio = [(entry.audio, entry.audio_digest) for entry in recorded.values()]
        return library, digest(name, lang, summaries.digest(), states, audio, EXPORTS_VERSION)

    def _has_result(self, task: str, recording: RecordingDigests, names: set[str]) -> bool:
        results = self.manifest.results_of(recording)
        return any(entry.task == task and f"{entry.stem}.json" in names for entry in results)

    def _read_item(self, item: LibraryItem) -> Result:
        saved = load_result(self.manifest.json_file(item.stem))
        result = with_full_path(saved)
        entry = self.manifest.entry(item.stem)
        if saved.is_corrected and entry and not is_file(result.path or ""):
            return replace(result, path=entry.audio or result.path)  # a move does not rewrite a correction
        return result

    def _songs(self, items: Sequence[LibraryItem]) -> list[CollectionTrack]:
        """Each audio file once. Of several results for one, a corrected one counts, and then the latest."""
        finder = AudioFinder(self.manifest)
        songs: dict[str, CollectionTrack] = {}
        ranks: dict[str, tuple[bool, tuple[float, int]]] = {}
        missing = []
        changed = []
        for item in items:
            if item.task != "sections":
                continue
            file = self.manifest.json_file(item.stem)
            saved = load_result(file)
            entry, is_found, _ = finder.locate(file, saved)
            if not is_found and (not entry.audio or Path(entry.audio).exists()):
                changed.append(f"{item.stem}.json")
                continue
            if not is_found:
                missing.append(entry.audio)
            rank = (saved.is_corrected, saved.recency)
            if entry.audio not in songs or rank > ranks[entry.audio]:
                songs[entry.audio] = CollectionTrack(item, pure_path(entry.audio), Tags.from_json(entry.tags))
                ranks[entry.audio] = rank
        if changed:
            self.workers.warn(
                f"no cues for results whose audio has changed or has no name: {some_of(changed)}"
            )
        if missing:
            self.workers.warn(f"the collection names audio that is not on this machine: {some_of(missing)}")
        return list(songs.values())


def _has_room_for_index(index: Path) -> bool:
    """Whether the path `index` is free or holds an index, and not a page of the user's."""
    if is_vacant(index):
        return True
    if not index.is_file():
        return False
    with index.open("rb") as file:  # not by the manifest, which a copy of the folder may lack
        return INDEX_MARK in file.read(INDEX_HEAD_BYTES)


def _summary(path: str, summaries: FileCache) -> list[Any]:
    """The cached summary of the result at `path`. It is empty for another program's JSON."""
    summary = summaries.get(path)
    if summary is not None:
        return summary
    from sonoform.exports.index import index_summary

    try:
        saved = load_result(Path(path))
    except NotAResult:
        summary = []
    else:
        labels = sorted({span.label for span in spans_of(saved.result)})
        about = [saved.task, astuple(saved.recording), language_of(saved.document)]
        summary = [*about, labels, saved.words, index_summary(saved)]
    summaries.put(path, summary)
    return summary
