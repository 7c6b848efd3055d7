"""From audio to a song's sections."""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from sonoform.audio import stream_array, to_mono
from sonoform.classes import class_paths
from sonoform.results import Section, SongForm
from sonoform.sections.features import FRONT_ENDS
from sonoform.sections.front_ends import FrontEnd, build_front_end, compute_frames, front_end_spec
from sonoform.sections.grid import Grid
from sonoform.sections.model import SectionModel
from sonoform.sections.spectra import RATE, Spectra, compute_spectra
from sonoform.sections.tracker import track_beats


class SectionFinder:
    """Finds a song's beats, bars and sections. Threads may share one.

    Args:
        model: A model file, a run folder, or None for the shipped model.
        method: "joint" uses that model. "hhsmm" uses no section model, and labels sections by letter.
        trust: The class paths that the user has named. A model that needs any other code is refused.

    Attributes:
        rate: The sample rate that it wants, in hertz.
        labels: The labels that it can give.
    """

    def __init__(
        self, model: str | Path | None = None, method: str = "joint", trust: Collection[str] = ()
    ) -> None:
        self.model = SectionModel.load(model, trust) if method == "joint" else None
        self.labels = self.model.labels if self.model else []
        self.front_end: FrontEnd | None = None
        if self.model and isinstance(self.model.front_end, dict):
            others = set(trust) - set(class_paths(self.model.network_spec))
            self.front_end = build_front_end(front_end_spec(self.model.front_end, others))
        self.rate = self.front_end.sample_rate if self.front_end else RATE

    def __call__(self, blocks: Iterable[np.ndarray], bpm: float | None = None) -> SongForm:
        """Analyse a song.

        Args:
            blocks: Its sound, as (channels, samples) at `rate`.
            bpm: About its tempo, if that is known.
        """
        mono = map(to_mono, blocks)
        if self.model and self.front_end:
            return _with_own_front_end(self.model, self.front_end, np.concatenate(list(mono)), bpm)

        spectra = compute_spectra(mono)
        if spectra.silent:
            return _silence(spectra.duration)
        grid = track_beats(spectra, bpm)
        if self.model:
            frames = FRONT_ENDS[str(self.model.front_end)](spectra)
            sections = self.model.decode(self.model.listen(frames), spectra.duration, grid=grid)
        else:
            sections = _lettered_sections(spectra, grid)
        return _song_form(spectra.duration, sections, grid)


def _silence(duration: float) -> SongForm:
    return SongForm(None, duration, (Section(0.0, duration, "silence", "A", 1.0),))


def _song_form(duration: float, sections: list[Section], grid: Grid) -> SongForm:
    beats = tuple(grid.times.tolist())
    downbeats = tuple(grid.downbeats.tolist())
    return SongForm(None, duration, tuple(sections), bpm=grid.bpm, beats=beats, downbeats=downbeats)


def _with_own_front_end(
    model: SectionModel, front_end: FrontEnd, samples: np.ndarray, bpm: float | None
) -> SongForm:
    duration = len(samples) / front_end.sample_rate
    if not samples.any():
        return _silence(duration)
    spectra = compute_spectra(map(to_mono, stream_array(samples, front_end.sample_rate, RATE)))
    grid = track_beats(spectra, bpm)
    frames = compute_frames(front_end, samples)
    return _song_form(duration, model.decode(model.listen(frames), duration, grid=grid), grid)


def _lettered_sections(spectra: Spectra, grid: Grid) -> list[Section]:
    # Imported here, because the default method needs none of these kernels.
    from sonoform.inference.hhsmm.model import fit_hhsmm
    from sonoform.sections.beats import beat_features
    from sonoform.sections.published import timed

    beats = beat_features(spectra, grid)
    return timed(fit_hhsmm(beats.chroma, beats.mfcc), beats.times)
