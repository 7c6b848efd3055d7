"""What one sound is: a ridge classifier on frozen encoders."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from sonoform.captions import RATE
from sonoform.captions.format1.encoders import load_encoder
from sonoform.errors import SonoformError

LONGEST_INPUT = 6 * RATE  # samples; of a longer sound, only the start is heard
MARGIN = RATE // 20  # samples of silence on either side
GRAIN = RATE // 10  # lengths are rounded up to this, since convolutions are planned anew for each length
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


def _with_none(logits: torch.Tensor) -> torch.Tensor:
    """Append the logit of "none of these", which is always 0."""
    return nn.functional.pad(logits, (0, 1))
