"""Each song's features, from a built-in front end, a user's, or files of embeddings. They are cached."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly
from tqdm import tqdm

from sonoform.datamodules.cache import cached_file, user_code_digest
from sonoform.datamodules.songs.corpus import Song, mono_blocks, normal_form
from sonoform.datamodules.songs.sources.billboard import read_chroma
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest, load_array, open_arrays
from sonoform.models.choices import Choice, as_recipe, named_class, with_defaults
from sonoform.models.class_paths import Spec, class_paths
from sonoform.models.files import model_path
from sonoform.sections.beats.grid import NO_GRID, Grid
from sonoform.sections.beats.tracker import track_beats
from sonoform.sections.features.beat_sync import beat_features
from sonoform.sections.features.form import CHROMA, FORM_COLUMNS, VOICE, form_features, mel_features
from sonoform.sections.features.frames import average_frames, frame_count, on_grid
from sonoform.sections.features.front_ends import (
    COLUMNS,
    Description,
    FrontEnd,
    build_front_end,
    compute_frames,
    hub_encoder_spec,
    read_embeddings,
)
from sonoform.sections.features.spectra import RATE, Spectra, compute_spectra
from sonoform.sections.labels import FIRST_DETECTOR, LATEST_DETECTOR
from sonoform.sections.voice.detector import Detection, detect_voice
from sonoform.threads import worker_pool

Features = Mapping[str, np.ndarray]
FEATURES_VERSION = 3  # raise it with any change to a song's features, so that cached ones are computed again
CHROMA_STEP = 0.5  # seconds; Billboard has no audio in which to find beats
GRID_PREFIX = "grid."
DETECTION_PREFIX = "detection."


@cache
def recipe_digest() -> str:
    """Hash `FEATURES_VERSION` and the shipped weights that the features depend on."""
    weights = [file_digest(model_path(None, task)) for task in ("voice", "beats")]
    return digest(FEATURES_VERSION, weights)


def _from_audio(spectra: Spectra) -> dict[str, np.ndarray]:
    grid = track_beats(spectra)
    beats = beat_features(spectra, grid)
    detection = detect_voice(spectra)
    return {
        "form": form_features(spectra, detection.voice_probabilities),
        "mel": mel_features(spectra),
        **{DETECTION_PREFIX + name: column for name, column in detection._asdict().items()},
        "duration": np.array(spectra.duration),
        "beats": beats.times,
        "chroma": beats.chroma,
        "mfcc": beats.mfcc,
        **_grid_arrays(grid),
    }


def _from_chroma(path: Path) -> dict[str, np.ndarray]:
    chroma, hop = read_chroma(path)
    duration = len(chroma) * hop
    form = np.zeros((frame_count(duration), FORM_COLUMNS), np.float32)
    form[:, CHROMA] = on_grid(chroma, hop, duration)

    steps = max(1, round(duration / CHROMA_STEP))
    times = np.linspace(0, duration, steps + 1)
    by_step = np.sqrt(average_frames(chroma, times / hop).clip(min=0))
    bass, treble = np.hsplit(by_step, 2)
    features = {"form": form, "duration": np.array(duration), "beats": times, "chroma": treble, "mfcc": bass}
    return features | _grid_arrays(NO_GRID)


def _grid_arrays(grid: Grid) -> dict[str, np.ndarray]:
    return {GRID_PREFIX + name: column for name, column in grid._asdict().items()}


def _cached(song: Song) -> Path:
    def write(draft: Path) -> None:
        if isinstance(song.sound, Path):
            arrays = _from_chroma(song.sound)
        else:
            arrays = _from_audio(compute_spectra(song.sound()))
        np.savez(draft, allow_pickle=False, **arrays)

    return cached_file(f"features/{digest(song.content, recipe_digest())}.npz", write)


def load_features(song: Song) -> Features:
    """Return a song's features, from the cache if they are there.

    Returns:
        "form" and "mel", each (frames, columns), of which Billboard has only the first; "duration" in
        seconds; and for the HHSMM "beats", the times of their edges, with a row of "chroma" and of "mfcc"
        for each.
    """
    with open_arrays(_cached(song)) as file:
        return dict(file)


def song_duration(song: Song) -> float:
    """Return how long a song's sound lasts, in seconds."""
    with open_arrays(_cached(song)) as file:
        return float(file["duration"])


def song_grid(song: Song) -> Grid:
    """Return the beats and bars that were tracked in a song. A Billboard song has none."""
    with open_arrays(_cached(song)) as file:
        return Grid._make(file[GRID_PREFIX + name] for name in Grid._fields)


def song_detection(song: Song) -> Detection | None:
    """Return the voice detector's output for a song, or None if its data set has no audio."""
    if isinstance(song.sound, Path):
        return None
    with open_arrays(_cached(song)) as file:
        return Detection._make(file[DETECTION_PREFIX + name] for name in Detection._fields)


def prepare_features(songs: Sequence[Song], prepare: Callable[[Song], object] = _cached) -> None:
    """Fill the cache for all of `songs`, on every core. `prepare` does it for one."""
    with worker_pool() as pool:
        for _ in tqdm(pool.map(prepare, songs), "Features", len(songs), unit="song", delay=2, mininterval=1):
            pass


# A user's front end may be a large network, and need not be safe for threads.
_front_end_lock = threading.Lock()


class OurFrames:
    """The front end of this `name`: "form" or "mel". The former has the output of this voice `detector`."""

    def __init__(self, name: str, detector: int = LATEST_DETECTOR) -> None:
        self.name = name
        self.detector = detector

    def __call__(self, song: Song) -> np.ndarray:
        """Return the song's (frames, columns)."""
        if isinstance(song.sound, Path) and self.name != "form":
            raise SonoformError(f"the {self.name} front end needs audio, and Billboard has only chroma")
        frames = load_features(song)[self.name]
        if self.name == "form" and self.detector == FIRST_DETECTOR and not isinstance(song.sound, Path):
            frames[:, VOICE] = 2 * _first_detectors_output(song)[: len(frames)] - 1
        return frames


def _first_detectors_output(song: Song) -> np.ndarray:
    """(frames,) probabilities of singing, for the models that were trained on the first voice detector."""
    from sonoform.legacy.voice_detector import voice_probabilities

    def write(draft: Path) -> None:
        assert callable(song.sound)
        np.save(draft, voice_probabilities(compute_spectra(song.sound()).mel))

    return load_array(
        cached_file(f"features/{digest(song.content, recipe_digest(), FIRST_DETECTOR)}.npy", write)
    )


class ComputedFrames:
    """A user's front end, by its `spec`. Its frames are cached by the song, the spec and the user's code."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.recipe = digest(spec, user_code_digest(class_paths(spec)), recipe_digest())

    @cached_property
    def front_end(self) -> FrontEnd:
        """The front end itself, which is not built if the cache has every song."""
        return build_front_end(self.spec)

    def __call__(self, song: Song) -> np.ndarray:
        """Return the song's (frames, columns)."""

        def write(draft: Path) -> None:
            with _front_end_lock:
                samples = _samples(song, self.front_end.sample_rate)
                np.save(draft, compute_frames(self.front_end, samples))

        return load_array(cached_file(f"features/{digest(song.content, self.recipe)}.npy", write))


def _samples(song: Song, rate: int) -> np.ndarray:
    if isinstance(song.sound, Path):
        raise SonoformError("this front end needs audio, and Billboard has only chroma")
    if song.file:
        return np.concatenate(list(mono_blocks(song.file(), rate)))
    return resample_poly(np.concatenate(list(song.sound())), rate, RATE).astype(np.float32)


class StoredFrames:
    """Embeddings that were computed beforehand.

    Args:
        folder: Holds `<song id>.npy` for each song, of shape (rows, columns).
        frame_rate: Their rows a second.
    """

    def __init__(self, folder: Path, frame_rate: float) -> None:
        if not folder.is_dir():
            raise SonoformError(f"{folder}: no such folder of embeddings")
        if frame_rate <= 0:
            raise SonoformError(f"the frame rate must be above 0, not {frame_rate:g}")
        self.folder = folder
        self.frame_rate = frame_rate
        self.files = {
            normal_form(path.relative_to(folder).as_posix()): path for path in folder.rglob("*.npy")
        }

    def path(self, song: Song) -> Path:
        """Return the song's file."""
        name = f"{song.id}.npy"
        if normal_form(name) not in self.files:
            raise SonoformError(f"{self.folder / name}: no such file; every song needs its embeddings")
        return self.files[normal_form(name)]

    def content(self, song: Song) -> str:
        """Hash the song's file."""
        return file_digest(self.path(song))

    def __call__(self, song: Song) -> np.ndarray:
        """Return the song's (frames, columns)."""
        return read_embeddings(self.path(song), self.frame_rate, song_duration(song))


Frames = OurFrames | ComputedFrames | StoredFrames


def choose_frames(
    front_end: Choice | None, embeddings: str | None, frame_rate: float | None
) -> tuple[Description, Frames]:
    """Choose what a labeler is trained on.

    Args:
        front_end: "form", "mel", an encoder on the hub or in a folder, a user's class, or None.
        embeddings: A folder of `.npy` files to read in place of computed features, or None.
        frame_rate: The rows a second of those files.

    Returns:
        How a model file will describe the front end, and what gives each song's frames.
    """
    if (embeddings is None) != (frame_rate is None):
        raise SonoformError(
            "data.embeddings and data.frame_rate go together: a folder, and its rows a second"
        )
    stored = None
    if embeddings is not None and frame_rate is not None:
        stored = StoredFrames(Path(embeddings).expanduser(), frame_rate)

    if front_end is None:
        return ({"frame_rate": frame_rate}, stored) if stored else ("form", OurFrames("form"))
    if isinstance(front_end, str) and front_end in COLUMNS:
        if stored:
            raise SonoformError(
                f"data.embeddings takes the place of the {front_end} front end; give only one"
            )
        return front_end, OurFrames(front_end)
    named = named_class(front_end)
    if isinstance(named, str) and ("/" in named or Path(named).is_dir()):
        settings = front_end.get("init_args", {}) if isinstance(front_end, dict) else {}
        front_end = hub_encoder_spec(named, settings)
    elif named is None or (isinstance(named, str) and "." not in named):
        raise SonoformError(
            "data.front_end must be form or mel, which take no settings, an encoder on the hub such as "
            "openai/whisper-tiny, or MODULE.CLASS"
        )
    spec = with_defaults(as_recipe(front_end), "data.front_end", positional=0).spec
    if stored:
        return spec | {"frame_rate": frame_rate}, stored
    return spec, ComputedFrames(spec)
