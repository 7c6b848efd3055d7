"""The beat tracker's data."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, default_collate

from sonoform.datamodules.augment.spectrogram import PowerSpectra
from sonoform.datamodules.beats import sources
from sonoform.datamodules.beats.annotations import NO_BEATS
from sonoform.datamodules.beats.mixing import (
    PITCH_STEP,
    TEMPO_RANGE,
    BeatBatch,
    BeatSampler,
    opening,
    plain_mix,
    with_targets,
)
from sonoform.datamodules.beats.sources import BeatTrack, matches, read_spectra
from sonoform.datamodules.fluidsynth import SOUND_FONT
from sonoform.datamodules.loading import (
    RandomExamples,
    evaluation_loader,
    loader_workers,
    run_seed,
    training_loader,
)
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest

HOLD_OUT_EVERY = 5  # recordings, if no patterns say which
# Validation recordings are also scored at these speeds, to reveal a bias to half or double tempo.
OTHER_SPEEDS = (0.65, 0.8, 1.25, 1.5)
COMPOSED_PER_FREE_TIME = 60  # composed pieces for each validation piece in free time


class BeatData(LightningDataModule):
    """Recordings with annotated beats, rendered MIDI, and sound with no pulse.

    Patterns are globs that match the end of a path, such as `azali-*` or `rain/*`.

    Args:
        root: Folders, joined by commas, of audio files with a `.beats` file beside each, and of MIDI files.
        voices: Folders of unaccompanied singing, which is mixed over the music.
        noises: Folders of sound with no pulse, with a subfolder for each kind.
        held_out: Patterns of the recordings, MIDI files and noises that are held out for validation. By
            default every fifth recording.
        left_out: Patterns of files that are not used at all.
        doubtful_bars: Patterns of recordings whose beats are used, but not their positions in the bar.
        repeats: How many times as often to draw the recordings of each pattern, or each composed style.
        fonts: The SoundFonts that play MIDI, in turn.
        takes: How many excerpts of each MIDI file are rendered.
        composed: How many pieces are made up and rendered.
        recording_share: The share of the examples of music that come from recordings.
        noise_share: The share of examples that have no pulse. As many again are interrupted by noise.
        epoch_size: Examples in an epoch, of 20 s each.
        batch_size: Examples in a step.
        workers: Mixing processes. By default none, or with a GPU one for each core but one, up to 12.
        seed: Of the examples. By default the run's.

    Attributes:
        validation: The held-out pieces by kind: "recordings", the same "at other speeds", "renderings",
            music in "free time", and "noises", which has one piece for each subfolder.
    """

    source = "music"

    def __init__(
        self,
        root: str,
        voices: str = "",
        noises: str = "",
        held_out: Sequence[str] = (),
        left_out: Sequence[str] = (),
        doubtful_bars: Sequence[str] = (),
        repeats: Mapping[str, int] | None = None,
        fonts: Sequence[str] = (str(SOUND_FONT),),
        takes: int = 2,
        composed: int = 420,
        recording_share: float = 0.22,
        noise_share: float = 0.06,
        epoch_size: int = 6000,
        batch_size: int = 12,
        workers: int | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if min(epoch_size, batch_size, len(fonts)) < 1 or min(takes, composed) < 0:
            raise SonoformError("data: sizes must be 1 or more, counts 0 or more, and there must be a font")
        if not (0 <= recording_share <= 1 and 0 <= noise_share <= 1):
            raise SonoformError("data: shares must be from 0 to 1")
        self.held_out = held_out
        self.doubtful_bars = doubtful_bars
        self.repeats = repeats or {}
        self.fonts = fonts
        self.takes = takes
        self.composed = composed
        self.recording_share = recording_share
        self.noise_share = noise_share
        self.epoch_size = epoch_size
        self.batch_size = batch_size
        self.workers = loader_workers(workers)
        self.seed = run_seed(seed)

        files = partial(sources.list_files, left_out=left_out)
        music = files(root)
        self.recordings = sources.find_recordings(music)
        self.midi = sources.find_midi(music)
        self.voices = sources.audio_among(files(voices))
        self.noises = sources.audio_among(files(noises))
        self.held_out_beats = self._choose_held_out(root)
        self.validation: dict[str, list[BeatTrack]] = {}

    def fingerprint(self) -> str:
        """Return a digest of every file that is used."""
        annotated = [path for pair in self.recordings + self.midi for path in pair if path]
        return digest([(path.name, file_digest(path)) for path in annotated + self.voices + self.noises])

    def setup(self, stage: str) -> None:
        """Analyse and render whatever the cache lacks. Processes that share a cache take turns at it."""
        if not self.validation:
            self.validation = self._read_validation()
        if stage == "fit" and not hasattr(self, "sampler"):
            self.sampler = self._read_training()

    def train_dataloader(self) -> DataLoader:
        """Return batches of `BeatBatch`."""
        examples = RandomExamples(partial(_draw_example, self.sampler), self.epoch_size, self.seed)
        return training_loader(
            examples, self.trainer, self.seed, batch_size=self.batch_size, num_workers=self.workers
        )

    def val_dataloader(self) -> DataLoader:
        """Return the pieces of `validation`, one at a time: each whole, and its opening as a `BeatBatch`."""
        pieces = [piece for kind in self.validation.values() for piece in kind]
        return evaluation_loader(pieces, self.trainer, batch_size=None, collate_fn=_with_opening)

    def test_dataloader(self) -> DataLoader:
        """Return the same as `val_dataloader`."""
        return self.val_dataloader()

    def _choose_held_out(self, root: str) -> set[Path | None]:
        """The `.beats` files of the validation recordings. A piece's stems go with it."""
        if not self.recordings:
            raise SonoformError(
                f"{root}: no audio file with a .beats file beside it, so nothing can validate"
            )
        every = list(dict.fromkeys(beats for _, beats in self.recordings))
        chosen = set(every[::HOLD_OUT_EVERY])
        if self.held_out:
            chosen = {beats for path, beats in self.recordings if matches(path, self.held_out)}
        if not chosen:
            raise SonoformError(f"{root}: no recording matches data.held_out")
        if len(chosen) == len(every) and not self.composed and not (self.midi and self.takes):
            raise SonoformError(f"{root}: every recording is held out, so there is no music to train on")
        return chosen

    def _read(self, recording: sources.MusicFile) -> BeatTrack:
        return sources.read_recording(recording, trust_bars=not matches(recording.path, self.doubtful_bars))

    def _read_validation(self) -> dict[str, list[BeatTrack]]:
        recordings = []
        for recording in self.recordings:
            is_full_mix = recording.path.with_suffix(".beats") == recording.beats
            if recording.beats in self.held_out_beats and is_full_mix:
                recordings.append(self._read(recording))
        stretched = [
            plain_mix(piece, speed)
            for piece in recordings
            for speed in OTHER_SPEEDS
            if TEMPO_RANGE[0] <= speed * piece.beats.bpm <= TEMPO_RANGE[1]
        ]
        files = [each for each in self.midi if matches(each.path, self.held_out)]
        renderings = sources.render_pieces(files, self.takes, 0, self.fonts)
        free_time = sources.render_free_time(self.composed // COMPOSED_PER_FREE_TIME, self.fonts[0])
        noises = sources.read_clips([path for path in self.noises if matches(path, self.held_out)])
        return {
            "recordings": recordings,
            "at other speeds": stretched,
            "renderings": [plain_mix(piece) for piece in renderings],
            "free time": [plain_mix(piece) for piece in free_time],
            "noises": [BeatTrack(kind, _joined(clips), None, NO_BEATS) for kind, clips in noises.items()],
        }

    def _read_training(self) -> BeatSampler:
        recordings = []
        for recording in self.recordings:
            if recording.beats not in self.held_out_beats:
                counts = [count for pattern, count in self.repeats.items() if recording.path.match(pattern)]
                recordings += [self._read(recording)] * max(counts, default=1)
        files = [each for each in self.midi if not matches(each.path, self.held_out)]
        renderings = sources.render_pieces(files, self.takes, self.composed, self.fonts)
        renderings = [piece for piece in renderings for _ in range(self.repeats.get(piece.name, 1))]
        if not recordings and not renderings:
            raise SonoformError("there is no music to train on: no MIDI file keeps to its own bars")
        voices = read_spectra(self.voices) if self.voices else []
        noises = sources.read_clips([path for path in self.noises if not matches(path, self.held_out)])
        return BeatSampler(
            recordings, renderings, voices, [*noises.values()], self.recording_share, self.noise_share
        )


def _with_opening(piece: BeatTrack) -> tuple[BeatTrack, BeatBatch]:
    return piece, default_collate([with_targets(opening(piece), np.random.default_rng(0))])


def _draw_example(sampler: BeatSampler, rng: np.random.Generator) -> BeatBatch:
    return with_targets(sampler(rng), rng)


def _joined(clips: Sequence[PowerSpectra]) -> PowerSpectra:
    pitch = torch.cat([clip.pitch[:-1] for clip in clips] + [clips[-1].pitch[-1:]])
    mel = torch.cat([clip.mel[: (len(clip.pitch) - 1) * PITCH_STEP] for clip in clips] + [clips[-1].mel[-1:]])
    return PowerSpectra(mel, pitch)
