"""A setting applies, in any of LightningCLI's spellings, or is refused."""

import pytest
import torch
import yaml

from sonoform.errors import SonoformError
from sonoform.lightning_modules.commands.cross_validate import cross_validate
from sonoform.lightning_modules.runner.experiment import Experiment, train
from sonoform.sections.model import SectionModel
from tests.lightning_modules.tiny import CAPTIONS, DEMO, OWN, plan, quick_run

LINEAR = f"--model.network={OWN}.Linear"


@pytest.mark.parametrize(
    "spelling",
    [
        [LINEAR, "--model.network.scale=2"],
        ["--model.network.scale", "2", LINEAR],
        [f"--model.init_args.network.class_path={OWN}.Linear", "--model.init_args.network.init_args.scale=2"],
        [f"--model.network={{class_path: {OWN}.Linear, init_args: {{scale: 2}}}}"],
        ["--config=shipped", LINEAR, "--model.network.scale=2"],
    ],
)
def test_every_spelling_reaches_the_network(spelling):
    assert plan(*spelling).model.network.scale == 2


def test_short_names_work_in_yaml_and_the_later_setting_wins(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "model: {width: 16, layers: 1, optimizer: sgd, learning_rate: 1e-2}\ndata:\n"
    )
    model = plan(f"--config={tmp_path / 'mine.yaml'}", "--model.network.width=24").model
    assert (model.recipe.init_args["width"], model.recipe.init_args["layers"]) == (24, 1)
    assert (model.optimization.optimizer.target, model.optimization.learning_rate) == (torch.optim.SGD, 0.01)
    assert model.optimization.scheduler is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config=fine-tune", "--model.width=16"], "shipped has width 64"),
        (["--config=fine-tune", "--model.layers=1"], "shipped has layers 3"),
        (["--config=fine-tune", LINEAR], "shipped has class_path"),
        (["--config=paper-cpu", "--model.layers=1"], "layers does not apply: MelLabeler takes width"),
        (["--config=paper-cpu,transformer"], "mixer does not apply"),
        (["--config=paper-cpu", "--model.members=2"], "members does not apply"),
        (["--config=paper-cpu", "--model.network.pooling=0"], "pooling must be 1 or more"),
        (["--config=pretrained"], "pretrained needs --model.init_from"),
        (["--model.width=16", LINEAR], "width does not apply: Linear takes scale"),
        (["--model.width=wide"], "width.*wide"),
        (["--model.network=nowhere.Tiny"], "cannot import nowhere.Tiny"),
        (["--model.network=Tiny"], "no class called 'Tiny'"),
        (["--model.labels=[a]"], "comes from the data"),
        (["--model=torch.nn.Linear"], "not a subclass"),
        (["--optimizer=Adam", "--optimizer.momentum=0.9"], "momentum does not apply"),
        (["--optimizer=torch.nn.Linear"], "not a subclass"),
        (["--lr_scheduler=StepLR"], "step_size"),
        (["--evaluation.hhsmm=off", "--evaluation.weight=3"], "with the HHSMM off"),
        (["--data.fonts=[a.sf2]"], "only to the source rwc-midi"),
        (["--data.frame_rate=75"], "go together"),
        (["--root=."], "takes no root"),
        (["--trainer.limit_test_batches=1"], "does not apply"),
        (["--trainer.limit_test_batches=0"], "does not apply"),
        (["--trainer.max_epoch=1"], "max_epoch does not apply to Trainer"),
        (["--trainer.max_epochs=many"], "max_epochs"),
        (["--trainer.callbacks+=nowhere.Mine"], "No module named 'nowhere'"),
        (["--model.learning_rate=-1"], "cannot be negative"),
        (["--ckpt_path=a"], "ckpt_path does not apply"),
        (["--patience"], "needs a value"),
        (["--seed_everything=-1"], "seed_everything must be from 0"),
        (["--data.seed=-1"], "data.seed must be 0 or more"),
        (["--evaluation.seed=-1"], "seed 0 or more"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused_in_one_line(arguments, message):
    with pytest.raises(SonoformError, match=message) as refusal:
        plan(*arguments)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("key", ["data.workers", "evaluation.condition_size", "evaluation.trial_size"])
def test_a_negative_count_is_refused_before_a_captioner_trains(key):
    with pytest.raises(SonoformError, match=f"{key} .*0 or more"):
        Experiment("captioner", ["--data=demo", "--config=timed", f"--{key}=-1"])


@pytest.mark.parametrize("option", ["--fold=1", "--export=a", "--trainer.devices=2"])
def test_cross_validation_refuses_what_is_for_one_fold(option):
    with pytest.raises(SonoformError, match="does not apply to cross-validation"):
        cross_validate([*DEMO, option])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model:\n\twidth: 16\n", r"mine\.yaml:2"),
        ("model: {width: 16}\nmodel: {gamma: 2}\n", r"mine\.yaml:2.*model is given twice"),
        ("weights: best.ckpt\n", r"mine\.yaml: weights does not apply"),
        ("when: demo\n", "`when` holds settings"),
    ],
)
def test_a_broken_config_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(SonoformError, match=message):
        plan(f"--config={tmp_path / 'mine.yaml'}")


def test_a_data_module_is_chosen_by_class_path():
    data = plan(f"--data={OWN}.FewSongs", "--data.keep=1").datamodule
    assert (data.source, len(data.train)) == ("demo", 1)


def test_a_module_with_its_own_optimizer_trains_but_takes_no_other(tmp_path):
    assert quick_run(tmp_path, f"--model={OWN}.WithOwnOptimizer").metrics.exists()
    with pytest.raises(SonoformError, match="WithOwnOptimizer configures its own"):
        quick_run(tmp_path, f"--model={OWN}.WithOwnOptimizer", "--optimizer=Adam")


def test_fine_tuning_takes_the_models_network_and_its_labels_by_name():
    model = plan("--config=fine-tune", "--model.dropout=0.4").model
    wanted = SectionModel.load(None).network_spec["init_args"] | {"dropout": 0.4}
    assert wanted.items() <= model.recipe.init_args.items()
    assert wanted["mixer"] != plan().model.recipe.init_args["mixer"]
    ours, theirs = model.network.members[0], SectionModel.load(None).network.members[0]
    assert torch.equal(ours.nodes.weight, theirs.nodes.weight)
    assert torch.equal(ours.label_head.weight[0], theirs.label_head.weight[0])  # intro
    assert not torch.equal(ours.label_head.weight[1], theirs.label_head.weight[1])  # verse A is not verse


@pytest.mark.parametrize("in_yaml", [False, True])
def test_the_source_is_the_one_that_is_named_however_it_is(tmp_path, in_yaml, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(3):
        (folder := tmp_path / f"000{number}").mkdir()
        (folder / "salami_chords.txt").write_text(f"# artist: {'abc'[number]}\n0\tA, verse, | C |\n9\tend\n")
        (folder / "bothchroma.csv").write_text(str(number))
    (tmp_path / "mine.yaml").write_text(
        yaml.safe_dump({"data": {"source": "billboard", "root": str(tmp_path)}})
    )
    on_command_line = ["--data.source=billboard", "--root=."]
    experiment = Experiment("labeler", [f"--config={tmp_path / 'mine.yaml'}"] if in_yaml else on_command_line)
    assert experiment.run.data == experiment.datamodule.songs[0].source == "billboard"
    assert experiment.run.name.startswith("labeler-billboard-")
    assert experiment.datamodule.batch_size == 8
    assert experiment.settings["data"]["init_args"]["root"] == str(tmp_path)


def test_the_seed_reaches_the_training_data_and_not_the_test_data():
    def first_batch(seed):
        return next(iter(plan(LINEAR, f"--seed_everything={seed}").datamodule.train_dataloader()))["frames"]

    assert torch.equal(first_batch(1), first_batch(1))
    assert not torch.equal(first_batch(1), first_batch(2))
    one, two = (
        Experiment("captioner", [*CAPTIONS, f"--seed_everything={seed}"]).datamodule for seed in (1, 2)
    )
    assert one.mixtures("train")[0].events != two.mixtures("train")[0].events
    assert one.mixtures("test")[0].events == two.mixtures("test")[0].events


def test_the_published_optimisation_is_the_same_with_a_trained_and_a_frozen_cnn():
    arguments = [*CAPTIONS, "--config=as-published"]
    trained, frozen = (
        Experiment("captioner", [*arguments, f"--model.cnn={cnn}"]).model.optimization.resolved
        for cnn in ("null", "texture")
    )
    assert trained == frozen
    assert trained["lr_scheduler"]["class_path"].endswith("Trapezoid")


def test_a_runs_config_makes_the_same_run_and_names_its_checkpoint(tmp_path):
    own = [f"--model.network={OWN}.WithBoundaries", "--model.network.activation=torch.nn.LeakyReLU"]
    choices = [
        "--optimizer=AdamW",
        "--optimizer.betas=[0.8,0.9]",
        "--lr_scheduler=StepLR",
        "--lr_scheduler.step_size=1",
    ]
    first = quick_run(tmp_path / "a", "--config=paper-cpu", "--fold=2", "--seed_everything=3", *own, *choices)
    config = first.folder / "config.yaml"
    again = train("labeler", [f"--config={config}", f"--trainer.default_root_dir={tmp_path / 'b'}"])
    assert again.folder == tmp_path / "b" / first.name
    assert again.results() == first.results()
    assert (again.folder / "model.safetensors").read_bytes() == (
        first.folder / "model.safetensors"
    ).read_bytes()
    assert yaml.safe_load(config.read_text())["weights"] == str(first.best)

    scored = train("labeler", [f"--config={config}", f"--checkpoint={first.folder}", f"--runs={tmp_path}"])
    replay = Experiment("labeler", [f"--config={scored.folder / 'config.yaml'}"])
    assert (replay.checkpoint, replay.run.name) == (first.best, scored.name)


def test_other_evaluation_settings_score_the_saved_weights(tmp_path):
    first = quick_run(tmp_path, "--fold=1")
    other_fold = quick_run(tmp_path, "--fold=2", "--evaluation.split=validation")
    again = quick_run(tmp_path, "--fold=1", "--evaluation.split=validation")
    assert other_fold.last.exists() and not again.last.exists()
    assert again.results()["split"] == "validation"
    assert again.results()["accuracy"].keys() == {"network", "joint"}
    assert (again.folder / "model.safetensors").read_bytes() == (
        first.folder / "model.safetensors"
    ).read_bytes()
    assert yaml.safe_load((again.folder / "config.yaml").read_text())["weights"] == str(first.best)


def test_a_loss_weight_changes_the_loss_or_is_refused(tmp_path):
    def loss(weight):
        experiment = plan(f"--model.network={OWN}.WithBoundaries", f"--model.boundary_weight={weight}")
        batch = next(iter(experiment.datamodule.val_dataloader()))
        return experiment.model.loss(experiment.model(batch["frames"], batch["lengths"]), batch).item()

    none, one, two = map(loss, (0, 1, 2))
    assert none < one and two - one == pytest.approx(one - none, rel=1e-3)
    with pytest.raises(
        SonoformError, match="boundary_weight does not apply: the network gives no boundaries"
    ):
        quick_run(tmp_path, "--model.boundary_weight=2")


def test_a_network_of_the_wrong_shape_is_refused_with_the_right_one(tmp_path):
    with pytest.raises(
        SonoformError, match=r"Transposed must return logits of shape \(batch, frames, labels\)"
    ):
        quick_run(tmp_path, f"--model.network={OWN}.Transposed")


def test_print_config_and_help_train_nothing(tmp_path, capsys):
    quick_run(tmp_path, "--print_config")
    assert yaml.safe_load(capsys.readouterr().out)["model"]["init_args"]["learning_rate"] == 0.006
    with pytest.raises(SystemExit):
        quick_run(tmp_path, "--model.help")
    assert "--model.network" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_wandbs_own_logger_is_offline_when_its_class_is_a_dotted_setting():
    experiment = plan("--trainer.logger.class_path=pytorch_lightning.loggers.WandbLogger")
    assert experiment.settings["trainer"]["logger"]["init_args"]["offline"] is True
