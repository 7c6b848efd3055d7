"""Train the voice detector on synthetic singing over MIDI renderings: `make voice-model`."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import LightningModule, Trainer, seed_everything
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate

from sonoform.audio import read_mono
from sonoform.datamodules.songs.midi import render
from sonoform.datamodules.songs.singing import STEP, sing
from sonoform.sections.spectra import MEL_BANDS, MEL_FLOOR, MEL_HOP, RATE, compute_spectra
from sonoform.sections.voice import POOLING, VoiceDetector
from sonoform.weights import model_path, save_model

SINGERS = 700
INSTRUMENT_EVERY = 5  # one of so many singers is an instrument, which must not count
SECONDS = 16  # of each singer
CROP = 200  # mel frames in a training example
BATCH = 24
STEPS = 4500
LEARNING_RATE = 4e-3
LABEL_SMOOTHING = 0.02
VOICE_CHANCE = 0.8  # that an example has its singer at all
BASS_BANDS = 8  # mel bands that do not count in the level that a voice is set against


class VoiceModule(LightningModule):
    """Trains a new `VoiceDetector` on the batches of `mixtures`."""

    def __init__(self) -> None:
        super().__init__()
        self.detector = VoiceDetector()

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        """The loss of one `batch` from `mixtures`."""
        mel, singing = batch
        targets = LABEL_SMOOTHING + (1 - 2 * LABEL_SMOOTHING) * singing
        loss = binary_cross_entropy_with_logits(self.detector(mel), targets)
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """AdamW, with one cycle of the learning rate over `STEPS`."""
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=0.05)
        cycle = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, LEARNING_RATE, total_steps=STEPS, pct_start=0.1
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": cycle, "interval": "step"}}


def mixtures(songs: list[Tensor], rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
    """Mix a singer, or an instrument in a singer's place, over a song. The mixing is of mel powers.

    Args:
        songs: The accompaniments, as (frames, MEL_BANDS) powers.
        rng: Draws the singers and the crops. Levels and noise come from torch's own generator.

    Yields:
        Without end: log mel spectrograms, (BATCH, CROP, MEL_BANDS), and the share of each of the detector's
        outputs in which someone sings, (BATCH, CROP / POOLING).
    """
    voices = []
    labels = []
    for number in range(SINGERS):
        samples, sung = sing(rng, SECONDS, human=number % INSTRUMENT_EVERY > 0)
        voices.append(_power(samples))
        labels.append(torch.from_numpy(sung[:: MEL_HOP // STEP]).float())

    while True:
        crops = _random_crops(labels, rng)
        voice = _stack(voices, crops) * _equalisers(decibels=4)
        singing = _stack(labels, crops)
        backing = _stack(songs, _random_crops(songs, rng))

        # Real mixes are denser than renderings: add a noise floor with the music's own colour.
        colour = backing.mean(1, keepdim=True)
        floor = colour * _equalisers(decibels=5)
        floor *= 10 ** (-2.5 * torch.rand(BATCH, 1, 1) - 0.5)  # 5 to 30 dB under the music
        backing += floor * torch.randn_like(backing).mul(0.7).exp()

        present = (torch.rand(BATCH, 1) < VOICE_CHANCE).float()
        backing_level = colour[..., BASS_BANDS:].mean(2, keepdim=True)
        balance = 10 ** (1.4 * torch.rand(BATCH, 1, 1) - 0.7)  # within 7 dB either way
        voice *= backing_level * balance * present[..., None]

        # Powers add only on average: two sounds in one band interfere.
        interference = (backing * voice).sqrt() * (2.4 * torch.rand_like(voice) - 1.2)
        mel = (backing + voice + interference + MEL_FLOOR).log()
        yield mel, (singing * present).unflatten(1, (-1, POOLING)).mean(2)


def _power(samples: np.ndarray) -> Tensor:
    """(frames, MEL_BANDS) mel power, in half the memory."""
    return torch.from_numpy(compute_spectra([samples]).mel).exp().bfloat16()


def _random_crops(items: list[Tensor], rng: np.random.Generator) -> list[tuple[int, int]]:
    """For each example of a batch, an item's index and the frame at which its crop starts."""
    chosen = rng.integers(len(items), size=BATCH)
    return [(index, int(rng.integers(len(items[index]) - CROP))) for index in chosen]


def _stack(items: list[Tensor], crops: list[tuple[int, int]]) -> Tensor:
    return torch.stack([items[index][start : start + CROP] for index, start in crops]).float()


def _equalisers(decibels: float) -> Tensor:
    """(BATCH, 1, MEL_BANDS) factors on power: random curves with about this standard deviation."""
    curves = interpolate(torch.randn(BATCH, 1, 6), MEL_BANDS, mode="linear")
    return 10 ** (curves * decibels / 10)


def main() -> None:
    """Train on the MIDI files that the command line names, and replace the shipped detector."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="a folder with MIDI files for the accompaniment")
    root = parser.parse_args().root
    midis = sorted(root.rglob("*.mid"))
    if not midis:
        parser.error(f"{root}: no .mid files in this folder")

    seed_everything(0)
    module = VoiceModule()
    songs = [_power(read_mono(render(midi), RATE)) for midi in midis]
    trainer = Trainer(max_steps=STEPS, devices=1, logger=False, enable_checkpointing=False)
    trainer.fit(module, mixtures(songs, np.random.default_rng(0)))
    save_model(model_path(None, "voice"), "voice", module.detector.state_dict(), {})


if __name__ == "__main__":
    main()
