"""The beat tracker's sources: recordings, rendered MIDI and clips, as cached spectrograms."""

import hashlib
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.torch import load_file, save_file
from tqdm import tqdm

from sonoform.audio import read_mono
from sonoform.datamodules.augment.spectrogram import PowerSpectra, draw, power_spectra
from sonoform.datamodules.beats.annotations import UNKNOWN, Beats, read_beats
from sonoform.datamodules.beats.composer import compose, draw_style, improvise, metronome
from sonoform.datamodules.beats.midi_scores import (
    AUDIBLE,
    OPTIONS,
    READER_VERSION,
    Score,
    excerpt,
    play_scores,
    read_score,
    to_ticks,
)
from sonoform.datamodules.cache import cached_file
from sonoform.datamodules.fluidsynth import font_digest
from sonoform.errors import SonoformError
from sonoform.files import AUDIO_SUFFIXES, digest, file_digest, files_under, open_arrays
from sonoform.sections.features.spectra import RATE

SPECTRA_VERSION = 1  # raise it with any change to what `power_spectra` gives, which is cached
MIDI_SUFFIXES = (".mid", ".midi")
EXCERPT_SECONDS = 48  # of each rendering
EXCERPTS_AT_ONCE = 30
COMPOSERS = {improvise: 0.05, metronome: 0.04, compose: 0.91}  # with their shares of the composed pieces
CLIP_COUNT_FACTOR = 3  # times the square root of a folder's count, so that no one sound dominates

DRIVES = (0.1, 0.1, 0.1, 0.5, 1.0, 3.0)  # RMS levels into a soft clipper, taken in turn: clean to overdriven


class BeatTrack(NamedTuple):
    """A recording or a rendering, with its beats. It has none if it has no pulse."""

    name: str
    sound: PowerSpectra
    drums: PowerSpectra | None  # if they are apart from the rest
    beats: Beats


class MusicFile(NamedTuple):
    """An audio or MIDI file, and the file of its beats. A MIDI file need not have one."""

    path: Path
    beats: Path | None


def matches(path: Path, patterns: Iterable[str]) -> bool:
    """Tell whether the end of `path` matches any of the glob `patterns`."""
    return any(path.match(pattern) for pattern in patterns)


def list_files(folders: str, left_out: Sequence[str]) -> list[Path]:
    """List the files under `folders`, which are joined by commas, but for those that match `left_out`.

    Raises:
        SonoformError: A folder does not exist.
    """
    files = []
    for folder in map(Path, filter(None, folders.split(","))):
        if not folder.is_dir():
            raise SonoformError(f"{folder}: no such folder")
        files += [path for path in files_under(folder) if not matches(path, left_out)]
    return files


def audio_among(files: Iterable[Path]) -> list[Path]:
    """Return those of `files` that are audio."""
    return [path for path in files if path.suffix.lower() in AUDIO_SUFFIXES]


def find_recordings(files: Sequence[Path]) -> list[MusicFile]:
    """Pair each `song.wav` among `files`, and each stem such as `song.backing.wav`, with `song.beats`."""
    recordings = []
    for path in audio_among(files):
        candidates = (path.with_suffix(".beats"), path.with_name(f"{Path(path.stem).stem}.beats"))
        if beats := next((candidate for candidate in candidates if candidate.is_file()), None):
            recordings.append(MusicFile(path, beats))
    return recordings


def find_midi(files: Sequence[Path]) -> list[MusicFile]:
    """Pair each MIDI file among `files` with a `.beats` file beside it, or with RWC's table of its name."""
    tables = {path.stem: path for path in files if path.suffix == ".csv" and path.stem.startswith("RWC_")}
    found = []
    for path in files:
        if path.suffix.lower() in MIDI_SUFFIXES:
            beside = path.with_suffix(".beats")
            found.append(MusicFile(path, beside if beside.is_file() else tables.get(path.stem)))
    return found


def read_recording(recording: MusicFile, trust_bars: bool) -> BeatTrack:
    """Analyse a `recording`. Unless `trust_bars`, its beats' positions are taken as unknown."""
    assert recording.beats
    beats = read_beats(recording.beats)
    if not trust_bars:
        beats = Beats(beats.times, np.full_like(beats.positions, UNKNOWN))
    return BeatTrack(recording.path.stem, read_spectra([recording.path])[0], None, beats)


def read_clips(paths: Sequence[Path]) -> dict[str, list[PowerSpectra]]:
    """Analyse an even sample of the clips at `paths`, and group them by the name of their folder."""
    folders = defaultdict(list)
    for path in paths:
        folders[path.parent].append(path)
    clips: dict[str, list[PowerSpectra]] = defaultdict(list)
    for folder, files in tqdm(folders.items(), "Clips", unit="folder", delay=2, mininterval=1):
        count = min(len(files), math.ceil(CLIP_COUNT_FACTOR * math.sqrt(len(files))))
        clips[folder.name] += read_spectra([files[len(files) * n // count] for n in range(count)])
    return dict(clips)


def render_pieces(
    midi: Sequence[MusicFile], takes: int, composed: int, fonts: Sequence[str]
) -> list[BeatTrack]:
    """Render excerpts of MIDI files and composed pieces. They are the same in every run, and cached.

    Args:
        midi: The files. Those whose bars cannot be trusted are passed over.
        takes: Excerpts of each. The first is played with the first font, and so on.
        composed: How many pieces to compose. Each is named after its style.
        fonts: Paths of SoundFonts.
    """
    by_font: dict[Path, list[tuple[str, Score]]] = {Path(font): [] for font in fonts}
    for number, annotated in enumerate(midi):
        if score := cached_score(annotated):
            rng = np.random.default_rng([0, number])
            for font in islice(cycle(by_font), takes):
                by_font[font].append((annotated.path.stem, excerpt(score, EXCERPT_SECONDS, rng)))
    for number, font in enumerate(islice(cycle(by_font), composed)):
        rng = np.random.default_rng([1, number])
        make = list(COMPOSERS)[draw(list(COMPOSERS.values()), rng)]
        name = draw_style(rng) if make is compose else make.__name__
        score = compose(EXCERPT_SECONDS, rng, name) if make is compose else make(EXCERPT_SECONDS, rng)
        by_font[font].append((name, score))
    return _render(by_font)


def render_free_time(count: int, font: str) -> list[BeatTrack]:
    """Render `count` improvisations with no pulse in a `font`. None of them is among `render_pieces`."""
    scores = [improvise(EXCERPT_SECONDS, np.random.default_rng([2, number])) for number in range(count)]
    return _render({Path(font): [(f"free-time-{number}", score) for number, score in enumerate(scores)]})


def _render(by_font: dict[Path, list[tuple[str, Score]]]) -> list[BeatTrack]:
    """Play the named scores of each font."""
    batches = [
        (font, played[start : start + EXCERPTS_AT_ONCE])
        for font, played in by_font.items()
        for start in range(0, len(played), EXCERPTS_AT_ONCE)
    ]
    pieces = []
    for font, played in tqdm(batches, "Rendering", delay=2, mininterval=1):
        stems = render_stems([score for _, score in played], EXCERPT_SECONDS, font)
        for (name, score), (drums, others) in zip(played, stems, strict=True):
            pieces.append(BeatTrack(name, others, drums, score.beats))
    return pieces


def cached_score(midi: MusicFile) -> Score | None:
    """`read_score`, which is slow. A file that cannot be read gives a warning: any collection has a few."""
    annotation = read_beats(midi.beats) if midi.beats else None

    def write(draft: Path) -> None:
        score = read_score(midi.path, annotation)
        np.savez(draft, *((score.times, score.events, *score.beats) if score else ()))

    key = digest([file_digest(path) for path in midi if path], READER_VERSION)
    try:
        with open_arrays(cached_file(f"beats/{key}.npz", write)) as file:
            arrays = list(file.values())
    except SonoformError as error:
        warnings.warn(f"{error}; it is left out", stacklevel=1)
        return None
    return Score(arrays[0], arrays[1], Beats(*arrays[2:])) if arrays else None


def read_spectra(paths: Sequence[Path]) -> list[PowerSpectra]:
    """Analyse the audio files at `paths`, unless the cache has this very list."""
    key = [file_digest(path) for path in paths]
    return _cached(key, lambda: (read_mono(path, RATE) for path in paths))


def render_stems(
    scores: Sequence[Score], seconds: int, font: Path
) -> list[tuple[PowerSpectra, PowerSpectra]]:
    """Play scores with FluidSynth, unless the cache has them.

    Args:
        scores: What to play.
        seconds: How much of each.
        font: The SoundFont.

    Returns:
        For each score its drums, and all its other instruments.

    Raises:
        SonoformError: FluidSynth or the font is missing, or the font cannot be played.
    """
    content = hashlib.sha256()
    for score in scores:
        content.update(to_ticks(score.times).tobytes() + score.events.astype(np.uint8).tobytes())
    key = [content.hexdigest(), seconds, font_digest(font), OPTIONS, DRIVES]
    sounds = _cached(key, lambda: _play_stems(scores, seconds, font))
    return list(zip(sounds[::2], sounds[1::2], strict=True))


def _cached(key: object, make_audio: Callable[[], Iterable[np.ndarray]]) -> list[PowerSpectra]:
    def write(draft: Path) -> None:
        tensors = {}
        for number, samples in enumerate(make_audio()):
            sound = power_spectra(samples)
            tensors[f"{number}.mel"] = sound.mel
            tensors[f"{number}.pitch"] = sound.pitch
        save_file(tensors, draft)

    tensors = load_file(cached_file(f"beats/{digest(key, SPECTRA_VERSION)}.safetensors", write))
    return [PowerSpectra(tensors[f"{n}.mel"], tensors[f"{n}.pitch"]) for n in range(len(tensors) // 2)]


def _play_stems(scores: Sequence[Score], seconds: int, font: Path) -> Iterable[np.ndarray]:
    """Yield each score's drums and then its other instruments, as mono audio."""
    stems = [score.only(stem) for score in scores for stem in (score.is_drum, ~score.is_drum)]
    for number, samples in enumerate(play_scores(stems, seconds, font)):
        level = float(samples.std())
        if number % 2 and level > AUDIBLE:
            # Clipping fills the gaps between partials, as amplifiers and limiters do.
            samples = np.tanh(samples * (DRIVES[number // 2 % len(DRIVES)] / level))
        yield samples
