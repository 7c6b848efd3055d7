"""Each run's items, `sonoform compare`, and `sonoform gather` over folds and seeds."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from sonoform.cli import main
from sonoform.lightning_modules.captioner.evaluation import CaptionPrediction, mixture_items, score_answers
from sonoform.lightning_modules.commands.compare import bootstrap_interval
from sonoform.lightning_modules.runner.experiment import train
from sonoform.lightning_modules.runner.runs import folder_safe_name, write_metrics
from sonoform.lightning_modules.scoring.items import Item, read_items, write_items
from sonoform.results import Event
from tests.lightning_modules.tiny import CAPTIONS, quick_run


@pytest.fixture
def compare(capsys):
    def run(*arguments):
        capsys.readouterr()
        status = main(["compare", *map(str, arguments), "--json"])
        output = capsys.readouterr()
        return output.err if status else json.loads(output.out)

    return run


def fake_run(folder, accuracies, truth="same", **metrics):
    items = [Item(song, "joint", {"accuracy": value}, truth, None) for song, value in accuracies.items()]
    write_items(folder, items)
    write_metrics(folder, metrics)
    return folder


def test_cross_validations_are_paired_by_song_whatever_their_folds(tmp_path, compare, capsys):
    fake_run(tmp_path / "labeler-a-fold0", {"x": 0.1, "y": 0.5}, folds=2)
    fake_run(tmp_path / "labeler-a-fold1", {"z": 0.9}, folds=2, warnings=["it leaks"])
    for fold, scores in enumerate([{"z": 0.8}, {"x": 0.5}, {"y": 0.5}]):
        fake_run(tmp_path / f"labeler-b-fold{fold}", scores, folds=3)
    found = compare(tmp_path / "labeler-a", tmp_path / "labeler-b")
    accuracy = found["measures"]["accuracy"]
    assert [accuracy[key] for key in ("difference", "items", "higher", "lower")] == pytest.approx(
        [0.1, 3, 1, 1]
    )
    assert accuracy["interval"] == pytest.approx([-0.1, 0.4])  # each is drawn thrice in 1 of 27 resamples
    assert [row["item"] for row in found["changed"]] == ["x", "z"]
    assert "fold1: it leaks" in found["warnings"][0]
    assert main(["compare", str(tmp_path / "labeler-a"), str(tmp_path / "labeler-b")]) == 0
    assert "-0.100 to +0.400" in capsys.readouterr().out


def named_run(runs, name, accuracies, tag="0", seed=0, **model):
    folder = runs / f"labeler-demo-{folder_safe_name(name)}-{tag:0>8}-fold0"
    fake_run(folder, dict(zip("wxyz", accuracies, strict=True)), folds=1, parameters=1234)
    settings = {"model": {"init_args": {"gamma": 0.5} | model}, "seed_everything": seed}
    (folder / "config.yaml").write_text(yaml.safe_dump(settings | {"config_name": name, "code": name}))


def test_any_number_of_named_runs_make_one_table_in_each_format(tmp_path, compare, capsys):
    names = ["base", "50% wide_net, deep", "=gru"]
    ours = {"class_path": "sonoform.sections.networks.FormLabeler", "init_args": {"width": 8, "layers": 2}}
    named_run(tmp_path, names[0], [0.2, 0.4, 0.2, 0.4], network=ours)
    named_run(tmp_path, names[1], [0.3, 0.5, 0.3, 0.5], network=ours | {"init_args": {"width": 16}})
    named_run(tmp_path, names[2], [0.2, 0.4, 0.2, 0.0], network={"class_path": "my.Gru"})

    def printed(table_format):
        assert main(["compare", *names, f"--runs={tmp_path}", "--format", table_format]) == 0
        return capsys.readouterr().out

    rows = list(csv.DictReader(io.StringIO(printed("csv"))))
    assert [list(row.values())[:4] for row in rows] == [
        ["base", "FormLabeler", "8", "1234"],
        [names[1], "FormLabeler", "16", "1234"],
        ["'=gru", "my.Gru", "", "1234"],
    ]
    numbers = [float(rows[2][f"accuracy{part}"]) for part in ("", "_difference", "_low", "_high")]
    assert numbers == pytest.approx([0.2, -0.1, -0.3, 0])
    assert "0.400  +0.100 (+0.100 to +0.100) | 0.200  -0.100 (-0.300 to +0.000)" in printed("text")

    latex = printed("latex").splitlines()
    assert r"run & network & width & parameters & accuracy \\" in latex
    assert r"50\% wide\_net, deep & FormLabeler & 16 & 1,234 & 0.400 \\" in latex
    assert r" &  &  &  & {\scriptsize $-0.100\;[-0.300, +0.000]$} \\" in latex
    assert latex[1].startswith("% warning: an interval from under 20 items")
    assert compare("base", f"--runs={tmp_path}")["table"][0]["measures"]["accuracy"]["mean"] == pytest.approx(
        0.3
    )
    assert "no measure 'hr3'" in compare("base", f"--runs={tmp_path}", "--columns=hr3")


def test_a_name_stands_for_its_seeds_but_not_for_other_settings(tmp_path, compare):
    named_run(tmp_path, "net", [0.2] * 4)
    named_run(tmp_path, "net", [0.4] * 4, tag="1", seed=1)
    named_run(tmp_path, "net-2", [0.9] * 4)
    [row] = compare("net", f"--runs={tmp_path}")["table"]
    assert row["measures"]["accuracy"]["mean"] == pytest.approx(0.3)
    named_run(tmp_path, "net", [0.9] * 4, tag="2", gamma=2)
    refusal = compare("net", f"--runs={tmp_path}")
    assert "net: stands for several experiments, which differ in model.gamma; give one" in refusal
    assert "labeler-demo-net-00000001 (0.5)" in refusal and "labeler-demo-net-00000002 (2)" in refusal


@pytest.mark.parametrize("table_format", ["text", "latex"])
def test_parameters_are_shown_only_if_a_run_has_them(tmp_path, capsys, table_format):
    evaluated = fake_run(tmp_path / "evaluated", {"x": 0.1})
    trained = fake_run(tmp_path / "trained", {"x": 0.2}, parameters=1234)
    for other in (evaluated, trained):
        assert main(["compare", str(evaluated), str(other), f"--format={table_format}"]) == 0
        table = capsys.readouterr().out
        assert ("parameters " in table) == ("1,234" in table) == (other == trained)


@pytest.mark.parametrize("content", ["[0.5]", '{"format": "coco"}'])
def test_another_programs_metrics_file_is_refused(tmp_path, compare, content):
    (tmp_path / "metrics.json").write_text(content)
    assert "metrics.json: not the scores of a sonoform run" in compare(tmp_path)


def test_the_interval_is_that_of_a_mean():
    differences = np.random.default_rng(1).normal(0.1, 1, 400)
    margin = 1.96 * differences.std() / 20
    assert bootstrap_interval(differences) == pytest.approx(
        differences.mean() + np.array([-margin, margin]), abs=0.005
    )
    assert bootstrap_interval(differences[:1]) is None


def test_runs_that_cannot_be_paired_say_why(tmp_path, compare):
    run = fake_run(tmp_path / "run", {"x": 0.1, "y": 0.2})
    partly = fake_run(tmp_path / "partly", {"y": 0.5, "z": 0.2})
    assert "different test items (only one has x, z)" in compare(run, partly)
    assert compare(run, partly, "--shared")["measures"]["accuracy"]["difference"] == pytest.approx(0.3)
    assert "another truth" in compare(run, fake_run(tmp_path / "edited", {"x": 0.1, "y": 0.2}, "edited"))
    assert "no method 'vote'" in compare(run, run, "--method=vote")
    assert "no such run" in compare(run, tmp_path / "absent")
    (tmp_path / "old").mkdir()
    shutil.copy(Path(__file__).parents[1] / "format1" / "metrics.json", tmp_path / "old")
    assert "from before runs saved their scores for each item" in compare(run, tmp_path / "old")


def test_real_seeds_are_gathered_and_compared_and_their_predictions_score_the_same(tmp_path, compare, capsys):
    runs = [quick_run(tmp_path, f"--seed_everything={seed}") for seed in (0, 1)]
    accuracies = [run.results()["accuracy"]["network"] for run in runs]
    found = compare(*(run.folder for run in runs), "--method=network")["measures"]["accuracy"]
    assert [found["first"], found["second"]] == pytest.approx(accuracies)
    both = compare(runs[0].folder, f"{runs[0].folder},{runs[1].folder}", "--method=network")
    assert both["measures"]["accuracy"]["second"] == pytest.approx(np.mean(accuracies))

    item = read_items(runs[0].folder)[0]
    (tmp_path / "truth.lab").write_text("".join("{start}\t{end}\t{label}\n".format(**x) for x in item.truth))
    estimate = runs[0].folder / "predictions" / item.method / f"{item.name}.lab"
    assert main(["score", str(tmp_path / "truth.lab"), str(estimate), "--json", "--labels=ten"]) == 0
    means = json.loads(capsys.readouterr().out)
    assert {name: means[name] for name in item.scores} == pytest.approx(item.scores, abs=0.003)

    other = shutil.copytree(runs[1].folder, tmp_path / "labeler-other-fold0")  # another seed and patience
    config = yaml.safe_load((other / "config.yaml").read_text()) | {"seed_everything": 2, "patience": 1}
    (other / "config.yaml").write_text(yaml.safe_dump(config))
    main(["gather", f"--runs={tmp_path}"])
    [summary] = [json.loads(path.read_text()) for path in tmp_path.glob("*-seeds.json")]
    assert summary["seeds"] == {runs[0].experiment: 0, runs[1].experiment: 1}
    assert summary["methods"]["network"]["accuracy"]["sd"] == pytest.approx(np.std(accuracies, ddof=1))


def test_a_captioners_folds_are_gathered_and_hold_other_mixtures(tmp_path, compare):
    runs = [train("captioner", [*CAPTIONS, f"--runs={tmp_path}", f"--fold={fold}"]) for fold in (0, 3)]
    assert main(["gather", f"--runs={tmp_path}"]) == 0
    summary = json.loads((tmp_path / f"{runs[0].experiment}.json").read_text())
    assert summary["missing"] == [1, 2, 4]
    for measure in ("deletions", "unparsed"):
        assert summary["methods"]["test"][measure]["mean"] == np.mean(
            [run.results()[measure] for run in runs]
        )
    assert "different test items" in compare(*(run.folder for run in runs))
    assert compare(*[tmp_path / runs[0].experiment] * 2)["measures"]["exact_match"]["items"] == 4


def test_a_caption_that_does_not_parse_has_its_own_count():
    truth = (Event(0, 1, "dog", 1), Event(1, 2, "cat", 1))
    answers = [
        CaptionPrediction(truth, "", labels, None) for labels in (None, [], ["cat", "dog"], ["dog", "cat"])
    ]
    scores = score_answers(answers)
    assert (scores["unparsed"], scores["exact_match"], scores["unordered_match"]) == (1, 0.25, 0.5)
    by_item = [list(item.scores.values()) for item in mixture_items(answers)]
    assert by_item == [[0, 0, 2, 1], [0, 0, 2, 0], [0, 1, 2, 0], [1, 1, 0, 0]]


def test_gather_takes_any_number_of_folds(tmp_path, capsys):
    for fold in range(12):
        write_metrics(tmp_path / f"labeler-a-fold{fold}", {"folds": 12, "accuracy": {"joint": fold / 11}})
    assert main(["gather", f"--runs={tmp_path}"]) == 0
    assert "over 12 folds" in capsys.readouterr().out
    shutil.rmtree(tmp_path / "labeler-a-fold11")
    assert main(["gather", f"--runs={tmp_path}"]) == 1
    assert "Missing folds: 11" in capsys.readouterr().out
