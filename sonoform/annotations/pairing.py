"""Which annotation in a folder belongs to which audio file, for songs and for sound events."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from sonoform.annotations.cells import RESULT_SUFFIX, fold, read_text, result_in
from sonoform.annotations.events import read_events
from sonoform.annotations.table_layout import words_in
from sonoform.batch.manifest import LIBRARY, MANIFEST, AudioFinder, Manifest
from sonoform.errors import SonoformError, some_of
from sonoform.files import AUDIO_SUFFIXES, files_under
from sonoform.results import Span
from sonoform.results.serialization import SavedResult

SUFFIXES = (".lab", ".jams", ".csv", ".tsv", ".txt")  # where a song has several, the earliest wins
TABLE_SUFFIXES = {".tsv", ".csv", ".txt", ".lab", ".ann"}  # of sound events
# What Raven, Audacity and people put after a recording's name.
TABLE_ENDING = re.compile(r"(\.table\.\d+)?\.selections$|[._ -](labels?|annotations?)$")
HEADER_BYTES = 300

# As in song.mp3.reaper.csv.
_INNER_SUFFIXES = {".chorus", ".labels", ".reaper", ".sections", ".caption", ".beats", *AUDIO_SUFFIXES}
_SALAMI_STEM = re.compile(r"audio|textfile\d(_functions|_uppercase|_lowercase)?")
_OLD_RWC_NAME = re.compile(r"^rm-(?=[a-z]\d{3}$)")  # RM-P001 is now RWC_P001

logger = logging.getLogger(__name__)


class TimedLabels(NamedTuple):
    """The sound events of a folder's recordings."""

    audio: list[Path]  # every recording, labelled or not
    events: dict[Path, list[Span]]  # of each labelled recording
    tables: dict[Path, Path]  # the file that each one's events come from
    warnings: list[str]


class _Folder:
    """The audio under `root`, and the saved results of one `task` there or among the `named` files.

    Attributes:
        files: All files under the root, without unedited exports of saved results.
        results: The content of each saved result.
        audio_of: The audio that each result was made from, if it is found. It may lie outside the root.
        audio: The audio under the root, and that of the results.
    """

    def __init__(self, root: Path, task: str, named: Sequence[Path] = ()) -> None:
        if not root.is_dir():
            raise SonoformError(f"{root}: no such folder")
        self.files = files_without_exports(root)
        self.audio: list[Path] = []
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._add_audio([path for path in self.files if path.suffix.lower() in AUDIO_SUFFIXES])

        self.results: dict[Path, SavedResult] = {}
        self.audio_of: dict[Path, Path] = {}
        finder = AudioFinder()
        for path in named or self.files:
            if (saved := result_in(path)) and saved.task == task:
                self.results[path] = saved
                analysed = PureWindowsPath(saved.result.path or "").stem  # which splits at either slash
                namesakes = self._by_stem[fold(path.stem)] + self._by_stem[fold(analysed)]
                if audio := finder.find(path, saved, namesakes):
                    self.audio_of[path] = audio
        self._add_audio(sorted(set(self.audio_of.values()) - set(self.audio)))

    def _add_audio(self, paths: Sequence[Path]) -> None:
        self.audio += paths
        for path in paths:
            self._by_name[fold(path.name)].append(path)
            self._by_stem[fold(path.stem)].append(path)

    def called(self, name: str) -> list[Path]:
        """Return the audio of this `name`, or else of this name with another suffix, as after converting."""
        written = PureWindowsPath(fold(name))
        stem = written.stem if written.suffix in AUDIO_SUFFIXES else written.name
        return self._by_name[written.name] or self._by_stem[stem]

    def find(self, name: str, table: Path) -> Path | None:
        """Return the one audio file that `table` means by `name`, which may include folders."""
        nearest = _nearest(self.called(name), table, PureWindowsPath(name).parent.parts)
        if len(nearest) > 1:
            raise SonoformError(
                f"{table}: {name!r} could be {nearest[0]} or {nearest[1]}; give its folder too"
            )
        return nearest[0] if nearest else None


def _nearest(namesakes: Sequence[Path], annotation: Path, written_folders: Sequence[str] = ()) -> list[Path]:
    """Of recordings with one name, such as two albums' "01 Intro", those whose folders fit best."""
    there = [fold(part) for part in annotation.absolute().parent.parts]
    written = [fold(part) for part in written_folders]

    def fit(audio: Path) -> tuple[int, ...]:
        here = [fold(part) for part in audio.absolute().parent.parts]
        return (
            len(set(here) & set(written)),
            here == there + written,
            len(set(here) & {*there, fold(annotation.stem)}),  # metadata/train.tsv goes with audio/train/
            _common_start(here[::-1], there[::-1]),
            _common_start(here, there),
            fold(annotation.name).startswith(fold(audio.name)),  # song.mp3.lab is not song.wav's
        )

    fits = {audio: fit(audio) for audio in namesakes}
    best = max(fits.values(), default=None)
    return [audio for audio in fits if fits[audio] == best]


def _common_start(first: Sequence[str], second: Sequence[str]) -> int:
    count = 0
    while count < min(len(first), len(second)) and first[count] == second[count]:
        count += 1
    return count


def find_annotated(folder: str | Path) -> list[tuple[Path, Path]]:
    """Pair audio files with the annotations of the same name. Audio with none is left out with a warning.

    Args:
        folder: Both are looked for anywhere under it. The audio of a saved result may also lie elsewhere.

    Returns:
        (audio, annotation) pairs, in order of path.

    Raises:
        SonoformError: If there is no pair, or one annotation fits two recordings equally.
    """
    found = _Folder(Path(folder), "sections")
    candidates: dict[Path, list[Path]] = {audio: [] for audio in found.audio}
    by_song = defaultdict(list)
    for audio in found.audio:
        by_song[song_name(audio)].append(audio)
    for annotation in [*(path for path in found.files if path.suffix.lower() in SUFFIXES), *found.results]:
        if annotation in found.audio_of:
            recordings = [found.audio_of[annotation]]
        else:
            recordings = _nearest(by_song[song_name(annotation)], annotation)
        for audio in recordings:
            candidates[audio].append(annotation)
        if annotation in found.results and not recordings:
            logger.warning(_no_audio_warning(annotation))

    owners: dict[Path, Path] = {}
    for audio, annotations in candidates.items():
        if not annotations:
            logger.warning("%s: left out, as no annotation has its name", audio)
            continue
        annotation = preferred_annotation(annotations, found.results, audio.parent)
        if annotation in owners:
            raise SonoformError(
                f"{annotation}: fits both {owners[annotation]} and {audio}; rename or remove one"
            )
        owners[annotation] = audio
    if not owners:
        raise SonoformError(
            f"{folder}: no audio with an annotation of the same name, such as song.mp3 and song.lab"
        )
    for warning in uncorrected_warnings([found.results.get(annotation) for annotation in owners]):
        logger.warning(warning)
    return sorted((audio, annotation) for annotation, audio in owners.items())


def find_timed_labels(root: Path, tables: Sequence[Path], ignored: Collection[str]) -> TimedLabels:
    """Pair audio files with their sound events.

    Args:
        root: Audio is looked for anywhere under it, and that of a saved result also where it was analysed.
        tables: The files of labels, or saved results. If there are none, all that are under the root.
        ignored: The lower-case names of tables under the root that hold something else.

    Raises:
        SonoformError: If a table is malformed or fits two files, or two tables disagree.
    """
    found = _Folder(root, "caption", tables)
    warnings = []
    results_by_audio = defaultdict(list)
    for result in found.results:
        if audio := found.audio_of.get(result) or found.find(result.stem, result):
            results_by_audio[audio].append(result)
        else:
            warnings.append(_no_audio_warning(result))
    results = {
        audio: preferred_annotation(rivals, found.results) for audio, rivals in results_by_audio.items()
    }
    corrected = {audio for audio, result in results.items() if found.results[result].is_corrected}

    sources: dict[Path, Path] = {}
    events: dict[Path, list[Span]] = {}
    under_root = [
        x for x in found.files if x.suffix.lower() in TABLE_SUFFIXES and fold(x.name) not in ignored
    ]
    for table in [table for table in tables or under_root if table not in found.results]:
        rows = _read_table(table, found, is_named=bool(tables))
        if rows is None:
            warnings.append(f"{table}: not used, as it is not a table of timed labels")
            continue
        absent = []
        for name, listed in rows.items():
            audio = found.find(name, table)
            if audio is None:
                absent.append(name)
            elif audio not in corrected:
                if events.setdefault(audio, listed) != listed:
                    raise SonoformError(
                        f"{audio}: has some labels in {sources[audio]} and others in {table}; "
                        "merge them, or name the tables to use"
                    )
                sources[audio] = table
        if absent:
            warnings.append(f"{table}: no audio for {len(absent)} of its recordings ({some_of(absent)})")

    for audio in results.keys() - events.keys():
        events[audio] = read_events(results[audio])[None]
        sources[audio] = results[audio]
    warnings += uncorrected_warnings([found.results.get(source) for source in sources.values()])
    return TimedLabels(found.audio, events, sources, warnings)


def _read_table(table: Path, folder: _Folder, is_named: bool) -> dict[str, list[Span]] | None:
    """The events for each name in a table. It is None for some other text, such as a README."""
    own_name = TABLE_ENDING.sub("", fold(table.stem))
    if folder.called(table.stem):
        own_name = table.stem
    has_namesake = bool(folder.called(own_name))
    if has_namesake and not read_text(table).strip():  # as Audacity saves a track with no labels
        return {own_name: []}
    try:
        rows = read_events(table)
    except SonoformError:
        if is_named or has_namesake or _has_onsets(table):
            raise
        return None
    return {own_name if name is None else name: events for name, events in rows.items()}


def _has_onsets(table: Path) -> bool:
    """Whether the first line is a header of timed labels, so that a fault further down is a fault."""
    with table.open("rb") as file:
        header = file.readline(HEADER_BYTES).decode(errors="ignore").replace("\0", "")
    words = set(words_in(header))
    return bool(words & {"onset", "start", "begin"}) and bool(words & {"offset", "end"})


def song_name(path: Path) -> str:
    """The name that the file `path` shares with its song's audio and other annotations."""
    stem = fold(path.stem)
    if _SALAMI_STEM.fullmatch(stem):  # SALAMI names the folder instead
        folder = path.absolute().parent
        return fold(folder.parent.name if folder.name == "parsed" else folder.name)
    while (inner := Path(stem).suffix) in _INNER_SUFFIXES:
        stem = stem.removesuffix(inner)
    return _OLD_RWC_NAME.sub("rwc_", stem)


def preferred_annotation(
    annotations: Sequence[Path], results: Mapping[Path, SavedResult], home: Path | None = None
) -> Path:
    """Choose among the annotations of one recording.

    Args:
        annotations: One or more.
        results: The content of those that are saved results. A corrected one comes before the files that
            were exported from it, and any other comes last.
        home: A folder whose files come before those elsewhere.

    Raises:
        SonoformError: If the choice would be between two different corrections.
    """
    suffixes = (RESULT_SUFFIX, *SUFFIXES)

    def rank(path: Path) -> tuple[bool, bool, int, bool, bool]:
        suffix = path.suffix.lower()
        return (
            path in results and not results[path].is_corrected,
            path.parent != home,
            suffixes.index(suffix) if suffix in suffixes else len(suffixes),
            not path.stem.endswith("_functions"),
            path.stem.endswith("_lowercase"),
        )

    best = min(annotations, key=rank)
    corrected = [path for path in annotations if path in results and results[path].is_corrected]
    for rival in corrected:
        if best in corrected and results[rival].result != results[best].result:
            raise SonoformError(f"{best} and {rival} are different corrections of one recording; remove one")
    return best


def files_without_exports(folder: Path) -> list[Path]:
    """List the files under `folder`, leaving out unchanged exports of results that are also there."""
    files = list(files_under(folder))
    folders = {parent for path in files for parent in path.absolute().parents}
    manifests = [Manifest.read(parent) for parent in folders if (parent / MANIFEST).is_file()]

    def is_export(path: Path, manifest: Manifest) -> bool:
        if path.suffix == RESULT_SUFFIX or not path.is_relative_to(manifest.root):
            return False
        stem = manifest.writer_of(path.relative_to(manifest.root).as_posix())
        return stem == LIBRARY or (stem is not None and manifest.json_file(stem).is_file())

    return [path for path in files if not any(is_export(path.absolute(), manifest) for manifest in manifests)]


def uncorrected_warnings(used: Sequence[SavedResult | None]) -> list[str]:
    """Warn if any of the annotations that are `used` is a model's own answer. None stands for a table."""
    count = sum(saved is not None and saved.is_untouched for saved in used)
    if not count:
        return []
    return [
        f"{count} of the {len(used)} annotations are results that nobody has corrected, "
        "so a model's own answers count as the truth"
    ]


def _no_audio_warning(result: Path) -> str:
    return f"{result}: left out, as its audio was not found; put that beside it"
