"""What one sound is: a ridge classifier on frozen encoders, calibrated on recordings left out of its fit."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from sonoform.captions import RATE
from sonoform.captions.encoders import load_encoder
from sonoform.errors import SonoformError

LONGEST_INPUT = 6 * RATE  # samples; of a longer sound, only the start is heard
MARGIN = RATE // 20  # samples of silence on either side
GRAIN = RATE // 10  # lengths are rounded up to this, since convolutions are planned anew for each length
RIDGE = 0.015
RARE_BONUS = 0.02  # a ridge fit favours the classes that have many clips; this takes some of that back
NOISE_HANDICAP = 0.15  # made-up noise is easy to know, so it must win clearly against rain or a fan
UNKNOWN_PRIOR = 0.1  # the share of sounds that confidences expect to be outside the vocabulary
TINY = 1e-30


class Classifier(nn.Module):
    """A linear classifier on the vectors of frozen encoders.

    Args:
        classes: How many there are. Steady noise is added as one more.
        encoders: Names for `load_encoder`.
    """

    centre: torch.Tensor  # (features,)
    scale: torch.Tensor  # (features,)
    weight: torch.Tensor  # (features, classes + 1)
    bias: torch.Tensor  # (classes + 1,)
    recall: torch.Tensor  # (classes + 1,) the share of clips named rightly with their recording left out
    checksum: torch.Tensor  # (encoders,) of the encoders that the weights were fitted for

    def __init__(self, classes: int, encoders: Sequence[str]) -> None:
        super().__init__()
        self.names = list(encoders)
        # A tuple is no submodule, which keeps other people's weights out of checkpoints and model files.
        self.encoders = tuple(load_encoder(name).eval().requires_grad_(False) for name in encoders)
        self.encoders_device = torch.device("cpu")
        silence = torch.zeros(1, 1, 2 * GRAIN)
        self.sizes = [len(vector) for vector in self._encode(silence)]
        features = sum(self.sizes)
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.register_buffer("weight", torch.zeros(features, classes + 1))
        self.register_buffer("bias", torch.zeros(classes + 1))
        self.register_buffer("recall", torch.zeros(classes + 1))
        self.register_buffer("checksum", self._checksum())

    def _checksum(self) -> torch.Tensor:
        """For each encoder, the sum of the first number of each of its tensors."""
        sums = []
        for encoder in self.encoders:
            firsts = [float(tensor.flatten()[0]) for tensor in encoder.parameters()]
            sums.append(sum(firsts, 0.0))
        return torch.tensor(sums)

    def check_encoders(self) -> None:
        """Check that the encoders are the ones for which the loaded weights were fitted.

        Raises:
            SonoformError: One of them has other weights now.
        """
        for name, now, then in zip(self.names, self._checksum(), self.checksum, strict=True):
            if not torch.isclose(now, then, atol=1e-4):
                raise SonoformError(f"the encoder {name} is not the one that this model was trained with")

    def _encode(self, audio: torch.Tensor) -> list[torch.Tensor]:
        return [vector for encoder in self.encoders for vector in encoder(audio)]

    @torch.no_grad()
    def features(self, samples: np.ndarray) -> torch.Tensor:
        """Encode one sound.

        Args:
            samples: (samples,) at `RATE`, of any level.

        Returns:
            (features,): every encoder's vectors, joined.
        """
        device = self.weight.device
        if self.encoders_device != device:  # they are no submodules, so `to` has left them behind
            self.encoders_device = device
            for encoder in self.encoders:
                encoder.to(device)

        samples = samples[:LONGEST_INPUT]
        samples = samples / (np.abs(samples).max() + TINY)
        samples = np.pad(samples, (MARGIN, MARGIN + -len(samples) % GRAIN))
        audio = torch.from_numpy(samples).to(device)[None, None]
        with torch.autocast(device.type, enabled=False):
            return torch.cat(self._encode(audio))

    def _normalise(self, features: torch.Tensor) -> torch.Tensor:
        """Standardise, and give each encoder's each vector the same share of a length of 1."""
        features = (features - self.centre).div_(self.scale)
        for vector in features.split(self.sizes, -1):
            vector /= vector.norm(dim=-1, keepdim=True).clamp(min=1e-6) * len(self.sizes) ** 0.5
        return features

    def forward(self, samples: np.ndarray) -> np.ndarray:
        """Classify one sound.

        Args:
            samples: (samples,) at `RATE`, of any level.

        Returns:
            (classes + 1,) probabilities, with steady noise last. The rest of 1 is "none of these".
        """
        logits = self._normalise(self.features(samples)) @ self.weight + self.bias
        probabilities = _with_none(logits.float()).softmax(0)
        return probabilities[:-1].cpu().numpy()

    def fit(
        self, features: torch.Tensor, classes: torch.Tensor, recordings: torch.Tensor, views: int
    ) -> None:
        """Solve for the weights, from `views` rows of features for each clip. The plain clips come first."""
        self.centre = features.mean(0)
        spreads = features.std(0).split(self.sizes)
        self.scale = torch.cat([spread + 0.1 * spread.mean() + 1e-4 for spread in spreads])
        rows = self._normalise(features)
        counts = classes.bincount(minlength=len(self.bias)).clamp(min=1).float()
        counts /= counts.mean()
        targets = nn.functional.one_hot(classes, len(counts)) - 1 / len(counts)
        # The dual form: there are fewer rows than features. Classes weigh the same; 1 is the intercept.
        gram = (rows @ rows.T).add_(1)
        gram.diagonal().add_(RIDGE * views * counts[classes])
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
        duals, bonus = inverse @ targets, -RARE_BONUS * counts.log()
        bonus[-1] -= NOISE_HANDICAP

        def left_out(groups: torch.Tensor) -> torch.Tensor:
            """The scores that each group of rows would get from a fit to all the others."""
            scores = targets + bonus
            for group in groups.unique():
                own = (groups == group).nonzero()[:, 0]
                scores[own] -= torch.linalg.solve(inverse[own[:, None], own], duals[own])
            return scores

        unheard, plain = left_out(recordings), classes[: len(classes) // views]
        right = plain[unheard[: len(plain)].argmax(1) == plain]
        self.recall = right.bincount(minlength=len(counts)) / plain.bincount(minlength=len(counts)).clamp(
            min=1
        )
        sharpness, floor = _calibrate(unheard, classes, left_out(classes))
        self.weight = sharpness * (rows.T @ duals)
        self.bias = sharpness * (duals.sum(0) + bonus) - floor


def _with_none(logits: torch.Tensor) -> torch.Tensor:
    """Append the logit of "none of these", which is always 0."""
    return nn.functional.pad(logits, (0, 1))


def _calibrate(scores: torch.Tensor, classes: torch.Tensor, strangers: torch.Tensor) -> tuple[float, float]:
    """The factor and offset that best turn scores into probabilities, for known and for unknown classes."""

    def loss(sharpness: float, floor: float) -> float:
        known = nn.functional.cross_entropy(_with_none(sharpness * scores - floor), classes)
        unknown = -_with_none(sharpness * strangers - floor).log_softmax(1)[:, -1].mean()
        return float((1 - UNKNOWN_PRIOR) * known + UNKNOWN_PRIOR * unknown)

    grid = [(sharpness, sharpness * level / 50) for sharpness in range(4, 25, 2) for level in range(-5, 26)]
    return min(grid, key=lambda pair: loss(*pair))
