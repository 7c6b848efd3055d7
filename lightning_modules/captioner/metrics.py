"""Scores of captions and of timed events, as torchmetrics. With nothing to count, a score is 0."""

from collections.abc import Sequence

import torch
from torchmetrics import Metric

from sonoform.results import Event

ONSET_TOLERANCE = 0.2
Pair = tuple[str | None, str | None]  # truth and answer; None marks an insertion or a deletion


def align(truth: Sequence[str], answer: Sequence[str]) -> list[Pair]:
    """The alignment with the fewest edits and, among those, the fewest insertions and deletions."""

    def cost(pairs: list[Pair]) -> tuple[int, int]:
        return sum(a != b for a, b in pairs), len(pairs)

    row: list[list[Pair]] = [[(None, said) for said in answer[:count]] for count in range(len(answer) + 1)]
    for label in truth:
        above, row = row, [[*row[0], (label, None)]]
        for at, said in enumerate(answer):
            ways = [*above[at], (label, said)], [*above[at + 1], (label, None)], [*row[at], (None, said)]
            row.append(min(ways, key=cost))
    return row[-1]


def match_onsets(truth: Sequence[Event], answer: Sequence[Event]) -> list[tuple[Event, Event]]:
    """The most pairs of events, both in order of onset, that share a label and start within 0.2 s."""
    free, pairs = list(answer), []
    for event in truth:
        for found in free:
            if found.label == event.label and abs(found.start - event.start) <= ONSET_TOLERANCE + 1e-9:
                free.remove(found)
                pairs.append((event, found))
                break
    return pairs


class _Counts(Metric):
    """A metric made of sums."""

    names: tuple[str, ...]
    sums: torch.Tensor

    def __init__(self, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        self.add_state("sums", torch.zeros(len(self.names)), "sum")

    def add(self, *values: float) -> None:
        self.sums += self.sums.new_tensor(values)

    def totals(self) -> dict[str, float]:
        return dict(zip(self.names, self.sums.tolist(), strict=True))


class CaptionScores(_Counts):
    """The paper's scores. Edits are fractions of the true labels. An unparsed caption, None, has none."""

    names = (
        "captions",
        "exact_match",
        "unordered_match",
        "labels",
        "insertions",
        "deletions",
        "substitutions",
    )

    def update(self, truth: Sequence[str], answer: Sequence[str] | None) -> None:
        pairs = align(truth, answer or [])
        self.add(
            1,
            answer is not None and list(answer) == list(truth),
            answer is not None and sorted(answer) == sorted(truth),
            len(truth),
            sum(label is None for label, _ in pairs),
            sum(said is None for _, said in pairs),
            sum(None not in pair and pair[0] != pair[1] for pair in pairs),
        )

    def compute(self) -> dict[str, float]:
        totals = self.totals()
        matches = {name: totals[name] / max(totals["captions"], 1) for name in self.names[1:3]}
        return matches | {name: totals[name] / max(totals["labels"], 1) for name in self.names[4:]}


class EventScores(_Counts):
    """Event F, and the mean error in degrees over matched events that have a direction."""

    names = ("events", "matched", "placed", "degrees")

    def update(self, truth: Sequence[Event], answer: Sequence[Event]) -> None:
        pairs = match_onsets(truth, answer)
        # An answer with no direction has said "in the centre".
        errors = [abs(a.direction - (b.direction or 0)) for a, b in pairs if a.direction is not None]
        self.add(len(truth) + len(answer), len(pairs), len(errors), sum(errors))

    def compute(self) -> dict[str, float]:
        totals = self.totals()
        scores = {"event_f": 2 * totals["matched"] / max(totals["events"], 1)}
        return scores | (
            {"direction_error": totals["degrees"] / totals["placed"]} if totals["placed"] else {}
        )
