"""The rearranged network gives the answers of the one that was trained."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from sonoform.captions.detection import cpu_inference
from sonoform.captions.detection.cpu_inference import Int8Layer, for_cpu, has_int8
from sonoform.captions.front_end import FEATURES
from sonoform.captions.network import EventNet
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
