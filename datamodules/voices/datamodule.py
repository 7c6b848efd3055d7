"""The voice detector's data."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from sonoform.datamodules.augment.spectrogram import simulate_recording
from sonoform.datamodules.beats.sources import audio_among, find_midi, list_files, matches, render_pieces
from sonoform.datamodules.fluidsynth import SOUND_FONT
from sonoform.datamodules.loading import (
    RandomExamples,
    evaluation_loader,
    loader_workers,
    run_seed,
    training_loader,
)
from sonoform.datamodules.voices.mixing import VoiceExample, VoiceSampler, as_example
from sonoform.datamodules.voices.stems import (
    BACKING,
    UNKNOWN,
    VOCALS,
    Sources,
    Stem,
    read_groups,
    read_mixes,
    stem_of,
)
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest
from sonoform.sections.features.spectra import MEL_FLOOR


class ValidationRecording(NamedTuple):
    """A whole held-out recording, or a folder's clips in a row."""

    group: str  # under which it is reported
    example: VoiceExample


class VoiceData(LightningDataModule):
    """Singers, music, and sound that is not music, which are mixed anew for every example.

    Folders are joined by commas. Patterns are globs that match the end of a path, such as `rain/*`.

    Args:
        root: Folders of music in which someone may sing, and of MIDI files. `song.vocals.flac` and
            `song.backing.flac` are stems of `song.flac`.
        instrumentals: Folders of music in which nobody sings.
        voices: Folders of unaccompanied singing.
        noises: Folders of sound that is not music, with a subfolder for each kind.
        speech: Patterns of those among `noises` that are speech. Over music it stands in for rap.
        notes: Patterns of those among `noises` that are single notes of instruments. They make solos.
        drums: Patterns of those that are single hits, with a subfolder for each drum. They make beats.
        calls: Names of the subfolders of `noises` that are pitched, such as animals'. They come more often.
        held_out: Patterns of the files that are held out for validation.
        left_out: Patterns of files that are not used at all.
        fonts: The SoundFonts that play MIDI, in turn.
        takes: How many excerpts of each MIDI file are rendered.
        composed: How many MIDI songs are generated and rendered.
        scene_share: The share of the examples that are not music.
        mixtures: How many mixtures of held-out voices and backings are added to the validation set.
        epoch_size: Examples in an epoch, of 8 s each.
        batch_size: Examples in a step.
        workers: Mixing processes. By default none, or with a GPU one for each core but one, up to 12.
        seed: The examples' seed. By default the run's.

    Attributes:
        training: What the examples are mixed from.
        validation: The held-out recordings, and mixtures of them.
    """

    source = "voices"

    def __init__(
        self,
        root: str,
        instrumentals: str = "",
        voices: str = "",
        noises: str = "",
        speech: Sequence[str] = ("speech/*",),
        notes: Sequence[str] = (),
        drums: Sequence[str] = (),
        calls: Sequence[str] = (),
        held_out: Sequence[str] = (),
        left_out: Sequence[str] = (),
        fonts: Sequence[str] = (str(SOUND_FONT),),
        takes: int = 2,
        composed: int = 0,
        scene_share: float = 0.28,
        mixtures: int = 200,
        epoch_size: int = 8000,
        batch_size: int = 16,
        workers: int | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if min(epoch_size, batch_size, len(fonts)) < 1 or min(takes, composed, mixtures) < 0:
            raise SonoformError("data: sizes must be 1 or more, counts 0 or more, and there must be a font")
        if not 0 <= scene_share <= 1:
            raise SonoformError("data.scene_share must be from 0 to 1")
        self.speech = speech
        self.notes = notes
        self.drums = drums
        self.calls = calls
        self.held_out = held_out
        self.fonts = fonts
        self.takes = takes
        self.composed = composed
        self.scene_share = scene_share
        self.mixtures = mixtures
        self.epoch_size = epoch_size
        self.batch_size = batch_size
        self.workers = loader_workers(workers)
        self.seed = run_seed(seed)

        files = partial(list_files, left_out=left_out)
        music = files(root)
        # A library of clips may have a subfolder of music, which is then named in `root` too.
        clips = sorted(set(files(noises)) - set(music))
        self.midi = find_midi(music)
        self.audio = list(map(audio_among, (music, files(instrumentals), files(voices), clips)))
        if not any(matches(path, held_out) for paths in self.audio for path in paths):
            raise SonoformError("no audio file matches data.held_out, so nothing can validate")
        self.validation: list[ValidationRecording] = []

    def fingerprint(self) -> str:
        """Return a digest of every file that is used."""
        files = [*self.audio, [path for pair in self.midi for path in pair if path]]
        return digest([[(path.name, file_digest(path)) for path in paths] for paths in files])

    def setup(self, stage: str) -> None:
        """Analyse and render whatever the cache lacks."""
        if stage == "fit" and not hasattr(self, "training"):
            training = self._read(held_out=False)
            training.renderings = render_pieces(self.midi, self.takes, self.composed, self.fonts)
            if not training.singers:
                raise SonoformError("there is no singing to train on: give data.voices, or vocal stems")
            if not (training.backings or training.renderings):
                raise SonoformError("there is no backing to train on: give data.instrumentals, stems or MIDI")
            self.training = training
        if not self.validation:
            self.validation = _validation_set(self._read(held_out=True), self.mixtures)

    def train_dataloader(self) -> DataLoader:
        """Return batches of `VoiceExample`."""
        draw = partial(_draw_example, self.training, self.scene_share)
        examples = RandomExamples(draw, self.epoch_size, self.seed)
        return training_loader(
            examples, self.trainer, self.seed, batch_size=self.batch_size, num_workers=self.workers
        )

    def val_dataloader(self) -> DataLoader:
        """Return the examples of `validation`, whole and one at a time."""
        return evaluation_loader(
            [recording.example for recording in self.validation], self.trainer, batch_size=1
        )

    def test_dataloader(self) -> DataLoader:
        """Return the same as `val_dataloader`."""
        return self.val_dataloader()

    def _is_held_out(self, path: Path) -> bool:
        """Whether a file is held out. A mix and its stems are always on the same side of the split."""
        mix = path.with_stem(path.stem.removesuffix(stem_of(path)))
        stems = [mix.with_stem(mix.stem + stem) for stem in (VOCALS, BACKING)]
        return any(matches(each, self.held_out) for each in (mix, *stems))

    def _read(self, held_out: bool) -> Sources:
        music, instrumentals, voices, clips = (
            [path for path in files if self._is_held_out(path) == held_out] for files in self.audio
        )
        named = [*self.speech, *self.notes, *self.drums]
        noises = read_groups([path for path in clips if not matches(path, named)], 0)
        return Sources(
            songs=read_mixes(music),
            backings=read_groups(instrumentals + [path for path in music if stem_of(path) == BACKING], 0),
            singers=read_groups(voices + [path for path in music if stem_of(path) == VOCALS], None),
            speech=read_groups([path for path in clips if matches(path, self.speech)], None),
            notes=read_groups([path for path in clips if matches(path, self.notes)], 0),
            drums=read_groups([path for path in clips if matches(path, self.drums)], 0),
            noises=noises,
            calls={kind: noises[kind] for kind in noises if kind in self.calls},
        )


def _draw_example(sources: Sources, scene_share: float, rng: np.random.Generator) -> VoiceExample:
    return VoiceSampler(sources, scene_share, rng).example()


def _validation_set(sources: Sources, mixtures: int) -> list[ValidationRecording]:
    """Music is scored track by track. Clips are short, so those of a folder are joined."""
    recordings = []
    for role, groups in (("songs", sources.songs), ("instrumental", sources.backings)):
        for folder, tracks in groups.items():
            recordings += [
                ValidationRecording(f"{role}: {folder}", _concatenated([track], is_music=True))
                for track in tracks
            ]
    for folder, tracks in sources.singers.items():
        recordings.append(
            ValidationRecording(f"unaccompanied: {folder}", _concatenated(tracks, is_music=True))
        )
    if sources.singers and sources.backings:
        rng = np.random.default_rng(0)
        sampler = VoiceSampler(sources, scene_share=0, rng=rng)
        for _ in range(mixtures):
            power, voice = sampler.band()
            recordings.append(
                ValidationRecording(
                    "mixtures", as_example(simulate_recording(power, rng), voice, np.ones(len(voice)))
                )
            )
    for folder, tracks in [*sources.speech.items(), *sources.noises.items()]:
        recordings.append(ValidationRecording(f"not music: {folder}", _concatenated(tracks, is_music=False)))
    return recordings


def _concatenated(tracks: Sequence[Stem], is_music: bool) -> VoiceExample:
    mel = torch.cat([track.power for track in tracks]).float().add_(MEL_FLOOR).log_()
    voice = np.concatenate([track.voice for track in tracks]) if is_music else np.full(len(mel), UNKNOWN)
    return as_example(mel, voice, np.full(len(mel), float(is_music)))
