"""Scoring a trained captioner on mixtures of held-out recordings."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from sonoform.captions import RATE, UNKNOWN
from sonoform.captions.captioner import EventFinder
from sonoform.captions.text.realizer import realize_caption
from sonoform.captions.text.reference_templates import say
from sonoform.captions.text.vocabulary import Vocabulary
from sonoform.datamodules.sounds.mixture_data import MixtureData
from sonoform.datamodules.sounds.mixtures import Mixture, Mixtures, Scene
from sonoform.errors import SonoformError
from sonoform.exports.plots import draw_confusion
from sonoform.lightning_modules.metrics.captions import (
    EDITS,
    MATCHES,
    CaptionScores,
    align,
    caption_counts,
)
from sonoform.lightning_modules.metrics.events import onset_scores
from sonoform.lightning_modules.metrics.published_scores import CAPTION_CLASSES, CAPTIONS
from sonoform.lightning_modules.runner.report import AudioExample, Evaluation, Report
from sonoform.lightning_modules.runner.tables import Rows
from sonoform.lightning_modules.scoring.items import Item, plain_spans
from sonoform.results import Event
from sonoform.threads import device_lock, worker_pool

BATCH_SIZE = 16
CONDITIONS_STREAM = 3  # a random stream of its own; the three splits use 0 to 2
SET_TITLES = {"heard_clips": "its training clips"}
TIDY = Scene(counts=(0, 0, 1, 1, 1))
CONDITIONS = {
    "tidy": TIDY,
    "10 dB SNR, reverberant": replace(TIDY, noisy=1, snr=(10, 10), reverberant=1),
    "no gaps": replace(TIDY, touching=1),
    "overlapping": replace(TIDY, overlapping=1),
    "MP3 or Opus, drifting level": replace(TIDY, compressed=1, drifting=1),
    "stereo": replace(TIDY, stereo=1),
}


class CaptionPrediction(NamedTuple):
    """A captioner's prediction for one mixture, beside the `truth`."""

    truth: tuple[Event, ...]
    caption: str
    labels: list[str] | None  # None if the caption does not parse
    events: tuple[Event, ...] | None  # None from a captioner that gives no times

    @property
    def expected(self) -> list[str]:
        """The true labels in order."""
        return [event.label for event in self.truth]


def score_answers(answers: Sequence[CaptionPrediction]) -> dict[str, float]:
    """Return the paper's scores of `answers`, how many are "unparsed", and the scores of any times."""
    captions = CaptionScores(sync_on_compute=False)  # the other processes have left by now
    for answer in answers:
        captions.update(answer.expected, answer.labels)
    scores = captions.compute()
    scores["unparsed"] = sum(answer.labels is None for answer in answers)
    timed = [(answer.truth, answer.events) for answer in answers if answer.events is not None]
    return scores | onset_scores(timed) if timed else scores


def mixture_items(answers: Sequence[CaptionPrediction], method: str = "mixtures") -> list[Item]:
    """Return an item for each of `answers`, whose set of mixtures is called `method`."""
    items = []
    for index, answer in enumerate(answers):
        counts = caption_counts(answer.expected, answer.labels)
        scores = {name: float(counts[name]) for name in MATCHES}
        scores["edits"] = float(sum(counts[name] for name in EDITS))
        scores["unparsed"] = float(answer.labels is None)
        prediction: dict[str, Any] = {"caption": answer.caption, "labels": answer.labels}
        if answer.events is not None:
            prediction["events"] = plain_spans(answer.events)
            if answer.truth or answer.events:
                scores["onset_f"] = onset_scores([(answer.truth, answer.events)])["onset_f"]
        items.append(Item(f"mixture-{index}", method, scores, plain_spans(answer.truth), prediction))
    return items


class CaptionEvaluation(Evaluation):
    """Reports the paper's scores, then harder conditions, for any module whose `network` finds events.

    A data module with `extra_tests(split)`, which gives more sets of mixtures by name, gets a row for each.

    Args:
        split: The recordings to score on. Use validation while choosing settings.
        condition_size: Mixtures of 2 to 4 clips for each condition. 0 leaves them out.
        examples: Mixtures to keep as audio.
    """

    is_published_design = False  # the paper's scores are shown only beside its own design or its own data

    def __init__(
        self, split: Literal["test", "validation"] = "test", condition_size: int = 300, examples: int = 4
    ) -> None:
        if min(condition_size, examples) < 0:
            raise SonoformError("evaluation.condition_size and examples must be 0 or more")
        self.split = split
        self.condition_size = condition_size
        self.examples = examples

    def answers(self, network: EventFinder, mixtures: list[Mixture]) -> Iterator[CaptionPrediction]:
        """Yield the answer of `network` to each of `mixtures`, as `sonoform caption` would give it."""
        vocabulary = Vocabulary.for_labels(network.labels)
        for samples, truth in mixtures:
            events, duration = network.events([samples])
            caption = realize_caption(events, duration, vocabulary, "en")
            yield CaptionPrediction(truth, caption, [event.label for event in events], events)

    def captioner(self, module: Any) -> Any:
        """Return the part of `module` that finds events."""
        return module.network

    def answer_all(self, network: EventFinder, mixtures: Any) -> list[CaptionPrediction]:
        """Return the `answers` of `network` for all `mixtures`, with a batch on each of torch's threads."""
        weights = next(network.parameters(), network) if isinstance(network, torch.nn.Module) else network
        device = getattr(weights, "device", "cpu")

        @torch.no_grad()
        def answer_batch(start: int) -> list[CaptionPrediction]:
            batch = [mixtures[index] for index in range(start, min(start + BATCH_SIZE, len(mixtures)))]
            with device_lock(device):
                return list(self.answers(network, batch))

        starts = range(0, len(mixtures), BATCH_SIZE)
        with worker_pool() as pool:
            batches = tqdm(
                pool.map(answer_batch, starts), "Captioning", len(starts), leave=False, disable=None
            )
            return [answer for batch in batches for answer in batch]

    def evaluate(self, module: Any, datamodule: MixtureData) -> Report:
        """Score the network of `module` on the chosen mixtures of `datamodule`."""
        network = self.captioner(module)
        mixtures = datamodule.mixtures(self.split)
        answers = self.answer_all(network, mixtures)
        scores = score_answers(answers)
        sizes = {"classes": len(datamodule.labels)}
        sizes |= {f"{split}_clips": len(datamodule.clips[split]) for split in ("train", self.split)}
        about = {"split": self.split, "mixtures": len(answers), "unseen_recordings": datamodule.holdout}
        report = Report(scores | sizes | about, items=mixture_items(answers))

        this_run = "this run" if datamodule.holdout else "this run, ON ITS TRAINING CLIPS"
        rows = [{"captioner": this_run, **sizes, **scores}]
        extra_tests = datamodule.extra_tests(self.split) if hasattr(datamodule, "extra_tests") else {}
        for name, extra in extra_tests.items():
            extra_answers = self.answer_all(network, extra)
            report.metrics[name] = score_answers(extra_answers)
            report.items += mixture_items(extra_answers, name)
            rows.append({"captioner": f"this run, on {SET_TITLES.get(name, name)}", **report.metrics[name]})
        if datamodule.holdout and (self.is_published_design or datamodule.source == "fsd"):
            rows.append({"captioner": "published, on FSDKaggle2018", "classes": CAPTION_CLASSES, **CAPTIONS})
        report.tables["scores"] = rows

        details = {
            "conditions": list(self._conditions(network, datamodule)),
            "by_events": _by_events(answers),
        }
        report.metrics |= details
        report.tables |= details
        lang = getattr(network, "lang", "en")
        _add_mistakes(report, answers, datamodule.labels, lang)
        report.tables = {name: table for name, table in report.tables.items() if table}

        for index, answer in enumerate(answers[: self.examples]):
            caption = f"{answer.caption} (truth: {say(answer.expected, lang)})"
            report.audio[f"example{index}"] = AudioExample(mixtures[index].samples, RATE, caption)
        if not datamodule.holdout:
            report.warnings.append("the model was trained on these clips, so the scores are too high")
        return report

    def _conditions(self, network: EventFinder, data: MixtureData) -> Iterator[dict[str, Any]]:
        """The rare classes in tidy mixtures, and the core classes in every condition."""
        core = [sound for sound in data.sounds[self.split] if sound.label in data.core]
        rare = [sound for sound in data.sounds[self.split] if sound.label not in data.core]
        cases = [("rare", rare, "tidy"), *(("core", core, condition) for condition in CONDITIONS)]
        for kind, sounds, condition in cases:
            if not sounds or not self.condition_size:
                continue
            seed = (data.seed, CONDITIONS_STREAM)
            mixtures = Mixtures(sounds, CONDITIONS[condition], self.condition_size, seed)
            scores = score_answers(self.answer_all(network, mixtures))
            del scores["unordered_match"]
            yield {
                "classes": f"{len(mixtures.classes)} {kind}",
                "clips": len(sounds),
                "condition": condition,
                **scores,
            }


def _by_events(answers: Sequence[CaptionPrediction]) -> Rows:
    hits = defaultdict(list)
    for answer in answers:
        hits[len(answer.truth)].append(answer.labels == answer.expected)
    return [
        {"events": count, "mixtures": len(hits[count]), "exact_match": float(np.mean(hits[count]))}
        for count in sorted(hits)
    ]


def _add_mistakes(
    report: Report, answers: Sequence[CaptionPrediction], labels: Sequence[str], lang: str
) -> None:
    """Add the class confusions to `report`, as a table and as a figure, and a table of wrong captions."""
    pairs = Counter(pair for answer in answers for pair in align(answer.expected, answer.labels or []))
    report.tables["confused"] = [
        {"truth": truth, "answer": said, "count": count}
        for (truth, said), count in pairs.most_common()
        if truth and said and truth != said
    ]
    report.tables["wrong_captions"] = [
        {"truth": say(answer.expected, lang), "answer": answer.caption}
        for answer in answers
        if answer.labels != answer.expected
    ]
    names = [*labels, UNKNOWN]
    counts = [[pairs[truth, said] for said in names] for truth in names]
    report.figures["confusion"] = draw_confusion(counts, names)
