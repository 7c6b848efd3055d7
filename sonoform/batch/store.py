"""An output folder. Each recording has one result there, a JSON file, and every other file is made from it.

Three rules decide what happens to a result:

1. It belongs to a recording, and follows the audio when that is moved or renamed.
2. A correction names the result that it was made from, and the latest correction is the result.
3. No correction is replaced without a message. A copy of each is kept in `BACKUPS`.
"""

import os
import shutil
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from sonoform.batch.inputs import find_inputs, load_result
from sonoform.batch.manifest import AudioFinder, Manifest, ManifestEntry, audio_entry
from sonoform.batch.naming import ImportedResult, ResultNamer
from sonoform.batch.outputs import Exporter, ResultUpdate
from sonoform.batch.workers import AnalysisWorkers, Workers
from sonoform.errors import SonoformError
from sonoform.exports import FORMATS, LIBRARY_FORMATS
from sonoform.files import (
    encoded,
    file_digest,
    is_file,
    is_same_path,
    is_vacant,
    make_writable_folder,
    pure_path,
    replacing,
)
from sonoform.results.serialization import (
    Json,
    NotAResult,
    SavedResult,
    from_document,
    json_text,
    read_result,
    timestamp,
    with_grid_of,
)

BACKUPS = ".sonoform-corrections"
LONGEST_BACKUP_NAME = 50  # characters of the result's own name


@dataclass
class Summary:
    """What a run did to an output folder.

    Attributes:
        written: The number of results for which files were written.
        up_to_date: The number of other results.
        library_files: The files that were written for the whole folder.
        corrections: Each file of corrections that was applied, with the result that it replaced.
    """

    written: int = 0
    up_to_date: int = 0
    library_files: list[Path] = field(default_factory=list)
    corrections: list[tuple[Path, Path]] = field(default_factory=list)


class _CurrentResult(NamedTuple):
    """The JSON that a stem has now, the digest of its bytes, and whether a person has changed its values."""

    saved: SavedResult
    digest: str
    is_edited: bool

    @property
    def is_correction(self) -> bool:
        return self.is_edited or self.saved.bpm_hint is not None


class ResultStore:
    """The results in one output folder. Any number of processes may share the folder.

    Args:
        root: The folder, which is made if need be.
        workers: They do the work, and report failures and warnings.
        note: Called with each one-line message that needs no action.
        formats: The names that the user has given to `--format`.
        lang: The language that the user has given for pages, if any.
        force: Whether to analyse and write again what is up to date, and to import older corrections.
    """

    def __init__(
        self,
        root: Path,
        workers: Workers,
        note: Callable[[str], None],
        formats: Sequence[str] = (),
        lang: str | None = None,
        force: bool = False,
    ) -> None:
        make_writable_folder(root)
        self.root = root
        self.workers = workers
        self.note = note
        self.formats = formats
        self.force = force
        self.manifest = Manifest.read(root)
        self._exporter = Exporter(self.manifest, workers, lang, force)
        self._namer = ResultNamer(self._exporter, note)
        self._finder = AudioFinder(self.manifest)
        self._corrections: list[tuple[Path, Path]] = []  # for the `Summary`

    def analyse(
        self,
        inputs: Mapping[Path, Path],
        batch: AnalysisWorkers,
        has_folder: bool,
        report: Callable[[ResultUpdate], None],
    ) -> Summary:
        """Bring the result of each audio file up to date, and then the files that are made from it.

        Args:
            inputs: Each file, with the relative path after which its result is named.
            batch: Analyses what has no current result.
            has_folder: Whether the user has named a folder.
            report: Called with each result that has not failed, in order.
        """
        self._exporter.has_folder = has_folder
        self._import_downloads()
        stems = self._namer.name_inputs(inputs, batch.analyser.task)

        def update(audio: Path) -> ResultUpdate:
            return self._exporter.update_exports(self._analyse(audio, stems[audio], batch), self.formats)

        return self._finish(batch.map(update, inputs), report)

    def export(self, paths: Sequence[str | os.PathLike[str]]) -> Summary:
        """Import saved results and corrections, and write their formats. No model is loaded.

        Args:
            paths: JSON files, and folders of them. In a folder, other programs' JSON is skipped.

        Raises:
            SonoformError: If there are no results, or none that a format is for.
        """
        given = [Path(path) for path in paths]
        self._exporter.has_folder = any(path.is_dir() for path in given)
        moved_to = self._import_downloads()
        given = [moved_to.get(path.resolve(), path) for path in given]
        if self.formats and all(name in LIBRARY_FORMATS for name in self.formats):
            # These formats read every result in the output folder anyway, so it need not be imported.
            root = self.root.resolve()
            given = [path for path in given if not (path.is_dir() and path.resolve().is_relative_to(root))]

        inputs = find_inputs(given, self.workers.fail, {".json"})
        named = set(given)

        def inspect(file: Path) -> ImportedResult | None:
            try:
                return self._inspect(file, inputs[file].with_suffix("").as_posix())
            except NotAResult as error:
                if file in named:
                    raise SonoformError(f"{error}; give the JSON that `--out` saved") from error
                return None

        with closing(self.workers.map(inspect, inputs)) as inspecting:
            readable = list(inspecting)
        imported = [result for result in readable if result]
        if given and (imported or len(readable) == len(inputs)):  # otherwise the workers have said why
            _check_formats(self.formats, imported, ", ".join(map(str, paths)))
        chosen = self._namer.name_imported(imported)
        return self._finish(
            self.workers.map(lambda file: self._import_result(*chosen[file], self.formats), chosen)
        )

    def _finish(
        self,
        updates: Generator[ResultUpdate, None, None],
        report: Callable[[ResultUpdate], None] = lambda update: None,
    ) -> Summary:
        summary = Summary()
        try:
            with closing(updates):
                for update in updates:
                    if update.has_written:
                        summary.written += 1
                        self._exporter.update_interim_index()
                    else:
                        summary.up_to_date += 1
                    report(update)
        except KeyboardInterrupt:
            self._exporter.update_interim_index(at_once=True)
            raise
        if self._exporter.links_pages and "index" in self._exporter.library_formats(self.formats):
            self._link_lone_pages()
        summary.library_files = self._exporter.update_library(self.formats)
        summary.corrections = sorted(self._corrections)
        return summary

    def _link_lone_pages(self) -> None:
        """Make the pages again that the folder held before it had an index, so that they too link to it."""
        for page in self.manifest.results("html"):
            if page.is_alone and self.manifest.is_complete(page):
                with suppress(OSError, SonoformError):  # it is not an input, so it cannot fail this run
                    result = self._inspect(self.manifest.json_file(page.stem), page.stem)
                    if result.location.is_found:
                        self._import_result(result, page.stem)

    # ---- Reading and writing one result

    def _read(self, stem: str) -> _CurrentResult | None:
        """The result called `stem`, if any. If a correction was removed, this says where its copy is."""
        path = self.manifest.json_file(stem)
        last = self.manifest.entry(stem)
        copy = self.root / last.backup if last and last.backup else None
        if is_vacant(path):
            if copy:
                self.note(f"{path} was deleted; its correction is kept as {copy}")
            return None
        digest = file_digest(path)  # before reading, so that an edit in between is never overwritten
        saved = load_result(path)
        if last and copy and saved.saved_at < last.saved_at:
            self.workers.warn(
                f"{path} is older than the correction that it replaced, which is kept as {copy}"
            )
        elif last and copy and saved.saved_at > last.saved_at:
            self.note(f"{path} has replaced an earlier correction, which is kept as {copy}")
        return _CurrentResult(saved, digest, not (saved.is_untouched or digest in self.manifest.unedited))

    def _keep_current(self, entry: ManifestEntry, current: _CurrentResult) -> SavedResult:
        """Leave the `current` result as it is, and record what `entry` says of its audio."""
        saved = current.saved
        if saved.warning:
            self.workers.warn(f"{self.manifest.json_file(entry.stem)}: {saved.warning}")
        backup = self._back_up(self.manifest.json_file(entry.stem), saved) if current.is_correction else ""
        entry = replace(entry, backup=backup, saved_at=saved.saved_at)
        if entry != self.manifest.entry(entry.stem):
            with self.manifest.locked():
                self.manifest.record(entry)
        return saved

    def _write(self, entry: ManifestEntry, document: Json, current: _CurrentResult | None) -> SavedResult:
        """Make `document` the result, in place of the `current` one."""
        path = self.manifest.json_file(entry.stem)
        saved = from_document(document)
        if current and current.is_correction:
            self._back_up_current(entry.stem, current)
        with self.manifest.locked(), replacing(path) as draft:
            draft.write_bytes(encoded(json_text(document, indent=2)))
            expected = (current and current.digest, file_digest(draft))  # the second from an identical run
            if not is_vacant(path) and file_digest(path) not in expected:
                raise SonoformError(f"{path} has been edited meanwhile, so it stays; run the command again")
            is_correction = not saved.is_untouched or saved.bpm_hint is not None
            backup = self._back_up(draft, saved, path.stem) if is_correction else ""
            self.manifest.record(replace(entry, backup=backup, saved_at=saved.saved_at))
        return saved

    def _back_up(self, file: Path, saved: SavedResult, name: str = "") -> str:
        """Copy `file`, which holds `saved`, unless there is such a copy. Returns its path from the folder."""
        backup = f"{BACKUPS}/{(name or file.stem)[:LONGEST_BACKUP_NAME]}.{saved.revision[:12]}.json.bak"
        if is_vacant(self.root / backup):
            with replacing(self.root / backup) as draft:
                shutil.copy2(file, draft)
        return backup

    def _back_up_current(self, stem: str, current: _CurrentResult) -> Path:
        return self.root / self._back_up(self.manifest.json_file(stem), current.saved)

    # ---- Analysing

    def _analyse(self, audio: Path, stem: str, batch: AnalysisWorkers) -> ResultUpdate:
        """Bring the JSON called `stem` up to date with the file `audio`."""
        entry = audio_entry(stem, batch.analyser.task, audio, self.manifest.entry(stem))
        current = self._read(stem)
        if current and current.saved.task != entry.task:
            raise SonoformError(f"{self.manifest.json_file(stem)}: not a result of `sonoform {entry.task}`")
        if current and current.is_edited:
            document = self._update_edited(audio, entry, current, batch)
        else:
            document = self._update_unedited(audio, entry, current, batch)
        if current and not document:
            saved = self._keep_current(entry, current)
        else:
            saved = self._write(entry, document, current)
        result = replace(saved.result, path=str(audio))
        return ResultUpdate(entry, result, saved.document | {"path": str(audio)}, has_written=bool(document))

    def _update_unedited(
        self, audio: Path, entry: ManifestEntry, current: _CurrentResult | None, batch: AnalysisWorkers
    ) -> Json:
        """The JSON that replaces a missing or unedited result. It is empty if that is up to date."""
        hint = current.saved.bpm_hint if current else None
        bpm = batch.analyser.bpm
        if current and self._has_same_sound(current.saved, entry):
            bpm = bpm or hint  # a tempo that was given once holds for every later analysis
            if bpm == hint and not self._is_outdated(current.saved, batch):
                last = self.manifest.entry(entry.stem)
                if (last and last.audio == entry.audio) or is_same_path(current.saved.result.path, audio):
                    return {}
                return current.saved.document | {"path": str(audio)}
        result = batch.result(audio, bpm)
        if current and hint and bpm != hint:
            copy = self._back_up_current(entry.stem, current)
            self.note(f"{audio}: --bpm {hint:g} no longer applies; that result is kept as {copy}")
        return batch.analyser.document(result, entry.recording, bpm)

    def _update_edited(
        self, audio: Path, entry: ManifestEntry, current: _CurrentResult, batch: AnalysisWorkers
    ) -> Json:
        """The JSON of an edited result with the beats for a new `--bpm`. It is empty if nothing changes."""
        path = self.manifest.json_file(entry.stem)
        saved = current.saved
        if not self._has_same_sound(saved, entry):
            raise SonoformError(
                f"{path} has been edited, but the sound has changed since, so it stays; move it, "
                'or if it still applies delete its "audio_digest" and "sound_digest"'
            )
        bpm = batch.analyser.bpm
        if bpm and (bpm != saved.bpm_hint or self.force):
            document = with_grid_of(saved.document, batch.result(audio, bpm))
            copy = self._back_up_current(entry.stem, current)
            self.note(
                f"{path} has new beats, and keeps its sections; the earlier correction is kept as {copy}"
            )
            return document | {"bpm_hint": bpm, "saved_at": timestamp()}
        if self._is_outdated(saved, batch):
            self.workers.warn(f"{path} has been edited, so it stays the result; delete it to analyse again")
        return {}

    def _is_outdated(self, saved: SavedResult, batch: AnalysisWorkers) -> bool:
        return self.force or saved.analyser != batch.analyser.key

    def _has_same_sound(self, saved: SavedResult, entry: ManifestEntry) -> bool:
        """Whether `saved` is a result of the audio in `entry`. One with no digests is assumed to be."""
        recording = saved.recording
        if not recording.sound_digest:
            recording = replace(recording, sound_digest=self.manifest.sounds.get(recording.audio_digest, ""))
        return not recording.digests or recording.matches(entry.recording)

    # ---- Importing saved results and corrections

    def _inspect(self, file: Path, relative_stem: str) -> ImportedResult:
        saved = read_result(file)
        location = self._finder.locate(file, saved)
        name = pure_path(saved.result.path or "").name
        is_correction = not saved.is_untouched or bool(saved.saved_at or saved.bpm_hint)
        named = self.manifest.named_by(saved)
        return ImportedResult(file, relative_stem, location, name, named, is_correction, saved.recency)

    def _import_downloads(self) -> dict[Path, Path]:
        """Import the corrections that a browser saved among the results, such as "song (1).json".

        Returns:
            The resolved path that each of them had, and the JSON of its result.
        """
        downloads = []
        for name, file in self._namer.possible_downloads().items():
            with suppress(OSError, SonoformError):  # the library says what cannot be read
                downloads.append(self._inspect(file, name))

        moved_to = {}
        for download in sorted(downloads, key=lambda download: download.recency):
            stem = self._namer.result_for_download(download)
            if stem is None:
                continue
            try:
                self._import_result(download, stem)
            except SonoformError as error:
                self.workers.fail(str(error))
                continue
            copy = self.root / self._back_up(download.file, load_result(download.file))
            self.note(f"{download.file} was saved from the page of {stem}.json, and has been moved to {copy}")
            moved_to[download.file.resolve()] = self.manifest.json_file(stem)
            download.file.unlink()
            with self.manifest.locked():
                if self.manifest.entry(download.relative_stem):  # 0.3.0 took it for a result of its own
                    self.manifest.remove(download.relative_stem)
        return moved_to

    def _import_result(self, result: ImportedResult, stem: str, formats: Sequence[str] = ()) -> ResultUpdate:
        """Make `result` the one called `stem` unless a later correction is, and write its formats."""
        entry = replace(result.location.entry, stem=stem)
        current = self._read(stem)
        if current and (
            self._namer.stem_of(result.file) == stem or not self._replaces(result, entry, current)
        ):
            saved = self._keep_current(entry, current)
        else:
            saved = self._write(entry, self._imported_document(result, current), current)
            if current and result.is_correction:
                self._corrections.append((result.file, self.manifest.json_file(stem)))
        has_written = not current or saved is not current.saved
        with_path = replace(saved.result, path=entry.audio or None)
        update = ResultUpdate(entry, with_path, saved.document, result.location.is_found, has_written)
        return self._exporter.update_exports(update, formats)

    def _replaces(self, result: ImportedResult, entry: ManifestEntry, current: _CurrentResult) -> bool:
        """Whether `result` takes the place of the `current` one. Wherever a correction loses, this says so.

        Raises:
            SonoformError: If they are of different audio, and the current one is corrected or not stale.
        """
        path = self.manifest.json_file(entry.stem)
        new = load_result(result.file)
        old = current.saved
        if new.revision == old.revision:
            return False
        is_other_sound = entry.recording.digests and not self._has_same_sound(old, entry)
        is_superseded = is_file(entry.audio) and not result.location.is_found
        if is_other_sound and (current.is_correction or is_superseded):
            raise SonoformError(
                f"{path} is the result of other sound, so it stays; move it or use another --out"
            )
        if not current.is_correction and not old.saved_at:
            return True

        is_made_from_it = new.base_revision == old.revision
        # Copying changes a file's modification time, so the revision that a correction names counts first.
        is_later = new.recency > old.recency or (is_made_from_it and not old.saved_at)
        if not (self.force or (result.is_correction and is_later)):
            if current.is_correction or result.is_correction:
                self.workers.warn(
                    f"{path} is a later correction, so it stays the result; --force replaces it"
                )
            return not (current.is_correction or result.is_correction)
        if current.is_correction:
            is_in_line = is_made_from_it or (old.base_revision and old.base_revision == new.base_revision)
            relation = "an earlier correction" if is_in_line else "a correction that it was not made from"
            copy = self._back_up_current(entry.stem, current)
            message = f"{result.file} replaces {relation}, which is kept as {copy}"
            (self.note if is_in_line else self.workers.warn)(message)
        return True

    def _imported_document(self, result: ImportedResult, current: _CurrentResult | None) -> Json:
        """The JSON of `result`, with the folders that a page has left out, and the time that it was saved."""
        saved = load_result(result.file)
        document = saved.document
        if saved.warning:
            self.workers.warn(f"{result.file}: {saved.warning}")
        if saved.result.path == result.name:
            if (
                current
                and pure_path(current.saved.result.path or "").name
                == pure_path(result.location.entry.audio).name
            ):
                document = document | {"path": current.saved.result.path}
            elif saved.audio_key and result.location.is_found:
                document = document | {"path": result.location.entry.audio}
        if saved.is_corrected and not saved.saved_at:
            document = document | {"saved_at": timestamp(saved.recency[0])}
        return document


def _check_formats(formats: Sequence[str], imported: Sequence[ImportedResult], where: str) -> None:
    if not imported:
        raise SonoformError(f"no results in {where}")
    tasks = {result.location.entry.task for result in imported}
    for name in formats:
        offered_by = (FORMATS.get(name) or LIBRARY_FORMATS[name]).tasks
        if tasks.isdisjoint(offered_by):
            raise SonoformError(
                f"--format {name} is for results of `sonoform {offered_by[0]}`; {where} has none"
            )
