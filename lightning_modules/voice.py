"""Train the voice detector on synthetic singing over MIDI renderings: `make voice-model`."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import LightningModule, Trainer, seed_everything
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate

from sonoform.audio import read_mono
from sonoform.datamodules.songs.midi import render
from sonoform.datamodules.songs.singing import sing
from sonoform.sections.spectra import MEL_BANDS, RATE, compute_spectra
from sonoform.sections.voice import POOLING, VoiceDetector
from sonoform.weights import model_path, save_model

SINGERS, SECONDS, CROP, BATCH, STEPS = 700, 16, 200, 24, 4500


class VoiceModule(LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.detector = VoiceDetector()

    def training_step(self, batch: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        mel, singing = batch
        loss = binary_cross_entropy_with_logits(self.detector(mel), 0.02 + 0.96 * singing)
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> dict:  # type: ignore[override]
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=0.05)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=STEPS, pct_start=0.1)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def _power(samples: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(compute_spectra([samples]).mel).exp().bfloat16()


def _curves(decibels: float) -> torch.Tensor:
    """A random equaliser for each item of a batch, as factors on power."""
    return 10 ** (interpolate(torch.randn(BATCH, 1, 6), MEL_BANDS, mode="linear") * decibels / 10)


def mixtures(
    songs: list[torch.Tensor], rng: np.random.Generator
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Batches of a singer, or an instrument in a singer's place, mixed over a song in the mel domain."""
    takes = [sing(rng, SECONDS, human=number % 5 > 0) for number in range(SINGERS)]
    voices = [_power(samples) for samples, _ in takes]
    labels = [torch.from_numpy(singing[::4]).float() for _, singing in takes]
    while True:
        picks = [(n, rng.integers(len(labels[n]) - CROP)) for n in rng.integers(SINGERS, size=BATCH)]
        voice = torch.stack([voices[n][at : at + CROP] for n, at in picks]).float() * _curves(4)
        singing = torch.stack([labels[n][at : at + CROP] for n, at in picks])
        crops = [(songs[n], rng.integers(len(songs[n]) - CROP)) for n in rng.integers(len(songs), size=BATCH)]
        backing = torch.stack([song[at : at + CROP] for song, at in crops]).float()
        # Real mixes are denser than renderings: add a noise floor with the music's own colour.
        colour = backing.mean(1, keepdim=True)
        backing += (
            colour
            * _curves(5)
            * 10 ** (-2.5 * torch.rand(BATCH, 1, 1) - 0.5)
            * torch.randn_like(backing).mul(0.7).exp()
        )
        present = torch.rand(BATCH, 1) < 0.8
        voice *= (
            colour[..., 8:].mean(2, keepdim=True)
            * 10 ** (1.4 * torch.rand(BATCH, 1, 1) - 0.7)
            * present[..., None]
        )
        beating = (backing * voice).sqrt() * (2.4 * torch.rand_like(voice) - 1.2)
        mel = (backing + voice + beating + 1e-7).log()
        yield mel, (singing * present).unflatten(1, (-1, POOLING)).mean(2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="a folder with MIDI files for the accompaniment")
    midis = sorted(parser.parse_args().root.rglob("*.mid"))
    seed_everything(0)
    module = VoiceModule()
    batches = mixtures([_power(read_mono(render(midi), RATE)) for midi in midis], np.random.default_rng(0))
    Trainer(max_steps=STEPS, devices=1, logger=False, enable_checkpointing=False).fit(module, batches)
    save_model(model_path(None, "voice"), "voice", module.detector.state_dict(), {})
