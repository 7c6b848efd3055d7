"""Scoring a trained captioner on mixtures of recordings that it has not heard."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from sonoform.captions import RATE
from sonoform.captions.analysis import Network
from sonoform.captions.sentences import UNKNOWN, describe, parse, say
from sonoform.captions.timed import TimedCaptioner
from sonoform.datamodules.sounds.datamodule import MixtureData
from sonoform.datamodules.sounds.mixer import Mixtures, Scene, mix
from sonoform.lightning_modules.captioner.metrics import CaptionScores, EventScores, align
from sonoform.lightning_modules.captioner.module import CaptionerModule
from sonoform.lightning_modules.published import CAPTIONS
from sonoform.lightning_modules.runner.report import Evaluation, Report, draw_confusion
from sonoform.lightning_modules.runner.tables import Rows
from sonoform.results import Event

CORE_CLIPS = 20  # a class with fewer clips is rare
TIDY = Scene(counts=(0, 0, 1, 1, 1))
CONDITIONS = {
    "tidy": TIDY,
    "10 dB SNR, reverberant": replace(TIDY, noisy=1, snr=(10, 10), reverberant=1),
    "no gaps": replace(TIDY, touching=1),
    "overlapping": replace(TIDY, overlapping=1),
    "MP3 or Opus, drifting level": replace(TIDY, compressed=1, drifting=1),
    "stereo": replace(TIDY, stereo=1),
}


class Answer(NamedTuple):
    truth: tuple[Event, ...]
    caption: str
    labels: list[str] | None  # None if the caption does not parse
    events: tuple[Event, ...] | None  # None from the reference captioner

    @property
    def expected(self) -> list[str]:
        return [event.label for event in self.truth]


def answer_all(network: Network, mixtures: Mixtures, beam: int = 3, workers: int = 0) -> list[Answer]:
    """Caption each mixture with the code that `sonoform caption` runs."""

    def answers(batch: Any) -> Iterator[Answer]:
        if isinstance(network, TimedCaptioner):
            for samples, truth in batch:
                events = network.events([samples])[0]
                yield Answer(truth, describe(events, "en"), [event.label for event in events], events)
        else:
            for (_, truth), (text, _) in zip(
                batch, network.captions([x.samples for x in batch], beam), strict=True
            ):
                yield Answer(truth, text, parse(text, network.labels, network.lang), None)

    dataset: Any = mixtures
    loader = DataLoader(dataset, 16, num_workers=workers, collate_fn=list, generator=torch.Generator())
    return [
        answer for batch in tqdm(loader, "Captioning", leave=False, disable=None) for answer in answers(batch)
    ]


def score(answers: list[Answer]) -> dict[str, float]:
    """Scores of one process alone: the others have left by now."""
    captions, events = CaptionScores(sync_on_compute=False), EventScores(sync_on_compute=False)
    for answer in answers:
        captions.update(answer.expected, answer.labels)
        events.update(answer.truth, answer.events or ())
    return captions.compute() | ({} if answers[0].events is None else events.compute())


def _single_clips(network: Network, data: MixtureData) -> Iterator[dict[str, Any]]:
    """The classifier's accuracy on its training clips, each with its own recording left out of the fit."""
    if isinstance(network, TimedCaptioner):
        recall = dict(zip(network.labels, network.classifier.recall.tolist(), strict=False))
        clips = [clip.label for clip in data.clips["train"]]
        groups = {
            "core classes": [label for label in clips if data.counts[label] >= CORE_CLIPS],
            "rare classes": [label for label in clips if data.counts[label] < CORE_CLIPS],
        }
        groups |= {label: [label] * clips.count(label) for label in sorted(recall, key=recall.__getitem__)}
        for name, members in groups.items():
            if members:
                yield {
                    "class": name,
                    "clips": len(members),
                    "accuracy": float(np.mean([recall[x] for x in members])),
                }


class CaptionEvaluation(Evaluation):
    """Reports the paper's scores, then harder conditions.

    Args:
        split: The recordings to score on. Use validation while choosing settings.
        beam: The width of the reference captioner's beam search. 1 is greedy.
        condition_size: Mixtures of 2 to 4 clips for each condition. 0 leaves them out.
        examples: Mixtures to keep as audio.
    """

    def __init__(
        self,
        split: Literal["test", "validation"] = "test",
        beam: int = 3,
        condition_size: int = 300,
        examples: int = 4,
    ) -> None:
        self.split, self.beam, self.condition_size, self.examples = split, beam, condition_size, examples

    def evaluate(self, module: CaptionerModule, datamodule: MixtureData) -> Report:
        mixtures, lang = datamodule.mixtures(self.split), module.settings.get("lang", "en")
        answers = answer_all(module.network, mixtures, self.beam, datamodule.workers)
        scores = score(answers)
        sizes = {"classes": len(datamodule.labels)}
        sizes |= {f"{split}_clips": len(datamodule.clips[split]) for split in ("train", self.split)}
        by_count = defaultdict(list)
        for answer in answers:
            by_count[len(answer.truth)].append(answer.labels == answer.expected)
        pairs = Counter(pair for answer in answers for pair in align(answer.expected, answer.labels or []))
        wrong = [answer for answer in answers if answer.labels != answer.expected]
        this = "this run" if datamodule.holdout else "this run, ON ITS TRAINING CLIPS"
        tables: dict[str, Rows] = {
            "scores": [
                {"captioner": this} | sizes | scores,
                {"captioner": "published, on FSDKaggle2018", "classes": 41} | CAPTIONS,
            ],
            "conditions": list(self._conditions(module.network, datamodule)),
            "left_out": list(self._left_out(module.network, datamodule)),
            "repeated": list(self._repeated(module.network, datamodule)),
            "single_clips": list(_single_clips(module.network, datamodule)),
            "by_events": [
                {"events": count, "mixtures": len(right), "exact_match": float(np.mean(right))}
                for count, right in sorted(by_count.items())
            ],
            "confused": [
                {"truth": truth, "answer": said, "count": count}
                for (truth, said), count in pairs.most_common()
                if truth and said and truth != said
            ],
            "wrong_captions": [{"truth": say(x.expected, lang), "answer": x.caption} for x in wrong],
        }
        details = {
            name: tables[name] for name in ("by_events", "conditions", "left_out", "repeated", "single_clips")
        }
        names = [*datamodule.labels, UNKNOWN]
        return Report(
            scores | sizes | {"mixtures": len(answers), "unseen_recordings": datamodule.holdout} | details,
            {name: rows for name, rows in tables.items() if rows},
            {"confusion": draw_confusion([[pairs[truth, said] for said in names] for truth in names], names)},
            {
                f"example{index}": (
                    mixtures[index].samples,
                    RATE,
                    f"{x.caption} (truth: {say(x.expected, lang)})",
                )
                for index, x in enumerate(answers[: self.examples])
            },
        )

    def _conditions(self, network: Network, data: MixtureData) -> Iterator[dict[str, Any]]:
        """The core classes in every condition, and the rare ones in tidy mixtures."""
        core = [sound for sound in data.sounds[self.split] if data.counts[sound.label] >= CORE_CLIPS]
        rare = [sound for sound in data.sounds[self.split] if data.counts[sound.label] < CORE_CLIPS]
        for kind, sounds, condition in [
            ("rare", rare, "tidy"),
            *(("core", core, name) for name in CONDITIONS),
        ]:
            if sounds and self.condition_size:
                mixtures = Mixtures(sounds, CONDITIONS[condition], self.condition_size, (data.seed, 3))
                scores = score(answer_all(network, mixtures, self.beam, data.workers))
                about = {
                    "classes": f"{len(mixtures.classes)} {kind}",
                    "clips": len(sounds),
                    "condition": condition,
                }
                yield about | {name: x for name, x in scores.items() if name != "unordered_match"}

    def _repeated(self, network: Network, data: MixtureData) -> Iterator[dict[str, Any]]:
        """How often a clip that sounds eight times over, with short gaps, stays one event."""
        if isinstance(network, TimedCaptioner) and self.condition_size:
            rng = np.random.default_rng([data.seed, 5])
            chosen = rng.permutation(len(data.sounds[self.split]))[: -(-self.condition_size // 2)]
            mixtures = (mix([data.sounds[self.split][index]] * 8, TIDY, rng) for index in chosen)
            whole = [len(network.events([samples])[0]) == 1 for samples, _ in mixtures]
            yield {"clips": len(whole), "one_event": float(np.mean(whole))}

    def _left_out(self, network: Network, data: MixtureData) -> Iterator[dict[str, Any]]:
        """What single sounds of classes that were never trained on are called."""
        if isinstance(network, TimedCaptioner) and (sounds := data.sounds["left out"]):
            mixtures = Mixtures(sounds, Scene(counts=(0, 1)), 2 * len(sounds), (data.seed, 4))
            named = [
                max((event.confidence for event in answer.events or () if event.label != UNKNOWN), default=0)
                for answer in answer_all(network, mixtures, workers=data.workers)
            ]
            yield {
                "classes": len(mixtures.classes),
                "clips": len(sounds),
                "not_named": float(np.mean(np.equal(named, 0))),
                "named_with_confidence_over_half": float(np.mean(np.greater(named, 0.5))),
            }
