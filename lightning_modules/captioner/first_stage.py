"""The reference captioner's first stage with a frozen CNN: a ridge classifier that identifies the sounds."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad
from tqdm import tqdm

from sonoform.captions import RATE
from sonoform.captions.reference.frozen_cnn import (
    QUARTER,
    FrozenCnnCaptioner,
    LinearClassifier,
    WindowEncoders,
    log_loudness,
    quarter_levels,
)
from sonoform.datamodules.cache import cached_file
from sonoform.datamodules.sounds.mixtures import Sound
from sonoform.datamodules.sounds.splicing import EmbeddedSegment, FirstStageMixtures, split_at_gaps
from sonoform.files import digest, load_array
from sonoform.results import Event
from sonoform.threads import worker_pool

FOLDS = 5
NEVER_HELD_OUT = FOLDS  # the fold of a class's only recording, which every classifier must be fitted on
SILENCE_SECONDS = 1e-3  # counted in every span, so that only an empty one is silence


class _EmbeddedMixture(NamedTuple):
    """The cached CNN embeddings of one mixture."""

    file: Path  # in the cache: its vectors, (quarters, features), which would not all fit in memory
    levels: Tensor  # (quarters, LEVELS)
    events: tuple[Event, ...]
    shares: Tensor  # (quarters, events + 1), from `span_shares`
    clips: list[Sound]  # of each event
    means: Tensor  # (events, features)


def span_shares(
    events: Sequence[Event], columns: Sequence[str], count: int, span: int, hop: int
) -> np.ndarray:
    """Compute the soft targets of the first stage for each span of a recording.

    Args:
        events: The recording's events.
        columns: The classes, which must include those of all the events.
        count: How many spans there are.
        span: The samples in one.
        hop: The samples from one to the next.

    Returns:
        (count, columns + 1): each class's share of the sound in a span, and last that of silence.
    """
    starts = np.arange(count) * hop / RATE
    ends = starts + span / RATE
    seconds = np.zeros((count, len(columns) + 1), np.float32)
    for event in events:
        overlap = np.minimum(ends, event.end) - np.maximum(starts, event.start)
        seconds[:, columns.index(event.label)] += np.maximum(overlap, 0)
    seconds[:, -1] = SILENCE_SECONDS
    return seconds / seconds.sum(axis=1, keepdims=True)


def fit_first_stage(network: FrozenCnnCaptioner, mixtures: FirstStageMixtures) -> list[EmbeddedSegment]:
    """Fit a captioner's classifier to the mean vector of every sound in some mixtures.

    A classifier is nearly always right about the clips that it was fitted to, so RNNs trained on those
    scores would be overconfident. They get out-of-fold scores instead, as in stacked generalisation.

    Args:
        network: Its classifier is replaced. The work is done on its device.
        mixtures: The training mixtures. Every sound in them is used.

    Returns:
        The mixtures in segments, as `network.prepare` would give them had their recordings been held out.
    """
    device = network.choose.weight.device
    embedded = _embed(network.cnn, mixtures)
    clips = [clip for mixture in embedded for clip in mixture.clips]
    fold_of = assign_folds(clips)
    means = torch.cat([mixture.means for mixture in embedded]).to(device)
    labels = torch.tensor([network.labels.index(clip.label) for clip in clips], device=device)
    folds = torch.tensor([fold_of[clip.recording] for clip in clips], device=device)

    def fit(used: Tensor | slice) -> LinearClassifier:
        return fit_classifier(means[used], labels[used], len(network.labels), network.cnn.sizes)

    by_fold = [fit(folds != fold) for fold in tqdm(range(FOLDS), "Fitting", leave=False, disable=None)]
    by_fold.append(fit(slice(None)))
    network.classifier = by_fold[NEVER_HELD_OUT]

    segments: list[EmbeddedSegment] = []
    for mixture in embedded:
        # Each quarter of a window takes the fold of the recording that fills most of it.
        event_folds = torch.tensor([*(fold_of[clip.recording] for clip in mixture.clips), NEVER_HELD_OUT])
        quarter_folds = event_folds[mixture.shares.argmax(1)]
        vectors = _read(mixture.file)
        scores = torch.zeros(len(vectors), len(network.labels))
        for fold, classifier in enumerate(by_fold):
            chosen = quarter_folds == fold
            scores[chosen] = classifier(vectors[chosen].to(device)).cpu()
        segments += split_at_gaps(
            EmbeddedSegment(torch.cat([scores, mixture.levels], 1).numpy(), mixture.events)
        )
    return segments


def assign_folds(clips: Sequence[Sound]) -> dict[str, int]:
    """Return a fold for each recording of `clips`, so that each class is spread over as many as it can be."""
    recordings_of = defaultdict(set)
    for clip in clips:
        recordings_of[clip.label].add(clip.recording)
    fold_of: dict[str, int] = {}
    for _, recordings in sorted(recordings_of.items()):
        for recording in sorted(recordings, key=digest):
            if len(recordings) == 1:
                fold_of[recording] = NEVER_HELD_OUT
            else:
                fold_of.setdefault(recording, len(fold_of) % FOLDS)
    return fold_of


def _embed(cnn: WindowEncoders, mixtures: FirstStageMixtures) -> list[_EmbeddedMixture]:
    """Run the CNN on each mixture whose vectors the cache does not have yet."""

    def embed(index: int) -> _EmbeddedMixture:
        samples, events = mixtures[index]
        key = digest(cnn_digest, sha256(samples.tobytes()).hexdigest())
        file = cached_file(
            f"windows/{key}.npy", lambda draft: np.save(draft, cnn(samples).half().cpu().numpy())
        )
        vectors = _read(file)
        levels = quarter_levels(samples, len(vectors))
        labels = [event.label for event in events]
        shares = torch.from_numpy(span_shares(events, labels, len(vectors), QUARTER, QUARTER))
        weights = shares[:, :-1].T * log_loudness(levels).exp()
        means = weights @ vectors / weights.sum(1, keepdim=True)
        clip_of = {clip.label: clip for clip in mixtures.clips[index]}
        return _EmbeddedMixture(file, levels, events, shares, [clip_of[label] for label in labels], means)

    with worker_pool() as pool:
        cnn_digest = _output_digest(cnn)
        embedded = pool.map(embed, range(len(mixtures)))
        return list(tqdm(embedded, "Embedding the clips", len(mixtures), leave=False, disable=None))


def _output_digest(cnn: WindowEncoders) -> str:
    """Hash its output for a fixed noise, which changes with its weights, its code and its precision."""
    noise = np.random.default_rng(0).standard_normal((1, 2 * RATE), np.float32)
    return sha256(cnn(noise).cpu().numpy().tobytes()).hexdigest()


def _read(file: Path) -> Tensor:
    return torch.from_numpy(load_array(file)).float()


PENALTY = 0.2  # for vectors whose mean square length is 1
# The share of a part's mean deviation that is added to each feature's, so that no constant one is amplified.
MIN_SPREAD = 0.1
TINY = 1e-6


def solve_ridge(inputs: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """Minimise |inputs @ weights - targets|^2 + penalty |weights|^2.

    The system that is solved is never larger than features x features, however many rows there are.

    Args:
        inputs: (rows, features).
        targets: (rows, outputs).
        penalty: More than 0.

    Returns:
        The weights, (features, outputs).
    """
    rows, features = inputs.shape
    if rows < features:  # the dual has the same answer, and is smaller
        return inputs.T @ _solve(inputs @ inputs.T, targets, penalty)
    return _solve(inputs.T @ inputs, inputs.T @ targets, penalty)


def _solve(gram: Tensor, right_side: Tensor, penalty: float) -> Tensor:
    gram.diagonal().add_(penalty)
    return torch.cholesky_solve(right_side, torch.linalg.cholesky(gram))


def fit_classifier(vectors: Tensor, labels: Tensor, classes: int, sizes: Sequence[int]) -> LinearClassifier:
    """Fit a classifier in which every class, and every part of a vector, counts alike.

    Args:
        vectors: (examples, features).
        labels: (examples,) indices of their classes.
        classes: How many there are.
        sizes: The lengths of the parts of a vector.

    Returns:
        The classifier, on the device of `vectors`.
    """
    classifier = LinearClassifier(vectors.shape[1], classes).to(vectors.device)
    classifier.centre = vectors.mean(0)
    scales = []
    for deviation in vectors.std(0, correction=0).split(list(sizes)):
        spread = deviation + MIN_SPREAD * deviation.mean() + TINY
        part_length = (deviation / spread).norm().clamp(min=TINY)
        scales.append(spread * part_length * len(sizes) ** 0.5)
    classifier.scale = torch.cat(scales)

    standardised = (vectors - classifier.centre).div_(classifier.scale)
    inputs = pad(standardised, (0, 1), value=1)  # a column of ones, for the bias
    targets = one_hot(labels, classes) - 1 / classes
    counts = labels.bincount(minlength=classes)
    balance = (len(labels) / classes / counts[labels, None]).sqrt()
    weights = solve_ridge(inputs.mul_(balance), targets * balance, PENALTY)
    classifier.weight = weights[:-1].T.contiguous()
    classifier.bias = weights[-1].clone()
    return classifier
