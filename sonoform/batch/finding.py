"""Finding audio in a user's folders."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

_SOUND = "aac ac3 aif aifc aiff amr ape au caf flac m4a m4b mka mp2 mp3 oga ogg opus w64 wav wave wma wv"
_VIDEO = "3gp avi flv m4v mkv mov mp4 mpeg mpg mts ogv webm wmv"
AUDIO_SUFFIXES = frozenset(f".{suffix}" for suffix in f"{_SOUND} {_VIDEO}".split())


def _refuse(error: OSError) -> None:
    raise error


def files_under(folder: Path, on_error: Callable[[OSError], None] = _refuse) -> Iterator[Path]:
    """Every file in name order but hidden ones, such as macOS's `._song.mp3`. Links are followed once."""
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def find_inputs(
    paths: Sequence[str | os.PathLike[str]],
    warn: Callable[[str], None],
    suffixes: Collection[str] = AUDIO_SUFFIXES,
) -> dict[Path, Path]:
    """Each file that is named or in a named folder, once, and the place that mirrors it among results."""
    given = [Path(path) for path in paths]
    several_folders = sum(path.is_dir() for path in given) > 1
    inputs: dict[str, tuple[Path, Path]] = {}
    for path in given:
        found = [(path, Path(path.name))]
        if path.is_dir():
            top = Path(path.resolve().name if several_folders else "")
            files = files_under(path, lambda error: warn(f"{error.filename}: {error.strerror}"))
            found = [
                (file, top / file.relative_to(path)) for file in files if file.suffix.lower() in suffixes
            ]
        for file, mirror in found:
            inputs.setdefault(os.path.abspath(file), (file, mirror))  # noqa: PTH100 (links stay distinct)
    return dict(inputs.values())
