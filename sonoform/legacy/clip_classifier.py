"""The format 1 captioner's classifier: ridge regression on the embeddings of frozen encoders.

Each encoder maps one sound, of shape (1, 1, samples), to a list of vectors of fixed lengths. A saved
classifier fits exactly these vectors, so no constant here may change.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from sonoform.captions import RATE
from sonoform.captions.backbones import ResNet, Whisper
from sonoform.captions.front_end import LogMel
from sonoform.errors import SonoformError
from sonoform.models.hub import hub_file, import_transformers

LAYERS_READ = 3  # the last of those that are built
WHISPER_OFFSET = 0.2  # puts the loudest bin where Whisper finds it in speech of ordinary level

CHANGE_LAGS = (1, 4, 16)  # frames of 4 ms
ENVELOPES = 8  # groups of mel bands whose rhythm is measured
RHYTHM_FFT = 2048  # frames, so that a bin is 0.12 Hz
RHYTHM_EDGES = [int(4 * 2 ** (step / 2)) for step in range(16)]  # bins: half octaves from 0.5 Hz


def _statistics(frames: torch.Tensor) -> torch.Tensor:
    """(time, features) to the mean, standard deviation and maximum of each feature."""
    mean = frames.mean(0)
    deviation = (frames - mean).square_().mean(0).sqrt()
    return torch.cat([mean, deviation, frames.amax(0)])


def _signed_root(values: torch.Tensor) -> torch.Tensor:
    """Compress the few very large activations that every Transformer has."""
    return values.sign() * values.abs().sqrt()


class TextureEncoder(nn.Module):
    """A sound's spectrum, how fast that changes, and its rhythm from 0.5 to 125 Hz. It has no weights."""

    def __init__(self) -> None:
        super().__init__()
        self.mel = LogMel(bands=32, size=256, hop=64, depth=60)

    def forward(self, audio: torch.Tensor) -> list[torch.Tensor]:
        """From `audio`, (1, 1, samples) at `RATE`, to one vector."""
        mel = self.mel(audio)[0]
        frames = mel.shape[1]
        parts = [_statistics(mel.T)]
        for lag in CHANGE_LAGS:
            change = (mel[:, lag:] - mel[:, :-lag]).abs().mean(1)
            parts.append((change + 1e-3).log() / 2)

        envelopes = (10**mel).view(ENVELOPES, -1, frames).mean(1)
        modulation = envelopes / envelopes.mean(1, keepdim=True) - 1
        rhythm = torch.fft.rfft(modulation, RHYTHM_FFT).abs().square()
        for half_octave in rhythm.tensor_split(RHYTHM_EDGES, 1)[1:]:
            power = half_octave.mean(1) / frames
            parts.append((power + 1e-4).log() / 4)
        return [torch.cat(parts)]


class ImageEncoder(nn.Module):
    """ResNet-18 on a mel image, with the frequency axis kept.

    Args:
        model: One of timm's ResNet-18 models, in a local folder or on the hub.
        depth: How many of its blocks to run.
    """

    def __init__(self, model: str, depth: int) -> None:
        super().__init__()
        self.mel = LogMel(bands=128, size=1024, hop=320)
        self.network = ResNet(depth)
        self.network.load(model)

    def forward(self, audio: torch.Tensor) -> list[torch.Tensor]:
        """From `audio`, (1, 1, samples) at `RATE`, to a vector for each of the last `LAYERS_READ` blocks."""
        image = 2 * self.mel(audio)[:, None]
        vectors = []
        for stage in self.network.stages(image)[-LAYERS_READ:]:
            frames = stage[0].permute(2, 1, 0).flatten(1)  # (time, bands * channels)
            vectors.append(_statistics(frames))
        return vectors


class WhisperEncoder(nn.Module):
    """The start of a Whisper model.

    Args:
        model: A local folder or a name on the hub.
        config: The content of its `config.json`.
        depth: How many of its layers to run.
    """

    def __init__(self, model: str, config: dict[str, Any], depth: int) -> None:
        super().__init__()
        bands = config["num_mel_bins"]
        self.mel = LogMel(bands, size=400, hop=160, equal_area=True)
        self.network = Whisper(bands, config["d_model"], depth)
        self.network.load(model)

    def forward(self, audio: torch.Tensor) -> list[torch.Tensor]:
        """From `audio`, (1, 1, samples) at `RATE`, to a vector for the stem and one for each layer."""
        layers = self.network(self.mel(audio) + WHISPER_OFFSET)
        return [_signed_root(_statistics(layer[0])) for layer in layers]


class TransformersEncoder(nn.Module):
    """The start of any 16 kHz audio encoder in transformers, such as AST.

    Args:
        model: A local folder or a name on the hub.
        depth: How many of its layers to run.

    Raises:
        SonoformError: transformers is not installed, or the model is no such encoder.
    """

    def __init__(self, model: str, depth: int) -> None:
        super().__init__()
        transformers = import_transformers(model)
        transformers.logging.set_verbosity_error()  # it would list every weight of the layers left out
        try:
            self.extract = transformers.AutoFeatureExtractor.from_pretrained(model, trust_remote_code=False)
            self.network = transformers.AutoModel.from_pretrained(
                model, num_hidden_layers=depth, use_safetensors=True, trust_remote_code=False
            ).float()
        except (OSError, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise SonoformError(f"{model}: not an audio encoder ({reason})") from error
        if getattr(self.extract, "sampling_rate", None) != RATE:
            raise SonoformError(f"{model}: only encoders of {RATE} Hz audio are supported")

    def forward(self, audio: torch.Tensor) -> list[torch.Tensor]:
        """From `audio`, (1, 1, samples) at `RATE`, to a vector for each of the last `LAYERS_READ` layers."""
        inputs = self.extract(audio.flatten().cpu().numpy(), sampling_rate=RATE, return_tensors="pt")
        layers = self.network(**inputs.to(audio.device), output_hidden_states=True).hidden_states
        return [_signed_root(_statistics(layer[0])) for layer in layers[-LAYERS_READ:]]


def load_encoder(name: str) -> nn.Module:
    """Build the encoder that a config or a model file names.

    Args:
        name: "texture", or MODEL@LAYERS: a folder or a model on the hub, and how many of its layers to run,
            as in "openai/whisper-tiny@2".

    Returns:
        The encoder, with its weights.

    Raises:
        SonoformError: The name has another form, or the model cannot be had.
    """
    if name == "texture":
        return TextureEncoder()
    model, _, layers = name.rpartition("@")
    if not model or not layers.isdecimal() or int(layers) == 0:
        raise SonoformError(
            f"the encoder {name!r} must be `texture` or MODEL@LAYERS, as in openai/whisper-tiny@2"
        )
    config = json.loads(hub_file(model, "config.json").read_bytes())
    if config.get("architecture") == "resnet18":
        return ImageEncoder(model, int(layers))
    if config.get("model_type") == "whisper":
        return WhisperEncoder(model, config, int(layers))
    return TransformersEncoder(model, int(layers))


LONGEST_INPUT = 6 * RATE  # samples; of a longer sound, only the start is classified
MARGIN = RATE // 20  # samples of silence on either side
# Lengths are rounded up to this, since convolutions are planned anew for each length.
LENGTH_MULTIPLE = RATE // 10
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
    recall: torch.Tensor  # (classes + 1,) cross-validated recall; kept because model files store it
    checksum: torch.Tensor  # (encoders,) of the encoders that the weights were fitted for

    def __init__(self, classes: int, encoders: Sequence[str]) -> None:
        super().__init__()
        self.names = list(encoders)
        # A tuple is no submodule, which keeps other people's weights out of checkpoints and model files.
        self.encoders = tuple(load_encoder(name).eval().requires_grad_(False) for name in encoders)
        self.encoders_device = torch.device("cpu")
        silence = torch.zeros(1, 1, 2 * LENGTH_MULTIPLE)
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
        samples = np.pad(samples, (MARGIN, MARGIN + -len(samples) % LENGTH_MULTIPLE))
        audio = torch.from_numpy(samples).to(device)[None, None]
        with torch.autocast(device.type, enabled=False):
            return torch.cat(self._encode(audio))

    def _normalise(self, features: torch.Tensor) -> torch.Tensor:
        """Standardise the features, and scale every vector to the same norm, so that the total norm is 1."""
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
        logits = nn.functional.pad(logits.float(), (0, 1))  # the logit of "none of these" is always 0
        return logits.softmax(0)[:-1].cpu().numpy()
