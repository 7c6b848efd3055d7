"""Tiny real runs of both captioners."""

import inspect
import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from sonoform.captions import RATE
from sonoform.captions.captioner import Captioner
from sonoform.datamodules.sounds.demo import demo_sound
from sonoform.errors import SonoformError
from sonoform.lightning_modules.captioner.detector import DetectorModule
from sonoform.lightning_modules.captioner.reference import ReferenceModule
from sonoform.lightning_modules.runner.config import merge_configs
from sonoform.lightning_modules.runner.experiment import Experiment, train
from sonoform.lightning_modules.runner.settings import last_value

TINY = {
    "trainer": {"max_epochs": 2, "logger": False, "accelerator": "cpu", "precision": "32-true"},
    "data": {"train_size": 8, "validation_size": 5, "test_size": 4, "batch_size": 4, "workers": 0},
    "evaluation": {"condition_size": 1, "examples": 1},
}


def arguments(runs, config, *more):
    tiny = [f"--{part}.{key}={value}" for part, keys in TINY.items() for key, value in keys.items()]
    tiny += ["--model.hidden=16"] if config == "reference" else ["--data.seconds=2.5"]
    return ["--data=demo", "--data.classes=[beep,drum]", f"--config={config}", f"--runs={runs}", *tiny, *more]


def weights(run):
    return torch.load(run.last, weights_only=True)["state_dict"]


@pytest.mark.parametrize(("config", "module"), [("reference", ReferenceModule), ("timed", DetectorModule)])
def test_a_broken_run_resumes_to_the_same_weights(tmp_path, monkeypatch, config, module):
    whole = train("captioner", arguments(tmp_path / "whole", config))
    broken = arguments(tmp_path / "broken", config, "--data.workers=1")
    step = module.training_step

    def failing(self, batch):
        if self.global_step == 3:
            raise MemoryError
        return step(self, batch)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(module, "training_step", failing)
        train("captioner", broken)
    resumed = train("captioner", broken)
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=0)
    metrics = json.loads(resumed.metrics.read_text())
    assert metrics == json.loads(whole.metrics.read_text())
    assert {"exact_match", "unordered_match", "insertions", "deletions", "substitutions"} < metrics.keys()
    assert {"confusion.png", "example0.wav", "by_events.csv"} < {path.name for path in whole.folder.iterdir()}


@pytest.mark.parametrize("config", ["reference", "timed"])
def test_mixed_precision_trains(tmp_path, monkeypatch, config):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # it has no bf16 LSTM for many CPUs
    half = ["--trainer.precision=bf16-mixed", "--trainer.max_epochs=1", "--evaluation.condition_size=0"]
    small = ["--data.seconds=2", "--data.train_size=4", "--data.validation_size=1", "--data.test_size=1"]
    small.append("--data.batch_size=2")
    as_on_a_gpu = ["--model.cnn=timm/resnet18.a1_in1k", "--model.optimizer=AdamW"]
    pretrained = as_on_a_gpu if config == "reference" else []
    run = train("captioner", arguments(tmp_path, config, *half, *small, *pretrained))
    assert all(tensor.isfinite().all() for tensor in weights(run).values())
    moments = torch.load(run.last, weights_only=True)["optimizer_states"][0]["state"].values()
    assert all(moment.get("exp_avg", moment.get("mean")).any() for moment in moments)


def test_two_processes_train_and_validate_like_one(tmp_path):
    start = [
        "--model.init_from=shipped",
        "--data.classes=[wind,rain]",
        "--data.validation_size=9",
        "--model.learning_rate=1e-4",
    ]
    two = [*start, "--trainer.devices=2", "--trainer.strategy=ddp"]
    command = [
        sys.executable,
        "-m",
        "sonoform",
        "train-captioner",
        *arguments(tmp_path / "two", "timed", *two),
    ]
    subprocess.run(command, check=True, timeout=600)
    [folder] = (tmp_path / "two").iterdir()
    callbacks = torch.load(folder / "last.ckpt", weights_only=True)["callbacks"].values()
    [best] = [state["best_score"] for state in callbacks if "best_score" in state]
    one = Experiment("captioner", arguments(tmp_path / "one", "timed", *start, f"--checkpoint={folder}"))
    one.complete()
    assert 0 < best < 1
    assert one.trainer.callback_metrics["val/score"] == pytest.approx(best)
    assert json.loads((folder / "metrics.json").read_text()) | {"experiment": ""} == json.loads(
        one.run.metrics.read_text()
    ) | {"experiment": ""}


@pytest.mark.parametrize("cnn", ["texture", "null"])
def test_the_reference_learns_to_write_and_works_as_a_model(tmp_path, cnn):
    more = ["--data.train_size=320", "--model.hidden=32", "--model.identify_epochs=0", "--model.lang=en"]
    more += [f"--model.cnn={cnn}", *(["--data.batch_size=16"] if cnn == "texture" else [])]
    # After only two epochs, what it says still depends on the seed and the number of threads.
    more += ["--model.learning_rate=0.01", "--trainer.max_epochs=6"]
    run = train("captioner", arguments(tmp_path, "reference", *more))
    captioner = Captioner(run.folder, "ja")
    result = captioner([np.concatenate([demo_sound("drum", 99), demo_sound("beep", 99)])[None]])
    assert result.caption.startswith("Drum の後に Beep")
    assert captioner([np.zeros((1, RATE), "f")]).events == ()
    with pytest.raises(SonoformError, match="at most 60 s"):
        captioner([np.ones((1, 61 * RATE), "f")])


def test_a_pretrained_run_reports_every_row_and_its_file_needs_no_hub(tmp_path, monkeypatch):
    more = ["--model.cnn=pretrained", "--data.classes=[rain,wind]", "--evaluation.shipped=true"]
    more += ["--trainer.precision=bf16-mixed", "--trainer.max_epochs=1", "--evaluation.condition_size=0"]
    more += ["--data.views=1", "--data.validation_size=1", "--data.test_size=1"]
    monkeypatch.setattr("sonoform.datamodules.sounds.clip_data.DEMO_CLIPS_PER_CLASS", 5)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # it has no bf16 LSTM for many CPUs
    experiment = Experiment("captioner", arguments(tmp_path, "reference", *more))
    experiment.complete()
    metrics = experiment.run.results()
    assert all("unparsed" in row for row in (metrics, metrics["heard_clips"], metrics["shipped"]))

    monkeypatch.delattr("sonoform.captions.backbones.read_tensors")
    rain = [demo_sound("rain", 99)[None]]
    trained = experiment.model.network.prepare(rain)
    torch.testing.assert_close(
        Captioner(experiment.run.folder).network.prepare(rain), trained, atol=0.01, rtol=0
    )

    old = experiment.model.network.embed.weight
    new = ReferenceModule(
        ["beep", "wind"], hidden=16, init_from=str(experiment.run.folder)
    ).network.embed.weight
    torch.testing.assert_close(new[:, 1], old[:, 1], atol=1e-3, rtol=0)


@pytest.mark.parametrize("holdout", [True, False])
def test_a_score_on_training_clips_does_not_stand_beside_the_papers(tmp_path, holdout):
    more = [f"--data.holdout={holdout}", "--trainer.max_epochs=1", "--evaluation.condition_size=0"]
    run = train("captioner", arguments(tmp_path, "reference", "--model.cnn=null", *more))
    assert ("published" in (run.folder / "report.txt").read_text()) == holdout


def test_the_best_checkpoint_is_never_from_before_the_decoder_trains(tmp_path, monkeypatch):
    def log_a_falling_score(module):
        module.log("val/score", -float(module.current_epoch))

    monkeypatch.setattr(ReferenceModule, "on_validation_epoch_end", log_a_falling_score)
    more = ["--model.identify_epochs=1", "--trainer.max_epochs=3", "--evaluation.condition_size=0"]
    run = train("captioner", arguments(tmp_path, "reference", *more))
    assert torch.load(run.best, weights_only=True)["epoch"] == 1


def test_a_frozen_cnn_refuses_a_fixed_length(tmp_path):
    with pytest.raises(SonoformError, match="seconds applies only to a CNN that trains"):
        train("captioner", arguments(tmp_path, "reference", "--data.seconds=2"))


@pytest.mark.parametrize(
    ("source", "cnn"), [("fsd", "pretrained"), ("clips", "pretrained"), ("demo", "texture")]
)
def test_real_sound_gets_the_pretrained_cnn_and_the_demo_downloads_none(source, cnn):
    settings = merge_configs("captioner", ["reference"], [f"--data={source}"]).settings
    default = inspect.signature(ReferenceModule).parameters["cnn"].default
    assert last_value(settings, "model.cnn", default) == cnn
