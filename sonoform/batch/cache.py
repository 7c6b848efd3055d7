"""Results as JSON, and the cache in which they wait so that no recording is analysed twice."""

import json
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from sonoform.errors import SonoformError
from sonoform.files import cache_dir, digest, file_digest, write_text
from sonoform.results import Caption, Event, Section, SongForm

FORMAT_VERSION = 1

Result = SongForm | Caption


def spans_of(result: Result) -> tuple[Section | Event, ...]:
    return result.sections if isinstance(result, SongForm) else result.events


def to_json(result: Result) -> dict[str, Any]:
    """Plain values, with times to the millisecond."""

    def rounded(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: round(value, 3) if isinstance(value, float) else value for key, value in pairs}

    return {"sonoform": FORMAT_VERSION, **asdict(result, dict_factory=rounded)}


def from_json(data: dict[str, Any]) -> Result:
    """The result that `to_json` wrote, in this release or an earlier one."""

    def build(kind: Any, values: dict[str, Any]) -> Any:
        return kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values})

    if data["sonoform"] > FORMAT_VERSION:
        raise SonoformError("made by a newer sonoform; upgrade to open it")
    kind, key, span = (SongForm, "sections", Section) if "sections" in data else (Caption, "events", Event)
    return build(kind, data | {key: tuple(build(span, values) for values in data[key])})


def _entry(*key: object) -> Path:
    name = digest(*key)
    return cache_dir() / "results" / name[:2] / name[2:]


def recall(*key: object) -> Any:
    """What `remember` was given for this key, or None."""
    try:
        return json.loads(_entry(*key).read_bytes())
    except (OSError, ValueError):
        return None


def remember(value: object, *key: object) -> None:
    """Keep a JSON-like value. A cache that cannot be written costs time, but stops nothing."""
    with suppress(OSError):
        write_text(_entry(*key), json.dumps(value))


def content_digest(path: Path) -> str:
    """`file_digest`, which is read again only when the file has been touched."""
    stat = path.stat()
    key = (str(path.absolute()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    if (known := recall(*key)) is None:
        remember(known := file_digest(path), *key)
    return known
