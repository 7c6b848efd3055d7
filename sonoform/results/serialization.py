"""A result as JSON: writing it, and reading it back after a person may have edited it."""

import json
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from sonoform.errors import SonoformError
from sonoform.files import digest
from sonoform.results import LANGUAGES, Result, SongForm
from sonoform.results.rhythm import Metre, bar_lengths, has_tempo, rebarred, retimed
from sonoform.results.validation import FORMAT_VERSION, InvalidValue, Json, from_json, line_of, optional_text

DECIMALS = 3
GRID_KEYS = ("bpm", "beats", "downbeats", "metre")
UNHASHED_KEYS = ("checksum", "path", "made_from", "saved_at")  # they change when no value does


class NotAResult(SonoformError):
    """The file is some other program's JSON."""


@dataclass(frozen=True)
class RecordingDigests:
    """The hashes that identify a recording. A digest is empty where it is not known.

    Attributes:
        audio_digest: A hash of the file's bytes. The earliest results have only this one.
        sound_digest: A hash of its coded audio, which stays the same when its tags are changed.
    """

    audio_digest: str = ""
    sound_digest: str = ""

    @property
    def digests(self) -> set[str]:
        """The digests that are known."""
        return {self.audio_digest, self.sound_digest} - {""}

    def matches(self, other: "RecordingDigests") -> bool:
        """Whether `other` is known to be the same sound."""
        return not self.digests.isdisjoint(other.digests)


@dataclass(frozen=True)
class SavedResult:
    """A result with what its JSON says of its origin.

    Attributes:
        result: The sections or the caption.
        recording: The digests of the audio that was analysed.
        analyser: The `Analyser.key` that analysed it, or empty if the JSON does not say.
        document: The whole JSON, with any keys that its user has added.
        modified_ns: When its file was last changed.
        warning: How contradictory values were resolved, if there were any.
    """

    result: Result
    recording: RecordingDigests
    analyser: str
    document: Json
    modified_ns: int = 0
    warning: str = ""

    @cached_property
    def revision(self) -> str:
        """A hash of its present values. It equals the "checksum" until they are edited."""
        return revision_of(self.document)

    @property
    def is_untouched(self) -> bool:
        """Whether its checksum shows that it has not been edited."""
        return self.document.get("checksum") == self.revision

    @property
    def is_corrected(self) -> bool:
        """Whether it is known to have been edited. The earliest results have no checksum to tell by."""
        return "checksum" in self.document and not self.is_untouched

    @property
    def is_checked(self) -> bool:
        """Whether a person has marked it as right."""
        return self.document.get("checked") is True

    @property
    def bpm_hint(self) -> float | None:
        """The `--bpm` with which its beats were tracked, if any."""
        hint = self.document.get("bpm_hint")
        return hint if isinstance(hint, int | float) else None

    @property
    def audio_key(self) -> str:
        """If it was saved from a page, the `audio_key` of that page's recording."""
        return self._made_from("audio")

    @property
    def base_revision(self) -> str:
        """If it was saved from a page, the `revision` of that page's result."""
        return self._made_from("revision")

    def _made_from(self, key: str) -> str:
        made_from = self.document.get("made_from")
        return str(made_from.get(key, "")) if isinstance(made_from, dict) else ""

    @property
    def saved_at(self) -> float:
        """When it was saved as a correction, in seconds since 1970, or 0 if it does not say."""
        try:
            return datetime.fromisoformat(self.document["saved_at"]).timestamp()
        except (KeyError, TypeError, ValueError):
            return 0.0

    @property
    def recency(self) -> tuple[float, int]:
        """Orders corrections: by `saved_at`, and by their files' times where that is missing or the same."""
        return self.saved_at or self.modified_ns // 1_000_000 / 1000, self.modified_ns

    @property
    def words(self) -> Json | None:
        """A caption's wording of its labels, if its model has any of its own."""
        words = self.document.get("words")
        return words if self.task == "caption" and isinstance(words, dict) else None

    @property
    def task(self) -> str:
        """The command that makes such a result."""
        return task_of(self.result)


def task_of(result: Result) -> str:
    """The command that makes `result`: "sections" or "caption"."""
    return "sections" if isinstance(result, SongForm) else "caption"


def to_json(result: Result) -> Json:
    """`result` in plain values, with times to the millisecond."""

    def plain(value: Any) -> Any:
        if isinstance(value, float):
            return round(value, DECIMALS)
        return [plain(item) for item in value] if isinstance(value, tuple) else value

    def plain_object(pairs: list[tuple[str, Any]]) -> Json:
        return {key: plain(value) for key, value in pairs if key != "frames"}

    fields = asdict(
        result if result.frames is None else replace(result, frames=None), dict_factory=plain_object
    )
    return {"sonoform": FORMAT_VERSION, **fields}


def to_document(result: Result, recording: RecordingDigests, analyser: str, **extras: object) -> Json:
    """The JSON that users get: the result, its origin, and a checksum that reveals later edits.

    Args:
        result: The result of a file.
        recording: That file's digests.
        analyser: The `Analyser.key` that made the result.
        **extras: A caption's "lang" and any "words" of its model's own, or a song's "bpm_hint".
    """
    document = to_json(result) | extras | asdict(recording) | {"analyser": analyser}
    return document | {"checksum": revision_of(document)}


def language_of(document: Json) -> str:
    """The language of the caption in `document`, or "en" for a song. Early results do not say it."""
    if "caption" not in document:
        return "en"
    if document.get("lang") in LANGUAGES:
        return document["lang"]
    return "ja" if document["caption"].endswith("。") else "en"


def json_text(value: object, indent: int | None = None) -> str:
    """`value` as JSON that ends with a newline: one line, or with `indent` spaces a level."""
    return json.dumps(value, indent=indent, ensure_ascii=False) + "\n"


def read_result(path: Path) -> SavedResult:
    """Read a result's JSON file, with its keys in any order.

    Args:
        path: The file, in UTF-8 or UTF-16.

    Raises:
        NotAResult: If it is another program's file.
        SonoformError: If it is a result that cannot be read. The message gives the line.
    """
    modified_ns = path.stat().st_mtime_ns
    content = path.read_bytes()
    foreign = NotAResult(f"{path}: not a result of sonoform")
    encoding = json.detect_encoding(content)
    if "sonoform" not in content.decode(encoding, errors="replace"):  # even a broken result has the word
        raise foreign
    try:
        text = content.decode(encoding)
        document = json.loads(text)
        if isinstance(document, dict) and "sonoform" in document:
            try:
                return from_document(document, modified_ns)
            except InvalidValue as error:
                raise SonoformError(f"line {line_of(error, document, text)}: {error}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SonoformError(f"{path}: line {line}: not UTF-8; save the file as UTF-8") from error
    except json.JSONDecodeError as error:
        raise SonoformError(f"{path}: line {error.lineno}: not valid JSON ({error.msg})") from error
    except SonoformError as error:
        raise SonoformError(f"{path}: {error}") from error
    except ValueError as error:
        raise SonoformError(f"{path}: a number has too many digits") from error
    except RecursionError as error:
        raise SonoformError(f"{path}: nested too deeply to be a result") from error
    raise foreign


def from_document(document: Json, modified_ns: int = 0) -> SavedResult:
    """Check a result's whole JSON, which was read from a file with this time.

    Raises:
        InvalidValue: With the first value that is missing, of the wrong type, or impossible.
    """
    result = from_json(document)
    recording = RecordingDigests(
        optional_text(document, "audio_digest"), optional_text(document, "sound_digest")
    )
    saved = SavedResult(result, recording, optional_text(document, "analyser"), document, modified_ns)
    if isinstance(result, SongForm) and result.beats and not saved.is_untouched:
        return _with_consistent_grid(saved, result)
    return saved


def _with_consistent_grid(saved: SavedResult, form: SongForm) -> SavedResult:
    """Apply a "bpm" or a "metre" that was edited by hand to the beats and bars that contradict it."""
    beats_per_bar = Metre.parse(form.metre).beats_per_bar
    lengths = bar_lengths(form.beats, form.downbeats)
    if form.bpm and not has_tempo(form.beats, form.bpm):
        bpm, beats, downbeats = retimed(form.beats, form.downbeats, form.bpm, beats_per_bar)
        warning = f'"beats" are not at {form.bpm:g} bpm, so they were made again; a "bpm" of null keeps them'
        form = replace(form, bpm=bpm, beats=beats, downbeats=downbeats)
    elif lengths and beats_per_bar not in lengths:
        form = replace(form, downbeats=rebarred(form.beats, form.downbeats, beats_per_bar))
        warning = f'no bar is in {form.metre}, so "downbeats" were made again; a "metre" of null keeps them'
    else:
        return saved
    return replace(saved, result=form, document=with_grid_of(saved.document, form), warning=warning)


def with_grid_of(document: Json, form: Result) -> Json:
    """A song's `document` with the tempo, beats and metre of `form`, and its sections' bars counted again."""
    values = to_json(form)
    document = document | {key: values[key] for key in GRID_KEYS}
    counted = zip(document["sections"], to_json(from_json(document))["sections"], strict=True)
    return document | {"sections": [section | {"bars": other["bars"]} for section, other in counted]}


def timestamp(seconds: float | None = None) -> str:
    """A time in `seconds` since 1970, or else the present, as "saved_at" holds it."""
    time = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def revision_of(document: Json) -> str:
    """A hash of a result's values, whatever the JSON's layout, and whether 1.0 is written as 1."""
    return digest(_with_floats({key: value for key, value in document.items() if key not in UNHASHED_KEYS}))


def _with_floats(value: object) -> object:
    """`value` with each whole number as a float."""
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [item if type(item) is float else _with_floats(item) for item in value]  # most are beats
    return float(str(value)) if type(value) is int else value  # `float` of a huge int would overflow
