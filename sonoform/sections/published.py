"""The papers' ways from the HHSMM and a labeler's posteriors to sections."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from sonoform.inference import fusion
from sonoform.inference.hhsmm.model import DEFAULT_SETTINGS, HHSMMFit, HHSMMSettings, LabelEvidence, fit_hhsmm
from sonoform.inference.semimarkov import Segment
from sonoform.results import Section, Span
from sonoform.sections.features import HOP, average_frames
from sonoform.sections.labels import lettered


def timed(fit: HHSMMFit, beats: np.ndarray, names: Sequence[str] | None = None) -> list[Section]:
    """A fit's sections in seconds. Without a name for each, they are labelled by their letters."""
    groups = lettered(segment.cluster for segment in fit.segments)
    return [
        Section(float(beats[start]), float(beats[end]), name, group, confidence)
        for (start, end, _), name, group, confidence in zip(
            fit.segments, names or groups, groups, fit.confidences, strict=True
        )
    ]


def frame_runs(log_posteriors: np.ndarray, labels: Sequence[str]) -> list[Span]:
    """The network alone: each run of frames with the same best label."""
    best = log_posteriors.argmax(1)
    edges = np.flatnonzero(np.diff(best, prepend=-1, append=-1))
    return [Span(start * HOP, end * HOP, labels[best[start]]) for start, end in pairwise(edges)]


class PublishedMethods:
    """The papers' methods, with the priors that they count in the songs not being tested."""

    def __init__(
        self,
        labels: Sequence[str],
        songs: Iterable[tuple[Sequence[Span], np.ndarray]],
        settings: HHSMMSettings = DEFAULT_SETTINGS,
        weight: float = 6.0,
        candidates: int = 3,
    ) -> None:
        """`songs` gives each song's annotated sections and its beat times."""
        self.labels, self.settings, self.weight, self.candidates = labels, settings, weight, candidates
        count, forms = len(labels), []
        seconds, self.pairs, self.lengths = (
            np.ones(count),
            np.zeros((count + 1, count + 1)),
            np.zeros(settings.longest),
        )
        for spans, beats in songs:
            forms.append(form := [labels.index(span.label) for span in spans])
            times = np.array([(span.start, span.end) for span in spans])
            np.add.at(seconds, form, times[:, 1] - times[:, 0])
            np.add.at(self.pairs, ([count, *form], [*form, count]), 1)
            lengths = np.diff(np.interp(times, beats, np.arange(len(beats)))).round().astype(int).ravel()
            self.lengths += np.bincount(lengths, minlength=settings.longest + 1)[1 : settings.longest + 1]
        self.trigram, self.log_unigram = fusion.fit_trigram(forms, count), np.log(seconds / seconds.sum())

    def __call__(
        self, song: Mapping[str, np.ndarray], log_posteriors: np.ndarray, seed: int
    ) -> dict[str, list[Section]]:
        """Each method's sections, from a song's `beats`, `chroma` and `mfcc` and the network's output."""
        beats = song["beats"]

        def fit(labels: LabelEvidence | None = None, chroma: bool = True) -> HHSMMFit:
            options = {
                "settings": replace(self.settings, chroma=chroma),
                "duration_counts": self.lengths,
                "labels": labels,
            }
            return fit_hhsmm(song["chroma"], song["mfcc"], seed, **options)  # type: ignore[arg-type]

        alone, frames = fit(), np.rint(beats / HOP).astype(int)
        segments = [Segment(frames[start], frames[end], cluster) for start, end, cluster in alone.segments]
        ratios = average_frames(log_posteriors, beats / HOP) - self.log_unigram
        hybrid = fit(LabelEvidence(ratios, self.pairs[-1, :-1], self.pairs[:-1, :-1], self.pairs[:-1, -1]))
        fused = fusion.fuse(
            segments, log_posteriors, self.trigram, self.log_unigram, self.weight, self.candidates
        )
        namings = {
            "language_model": (alone, fusion.trigram_only(segments, self.trigram, self.log_unigram)),
            "vote": (alone, fusion.vote(segments, log_posteriors)),
            "fusion": (alone, fused),
            "hybrid": (hybrid, [segment.cluster for segment in hybrid.segments]),
        }
        named = {
            name: timed(found, beats, [self.labels[k] for k in form])
            for name, (found, form) in namings.items()
        }
        return {"hhsmm": timed(alone, beats), "hhsmm_mfcc": timed(fit(chroma=False), beats)} | named
