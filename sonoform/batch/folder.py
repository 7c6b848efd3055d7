"""A folder of results. A hidden ledger says which files sonoform wrote, for which audio, and from what.

That is how a rerun skips finished work, two inputs never share a result, and no other file is ever replaced.
"""

import json
import os
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from sonoform.batch.cache import content_digest
from sonoform.errors import SonoformError
from sonoform.files import file_digest, replacing

LEDGER = ".sonoform"


@dataclass(frozen=True)
class Entry:
    """One format of one input's result. Paths inside the folder are relative to it."""

    stem: str
    format: str
    task: str
    audio: str
    audio_digest: str
    analysis: str
    files: dict[str, str]  # path -> digest


def _folded(name: str) -> str:
    """Names that some file systems cannot tell apart."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_wreck(path: Path) -> bool:
    """Whether a file holds nothing that a person could have meant to keep."""
    if path.suffix == ".json":
        try:
            json.loads(path.read_bytes())
        except ValueError:
            return True
    return path.stat().st_size == 0


class ResultFolder:
    """Results of `task` under `root`, by the analyser whose key is `analysis`."""

    def __init__(self, root: Path, task: str, analysis: str) -> None:
        if root.exists() and not root.is_dir():
            raise SonoformError(f"{root}: --out must be a folder")
        root.mkdir(parents=True, exist_ok=True)
        self.root, self.task, self.analysis = root, task, analysis
        self._lock = threading.Lock()
        self._latest: dict[tuple[str, str], Entry] = {}
        self._written: dict[str, dict[str, str]] = {}  # path -> digest -> stem, of every version of the file
        with suppress(FileNotFoundError):
            for line in (root / LEDGER).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a line that a full disk cut short
                    self._note(Entry(**json.loads(line)))

    def _note(self, entry: Entry) -> None:
        self._latest.pop((entry.stem, entry.format), None)
        self._latest[entry.stem, entry.format] = entry
        for name, digest in entry.files.items():
            self._written.setdefault(name, {})[digest] = entry.stem

    def made(self, path: Path) -> bool:
        """Whether `path` is one of the results, such as a preview, and so not an input."""
        return Path(os.path.relpath(path, self.root)).as_posix() in self._written

    def assign_stems(self, inputs: Mapping[Path, Path]) -> dict[Path, str]:
        """A name for each input's results: its mirrored stem, unless another recording or task has that."""
        owners = {_folded(entry.stem): entry for entry in self._latest.values()}
        known = {(entry.audio, entry.task, Path(entry.stem).parent): entry.stem for entry in owners.values()}
        claimed: set[str] = set()

        def is_free(stem: str, path: Path) -> bool:
            if _folded(stem) in claimed or (owner := owners.get(_folded(stem))) is None:
                return _folded(stem) not in claimed
            if owner.task != self.task:
                return False
            if owner.audio == str(path.resolve()):
                return True
            with suppress(OSError):  # the same recording may have moved
                return (
                    not Path(owner.audio).exists()
                    and path.is_file()
                    and content_digest(path) == owner.audio_digest
                )
            return False

        def candidates(path: Path, mirror: Path) -> Iterator[str]:
            stem = (mirror.parent / mirror.stem).as_posix()
            if earlier := known.get((str(path.resolve()), self.task, mirror.parent)):
                yield earlier
            yield stem
            if (owner := owners.get(_folded(stem))) and owner.task != self.task:
                yield f"{stem}.{self.task}"
            yield mirror.as_posix()
            yield from (f"{mirror.as_posix()}-{number}" for number in count(2))

        stems = {}
        for path, mirror in inputs.items():
            stems[path] = next(stem for stem in candidates(path, mirror) if is_free(stem, path))
            claimed.add(_folded(stems[path]))
        return stems

    def unfinished(self, audio: Path, stem: str, formats: Iterable[str]) -> list[str]:
        """The formats that are missing, or were made from other audio or by another analyser."""
        source = (str(audio.resolve()), content_digest(audio), self.analysis)

        def is_finished(entry: Entry | None) -> bool:
            if entry is None or (entry.audio, entry.audio_digest, entry.analysis) != source:
                return False
            return all(
                self._state(name, stem, digest) in ("wanted", "edited")
                for name, digest in entry.files.items()
            )

        return [name for name in formats if not is_finished(self._latest.get((stem, name)))]

    def _state(self, name: str, stem: str, wanted: str = "") -> str:
        """What is at `name`: nothing, the wanted bytes, a disposable or edited result, or a foreign file."""
        if not (path := self.root / name).exists():
            return "nothing"
        if not path.is_file():
            return "foreign"
        if (digest := file_digest(path)) == wanted:
            return "wanted"
        if stem not in (versions := self._written.get(name, {})).values():
            return "foreign"
        return "disposable" if versions.get(digest) == stem or _is_wreck(path) else "edited"

    def save(
        self, audio: Path, stem: str, format: str, names: Sequence[str], write: Callable[[list[Path]], object]
    ) -> None:
        """Have `write` fill a draft for each name, then put them all in place or none."""
        previous = self._latest.get((stem, format))
        with ExitStack() as drafts:
            paths = [drafts.enter_context(replacing(self.root / name)) for name in names]
            write(paths)
            files = {name: file_digest(path) for name, path in zip(names, paths, strict=True)}
            for name, digest in files.items():
                if (state := self._state(name, stem, digest)) in ("edited", "foreign"):
                    cause = "has been edited" if state == "edited" else "is not its result"
                    raise SonoformError(
                        f"{self.root / name} {cause}, so it stays; move it or use another --out"
                    )
            source = (self.task, str(audio.resolve()), content_digest(audio), self.analysis)
            entry = Entry(stem, format, *source, files)
            # The ledger comes first: a kill in between then leaves an unfinished result, not a foreign file.
            with self._lock, (self.root / LEDGER).open("ab") as ledger:
                ledger.write(b"\n" + json.dumps(asdict(entry)).encode())
                self._note(entry)
        for name in previous.files.keys() - files.keys() if previous else ():
            if self._state(name, stem) == "disposable":
                (self.root / name).unlink()
