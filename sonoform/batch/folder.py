"""A folder of results. A recording's JSON there is its result, and every other format is made from that."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from sonoform.analysers import warn_of_gaps
from sonoform.batch.finding import is_same_path
from sonoform.batch.identity import exports_digest, identify
from sonoform.batch.ledger import Entry, Ledger, is_vacant
from sonoform.batch.running import Batch
from sonoform.errors import SonoformError
from sonoform.exports import FORMATS
from sonoform.exports.export import Export, Opener
from sonoform.files import digest, drafting, encoded, file_digest, path_from
from sonoform.result_json import Json, SavedResult, json_text, read_result, to_document, to_json
from sonoform.results import Result


@dataclass(frozen=True)
class Update:
    """The state of one input's results after `ResultFolder.update`.

    Attributes:
        audio: The input.
        result: What its JSON holds, with the input's present path.
        document: The whole of that JSON, likewise.
        has_written: Whether any file had to be written.
    """

    audio: Path
    result: Result
    document: Json
    has_written: bool


def _as_saved(audio: Path, saved: SavedResult) -> Update:
    result = replace(saved.result, path=str(audio))
    return Update(audio, result, saved.document | {"path": str(audio)}, has_written=False)


class ResultFolder:
    """The results of `batch` in the folder `root`, which is made if need be. Threads may share one."""

    def __init__(self, root: Path, batch: Batch) -> None:
        if root.exists() and not root.is_dir():
            raise SonoformError(f"{root}: --out must be a folder")
        root.mkdir(parents=True, exist_ok=True)
        self.root = root
        self.batch = batch
        self.ledger = Ledger(root)

    def update(self, audio: Path, stem: str, formats: Sequence[str]) -> Update:
        """Bring one input's JSON up to date, and then the files that are made from it.

        Args:
            audio: The input.
            stem: Its name from `claim_stems`.
            formats: The names in `FORMATS` that are wanted. Files of other formats from earlier runs are
                refreshed too, so that none contradicts the JSON.

        Raises:
            SonoformError: If the audio or the JSON cannot be used, or a wanted format cannot be written.
        """
        entry = Entry(stem, self.batch.analyser.task, str(audio.resolve()), **asdict(identify(audio)))
        update = self._update_json(audio, entry)
        warn_of_gaps(update.result, self.batch.warn)

        failures = []
        for format in dict.fromkeys([*formats, *self._formats_present(stem)]):
            try:
                if self._update_export(update, replace(entry, format=format)):
                    update = replace(update, has_written=True)
            except SonoformError as error:
                if format in formats:
                    failures.append(str(error))
                else:
                    self.batch.warn(f"{audio}: its {format} is out of date: {error}")
        if failures:
            raise SonoformError("; ".join(failures))
        return update

    def _update_json(self, audio: Path, entry: Entry) -> Update:
        name = f"{entry.stem}.json"
        path = self.root / name
        if is_vacant(path):
            return self._write_json(audio, entry, self.batch.result(audio))
        content = file_digest(path)  # before reading, so that an edit in between is never taken for ours
        saved = read_result(path)
        if saved.task != entry.task:
            raise SonoformError(f"{path}: not a result of `sonoform {entry.task}`")
        if saved.is_untouched or self.ledger.wrote(entry.stem, name, content):
            return self._update_unedited(audio, replace(entry, files={name: content}), saved)

        if not self._is_of_sound(saved, entry):
            raise SonoformError(
                f"{path} has been edited, but the sound has changed since, so it stays; move it, "
                'or if it still applies delete its "audio_digest" and "sound_digest"'
            )
        if self._wants_new_analysis(saved):
            self.batch.warn(f"{path} has been edited, so it stays the result; delete it to analyse again")
        self.ledger.learn(entry)
        return _as_saved(audio, saved)

    def _update_unedited(self, audio: Path, entry: Entry, saved: SavedResult) -> Update:
        previous = self.ledger.entries(entry.stem).get("json")
        is_in_place = is_same_path(saved.result.path, audio) or (previous and previous.audio == entry.audio)
        self.ledger.learn(entry)
        if self._wants_new_analysis(saved) or not self._is_of_sound(saved, entry):
            return self._write_json(audio, entry, self.batch.result(audio))
        if not is_in_place:
            return self._write_json(audio, entry, replace(saved.result, path=str(audio)))
        return _as_saved(audio, saved)

    def _wants_new_analysis(self, saved: SavedResult) -> bool:
        return self.batch.force or saved.analyser != self.batch.analyser.key

    def _is_of_sound(self, saved: SavedResult, entry: Entry) -> bool:
        """A result with no digests is vouched for by the user who put it there."""
        recording = saved.recording
        if not recording.sound_digest:
            recording = replace(recording, sound_digest=self.ledger.sounds.get(recording.audio_digest, ""))
        return not recording.digests or recording.matches(entry.recording)

    def _write_json(self, audio: Path, entry: Entry, result: Result) -> Update:
        document = to_document(result, entry.recording, self.batch.analyser.key)

        def write(open_file: Opener) -> None:
            with open_file("") as file:
                file.write(encoded(json_text(document, indent=2)))

        self._save(entry, ".json", write)
        return Update(audio, result, document, has_written=True)

    def _formats_present(self, stem: str) -> list[str]:
        """The formats of earlier runs, but for those whose files the user has deleted."""
        return [
            format
            for format, entry in self.ledger.entries(stem).items()
            if format in FORMATS and any((self.root / name).exists() for name in entry.files)
        ]

    def _update_export(self, update: Update, entry: Entry) -> bool:
        """Write the format of `entry` unless it is up to date, and return whether it was written."""
        way_to_audio = str(path_from(self.root, update.audio))  # titles and CUE sheets depend on it
        content = to_json(replace(update.result, path=way_to_audio))
        entry = replace(entry, basis=digest(content, entry.sound_digest, exports_digest()))
        previous = self.ledger.entries(entry.stem).get(entry.format)
        is_current = previous and previous.basis == entry.basis and self.ledger.is_complete(previous)
        if is_current and not self.batch.force:
            return False

        format = FORMATS[entry.format]
        folder = (self.root / f"{entry.stem}{format.suffix}").parent
        stream = partial(self.batch.stream, update.audio)

        def write(open_file: Opener) -> None:
            format.write(Export(update.result, folder, stream, open_file))

        self._save(entry, format.suffix, write)
        return True

    def _save(self, entry: Entry, suffix: str, write: Callable[[Opener], None]) -> None:
        """Give `write` a function like `Export.open`, then commit the drafts that it has filled."""
        with ExitStack() as cleanup:
            drafts = {}

            def open_draft(part: str) -> BinaryIO:
                name = f"{entry.stem}{suffix}/{part}" if part else f"{entry.stem}{suffix}"
                drafts[name] = cleanup.enter_context(drafting(self.root / name))
                return drafts[name].open("wb")

            write(open_draft)
            files = {name: file_digest(draft) for name, draft in drafts.items()}
            self.ledger.commit(replace(entry, files=files), drafts)
