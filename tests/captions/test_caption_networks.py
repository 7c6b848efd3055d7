"""The parts of both captioners, each against an independent statement of what it should do."""

from itertools import product

import numpy as np
import pytest
import torch
import transformers

from sonoform.captions import RATE
from sonoform.captions.backbones import Whisper
from sonoform.captions.classifier import Classifier
from sonoform.captions.encoders import load_encoder
from sonoform.captions.reference import END, ReferenceCaptioner, window_count
from sonoform.captions.segmenter import FRAME_RATE, find_pieces, frame_targets
from sonoform.datamodules.sounds.demo import demo_sound
from sonoform.datamodules.sounds.mixer import Sound
from sonoform.datamodules.sounds.views import Views
from sonoform.errors import SonoformError
from sonoform.results import Event


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_windows_are_1_28_s_and_overlap_by_half():
    assert [window_count(round(x * RATE)) for x in (0.05, 1.28, 1.29, 1.92, 6.4)] == [1, 1, 2, 2, 9]


@pytest.mark.parametrize("cnn", ["small", "resnet"])
def test_the_reference_ignores_padding_batch_and_level(cnn):
    network = ReferenceCaptioner(["dog", "rain"], "en", cnn, 16).eval()
    short, long = demo_sound("bell", 0)[None], np.tile(demo_sound("rain", 0), 3)[None]
    [(alone, probability)] = network.captions([short])
    together = network.captions([long, short * 1e-3])
    assert together[1] == (alone, pytest.approx(probability, rel=1e-4))
    assert together[0][1] != pytest.approx(probability, rel=1e-4)


def test_a_wide_beam_finds_the_likeliest_caption(monkeypatch):
    monkeypatch.setattr("sonoform.captions.reference.MOST_WORDS", 3)
    network = ReferenceCaptioner(["a"], "ja", "small", 8).eval()
    network.choose.weight *= 12
    vectors, size = 3 * torch.randn(12, 8), len(network.words)
    words = torch.tensor([[END, *rest] for rest in product(range(size), repeat=3)])
    counted = torch.cat([words[:, :1] == END, (words[:, 1:-1] != END).cummin(1).values], 1)
    best = []
    for vector in vectors:
        logits = network.write(vector.expand(len(words), -1), words[:, :-1])[0].log_softmax(2)
        best.append(float((logits.gather(2, words[:, 1:, None])[..., 0] * counted).sum(1).max().exp()))
    wide, greedy = (
        [probability for _, probability in network.search(vectors, beam)] for beam in (size**2, 1)
    )
    assert wide == pytest.approx(best, rel=1e-4)
    assert sum(greedy) < sum(wide) - 1e-3


def test_pieces_give_back_the_events_that_targets_were_made_from():
    spans = [(0, 1), (1, 3), (2.2, 4), (4.4, 4.6)]  # touching, overlapping, apart
    targets = frame_targets([[Event(start, end, "", 1) for start, end in spans]], 125)[0]
    pieces = find_pieces(targets)
    assert [piece.start / FRAME_RATE for piece in pieces] == pytest.approx([0, 1, 2.2, 4.4], abs=0.021)
    assert [piece.end / FRAME_RATE for piece in pieces] == pytest.approx([1, 2.2, 4, 4.6], abs=0.021)
    assert [piece.shared / FRAME_RATE for piece in pieces] == [0, 0, 0.8, 0]


def test_our_whisper_layers_are_those_of_transformers(tmp_path):
    sizes = {"d_model": 128, "encoder_ffn_dim": 512, "encoder_layers": 2, "encoder_attention_heads": 2}
    config = transformers.WhisperConfig(**sizes, decoder_layers=0, decoder_attention_heads=2, init_std=0.2)
    theirs = transformers.WhisperForConditionalGeneration(config).eval()
    theirs.save_pretrained(tmp_path)
    mel, seen = torch.randn(1, 80, 3000), []
    theirs.model.encoder.layers[1].fc2.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    theirs.model.encoder(mel)
    torch.testing.assert_close(Whisper(str(tmp_path), 80, 128, 2)(mel)[-1], seen[0], atol=2e-3, rtol=1e-3)


def test_an_audioset_model_in_a_folder_is_an_encoder_and_may_not_change(tmp_path):
    def save():
        config = transformers.ASTConfig(
            hidden_size=16, num_attention_heads=2, intermediate_size=16, max_length=64
        )
        transformers.ASTForAudioClassification(config).save_pretrained(tmp_path)
        transformers.ASTFeatureExtractor(max_length=64).save_pretrained(tmp_path)
        return Classifier(2, [f"{tmp_path}@3"])

    first = save()
    assert first.sizes == [48] * 3
    assert not torch.allclose(first.features(demo_sound("bell", 0)), first.features(demo_sound("rain", 0)))
    second = save()
    second.load_state_dict(first.state_dict())
    with pytest.raises(SonoformError, match="not the one"):
        second.check_encoders()


def test_being_offline_is_explained(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(SonoformError, match=r"cannot download the encoder openai/whisper-tiny.*go online"):
        load_encoder("openai/whisper-tiny@2")
    with pytest.raises(SonoformError, match="MODEL@LAYERS"):
        load_encoder("openai/whisper-tiny")


def test_the_classifier_knows_new_takes_and_doubts_new_classes():
    labels = ["drum", "siren", "hi_hat", "bell", None]
    sounds = [Sound(demo_sound(x, take), x, f"{x}{take}") for x in labels[:-1] for take in range(8)]
    views, classifier = Views(sounds, 2, 0), Classifier(4, ["texture"])
    samples, names, recordings = zip(*(views[index] for index in range(len(views))), strict=True)
    classifier.fit(
        torch.stack([classifier.features(x) for x in samples]),
        torch.tensor([labels.index(name) for name in names]),
        torch.tensor(np.unique(recordings, return_inverse=True)[1]),
        views.views,
    )
    known = np.array([classifier(1e-4 * demo_sound(x, 99)) for x in labels[:-1]])
    assert known.argmax(1).tolist() == [0, 1, 2, 3]
    assert classifier(np.random.default_rng(0).standard_normal(RATE, np.float32)).argmax() == 4
    strangers = np.array([classifier(demo_sound(x, 0)) for x in ("chirp", "beep", "buzz", "engine")])
    assert strangers[:, :4].max(1).mean() < 0.7 < known.max(1).mean()
