"""The rearranged network gives the answers of the one that was trained."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from sonoform.captions.detection import cpu_inference
from sonoform.captions.detection.cpu_inference import Int8Layer, for_cpu, has_int8
from sonoform.captions.detection.detector import Detector
from sonoform.captions.front_end import FEATURES, HOP
from sonoform.captions.network import EventNet
from sonoform.errors import SonoformError
from sonoform.legacy.soundnet import SoundNet

needs_int8 = pytest.mark.skipif(not has_int8(), reason="this processor has no 8-bit kernels")
LAYERS = [
    (lambda: nn.Linear(24, 5), (2, 7, 24)),
    (lambda: nn.Conv1d(24, 5, 5, padding="same"), (2, 24, 7)),
    (lambda: nn.Conv2d(8, 5, 3, padding=1), (1, 8, 6, 9)),
    (lambda: nn.Conv2d(8, 5, 1, stride=2), (2, 8, 6, 9)),
]


def relative_error(ours, expected):
    return float((ours.float() - expected).norm() / expected.norm())


def small_detector(width=32, embedding_size=16):
    torch.manual_seed(0)
    return Detector(EventNet(FEATURES, 2, width, 1, embedding_size).eval(), ["a", "b"], ["a", "b"])


def noise(seed=0):
    return np.random.default_rng(seed).standard_normal(32 * HOP, np.float32)


@needs_int8
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(LAYERS), st.sampled_from([0, 1e-6, 1, 1e6]), st.sampled_from([-5, 0, 5]))
@torch.no_grad()
def test_an_int8_layer_agrees_for_inputs_of_any_scale_and_sign(design, scale, offset):
    torch.manual_seed(0)
    build, shape = design
    layer = build()
    inputs = scale * (torch.randn(shape) + offset)
    assert relative_error(Int8Layer(layer)(inputs), layer(inputs)) < 0.03


@needs_int8
@torch.no_grad()
def test_the_largest_products_do_not_overflow():
    layer = nn.Linear(64, 16)
    layer.weight.fill_(1)
    inputs = torch.ones(4, 64)
    assert relative_error(Int8Layer(layer)(inputs), layer(inputs)) < 1e-4


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_max_pooling_is_exact_after_the_relu(dtype):
    image = (torch.randn(2, 3, 8, 12, generator=torch.Generator().manual_seed(0)) - 1).to(dtype)
    expected = nn.functional.max_pool2d(image, 3, stride=2, padding=1).relu().float()
    assert torch.equal(cpu_inference._MaxPoolBeforeReLU()(image).relu(), expected)


@pytest.mark.parametrize(
    ("design", "int8", "tolerance"),
    [pytest.param(EventNet, True, 0.04, marks=needs_int8), (EventNet, False, 1e-4), (SoundNet, True, 1e-4)],
)
@torch.no_grad()
def test_the_copy_agrees_and_the_original_is_left_alone(design, int8, tolerance, monkeypatch):
    monkeypatch.setattr(cpu_inference, "has_int8", lambda: int8)
    torch.manual_seed(0)
    network = design(FEATURES, 4)
    frames = torch.randn(2, 48, FEATURES)
    lengths = torch.tensor([48, 48])
    network(frames + 1, lengths)  # so that the norms have statistics to fold
    names = list(network.eval().state_dict())
    ours = for_cpu(network, bfloat16=False)(frames, lengths)
    assert relative_error(ours.embeddings, network(frames, lengths).embeddings) < tolerance
    assert list(network.state_dict()) == names


@needs_int8
def test_inputs_have_7_bits_where_onednn_may_be_kept_from_vnni(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert Int8Layer(nn.Linear(4, 4)).steps < 128


@pytest.mark.parametrize(("width", "embedding_size"), [(3, 5), (50, 333)])
@pytest.mark.parametrize("gain", [0, 1])
@torch.no_grad()
def test_a_detector_of_any_size_agrees_on_noise_and_on_silence(width, embedding_size, gain):
    detector = small_detector(width, embedding_size)
    samples = gain * noise()
    expected = detector.network(detector.spectrograms(torch.from_numpy(samples)[None]), None).embeddings[0]
    assert relative_error(torch.from_numpy(detector.predict_frames(samples).embeddings), expected) < 0.06


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda detector: pickle.loads(pickle.dumps(detector))])
def test_a_detector_can_be_copied_and_pickled(duplicate):
    detector = small_detector()
    expected = detector.predict_frames(noise())
    np.testing.assert_array_equal(duplicate(detector).predict_frames(noise()).labels, expected.labels)


def test_threads_may_share_a_detector():
    detector = small_detector()
    recordings = [noise(seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(detector.predict_frames, recordings))
    for samples, found in zip(recordings, together, strict=True):
        np.testing.assert_allclose(found.labels, detector.predict_frames(samples).labels, rtol=1e-3)


@needs_int8
@torch.no_grad()
def test_a_nan_weight_gets_a_clear_error():
    network = EventNet(FEATURES, 2, width=32, layers=1).eval()
    network.backbone.resnet.blocks[0].conv1.weight[0, 0, 0, 0] = torch.nan
    with pytest.raises(SonoformError, match="NaN or infinite"):
        Detector(network, ["a", "b"], ["a", "b"]).predict_frames(noise())


@torch.no_grad()
def test_a_subclass_keeps_its_own_layers():
    class DilatedNet(EventNet):
        def __init__(self):
            super().__init__(FEATURES, 2, width=32, layers=1)
            self.timing = nn.Conv1d(32, self.timing.out_channels, 5, padding="same", dilation=2, bias=False)

    network = DilatedNet().eval()
    frames = torch.randn(1, 32, FEATURES)
    assert torch.equal(for_cpu(network, bfloat16=False)(frames, None).counts, network(frames, None).counts)


def test_a_torch_without_the_operators_keeps_floating_point(monkeypatch):
    monkeypatch.setattr(torch.ops, "onednn", SimpleNamespace())
    network = for_cpu(EventNet(FEATURES, 2, width=32, layers=1).eval(), bfloat16=False)
    assert not any(isinstance(layer, Int8Layer) for layer in network.modules())
