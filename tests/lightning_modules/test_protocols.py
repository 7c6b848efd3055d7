"""Other people's protocols: their folds, their labels and the paper's network."""

import shutil

import pytest
import torch

from sonoform.errors import SonoformError
from sonoform.lightning_modules.commands.cross_validate import cross_validate
from sonoform.lightning_modules.runner.experiment import Experiment
from tests.lightning_modules.tiny import QUICK, plan, quick_run


def test_three_songs_are_cross_validated_in_three_folds(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sonoform.datamodules.songs.datamodule.rwc_home", lambda: tmp_path)
    options = [option for option in QUICK if option != "--data=demo"]
    summary = cross_validate(
        [*options, "--data.demo_songs=3", "--trainer.max_epochs=1", f"--runs={tmp_path}"], 1
    )
    assert capsys.readouterr().out.count("Data: demo") == 1
    assert sorted(path.parent.name[-5:] for path in tmp_path.glob("*/metrics.json")) == [
        "fold0",
        "fold1",
        "fold2",
    ]
    assert summary["missing"] == []
    assert summary["methods"]["joint"]["accuracy"].keys() == {"mean", "sd", "ci95"}


def test_a_run_follows_the_content_of_its_split_file_and_its_mapping(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "split.csv").write_text("demo-000,train\ndemo-001,train\ndemo-002,test\ndemo-004,test\n")
    (tmp_path / "words.csv").write_text("chorus*,hook\n*,rest\n")
    options = ["--data.split_file=split.csv", "--data.mapping=words.csv", "--data.vocabulary=own"]
    run = quick_run(tmp_path, *options)
    assert (run.results()["songs"], run.results()["labels"]) == (2, ["hook", "rest"])

    shutil.copy("split.csv", "moved.csv")
    assert Experiment("labeler", [*QUICK, *options, "--data.split_file=moved.csv"]).run.name == run.name
    (tmp_path / "moved.csv").write_text("demo-000,test\ndemo-001,train\ndemo-002,train\ndemo-004,test\n")
    with pytest.raises(SonoformError, match="was trained with data"):
        quick_run(tmp_path, *options, "--data.split_file=moved.csv", f"--checkpoint={run.folder}")
    monkeypatch.chdir(run.folder)
    assert plan("--config=config.yaml").run.name == run.name


def test_a_checkpoint_from_before_pooling_is_not_scored_with_it(tmp_path):
    unpooled = ["--config=paper-cpu", "--model.network.pooling=1"]
    network = {"class_path": "sonoform.sections.networks.MelLabeler", "init_args": {"width": 64}}
    saved = {"state_dict": plan(*unpooled).model.state_dict(), "hyper_parameters": {"network": network}}
    torch.save(saved, tmp_path / "best.ckpt")
    rescoring = plan("--config=paper-cpu", f"--checkpoint={tmp_path}")
    assert rescoring.model.recipe.init_args["pooling"] == 1


def test_mel_frames_are_varied_only_by_cutting_out_sections():
    varied = plan("--config=paper-cpu").datamodule.train_dataloader().dataset
    whole = varied.examples[0]
    examples = [varied[epoch, 0] for epoch in range(20)]
    assert min(len(example.frames) for example in examples) < len(whole.frames)
    label_of = dict(zip(map(bytes, whole.frames), whole.targets()["labels"], strict=True))
    for example in examples:
        original_labels = [label_of[bytes(frame)] for frame in example.frames]
        assert (example.targets()["labels"] == original_labels).mean() > 0.97
