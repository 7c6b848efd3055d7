"""The beat tracker's network: one TCN finds beats and tempo in frames, and another finds bars in the beats.

Both read only how the sound changes, and not which notes are played, because that transfers from rendered
MIDI to recordings. All states are (batch, steps, channels).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sonoform.inference.beat_decoder import PLACES
from sonoform.sections.features.frames import sigmoid
from sonoform.sections.features.spectra import MEL_BANDS, MEL_HOP, PITCH_HOP, PITCHES, RATE

FRAME_RATE = RATE // MEL_HOP
STRIDE = 2  # frames in a step of the network
TEMPO_HOP = 10  # frames that share an estimate of the tempo. The network reads a multiple of it.
TEMPI = np.geomspace(50, 250, 25)  # beats a minute. One more class, the last, is "no pulse".

LEVEL_FLOOR = -12.0  # natural log of power, relative to the song's mean
BANDS = 32
BAND_KNEE = 5  # mel bands, under which ours are about evenly spaced, and above which they widen
REFERENCE_SPAN = 25  # times TEMPO_HOP: the 5 s against which a level or an onset counts
FRAME_DILATIONS = (1, 2, 4, 8, 16, 32, 3, 1)
BEAT_DILATIONS = (1, 2, 1, 4, 1)  # where a model file or a checkpoint does not give its own
KERNEL = 5
NEVER = -100.0  # a logit

BEAT_SAMPLES = (0.2, 0.4, 0.6, 0.8)  # of a beat, where its notes are read
BASS_PITCHES = 24
WHITENING_SPAN = 9  # semitones
LAGS = (1, 2, 3, 4, 8)  # beats back, with which a beat's notes are compared
SPANS = (2, 3, 4)  # beats on either side of a beat, whose notes are compared
KEY_SPAN = 17  # beats
VIEWS = 3  # bass chroma, treble chroma and semitones
HARMONY_FEATURES = VIEWS * (len(LAGS) + len(SPANS) + 3) + 2
# The share of training examples that get only harmony features, as drums often match on beats 1 and 3.
HARMONY_ALONE = 0.5


class FrameScores(NamedTuple):
    """The frame network's output."""

    beats: Tensor  # (batch, frames) logits
    downbeats: Tensor  # (batch, frames) logits, which only help training
    tempi: Tensor  # (batch, frames / TEMPO_HOP, len(TEMPI) + 1) logits
    states: Tensor  # (batch, frames / STRIDE, width)


class Activations(NamedTuple):
    """The frame network's output for a whole recording, and two curves from its spectrogram."""

    logits: np.ndarray  # (frames,) of a beat
    tempi: np.ndarray  # (ceil(frames / TEMPO_HOP), len(TEMPI) + 1) probabilities
    states: np.ndarray  # (steps, width)
    flux: np.ndarray  # (frames,) the spectral flux
    is_quiet: np.ndarray  # (frames,) whether the frame is nearly silent

    @property
    def beats(self) -> np.ndarray:
        """(frames,) the probability of a beat."""
        return sigmoid(self.logits)


class BeatScores(NamedTuple):
    """The beat network's output for one grid of beats."""

    places: Tensor  # (batch, beats, len(PLACES)) logits of each beat's metre and position in the bar
    grid: Tensor  # (batch, beats) logits of the grid having the right metrical level and phase


class Convolution(nn.Conv2d):
    """A convolution over steps, in the memory layout in which a CPU does it fastest.

    Args:
        inputs: Channels in.
        outputs: Channels out.
        size: An odd number of steps in the kernel.
        dilation: Steps from one of those to the next.
    """

    def __init__(self, inputs: int, outputs: int, size: int = 1, dilation: int = 1) -> None:
        reach = dilation * (size // 2)
        super().__init__(inputs, outputs, (1, size), padding=(0, reach), dilation=(1, dilation))

    def forward(self, states: Tensor) -> Tensor:
        """Map (batch, steps, inputs) `states` to (batch, steps, outputs)."""
        return super().forward(states[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(1)


class Block(nn.Module):
    """A residual block of `width` channels, with one convolution of this `dilation`."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.mix = Convolution(width, width, KERNEL, dilation)
        self.output = Convolution(width, width)

    def forward(self, states: Tensor) -> Tensor:
        """Update (batch, steps, width) `states`."""
        return states + self.output(self.mix(states).relu())


class BeatNetwork(nn.Module):
    """Two temporal convolutional networks: one over frames, and one over beats, which is tempo-invariant.

    Args:
        width: Channels in both.
        beat_dilations: One for each block of the second, in beats.
    """

    def __init__(self, width: int = 64, beat_dilations: Sequence[int] = BEAT_DILATIONS) -> None:
        super().__init__()
        self.width = width
        self.beat_dilations = list(beat_dilations)
        self.bands: Tensor
        self.register_buffer("bands", _band_filters(), persistent=False)
        self.frame_input = Convolution(STRIDE * 2 * BANDS, width, 3)
        self.frame_blocks = nn.Sequential(*(Block(width, dilation) for dilation in FRAME_DILATIONS))
        self.beat_head = Convolution(width, STRIDE * 2)
        self.tempo_head = nn.Sequential(
            Convolution(width, width), nn.ReLU(), Convolution(width, len(TEMPI) + 1)
        )
        self.rhythm_input = Convolution(2 * width, width)
        self.harmony_input = Convolution(HARMONY_FEATURES, width, 3)
        self.beat_blocks = nn.ModuleList(Block(width, dilation) for dilation in beat_dilations)
        self.place_head = Convolution(width, len(PLACES))
        self.grid_head = Convolution(width, 1)
        self.register_load_state_dict_pre_hook(_add_missing_outputs)

    @property
    def ranks_grids(self) -> bool:
        """False for a network that was trained before 0.4.0, whose `grid_head` is loaded as zeros."""
        return bool(self.grid_head.weight.any())

    def forward(self, mel: Tensor) -> FrameScores:
        """Score every frame.

        Args:
            mel: (batch, frames, MEL_BANDS) as in `Spectra`. The frames are a multiple of `TEMPO_HOP`.
        """
        batch, frames, _ = mel.shape
        with torch.autocast(mel.device.type, enabled=False):
            features = _rhythm_features(mel, self.bands)
        states = self.frame_blocks(self.frame_input(features.view(batch, frames // STRIDE, -1)))
        beats, downbeats = self.beat_head(states).float().reshape(batch, frames, 2).unbind(2)
        slow_states = states.unflatten(1, (-1, TEMPO_HOP // STRIDE)).mean(2)
        return FrameScores(beats, downbeats, self.tempo_head(slow_states).float(), states)

    def score_beats(
        self, states: Tensor, pitch: Tensor, beats: Tensor, counts: Tensor, with_rhythm: bool = True
    ) -> BeatScores:
        """Score a grid of beats, and each beat's place in the bar.

        Args:
            states: From `forward`.
            pitch: (batch, pitch frames, PITCHES) as in `Spectra`.
            beats: (batch, beats + 1) rising times in seconds. The extra one is the end of the last beat.
            counts: (batch,) how many of each row's beats are not padding.
            with_rhythm: False to use only the harmony features, as some training examples do.
        """
        starts = beats[:, :-1, None]
        lengths = beats.diff()[..., None]
        inside = (torch.arange(starts.shape[1], device=beats.device) < counts[:, None])[..., None]
        on_and_off = starts + lengths * beats.new_tensor([0, 0.5])
        rhythm = self.rhythm_input(_sample(states, on_and_off * FRAME_RATE / STRIDE - 0.25).flatten(2))
        if self.training:
            rhythm = rhythm * (torch.rand_like(rhythm[:, :1, :1]) > HARMONY_ALONE)
        with torch.autocast(beats.device.type, enabled=False):
            notes = _sample(pitch, (starts + lengths * beats.new_tensor(BEAT_SAMPLES)) * RATE / PITCH_HOP)
            harmony = _harmony_features(notes * inside[..., None])
        beat_states = with_rhythm * rhythm + self.harmony_input(harmony)
        for block in self.beat_blocks:
            beat_states = block(beat_states * inside)
        return BeatScores(self.place_head(beat_states).float(), self.grid_head(beat_states).float()[..., 0])


def _add_missing_outputs(network: nn.Module, tensors: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Migrate weights from before 0.4.0, which score no grids, and only bars of three and four beats."""
    weight = tensors.get(prefix + "place_head.weight")
    if weight is None or prefix + "grid_head.weight" in tensors:
        return
    added = len(PLACES) - len(weight)
    bias = tensors[prefix + "place_head.bias"]
    tensors[prefix + "place_head.weight"] = torch.cat([weight, weight.new_zeros(added, *weight.shape[1:])])
    tensors[prefix + "place_head.bias"] = torch.cat([bias, bias.new_full((added,), NEVER)])
    tensors[prefix + "grid_head.weight"] = torch.zeros_like(weight[:1])
    tensors[prefix + "grid_head.bias"] = torch.zeros_like(bias[:1])


def _band_filters() -> Tensor:
    """(MEL_BANDS, BANDS) triangular means, narrow in the bass so that a kick differs from a snare."""
    warped = (torch.arange(MEL_BANDS) + BAND_KNEE).log()
    place = (warped - warped[0]) / (warped[-1] - warped[0]) * (BANDS - 1)
    weights = (1 - (place[:, None] - torch.arange(BANDS)).abs()).clamp(min=0)
    return weights / weights.sum(0)


def _rhythm_features(mel: Tensor, bands: Tensor) -> Tensor:
    """(batch, frames, 2 * BANDS): each band's level, and how much is new in it."""
    mel = mel.clamp(min=LEVEL_FLOOR)
    # Rises are taken before bands are joined, so that a new note counts even if it is no louder.
    rises = (mel[:, 2:] - torch.maximum(mel[:, 1:-1], mel[:, :-2])).relu_()
    onsets = functional.pad((4 * (rises @ bands)).log1p(), (0, 0, 2, 0))
    features = torch.cat([(mel @ bands) / 2, 1.5 * onsets], 2)
    # Subtracting the local mean removes the effects of equalisation and loudness.
    blocks = features.unflatten(1, (-1, TEMPO_HOP))
    return (blocks - _running_mean(blocks.mean(2), REFERENCE_SPAN)[:, :, None]).flatten(1, 2)


def _running_mean(states: Tensor, span: int) -> Tensor:
    """The mean of an odd number of steps around each."""
    return functional.avg_pool1d(states.mT, span, 1, span // 2, count_include_pad=False).mT


def _sample(states: Tensor, steps: Tensor) -> Tensor:
    """(batch, beats, samples, channels): the states nearest to (batch, beats, samples) `steps`."""
    nearest = steps.round().long().clamp(0, states.shape[1] - 1)
    rows = nearest + states.shape[1] * torch.arange(len(states), device=states.device)[:, None, None]
    return states.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)


def _earlier(states: Tensor, lag: int) -> Tensor:
    """The states `lag` steps before each, or after it if negative. Beyond the ends they are 0."""
    padded = functional.pad(states, (0, 0, max(lag, 0), max(-lag, 0)))
    return padded[:, : states.shape[1]] if lag >= 0 else padded[:, -lag:]


def _cosine(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(2) / (a.square().sum(2) * b.square().sum(2) + 1e-12).sqrt()


def _harmony_features(notes: Tensor) -> Tensor:
    """(batch, beats, HARMONY_FEATURES) from (batch, beats, samples, PITCHES): cosines, alike in any key."""
    halves = notes.unflatten(2, (2, -1)).mean(3).sqrt().flatten(1, 2)
    peaks = (halves - _running_mean(halves.mT, WHITENING_SPAN).mT).relu()
    octaves = peaks.unflatten(2, (PITCHES // 12, 12))
    bass = octaves[:, :, : BASS_PITCHES // 12].sum(2)
    treble = octaves[:, :, BASS_PITCHES // 12 :].sum(2)

    features = []
    wholes = []
    for view in (bass, treble, peaks):
        first, second = (view - view.mean(2, keepdim=True)).unflatten(1, (-1, 2)).unbind(2)
        whole = first + second
        wholes.append(whole)
        features += [_cosine(first, _earlier(second, 1)), _cosine(first, second)]
        features += [_cosine(whole, _earlier(whole, lag)) for lag in LAGS]
        for span in SPANS:
            after = torch.stack([_earlier(whole, -lag) for lag in range(span)]).sum(0)
            before = torch.stack([_earlier(whole, lag + 1) for lag in range(span)]).sum(0)
            features.append(_cosine(before, after))
        features.append(_cosine(whole, _running_mean(whole, KEY_SPAN)))
    # A bar tends to start with the root in the bass, of the chord or of the key.
    features += [_cosine(wholes[0], wholes[1]), _cosine(wholes[0], _running_mean(wholes[1], KEY_SPAN))]
    return 2 * torch.stack(features, 2)
