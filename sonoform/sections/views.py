"""The five feature spaces (*views*) in which a song's frames are compared, and each frame's local features.

Tensors are (batch, frames, columns). A `mask` is (batch, frames, 1), and is False on padding.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

from sonoform.sections.features.form import (
    CHROMA,
    LEVEL_BANDS,
    ONSET_BANDS,
    PITCH_CLASSES,
    REGISTERS,
    TIMBRE,
    VOICE,
)
from sonoform.sections.features.frames import HOP

VIEWS = 5
HARMONY_VIEW, HARMONY_DETAIL_VIEW, MELODY_VIEW, BACKING_VIEW, INTERVAL_VIEW = range(VIEWS)

CHROMA_FLOOR = 0.1  # of the song's mean; it keeps the square root from magnifying faint notes
SHORT_ROW = 0.3  # a view's row much shorter than this is close to the song's mean, and matches nothing
DETAIL_SPAN = 5  # frames: one second
INTERVAL_LAG = 4  # frames between two chords that are compared
NOVELTY_SCALES = (2, 5, 10, 20, 40, 80)  # frames on either side
POSITION_DECAYS = (3, 25)  # seconds over which nearness to the song's start or end fades
TIMBRE_GROUPS = (LEVEL_BANDS + ONSET_BANDS) // 4
TIMBRE_CUES = len(NOVELTY_SCALES) + 1  # its novelty, then loudness
LOUDNESS_SPAN = 15  # frames: 3 s
LOUDNESS_UNIT = 1.0  # in natural log of power: 4.3 dB


class _TextureFeatures(NamedTuple):
    """The features that distinguish two passages with the same chords."""

    melody: Tensor  # the timbre's fast changes, or the treble's notes
    backing: Tensor  # the timbre itself, or the bass's notes
    novelty: Tensor
    features: Tensor


def frame_feature_count(with_timbre: bool) -> int:
    """How many features `describe` gives each frame, with or without timbre."""
    texture = TIMBRE_GROUPS + 1 if with_timbre else REGISTERS  # levels and loudness, or each register's flux
    return (
        2 * len(NOVELTY_SCALES)  # novelty of harmony and of texture
        + 3 * REGISTERS  # the standardised mean and spread of each register's chroma, and its plain mean
        + texture
        + 1  # singing
        + 1  # the position in the song
        + 2 * len(POSITION_DECAYS)  # nearness to its start and to its end
    )


def standardise(values: Tensor, mask: Tensor) -> Tensor:
    """Standardise each column within each song, but only half-way for columns that hardly move.

    Args:
        values: (batch, frames, columns).
        mask: (batch, frames, 1), False on padding.

    Returns:
        (batch, frames, columns), 0 on padding.
    """
    centred = (values - _song_mean(values, mask)) * mask
    spread = _song_mean(centred.square(), mask).sqrt()
    usual_spread = spread.mean(2, keepdim=True)
    return centred / ((spread + usual_spread) / 2 + 1e-3)


def describe(frames: Tensor, lengths: Tensor, with_timbre: bool) -> tuple[list[Tensor], Tensor]:
    """Derive the views and each frame's own features.

    Args:
        frames: (batch, frames, FORM_COLUMNS), from the "form" front end.
        lengths: (batch,) each song's frames before its padding.
        with_timbre: Whether timbre makes the texture. If not, the treble and the bass do.

    Returns:
        The `VIEWS` views, each (batch, frames, its own width) with rows a little shorter than 1, so that a
        dot product is nearly a cosine; and the features, (batch, frames, frame_feature_count). Padding is 0.
    """
    time = torch.arange(frames.shape[1], device=frames.device)
    mask = (time < lengths[:, None])[..., None]

    usual_chroma = _song_mean(frames[..., CHROMA], mask).mean(2, keepdim=True)
    chroma = (frames[..., CHROMA] / (usual_chroma + 1e-6) + CHROMA_FLOOR).sqrt()
    harmony = standardise(chroma, mask)
    harmony_detail = _detail(harmony, mask)
    if with_timbre:
        texture = _timbre_texture(frames[..., TIMBRE], mask)
    else:
        texture = _register_texture(harmony, harmony_detail, mask)
    intervals = standardise(_intervals(harmony), mask)
    views = [_as_view(rows) for rows in (harmony, harmony_detail, texture.melody, texture.backing, intervals)]

    registers = chroma.unflatten(2, (REGISTERS, PITCH_CLASSES))
    strength = registers.mean(3)
    peakiness = registers.std(3)
    features = [
        _novelty(views[HARMONY_VIEW]),
        texture.novelty,
        standardise(torch.cat([strength, peakiness], 2), mask),
        strength - 1,
        texture.features,
        frames[..., VOICE, None],
        _position(time, lengths),
    ]
    return views, torch.cat(features, 2) * mask


def timbre_cues(frames: Tensor, mask: Tensor) -> Tensor:
    """Compute the timbre features that transfer from rendered MIDI to recordings.

    Args:
        frames: (batch, frames, FORM_COLUMNS), from the "form" front end.
        mask: (batch, frames, 1), False on padding.

    Returns:
        (batch, frames, TIMBRE_CUES): how much the timbre changes at each of `NOVELTY_SCALES`, and how loud
        the music is, both against the rest of the song. All is 0 for a song that has no timbre.
    """
    timbre = frames[..., TIMBRE]
    novelty = standardise(_timbre_texture(timbre, mask).novelty, mask)

    level = timbre[..., :LEVEL_BANDS].mean(2, keepdim=True).masked_fill(~mask, torch.nan)
    # The median, since a silence or a fade would drag the mean down.
    loudness = (level - level.nanmedian(1, keepdim=True).values).nan_to_num()
    loudness = _running_mean((loudness / LOUDNESS_UNIT).tanh(), LOUDNESS_SPAN)
    return torch.cat([novelty, loudness], 2) * mask


def _timbre_texture(timbre: Tensor, mask: Tensor) -> _TextureFeatures:
    bands = standardise(timbre, mask)
    coarse = bands.unflatten(2, (-1, 2)).mean(3)
    groups = bands.unflatten(2, (TIMBRE_GROUPS, -1)).mean(3)
    centred = timbre - _song_mean(timbre, mask)
    loudness = centred[..., :LEVEL_BANDS].mean(2, keepdim=True)
    features = torch.cat([groups, loudness / 2], 2)
    return _TextureFeatures(_detail(coarse, mask), coarse, _novelty(_as_view(coarse)), features)


def _register_texture(harmony: Tensor, harmony_detail: Tensor, mask: Tensor) -> _TextureFeatures:
    bass, treble = harmony.chunk(REGISTERS, 2)
    flux = harmony_detail.unflatten(2, (REGISTERS, PITCH_CLASSES)).square().mean(3).sqrt()
    return _TextureFeatures(treble, bass, _novelty(_as_view(treble)), standardise(flux, mask))


def _as_view(rows: Tensor) -> Tensor:
    return rows / (rows.norm(dim=2, keepdim=True) + SHORT_ROW)


def _running_mean(values: Tensor, span: int) -> Tensor:
    return avg_pool1d(values.mT, span, stride=1, padding=span // 2).mT


def _song_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)


def _detail(values: Tensor, mask: Tensor) -> Tensor:
    """What changes within a second: melody, rhythm and words more than chords and instruments."""
    return (values - _running_mean(values, DETAIL_SPAN)) * mask


def _intervals(chroma: Tensor) -> Tensor:
    """Chords and chord changes as circular correlations of pitch classes, which no change of key alters."""
    now = torch.fft.rfft(chroma.unflatten(2, (REGISTERS, PITCH_CLASSES)))
    earlier = pad(now, (0, 0, 0, 0, INTERVAL_LAG, 0))[:, :-INTERVAL_LAG]
    bass, treble = now.chunk(REGISTERS, 2)
    cross_spectra = torch.cat([now * earlier.conj(), bass * treble.conj()], 2)
    return torch.fft.irfft(cross_spectra).flatten(2)


def _novelty(view: Tensor) -> Tensor:
    """How far the frames after each frame are from those before it, at each of `NOVELTY_SCALES`."""
    count = view.shape[1]
    reach = max(NOVELTY_SCALES)
    sums = pad(view, (0, 0, reach + 1, reach)).cumsum(1)  # sums[:, reach + t] adds up the frames before t
    middle = sums.narrow(1, reach, count)
    novelties = []
    for scale in NOVELTY_SCALES:
        start = sums.narrow(1, reach - scale, count)
        end = sums.narrow(1, reach + scale, count)
        change = end + start - 2 * middle  # the sum after, less the sum before
        # A real change grows linearly with the scale, and noise with its square root. 0.75 is between.
        novelties.append(change.norm(dim=2) / scale**0.75)
    return torch.stack(novelties, 2)


def _position(time: Tensor, lengths: Tensor) -> Tensor:
    """Each frame's place from -1 (the start) to 1 (the end), then its nearness to either."""
    elapsed = time.expand(len(lengths), -1) * HOP
    remaining = (lengths[:, None] * HOP - elapsed).clamp(min=HOP)
    columns = [2 * elapsed / (elapsed + remaining) - 1]
    for seconds in (elapsed, remaining):
        for decay in POSITION_DECAYS:
            columns.append((-seconds / decay).exp())
    return torch.stack(columns, 2)
