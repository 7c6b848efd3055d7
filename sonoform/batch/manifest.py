"""The manifest of an output folder, and finding a result's audio with it.

The manifest is a hidden file that records which files sonoform wrote, and for which recordings. Entries are
only ever appended, under a lock, so any number of processes can share a folder.
"""

import json
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import NamedTuple

from sonoform.audio_metadata import audio_key, full_path, identify, is_same_recording, read_tags
from sonoform.errors import SonoformError
from sonoform.files import case_insensitive, file_digest, is_file, is_vacant, locked, path_from, pure_path
from sonoform.result_cache import content_digest
from sonoform.results.serialization import Json, RecordingDigests, SavedResult

MANIFEST = ".sonoform"
LOCK = ".sonoform.lock"
LIBRARY = ""  # the stem of the files that cover the whole folder
REMOVED = "removed"  # the format of an entry that ends all the earlier ones of its stem
NEWEST_TAG = "has_header"  # always recorded. Tags without it are an earlier release's, and are read again.


@dataclass(frozen=True, slots=True)
class ManifestEntry:
    """One format of one result. With only the first three fields, it reserves the name.

    Attributes:
        stem: The result's name: a path from the folder, without a suffix.
        task: "sections" or "caption".
        audio: The recording's resolved path.
        format: "json", `REMOVED`, or a name in `FORMATS` or `LIBRARY_FORMATS`.
        audio_digest: See `RecordingDigests`.
        sound_digest: See `RecordingDigests`.
        basis: A hash of the inputs from which the files were made. They are stale once it changes.
        files: Each file's path from the folder, and the digest of what sonoform wrote there.
        tags: For "json", the recording's `Tags`, so that they are known without the file.
        backup: For a "json" that is a correction, the path of its copy from the folder.
        saved_at: For "json", its `SavedResult.saved_at`.
        lang: For a page, its language.
        is_alone: Whether it is a page with no links, as the folder had no index.
    """

    stem: str
    task: str
    audio: str
    format: str = "json"
    audio_digest: str = ""
    sound_digest: str = ""
    basis: str = ""
    files: dict[str, str] = field(default_factory=dict)
    tags: Json = field(default_factory=dict)
    backup: str = ""
    saved_at: float = 0.0
    lang: str = ""
    is_alone: bool = False

    @property
    def recording(self) -> RecordingDigests:
        """The recording, as it was when the entry was made."""
        return RecordingDigests(self.audio_digest, self.sound_digest)


_FIELDS = {entry_field.name for entry_field in fields(ManifestEntry)}
_REQUIRED = ("stem", "task", "audio")


def audio_entry(stem: str, task: str, audio: Path, known: ManifestEntry | None) -> ManifestEntry:
    """An entry with the digests and tags of the file `audio`. The tags of `known` spare opening it."""
    recording = identify(audio)
    if known and NEWEST_TAG in known.tags and known.audio_digest == recording.audio_digest:
        tags = known.tags
    else:
        tags = {name: tag for name, tag in asdict(read_tags(audio)).items() if tag or name == NEWEST_TAG}
    return ManifestEntry(stem, task, str(audio.resolve()), **asdict(recording), tags=tags)


class Manifest:
    """The manifest of the folder `root`, as of the last time that it was locked.

    Attributes:
        owners: The latest entry of each stem, by its `case_insensitive` form.
        audio_paths: For each stem, every path at which its recording has been.
        sounds: The `sound_digest` for each `audio_digest`. Results of 0.1.0 do not hold their own.
        unedited: The digests of JSON files as 0.1.0 wrote them. They have no checksum to show an edit.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.owners: dict[str, ManifestEntry] = {}
        self.audio_paths: dict[str, tuple[str, ...]] = {}
        self.sounds: dict[str, str] = {}
        self.unedited: set[str] = set()
        self._entries: dict[str, dict[str, ManifestEntry]] = {}  # stem -> format -> the latest entry
        self._stems = defaultdict[str, tuple[str, ...]](tuple)  # by a digest that their recording has had
        self._versions: dict[str, dict[str, str]] = {}  # path -> digest -> stem, of all that we wrote there
        self._bytes_read = 0
        self._last_line = 0  # where it starts, in bytes
        self._thread_lock = threading.Lock()

    @classmethod
    def read(cls, root: Path) -> "Manifest":
        """Read the manifest of `root`. Nothing is locked or written, so the folder may be anyone's."""
        manifest = cls(root)
        with suppress(OSError):
            manifest._read_new_entries()
        manifest._bytes_read = manifest._last_line  # another process may have been writing it
        return manifest

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other threads and processes out, and catch up with what they have appended."""
        with self._thread_lock, locked(self.root / LOCK):
            self._read_new_entries()
            yield

    def append(self, *entries: ManifestEntry) -> None:
        """Add `entries`. The manifest must be locked."""
        with (self.root / MANIFEST).open("ab") as file:
            for entry in entries:  # the newline comes first, to end any line that a full disk cut short
                values = {key: value for key, value in asdict(entry).items() if value or key in _REQUIRED}
                file.write(b"\n" + json.dumps(values).encode())
        self._read_new_entries()

    def record(self, entry: ManifestEntry) -> None:
        """Add `entry` unless it is there. The manifest must be locked.

        Raises:
            SonoformError: If another process has given the stem to another recording. One on another machine,
                which cannot see our input, takes our reservation for an abandoned one.
        """
        owner = self.owners.get(case_insensitive(entry.stem), entry)
        if owner.audio != entry.audio and not owner.recording.matches(entry.recording):
            raise SonoformError(f"another run has taken the name {entry.stem}; run the command again")
        if entry != self.entry(entry.stem, entry.format):
            self.append(entry)

    def json_file(self, stem: str) -> Path:
        """The file of the result called `stem`."""
        return self.root / f"{stem}.json"

    def entry(self, stem: str, format: str = "json") -> ManifestEntry | None:
        """The latest entry for one format of `stem`."""
        return self._entries.get(stem, {}).get(format)

    def entries(self, stem: str) -> dict[str, ManifestEntry]:
        """The latest entry for each format of `stem`."""
        return dict(self._entries.get(stem, {}))

    def results(self, format: str = "json") -> list[ManifestEntry]:
        """The latest entry in `format` for each stem that has one."""
        return [entries[format] for entries in list(self._entries.values()) if format in entries]

    def results_of(self, recording: RecordingDigests) -> list[ManifestEntry]:
        """The results of `recording` and of any copies of it, in either task."""
        stems = {stem for digest in recording.digests for stem in self._stems.get(digest, ())}
        entries = map(self.entry, sorted(stems))
        return [entry for entry in entries if entry and entry.recording.matches(recording)]

    def named_by(self, saved: SavedResult) -> list[ManifestEntry]:
        """The results of the very file that the correction `saved` was made for, even if it has moved."""
        return [
            entry
            for entry in self.results_of(saved.recording)
            if entry.task == saved.task and saved.audio_key in map(audio_key, self.audio_paths[entry.stem])
        ]

    def holds(self, path: Path) -> bool:
        """Whether sonoform wrote the file at `path`. Such a file is not an input, even if it is audio."""
        return path_from(self.root, path).as_posix() in self._versions

    def writer_of(self, name: str) -> str | None:
        """The stem for which sonoform wrote the file `name`, or None if it did not, or it is edited."""
        versions = self._versions.get(name)
        return versions.get(content_digest(self.root / name)) if versions else None

    def is_complete(self, entry: ManifestEntry) -> bool:
        """Whether each file of `entry` is there: as it was written, or as the user has edited it since."""
        for name, digest in entry.files.items():
            if is_vacant(self.root / name):
                return False
            present = content_digest(self.root / name)
            if present != digest and self._wrote(entry.stem, name, present):
                return False  # an older version: the run was killed before it put the new one in place
        return True

    def commit(self, entry: ManifestEntry, drafts: Mapping[str, Path]) -> None:
        """Record an entry and put its files in place, all or none. Files that it no longer has are deleted.

        Args:
            entry: The entry, whose `files` are the digests of the drafts.
            drafts: For each of the entry's files, the draft that is to become it.

        Raises:
            SonoformError: If a file in the way is the user's, or as `record` does.
        """
        with self.locked():
            previous = self.entry(entry.stem, entry.format)
            before = previous.files if previous else {}
            to_write = [name for name in drafts if self._should_write(entry, name, before.get(name))]
            self.record(entry)  # first, so that a kill leaves an unfinished result and not a foreign file
            for name in to_write:
                drafts[name].replace(self.root / name)
            for name in before.keys() - drafts.keys():
                self._delete_unless_edited(entry.stem, name)

    def remove(self, stem: str) -> None:
        """Forget `stem`, and delete those of its exports that are unedited. The manifest must be locked."""
        for entry in self.entries(stem).values():
            for name in entry.files:
                self._delete_unless_edited(stem, name)
        self.append(ManifestEntry(stem, "", "", REMOVED))

    def _wrote(self, stem: str, name: str, digest: str) -> bool:
        return self._versions.get(name, {}).get(digest) == stem

    def _delete_unless_edited(self, stem: str, name: str) -> None:
        path = self.root / name
        if path.is_file() and self._wrote(stem, name, file_digest(path)):
            path.unlink()

    def _should_write(self, entry: ManifestEntry, name: str, last_written: str | None) -> bool:
        """Whether to put the draft of `name` in place. Raises if it is needed but may not be."""
        path = self.root / name
        if is_vacant(path):
            return True
        present = file_digest(path) if path.is_file() else ""
        if present == entry.files[name] or self._wrote(entry.stem, name, present):
            return True
        if last_written == entry.files[name]:
            return False  # the user has edited this very content, so theirs is not out of date
        foreign = "is not known to be sonoform's" if entry.stem == LIBRARY else "is not known as its result"
        cause = "has been edited" if last_written else foreign
        raise SonoformError(f"{path} {cause}, so it stays; move it or use another --out")

    def _read_new_entries(self) -> None:
        with suppress(FileNotFoundError), (self.root / MANIFEST).open("rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                self._last_line = self._bytes_read
                self._bytes_read += len(line)
                with suppress(ValueError, TypeError, AttributeError):  # a line that was cut short
                    self._index(_parse_entry(line))

    def _index(self, entry: ManifestEntry) -> None:
        stem = entry.stem
        if entry.format == REMOVED:
            self.owners.pop(case_insensitive(stem), None)
            self._entries.pop(stem, None)
            self.audio_paths.pop(stem, None)
            return
        self.owners[case_insensitive(stem)] = entry
        self._entries.setdefault(stem, {})[entry.format] = entry
        for name, digest in entry.files.items():
            self._versions.setdefault(name, {})[digest] = stem
        if entry.format != "json":
            return
        self.unedited.update(entry.files.values())
        if entry.audio not in self.audio_paths.setdefault(stem, ()):
            self.audio_paths[stem] += (entry.audio,)
        if entry.sound_digest:
            self.sounds[entry.audio_digest] = entry.sound_digest
        for digest in (entry.audio_digest, entry.sound_digest):
            if digest and stem not in self._stems[digest]:
                self._stems[digest] += (stem,)


def _parse_entry(line: bytes) -> ManifestEntry:
    """Keys from a later release are ignored. Strings are interned, as a result's entries repeat them."""
    values = json.loads(line.decode())
    known = ((key, value) for key, value in values.items() if key in _FIELDS)
    interned: Json = {key: sys.intern(value) if type(value) is str else value for key, value in known}
    return ManifestEntry(**interned)


class AudioLocation(NamedTuple):
    """Where a result's audio is.

    Attributes:
        entry: Its full path, digests and tags, with no stem. If it was not found, they are the last known.
        is_found: Whether the very sound that was analysed is at that path.
        is_certain: False if the result gives only a file name, which any copy of the sound may have.
    """

    entry: ManifestEntry
    is_found: bool
    is_certain: bool


class AudioFinder:
    """Finds the audio of results that may have been moved or saved from a browser. Threads may share one.

    Args:
        home: The manifest of `--out`, if any. Those of the folders above each result are read as needed.
    """

    def __init__(self, home: Manifest | None = None) -> None:
        self._home = [home] if home else []
        self._manifests: dict[Path, Manifest | None] = {home.root.resolve(): home} if home else {}
        self._lock = threading.Lock()

    def find(self, file: Path, saved: SavedResult, preferred: Sequence[Path] = ()) -> Path | None:
        """A file with the sound of the result `saved`, which was read from `file`, or None.

        Files in `preferred` are tried first. For a result with no digests, its path is trusted.
        """
        exact, copies = self._entries(file, saved)
        named = [Path(entry.audio) for entry in exact]
        if written := _with_slashes(saved.result.path or ""):
            named.append(Path(full_path(written, saved.recording, saved.audio_key)))
            # A relative path starts from wherever the analysis ran.
            named += [folder / written for folder in (Path.cwd(), *file.absolute().parents)]
            named.append(file.parent / Path(written).name)
        named += [Path(entry.audio) for entry in copies]
        named = [audio.resolve() for audio in named if is_file(audio)]

        def rank(audio: Path) -> int:
            """Of two copies, the one that was analysed comes first."""
            return named.index(audio.resolve()) if audio.resolve() in named else len(named)

        for audio in [*sorted(preferred, key=rank), *named]:
            is_trusted = not saved.recording.digests and audio.resolve() in named
            if is_trusted or (saved.recording.digests and is_same_recording(audio, saved.recording)):
                return audio
        return None

    def locate(self, file: Path, saved: SavedResult) -> AudioLocation:
        """Like `find`, with what is known of the audio even if it is not found."""
        exact, copies = self._entries(file, saved)
        known = next(iter(exact + copies), None)
        written = _with_slashes(saved.result.path or "")
        audio = self.find(file, saved)
        if audio:
            entry = audio_entry("", saved.task, audio, known)
        elif known:
            entry = ManifestEntry("", saved.task, known.audio, **asdict(known.recording), tags=known.tags)
        else:
            is_full = not written or pure_path(written).is_absolute()
            entry = ManifestEntry("", saved.task, written if is_full else os.path.realpath(written))
            entry = replace(entry, **asdict(saved.recording))
        is_named = saved.audio_key == audio_key(entry.audio) if saved.audio_key else is_file(written)
        return AudioLocation(entry, bool(audio), bool(exact) or is_named or Path(written).name != written)

    def _entries(self, file: Path, saved: SavedResult) -> tuple[list[ManifestEntry], list[ManifestEntry]]:
        """The entries for the very file of a result. If there are none, then those for its sound."""
        file = file.parent.resolve() / file.name
        above = {folder: manifest for folder in file.parents if (manifest := self._manifest(folder))}
        for folder, manifest in above.items():
            own = manifest.entry(file.relative_to(folder).with_suffix("").as_posix())
            if own and (own.recording.matches(saved.recording) or not saved.recording.digests):
                return [own], []
        manifests = [*self._home, *above.values()]
        if named := [entry for manifest in manifests for entry in manifest.named_by(saved)]:
            return named, []
        copies = [entry for manifest in manifests for entry in manifest.results_of(saved.recording)]
        written = _with_slashes(saved.result.path or "")
        return [], sorted(copies, key=lambda entry: not Path(entry.audio).as_posix().endswith(written))

    def _manifest(self, folder: Path) -> Manifest | None:
        with self._lock:
            if folder not in self._manifests:
                self._manifests[folder] = Manifest.read(folder) if is_file(folder / MANIFEST) else None
            return self._manifests[folder]


def _with_slashes(path: str) -> str:
    """`path` in the form that every system reads, if it was written on Windows."""
    is_from_windows = "\\" in path and "/" not in path and not is_file(path)
    return path.replace("\\", "/") if is_from_windows else path
