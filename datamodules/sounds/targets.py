"""What the detector should say of a soundscape, frame by frame."""

from collections.abc import Collection, Sequence

import numpy as np

from sonoform.captions import RATE
from sonoform.captions.network import FRAME, LAYERS
from sonoform.datamodules.sounds.soundscapes import Soundscape

MOST_EVENTS = 8  # of one soundscape that are also named as wholes
NO_EVENT = -100


def frame_targets(
    scape: Soundscape, labels: Sequence[str], outdoors: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """A soundscape as arrays of fixed shape, for T frames of `FRAME` samples and K labels.

    Args:
        scape: The soundscape. An event whose label is not among `labels` is a sound with no name.
        labels: The classes.
        outdoors: The classes that a real background may hold without a label.

    Returns:
        audio (samples,); labels (T, K), the share of each frame in which each class sounds, and
        labels_known (K,); counts (T, LAYERS), whether at least 1, 2, ... sounds are heard, and counts_known;
        changes (T, 2), whether a sound starts and whether one ends; event_frames (MOST_EVENTS, T), weights
        that average over each event, and event_labels (MOST_EVENTS,).
    """
    time = np.arange(len(scape.samples) // FRAME, dtype=np.float32)
    classes = np.zeros((len(time), len(labels)), np.float32)
    nameless = np.zeros(len(time), np.float32)
    changes = np.zeros((len(time), 2), np.float32)
    event_frames = np.zeros((MOST_EVENTS, len(time)), np.float32)
    event_labels = np.full(MOST_EVENTS, NO_EVENT)
    for number, event in enumerate(scape.events):
        edges = np.clip([event.start * RATE / FRAME, event.end * RATE / FRAME], -9, len(time) + 9)
        share = (np.minimum(time + 1, edges[1]) - np.maximum(time, edges[0])).clip(0, 1)
        # A change is spread over the frames beside it, since no one could place it more exactly.
        changes = np.maximum(
            changes, (1.5 - 0.75 * np.abs(time[:, None] - edges)).clip(0, 1), dtype=np.float32
        )
        if event.label not in labels:
            nameless = np.maximum(nameless, share)
            continue
        index = labels.index(event.label)
        classes[:, index] = np.maximum(classes[:, index], share)
        if number < MOST_EVENTS and share.sum() > 2:
            event_frames[number] = share / share.sum()
            event_labels[number] = index

    heard = classes.sum(1) + nameless
    counts = (heard[:, None] - np.arange(LAYERS)).clip(0, 1)
    counts_known = np.ones_like(counts)
    labels_known = np.ones(len(labels), np.float32)
    if scape.unsure:  # the background may be one more sound
        counts_known = np.abs(heard[:, None] - np.arange(LAYERS)) > 0.5
        labels_known[[label in outdoors for label in labels]] = 0
        labels_known[classes.any(0)] = 1
    return {
        "audio": scape.samples,
        "labels": classes,
        "labels_known": labels_known,
        "counts": counts.astype(np.float32),
        "counts_known": counts_known.astype(np.float32),
        "changes": changes,
        "event_frames": event_frames,
        "event_labels": event_labels,
    }
