"""The file system: the cache folder, listing and hashing files, atomic writes and locks."""

from __future__ import annotations

import errno
import hashlib
import io
import json
import os
import re
import shutil
import unicodedata
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING, BinaryIO, Literal

import filelock
import platformdirs

from sonoform.errors import SonoformError
from sonoform.threads import PARSING

if TYPE_CHECKING:
    import numpy as np

NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # what Lustre and NFS answer when they have none
HEARTBEAT_SECONDS = 10.0
HEARTBEATS_TO_EXPIRE = 6  # a holder that has missed this many is taken for dead


# The usual suffixes of every format that the reader opens.
_SOUND = (
    "aac ac3 adts aif aifc aiff amr ape au bwf caf dsf dts eac3 ec3 flac m4a m4b m4r mka mp2 mp3 mpc mpga "
    "oga ogg opus rf64 sph spx tta w64 wav wave weba wma wv"
)
_VIDEO = "3g2 3gp asf avi f4v flv m2t m2ts m4v mkv mov mp4 mpeg mpg mts ogv ts vob webm wmv"
AUDIO_SUFFIXES = frozenset(f".{suffix}" for suffix in f"{_SOUND} {_VIDEO}".split())

_WINDOWS_ROOT = re.compile(r"[A-Za-z]:[\\/]|[\\/]{2}[^\\/]")  # a drive, or a share on the network


def cache_dir() -> Path:
    """The home of downloads, renderings and features. `SONOFORM_CACHE` moves it."""
    return Path(os.environ.get("SONOFORM_CACHE") or platformdirs.user_cache_dir("sonoform"))


def state_dir() -> Path:
    """The home of what cannot be computed again, unlike the cache. `SONOFORM_STATE` moves it."""
    return Path(os.environ.get("SONOFORM_STATE") or platformdirs.user_state_dir("sonoform"))


def is_file(path: str | Path) -> bool:
    """Like `Path.is_file`, but false too for a name that is too long or a folder that may not be read."""
    return os.path.isfile(path)  # noqa: PTH113


def is_vacant(path: Path) -> bool:
    """Whether `path` is absent or an empty file, such as a power cut can leave."""
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def digest(*parts: object) -> str:
    """A hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """A hash of the content of the file at `path`."""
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


@contextmanager
def as_file(content: bytes | BinaryIO) -> Iterator[Path]:
    """Yield a temporary file with `content`, or with what is left of it if it is an open binary file."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "content")
        with path.open("wb") as file:
            shutil.copyfileobj(content if hasattr(content, "read") else io.BytesIO(content), file)
        yield path


def make_writable_folder(folder: Path) -> None:
    """Make `folder` if need be, so that no work is done whose results cannot be saved.

    Raises:
        SonoformError: If no file can be made in it.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise SonoformError(f"{folder}: cannot write there ({cause}); choose another folder") from error


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Keep other threads, processes and machines out of the block. A killed holder keeps nobody out for long.

    The kernel frees a dead process's `flock`. On a file system that has none, the holder keeps up a heartbeat
    in the folder `<path>.rw`, and loses the lock a minute after it stops. The lock is not re-entrant.

    Args:
        path: The lock's file. It is made if need be, with its folder, and stays.
        wait: Whether to wait for a holder that is alive.

    Raises:
        filelock.Timeout: If there is such a holder, and `wait` is false.
    """
    with ExitStack() as held:
        try:
            # filelock's own fallback frees a dead holder's lock only on the holder's machine.
            held.enter_context(filelock.FileLock(path, blocking=wait, fallback_to_soft=False))
        except OSError as error:
            if error.errno not in NO_FLOCK:
                raise
            expiry = HEARTBEATS_TO_EXPIRE * HEARTBEAT_SECONDS
            lease = filelock.SoftReadWriteLock(
                path, is_singleton=False, heartbeat_interval=HEARTBEAT_SECONDS, stale_threshold=expiry
            )
            held.callback(lease.close)
            lease.acquire_write(timeout=-1 if wait else 1.5 * expiry)  # time to see that a holder is dead
        yield


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` as UTF-8, whole or not at all."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def encoded(text: str) -> bytes:
    """`text` as UTF-8. The bytes of a file name that is not text become escapes, which JSON reads back."""
    return text.encode(errors="backslashreplace")


def _refuse(error: OSError) -> None:
    raise error


def files_under(folder: Path, on_error: Callable[[OSError], None] = _refuse) -> Iterator[Path]:
    """Yield every file in name order but hidden ones, such as macOS's `._song.mp3`.

    Args:
        folder: Searched to any depth. Links are followed, but no folder is entered twice.
        on_error: Called with the error of a folder that cannot be listed. The default raises the error.
    """
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        real_parent = os.path.realpath(parent)
        if real_parent in seen:
            folders.clear()
            continue
        seen.add(real_parent)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def is_same_path(recorded: str | None, path: Path) -> bool:
    """Whether `recorded`, the audio's path as a result gives it, leads to `path` from here."""
    return recorded is not None and os.path.realpath(recorded) == os.path.realpath(path)


def load_array(path: Path, mmap_mode: Literal["r"] | None = None) -> np.ndarray:
    """Return the array of the .npy file at `path`. `mmap_mode` is NumPy's."""
    import numpy as np

    with PARSING:
        return np.load(path, mmap_mode, allow_pickle=False)


@contextmanager
def open_arrays(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    """Open the .npz file at `path`. Other threads wait meanwhile, so only take arrays from it."""
    import numpy as np

    with PARSING, np.load(path, allow_pickle=False) as file:
        yield file


def pure_path(path: str) -> PurePath:
    """A full `path` by the rules of the system that it is from, which need not be this one."""
    return PureWindowsPath(path) if _WINDOWS_ROOT.match(path) else PurePosixPath(path)


def case_insensitive(name: str) -> str:
    """Normalise `name`, so that two names are equal if any file system would treat them as one."""
    return unicodedata.normalize("NFC", name).casefold()
