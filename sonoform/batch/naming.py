"""Which result in an output folder belongs to which audio file or correction. No two inputs share a name."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from sonoform.audio_metadata import identify, is_same_recording
from sonoform.batch.manifest import AudioLocation, ManifestEntry
from sonoform.batch.outputs import Exporter
from sonoform.errors import SonoformError, some_of
from sonoform.files import case_insensitive, encoded, is_file, is_same_path, pure_path, replacing
from sonoform.results.serialization import RecordingDigests, json_text, read_result

DOWNLOAD_NUMBER = re.compile(r" ?\(\d+\)$")  # which a browser adds to a name that is taken: "song (1)"


class ImportedResult(NamedTuple):
    """A summary of a saved result that `export` brings in. The JSON is read again later, to bound memory.

    Attributes:
        file: Its JSON.
        relative_stem: That file's path from the folder in which it was found, without the suffix.
        location: Where its audio is.
        name: The name of that audio, as the result gives it.
        named: The folder's results that its "made_from" key refers to.
        is_correction: Whether it holds a person's decision, which includes undoing a correction.
        recency: See `SavedResult`.
    """

    file: Path
    relative_stem: str
    location: AudioLocation
    name: str
    named: list[ManifestEntry]
    is_correction: bool
    recency: tuple[float, int]

    @property
    def unnumbered_stem(self) -> str:
        """`relative_stem` without a browser's download number, unless the audio has that number too."""
        if Path(self.relative_stem).name == Path(self.name).stem:
            return self.relative_stem
        return DOWNLOAD_NUMBER.sub("", self.relative_stem) or self.relative_stem


class ResultNamer:
    """Matches audio files and corrections with the results of a folder, and names new results.

    Args:
        exporter: Moves exports together with their results. It also has the manifest and the workers.
        note: Called with a message for each result that moves or has lost its audio.
    """

    def __init__(self, exporter: Exporter, note: Callable[[str], None]) -> None:
        self.manifest = exporter.manifest
        self.root = exporter.root
        self.workers = exporter.workers
        self.note = note
        self._exporter = exporter

    def stem_of(self, file: Path) -> str | None:
        """The stem of the JSON `file`, if that lies in the folder."""
        absolute = file.parent.resolve() / file.name
        root = self.root.resolve()
        if file.suffix != ".json" or not absolute.is_relative_to(root):
            return None
        return absolute.relative_to(root).with_suffix("").as_posix()

    # ---- Audio files

    def name_inputs(self, inputs: Mapping[Path, Path], task: str) -> dict[Path, str]:
        """The stem of each input. Results follow audio that has moved, and new names are reserved."""
        results = [entry for entry in self.manifest.results() if entry.task == task]
        in_place = _results_by_path(results, inputs)
        moved = self._moved_results(results, inputs, in_place)
        followed = {entry.stem for entry in moved.values()}
        in_place = {audio: entry for audio, entry in in_place.items() if entry.stem not in followed}
        found = {audio: entry.stem for audio, entry in (in_place | moved).items()}

        with self.manifest.locked():
            overwritten = [entry for audio, entry in in_place.items() if audio in moved]
            self.manifest.append(*(replace(entry, audio="") for entry in overwritten))
            # Another process may have moved a result meanwhile.
            stems = {audio: stem for audio, stem in found.items() if self.manifest.entry(stem)}
            misplaced = [
                audio for audio in stems if self._is_misplaced(stems[audio], inputs[audio], audio in moved)
            ]
            for audio in misplaced * 2:  # twice, because a name may be free only once the others have moved
                stems[audio] = self._rename(stems[audio], audio, inputs[audio])
            for audio in misplaced:
                if stems[audio] != found[audio]:
                    self.note(
                        f"{audio}: its result has moved from {found[audio]}.json to {stems[audio]}.json"
                    )
            new = {audio: relative_path for audio, relative_path in inputs.items() if audio not in stems}
            return stems | self._reserve_stems(new, task, set(map(case_insensitive, stems.values())))

    def _is_misplaced(self, stem: str, relative_path: Path, has_moved: bool) -> bool:
        """Whether a result should be renamed. A run on a subfolder keeps the library's names."""
        if has_moved and (self._exporter.has_folder or not _is_named_after(stem, relative_path)):
            return True
        return len(Path(stem).parts) < len(relative_path.parts)

    def _reserve_stems(self, inputs: Mapping[Path, Path], task: str, taken: set[str]) -> dict[Path, str]:
        """Name `inputs` before another process can take their names. The manifest must be locked."""
        stems = {}
        reservations = []
        for audio, relative_path in inputs.items():
            untaken = (
                stem for stem in self._stems_for(task, relative_path) if case_insensitive(stem) not in taken
            )
            stem = next(stem for stem in untaken if self._is_free(stem, task, audio))
            owner = self.manifest.owners.get(case_insensitive(stem))
            spelling_on_disk = owner.stem if owner else stem
            entry = ManifestEntry(spelling_on_disk, task, os.path.realpath(audio))
            stems[audio] = entry.stem
            taken.add(case_insensitive(stem))
            is_new = owner.audio != entry.audio if owner else not is_file(self.manifest.json_file(stem))
            if is_new and is_file(audio):
                reservations.append(entry)
        self.manifest.append(*reservations)
        return stems

    def _moved_results(
        self,
        results: Sequence[ManifestEntry],
        inputs: Collection[Path],
        in_place: Mapping[Path, ManifestEntry],
    ) -> dict[Path, ManifestEntry]:
        """The inputs that have the sound of a result whose own audio is gone, each with that result."""
        recordings = self._identify([audio for audio, entry in in_place.items() if entry.recording.digests])
        replaced = {audio for audio, now in recordings.items() if not now.matches(in_place[audio].recording)}
        settled = {entry.stem for audio, entry in in_place.items() if audio not in replaced}
        displaced = {in_place[audio].stem for audio in replaced}
        orphans = {
            entry.stem: entry
            for entry in results
            if entry.stem not in settled
            and entry.recording.digests
            and (entry.stem in displaced or not is_file(entry.audio))
        }
        if not orphans:
            return {}

        unmatched = self._identify([audio for audio in inputs if audio not in in_place or audio in replaced])
        moved = _match_one_to_one(
            (-_common_tail(audio, entry.audio), audio, entry)  # which tells copies of one sound apart
            for audio, recording in unmatched.items()
            for entry in self.manifest.results_of(recording)
            if entry.stem in orphans
        )
        followed = {entry.stem for entry in moved.values()}
        lost = [stem for stem in orphans if stem not in followed and stem not in displaced]
        gone = [f"{stem}.json" for stem in lost if is_file(self.manifest.json_file(stem))]
        if gone and self._exporter.has_folder:
            self.note(f"{self.root}: the audio is missing for {some_of(gone)}")
        return moved

    def _identify(self, files: Sequence[Path]) -> dict[Path, RecordingDigests]:
        """The digests of `files`, less the bad ones. Those fail in their turn, with the cause."""

        def attempt(audio: Path) -> dict[Path, RecordingDigests]:
            with suppress(OSError, SonoformError):
                return {audio: identify(audio)}
            return {}

        with closing(self.workers.map(attempt, list(filter(is_file, files)))) as attempts:
            return {audio: recording for found in attempts for audio, recording in found.items()}

    def _rename(self, old: str, audio: Path, relative_path: Path) -> str:
        """Give the result `old` the plainest free name for `relative_path`. The manifest must be locked."""
        entry = self.manifest.entry(old)
        assert entry is not None
        for new in self._stems_for(entry.task, relative_path):
            if case_insensitive(new) == case_insensitive(old):
                return old
            if self._can_move(entry, new):
                break
        self.manifest.remove(new)
        # The JSON moves first. If the run is killed now, it is still found, by its name and its sound.
        old_file = self.manifest.json_file(old)
        new_file = self.manifest.json_file(new)
        new_file.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            old_file.rename(new_file)
        former_paths = [ManifestEntry(new, entry.task, path) for path in self.manifest.audio_paths[old]]
        self.manifest.append(*former_paths, replace(entry, stem=new, files={}))
        self._exporter.move_exports(old, new)
        self.manifest.remove(old)
        with suppress(OSError):
            old_file.parent.rmdir()  # if that has left it empty
        with suppress(OSError, SonoformError):  # a broken result is reported in its turn
            saved = read_result(new_file)
            if saved.is_corrected and not saved.warning:  # any other gets its new path when it is updated
                with replacing(new_file) as draft:
                    draft.write_bytes(encoded(json_text(saved.document | {"path": str(audio)}, indent=2)))
        return new

    def _can_move(self, entry: ManifestEntry, stem: str) -> bool:
        """Whether `stem` is free for the result `entry`, or is where the user has moved it with its audio."""
        owner = self._owner(stem)
        if not is_file(self.manifest.json_file(stem)):
            return not (owner and is_file(owner.audio))
        if (
            not owner
            or case_insensitive(stem) in self.manifest.owners
            or is_file(self.manifest.json_file(entry.stem))
        ):
            return False
        return owner.task == entry.task and owner.recording.matches(entry.recording)

    def _stems_for(self, task: str, relative_path: Path) -> Iterator[str]:
        """Endless names for the result of `task` on the audio at `relative_path`, the plainest first."""
        stem = (relative_path.parent / relative_path.stem).as_posix()
        yield stem
        owner = self._owner(stem)
        if owner and owner.task != task:
            yield f"{stem}.{task}"
        yield relative_path.as_posix()
        for number in count(2):
            yield f"{relative_path.as_posix()}-{number}"

    def _owner(self, stem: str) -> ManifestEntry | None:
        """The entry that owns the name `stem`, or None. With no manifest, it is read from the JSON."""
        if owner := self.manifest.owners.get(case_insensitive(stem)):
            return owner
        try:
            saved = read_result(self.manifest.json_file(stem))
        except (OSError, SonoformError):
            return None  # if there is a file, saving will say what is wrong with it
        return ManifestEntry(stem, saved.task, saved.result.path or "", **asdict(saved.recording))

    def _is_free(self, stem: str, task: str, audio: Path) -> bool:
        """Whether `stem` is nobody's, or is already that of the file `audio`."""
        owner = self._owner(stem)
        if owner is None:
            return True
        if owner.task != task:
            return False
        if is_same_path(owner.audio, audio):
            return True
        if is_file(owner.audio):
            return False
        is_abandoned = not owner.recording.digests or not is_file(self.manifest.json_file(owner.stem))
        return is_abandoned or is_same_recording(audio, owner.recording)

    # ---- Saved results and corrections

    def possible_downloads(self) -> dict[str, Path]:
        """The JSON files among the results that have a result's name but are not that result, by stem."""
        results = [entry.stem.rpartition("/") for entry in self.manifest.results()]
        names = {name for _, _, name in results}
        files = {}
        for folder in {"", *(folder for folder, _, _ in results)}:
            for file in (self.root / folder).glob("[!.]*.json"):
                stem = f"{folder}/{file.stem}".lstrip("/")
                plain = DOWNLOAD_NUMBER.sub("", file.stem)
                is_numbered = plain != file.stem and plain in names
                if is_numbered or (file.stem in names and case_insensitive(stem) not in self.manifest.owners):
                    files[stem] = file
        return files

    def result_for_download(self, download: ImportedResult) -> str | None:
        """The stem of the result from whose page a file in the folder was saved, if its name shows that."""
        entry = download.location.entry
        name = Path(download.relative_stem).name
        results = download.named
        if not results and download.unnumbered_stem != download.relative_stem:
            results = [
                result for result in self.manifest.results_of(entry.recording) if result.task == entry.task
            ]
        stems = [result.stem for result in results if result.stem != download.relative_stem]
        namesakes = [stem for stem in stems if Path(stem).name in (name, DOWNLOAD_NUMBER.sub("", name))]
        if download.unnumbered_stem in namesakes:
            return download.unnumbered_stem
        return namesakes[0] if len(namesakes) == 1 else None

    def name_imported(self, imported: Sequence[ImportedResult]) -> dict[Path, tuple[ImportedResult, str]]:
        """Each file that is to be imported, with its stem. Of several for one stem, the latest counts."""
        with self.manifest.locked():
            in_place = {}
            arriving = []
            for result in imported:
                stem = self.stem_of(result.file)
                if stem and (self.manifest.entry(stem) or not result.named):
                    in_place[stem] = result
                    self._reserve(stem, result)
                else:
                    arriving.append(result)

            by_audio = _by_audio(self.manifest.results())
            chosen: dict[str, ImportedResult] = {}
            arriving.sort(key=lambda result: result.recency if result.is_correction else (0, 0))
            for result in arriving:
                entry = result.location.entry
                try:
                    stem = self._existing_stem(result, by_audio[entry.audio] if entry.audio else [], chosen)
                except SonoformError as error:
                    self.workers.fail(f"{result.file}: {error}")
                    continue
                if stem is None:
                    stem = self._new_stem(result, chosen)
                    self._reserve(stem, result)
                    by_audio[entry.audio].append(replace(entry, stem=stem))
                if stem in chosen and chosen[stem].is_correction:
                    self.note(f"{chosen[stem].file}: left out, as {result.file} is a later correction")
                chosen[stem] = result
        return {result.file: (result, stem) for stem, result in (in_place | chosen).items()}

    def _reserve(self, stem: str, result: ImportedResult) -> None:
        owner = self.manifest.owners.get(case_insensitive(stem))
        entry = result.location.entry
        if not owner or (owner.audio != entry.audio and not owner.recording.matches(entry.recording)):
            self.manifest.append(replace(entry, stem=stem))

    def _existing_stem(
        self, result: ImportedResult, same_file: list[ManifestEntry], chosen: Collection[str]
    ) -> str | None:
        """The stem of the result in the folder that is for the same audio file as `result`, if any.

        Args:
            result: The result that is being imported.
            same_file: The entries that have its audio's path.
            chosen: The stems that other files of this run have taken. Only a correction may share one.

        Raises:
            SonoformError: If it could be for any of several copies of a sound.
        """
        entry, is_found, is_certain = result.location
        copies = [copy for copy in self.manifest.results_of(entry.recording) if copy.task == entry.task]
        candidates = result.named
        if not candidates and not is_certain:  # a page of 0.3.0 saved only the audio's name
            candidates = [copy for copy in copies if pure_path(copy.audio).name == result.name] or copies
            if len({copy.audio for copy in candidates}) > 1:
                names = some_of([f"{copy.stem}.json" for copy in candidates])
                raise SonoformError(f"it fits each of {names}; put it in place of the one that it corrects")
        candidates = candidates or [other for other in same_file if other.task == entry.task]
        if not candidates and is_found:  # the audio has moved since the last export
            candidates = [copy for copy in copies if not is_file(copy.audio) and copy.stem not in chosen]
        stems = [other.stem for other in candidates if result.is_correction or other.stem not in chosen]

        def likeness(stem: str) -> tuple[bool, bool]:
            return stem == result.unnumbered_stem, _is_named_after(stem, Path(result.name))

        return max(stems, key=likeness, default=None)

    def _new_stem(self, result: ImportedResult, chosen: Collection[str]) -> str:
        entry, is_found, _ = result.location
        like_audio = Path(result.unnumbered_stem + (Path(entry.audio).suffix or ".json"))
        stems = self._stems_for(entry.task, like_audio)
        while True:
            stem = next(stems)
            owner = self._owner(stem)
            if not owner:
                return stem
            is_same_file = owner.audio == entry.audio or is_same_path(owner.audio, Path(entry.audio))
            are_two_files = is_found and is_file(owner.audio)
            has_moved = owner.recording.matches(entry.recording) and not are_two_files
            if owner.task == entry.task and (is_same_file or has_moved) and owner.stem not in chosen:
                return owner.stem


def _is_named_after(stem: str, relative_path: Path) -> bool:
    """Whether `stem` could be the name of `relative_path` in a run on a parent folder or a subfolder."""
    *folders, name = stem.split("/")
    depth = min(len(folders), len(relative_path.parts) - 1)
    is_same_folder = folders[::-1][:depth] == list(relative_path.parent.parts[::-1][:depth])
    return is_same_folder and (name == relative_path.stem or name.startswith(f"{relative_path.stem}."))


def _by_audio(results: Iterable[ManifestEntry]) -> defaultdict[str, list[ManifestEntry]]:
    """Group `results` by the path of their audio."""
    groups = defaultdict[str, list[ManifestEntry]](list)
    for entry in results:
        groups[entry.audio].append(entry)
    return groups


def _results_by_path(
    results: Sequence[ManifestEntry], inputs: Mapping[Path, Path]
) -> dict[Path, ManifestEntry]:
    """Match inputs to the results that were made from their path. Links to one file keep a result each."""
    by_audio = _by_audio(results)
    pairs = [
        (abs(entry.stem.count("/") + 1 - len(relative_path.parts)), audio, entry)
        for audio, relative_path in inputs.items()
        for entry in by_audio.get(os.path.realpath(audio), ())
        if _is_named_after(entry.stem, relative_path)
    ]
    return _match_one_to_one(pairs)


def _match_one_to_one(pairs: Iterable[tuple[int, Path, ManifestEntry]]) -> dict[Path, ManifestEntry]:
    """Match files with results one to one, from (distance, file, result) candidates, the nearest first."""
    matched = {}
    taken = set()
    for _, audio, entry in sorted(pairs, key=lambda pair: pair[0]):
        if audio not in matched and entry.stem not in taken:
            matched[audio] = entry
            taken.add(entry.stem)
    return matched


def _common_tail(new: Path, old: str) -> int:
    """How many names two paths share, when they are lined up at their ends."""
    pairs = zip(new.absolute().parts[::-1], pure_path(old).parts[::-1], strict=False)
    return sum(first == second for first, second in pairs)
