"""From audio to a song's sections."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from sonoform.audio import stream_array, to_mono
from sonoform.errors import SonoformError
from sonoform.models.class_paths import class_paths
from sonoform.results import Frames, Section, SongForm
from sonoform.sections.beats.grid import Grid
from sonoform.sections.beats.network import Activations
from sonoform.sections.beats.tracker import BeatTracker, shipped_tracker
from sonoform.sections.features.form import form_features, mel_features
from sonoform.sections.features.frames import HOP, sigmoid
from sonoform.sections.features.front_ends import FrontEnd, build_front_end, compute_frames, front_end_spec
from sonoform.sections.features.spectra import MEL_HOP, PITCH_HOP, RATE, Spectra, compute_spectra
from sonoform.sections.labels import FIRST_DETECTOR, NON_MUSIC, SILENCE
from sonoform.sections.model import SectionModel
from sonoform.sections.voice.detector import Detection, detect_voice, load_detector
from sonoform.sections.voice.music_detection import (
    Region,
    beats_of_music,
    find_regions,
    sections_by_region,
)


class SectionFinder:
    """Finds a song's beats, bars and sections. Threads may share one.

    Args:
        model: A model file, a run folder, or None for the shipped model.
        method: "joint" uses that model. "hhsmm" uses no section model, and labels sections by letter.
        trust: The class paths that the user has named. A model that needs any other code is refused.
        beat_tracker: A model file or a run folder, or None for the shipped tracker.
        voice_detector: Likewise.

    Attributes:
        rate: The sample rate of its input, in hertz.
        labels: The labels of its model.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        method: str = "joint",
        trust: Collection[str] = (),
        beat_tracker: str | Path | None = None,
        voice_detector: str | Path | None = None,
    ) -> None:
        self.model = SectionModel.load(model, trust) if method == "joint" else None
        if voice_detector and self.model and self.model.detector == FIRST_DETECTOR:
            raise SonoformError(f"{model}: a model from 0.2.0 or earlier reads only its own voice detector")
        self.tracker = BeatTracker.load(beat_tracker) if beat_tracker else shipped_tracker()
        self.detector = load_detector(voice_detector) if voice_detector else None
        self.labels = self.model.labels if self.model else []
        self.front_end: FrontEnd | None = None
        if self.model and isinstance(self.model.front_end, dict):
            others = set(trust) - set(class_paths(self.model.network_spec))
            self.front_end = build_front_end(front_end_spec(self.model.front_end, others))
        self.rate = self.front_end.sample_rate if self.front_end else RATE

    def __call__(
        self, blocks: Iterable[np.ndarray], bpm: float | None = None, frames: bool = False
    ) -> SongForm:
        """Analyse a song.

        Args:
            blocks: Its sound, as (channels, samples) at `rate`.
            bpm: Its approximate tempo, if known.
            frames: Whether the result is to have the networks' outputs.
        """
        spectra, samples = self._read(blocks)
        duration = spectra.duration
        silence = SongForm(None, duration, (Section(0.0, duration, SILENCE, "A", 1.0),))
        if spectra.silent and not frames:
            return silence

        detection = self._detect_voice(spectra)
        if not self.model:
            assert detection
            grid = self.tracker(spectra.mel, spectra.pitch, bpm)
            return _song_form(*_with_hhsmm(spectra, grid, detection), duration)

        features = self._features(self.model, spectra, samples, detection)
        mel, pitch, is_silent = spectra.mel, spectra.pitch, spectra.silent
        # The spectrograms are most of a long recording's memory, so each is freed after its last use.
        del spectra, samples
        activations = self.tracker.predict_frames(mel)
        del mel
        grid = self.tracker.decode(activations, pitch, bpm)

        form = silence
        if not is_silent:
            form = _song_form(*self.model.analyse(features, duration, grid, detection), duration)
        return replace(form, frames=_frames(self.model, features, activations, grid)) if frames else form

    def _read(self, blocks: Iterable[np.ndarray]) -> tuple[Spectra, np.ndarray | None]:
        """A recording's spectrograms, and its mono samples if a front end of the user's needs them."""
        mono = map(to_mono, blocks)
        if not self.front_end:
            return compute_spectra(mono), None
        samples = np.concatenate(list(mono))
        spectra = compute_spectra(map(to_mono, stream_array(samples, self.rate, RATE)))
        # Resampling can change the length by a sample, and with it the number of frames.
        return replace(spectra, duration=len(samples) / self.rate, silent=not samples.any()), samples

    def _detect_voice(self, spectra: Spectra) -> Detection | None:
        is_first_detector = self.model and self.model.detector == FIRST_DETECTOR
        return None if is_first_detector else detect_voice(spectra, self.detector)

    def _features(
        self, model: SectionModel, spectra: Spectra, samples: np.ndarray | None, detection: Detection | None
    ) -> np.ndarray:
        """The frames that a `model` reads. The `samples` are kept only for a front end of the user's."""
        if self.front_end and samples is not None:
            return compute_frames(self.front_end, samples)
        if model.front_end == "mel":
            return mel_features(spectra)
        if detection:
            return form_features(spectra, detection.voice_probabilities)
        from sonoform.legacy.voice_detector import voice_probabilities  # only old models need it

        return form_features(spectra, voice_probabilities(spectra.mel))


def _song_form(sections: list[Section], grid: Grid, duration: float) -> SongForm:
    beats = tuple(grid.times.tolist())
    downbeats = tuple(grid.downbeats.tolist())
    return SongForm(None, duration, tuple(sections), (), grid.bpm, beats, downbeats, grid.metre)


def _frames(model: SectionModel, features: np.ndarray, activations: Activations, grid: Grid) -> Frames:
    """The networks' outputs for the whole recording, with any parts that are not music."""
    log_posteriors, boundary_logits, embeddings = model.predict_frames(features)

    # The downbeat curve is the beat activation, times the nearest beat's probability of being a downbeat.
    beat_times = np.arange(len(activations.beats)) * MEL_HOP / RATE
    nearest = np.searchsorted((grid.times[:-1] + grid.times[1:]) / 2, beat_times)
    is_downbeat = grid.downbeat_probabilities[nearest] if len(grid.times) else 0.0
    return Frames(
        times=(np.arange(len(features)) + 0.5) * HOP,
        labels=model.labels,
        probabilities=np.exp(log_posteriors),
        embeddings=embeddings,
        boundary=sigmoid(boundary_logits),
        beat_times=beat_times,
        beat=activations.beats,
        downbeat=activations.beats * is_downbeat,
    )


def _with_hhsmm(spectra: Spectra, grid: Grid, detection: Detection) -> tuple[list[Section], Grid]:
    # Imported here, because the default method needs none of these kernels.
    from sonoform.inference.hhsmm.model import fit_hhsmm
    from sonoform.sections.features.beat_sync import beat_features
    from sonoform.sections.published import fit_to_sections

    def find_sections(region: Region, duration: float, own_grid: Grid) -> list[Section]:
        beats = beat_features(_excerpt(spectra, region, duration), own_grid)
        return fit_to_sections(fit_hhsmm(beats.chroma, beats.mfcc), beats.times)

    regions = find_regions(detection, grid)
    sections = [
        section if section.label in (NON_MUSIC, SILENCE) else replace(section, label=section.group)
        for section in sections_by_region(regions, spectra.duration, grid, find_sections)
    ]
    return sections, beats_of_music(grid, regions)


def _excerpt(spectra: Spectra, region: Region, duration: float) -> Spectra:
    def rows(hop: int) -> slice:
        in_a_frame = round(HOP * RATE / hop)
        return slice(region.start * in_a_frame, region.end * in_a_frame + 1)

    return Spectra(spectra.mel[rows(MEL_HOP)], spectra.thirds[rows(PITCH_HOP)], duration, silent=False)
