"""The cache of results and digests. It only saves time: deleting it changes no answer."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sonoform.files import cache_dir, digest, file_digest, write_text


def _entry(*key: object) -> Path:
    name = digest(*key)
    return cache_dir() / "results" / name[:2] / name[2:]


def recall(*key: object) -> Any:
    """What `remember` was given for `key`, or None."""
    try:
        return json.loads(_entry(*key).read_bytes())
    except (OSError, ValueError):
        return None


def remember(value: object, *key: object) -> None:
    """Keep a JSON-like `value` under `key`. A cache that cannot be written costs time, but stops nothing."""
    with suppress(OSError):
        write_text(_entry(*key), json.dumps(value))


def until_touched(compute: Callable[[Path], Any], path: Path, *key: object) -> Any:
    """`compute(path)`, which is called again only when the file has been touched.

    Args:
        compute: Gives a JSON-like value.
        path: The file that the value depends on.
        *key: Tells this value from the file's others.
    """
    stat = path.stat()
    key += (str(path.absolute()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    value = recall(*key)
    if value is None:
        value = compute(path)
        remember(value, *key)
    return value


def content_digest(path: Path) -> str:
    """A hash of the file at `path`, which is read only if it has been touched since the last time."""
    return until_touched(file_digest, path)
