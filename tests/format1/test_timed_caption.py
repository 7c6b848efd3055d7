"""A timed captioner in format 1 opens, and gives the answers that commit f31cad4 gave with it.

That commit wrote both files. The model has the `texture` encoder, a classifier fitted on `timed_sounds`, and
the shipped segmenter with its weights pruned and rounded to compress well. Not all its answers are right.
"""

import json
import lzma
from dataclasses import asdict
from pathlib import Path

import pytest

import sonoform
from tests.format1.timed_sounds import RATE, recordings

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "timed-caption.json").read_text())
RECORDINGS = recordings()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "model.safetensors"
    path.write_bytes(lzma.decompress((HERE / "timed-caption.safetensors.xz").read_bytes()))
    return path


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_timed_model_gives_the_answers_that_it_gave(model, name):
    found, recorded = sonoform.caption(RECORDINGS[name], RATE, model=model), ANSWERS[name]
    assert (found.caption, found.duration) == (recorded["caption"], recorded["duration"])
    for event, expected in zip(found.events, recorded["events"], strict=True):
        assert {key: asdict(event)[key] for key in expected} == pytest.approx(expected, abs=2e-3)
