"""Small taggers for the tests: real AST checkpoints, whose answers depend only on which tones they hear."""

import numpy as np
import torch
import transformers

# In AudioSet's order.
AUDIOSET = [
    "Speech",
    "Animal",
    "Domestic animals, pets",
    "Dog",
    "Bark",
    "Bow-wow",
    "Whimper (dog)",
    "Cat",
    "Meow",
    "Caterwaul",
    "Whale vocalization",
    "Rain",
    "Silence",
    "Inside, small room",
]
ANIMAL = {"Animal": 0.9, "Domestic animals, pets": 0.8}
# For each tone in hertz, the probabilities of the classes when it is heard.
ANSWERS = {
    500: {"Speech": 0.9, "Inside, small room": 0.7},
    1500: ANIMAL | {"Dog": 0.8, "Bark": 0.7, "Bow-wow": 0.6},
    3000: ANIMAL | {"Cat": 0.7, "Meow": 0.1},
    5000: {"Rain": 0.6},
    12000: {"Whale vocalization": 0.9},
}
SPEECH, BARK, CAT, RAIN, WHALE = ANSWERS


def tones(seconds, *events, rate=16_000):
    """A recording with a tone for each (start, end, hertz), over faint noise."""
    time = np.arange(round(seconds * rate)) / rate
    samples = np.random.default_rng(0).normal(0, 1e-3, len(time))
    for start, end, hertz in events:
        samples += 0.2 * np.sin(2 * np.pi * hertz * time) * ((start <= time) & (time < end))
    return samples.astype(np.float32)


def save_tagger(folder, labels=AUDIOSET, rate=16_000):
    config = transformers.ASTConfig(
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        num_mel_bins=32,
        time_stride=64,
        id2label=dict(enumerate(labels)),
    )
    transformers.ASTForAudioClassification(config).save_pretrained(folder)
    transformers.ASTFeatureExtractor(sampling_rate=rate, num_mel_bins=32).save_pretrained(folder)
    return folder


def answer_by_tones(monkeypatch):
    """Replace the answer of every AST with `ANSWERS`. Returns the list of the clips that they are given."""
    clips = []
    extract = transformers.ASTFeatureExtractor.__call__

    def with_tones(self, samples, sampling_rate, **options):
        clips.append(samples)
        inputs = extract(self, samples, sampling_rate=sampling_rate, **options)
        time = np.arange(len(samples)) / sampling_rate
        audible = [hertz for hertz in ANSWERS if hertz < sampling_rate / 2]
        heard = [x for x in audible if abs(np.mean(samples * np.exp(2j * np.pi * x * time))) > 0.03]
        return {"input_values": inputs["input_values"], "heard": heard}

    def forward(self, input_values, heard):
        assert input_values.shape == (1, self.config.max_length, self.config.num_mel_bins)
        labels = self.config.id2label.values()
        answers = [max([0.01, *(ANSWERS[hertz].get(label, 0) for hertz in heard)]) for label in labels]
        return transformers.modeling_outputs.SequenceClassifierOutput(logits=torch.tensor([answers]).logit())

    monkeypatch.setattr(transformers.ASTFeatureExtractor, "__call__", with_tones)
    monkeypatch.setattr(transformers.ASTForAudioClassification, "forward", forward)
    return clips
