"""Each song's features, computed once and cached by its content and by the code that computes them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from sonoform.audio import reading
from sonoform.datamodules.cache import cached_file
from sonoform.datamodules.songs.corpus import Song
from sonoform.datamodules.songs.sources import billboard
from sonoform.files import digest, file_digest
from sonoform.sections import beats, features, spectra, voice
from sonoform.weights import model_path

Features = Mapping[str, np.ndarray]
CHROMA_STEP = 0.5  # seconds; Billboard has no audio in which to find beats


@cache
def _recipe() -> str:
    modules = (reading, spectra, features, voice, beats, billboard)
    files = [Path(__file__), model_path(None, "voice"), *(Path(str(module.__file__)) for module in modules)]
    return digest([file_digest(path) for path in files])


def _from_audio(sound: spectra.Spectra) -> dict[str, np.ndarray]:
    beat = beats.beat_features(sound)
    frames = {name: front_end(sound) for name, front_end in features.FRONT_ENDS.items()}
    return frames | {
        "duration": np.array(sound.duration),
        "beats": beat.times,
        "chroma": beat.chroma,
        "mfcc": beat.mfcc,
    }


def _from_chroma(path: Path) -> dict[str, np.ndarray]:
    chroma, hop = billboard.read_chroma(path)
    duration = len(chroma) * hop
    form = np.zeros((features.frame_count(duration), features.FORM_COLUMNS), np.float32)
    form[:, features.CHROMA] = features.on_grid(chroma, hop, duration)
    times = np.linspace(0, duration, max(1, round(duration / CHROMA_STEP)) + 1)
    bass, treble = np.hsplit(np.sqrt(features.average_frames(chroma, times / hop).clip(0)), 2)
    return {"form": form, "duration": np.array(duration), "beats": times, "chroma": treble, "mfcc": bass}


def _cached(song: Song) -> Path:
    def write(draft: Path) -> None:
        sound = song.sound
        arrays = (
            _from_chroma(sound) if isinstance(sound, Path) else _from_audio(spectra.compute_spectra(sound()))
        )
        np.savez(draft, allow_pickle=False, **arrays)

    return cached_file(f"features/{digest(song.content, _recipe())}.npz", write)


def load_features(song: Song) -> Features:
    """Each front end's frames, the `duration`, and for the HHSMM `beats`, `chroma` and `mfcc`."""
    with np.load(_cached(song)) as file:
        return dict(file)


def prepare_features(songs: Sequence[Song]) -> None:
    """Fill the cache, on every core."""
    threads = torch.get_num_threads()
    with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        list(tqdm(pool.map(_cached, songs), "Features", len(songs), unit="song", delay=2, mininterval=1))
    torch.set_num_threads(threads)
