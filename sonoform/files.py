"""Where sonoform keeps things, and how it writes them without ever leaving half a file."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """The home of downloads, renderings and features. `SONOFORM_CACHE` moves it."""
    return Path(os.environ.get("SONOFORM_CACHE") or platformdirs.user_cache_dir("sonoform"))


def digest(*parts: object) -> str:
    """A hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """A hash of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def path_from(folder: Path, path: Path) -> Path:
    """The way from `folder` to `path`: relative, or absolute where there is none, as between two drives."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve()))
    except ValueError:
        return path.resolve()


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield an unused hidden name beside `path`, with its suffix. A file left under that name is deleted."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft with the same suffix, which becomes `path` only if the block succeeds."""
    with drafting(path) as draft:
        yield draft
        draft.replace(path)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` as UTF-8, whole or not at all."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def encoded(text: str) -> bytes:
    """`text` as UTF-8. The bytes of a file name that is not text become escapes, which JSON reads back."""
    return text.encode(errors="backslashreplace")
