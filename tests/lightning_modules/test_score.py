"""`sonoform score` on files as other systems write them."""

import csv
import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import mir_eval
import numpy as np
import pytest

from sonoform.cli import main
from sonoform.results import Caption, Event, Section, SongForm
from sonoform.results.serialization import to_json

FORM = "0 10 intro\n10 30 verse\n30 40 chorus\n"
DCASE = "filename\tonset\toffset\tevent_label\n"
MIR_EVAL_KEYS = {
    "F-measure@0.5": "hr05",
    "Precision@0.5": "hr05_precision",
    "Recall@0.5": "hr05_recall",
    "F-measure@3.0": "hr3",
    "Precision@3.0": "hr3_precision",
    "Recall@3.0": "hr3_recall",
    "Pairwise F-measure": "pairwise",
    "Pairwise Precision": "pairwise_precision",
    "Pairwise Recall": "pairwise_recall",
    "NCE F-measure": "nce",
    "NCE Over": "nce_over",
    "NCE Under": "nce_under",
    "V-measure": "v_measure",
    "V Precision": "v_precision",
    "V Recall": "v_recall",
}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def score(capsys):
    """Write some files, and return what `--json` prints, or else the error."""

    def run(files, *arguments, sides=("ref", "est")):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        status = main(["score", *sides, "--json", *arguments])
        output = capsys.readouterr()
        return output.err if status else json.loads(output.out)

    return run


def rows_of(path):
    return {row["file"]: row for row in csv.DictReader(Path(path).read_text().splitlines())}


def random_lab(rng):
    times = [rng.choice([0, 0.4]), *np.sort(rng.uniform(1, 50, rng.integers(1, 9))), rng.uniform(50, 55)]
    return "".join(f"{start:.3f}\t{end:.3f}\t{rng.choice([*'ABCa'])}\n" for start, end in pairwise(times))


def test_every_files_scores_are_mir_evals(score):
    rng = np.random.default_rng(0)
    files = {f"{side}/{song}.lab": random_lab(rng) for side in ("ref", "est") for song in range(6)}
    means = score(files, "--csv=scores.csv")
    rows = rows_of("scores.csv")
    assert len(rows) == means["files"] == 6
    for row in rows.values():
        both = [
            x for side in ("reference", "estimate") for x in mir_eval.io.load_labeled_intervals(row[side])
        ]
        trimmed = mir_eval.segment.evaluate(*both, trim=True)
        assert {name: float(row[key]) for name, key in MIR_EVAL_KEYS.items()} == pytest.approx(
            {name: trimmed[name] for name in MIR_EVAL_KEYS}
        )
        both = [
            x for side in ("reference", "estimate") for x in mir_eval.io.load_labeled_intervals(row[side])
        ]
        assert float(row["hr3_untrimmed"]) == pytest.approx(mir_eval.segment.evaluate(*both)["F-measure@3.0"])
    assert means["nce"] == pytest.approx(np.mean([float(row["nce"]) for row in rows.values()]))


def test_formats_and_data_sets_names_are_paired_and_the_rest_are_named(score):
    sections = (
        Section(0, 10, "intro", "A", 1),
        Section(10, 30, "verse", "B", 1),
        Section(30, 40, "chorus", "C", 1),
    )
    # As in Harmonix's JAMS, rounding leaves a gap of 1 ms.
    segments = [
        {"time": x.start, "duration": x.end - x.start - 0.001 * (x.end < 40), "value": x.label}
        for x in sections
    ]
    means = score(
        {
            "ref/segments/harmonix.txt": "0 intro\n10 verse\n30 chorus\n40 end\n",
            "ref/23/parsed/textfile1_functions.txt": "0\tIntro\n10\tVerse\n30\tChorus\n40\tEnd",
            "ref/23/parsed/textfile1_uppercase.txt": "0\tA\n40\tEnd",
            "ref/RM-P001.CHORUS.TXT": '0\t1000\t"intro"\n1000\t3000\t"verse A"\n3000\t4000\t"chorus A"\n',
            "ref/ref07.jams": json.dumps({"annotations": [{"namespace": "segment_open", "data": segments}]}),
            "ref/alone.lab": FORM,
            "ref/README.txt": "Some songs.",
            "est/harmonix (1).json": json.dumps(to_json(SongForm("in/harmonix.mp3", 40, sections))),
            "est/23.csv": "start,end,label\n" + FORM.replace(" ", ","),
            "est/RWC_P001.lab": FORM,
            "est/est07.txt": "0 intro\n10 verse\n30 chorus\n",
            "est/other.lab": "not even a table",
            "est/metrics.json": "{}",
        }
    )
    assert (means["files"], means["accuracy"], means["hr05"], means["v_measure"]) == (4, 1, 1, 1)
    assert means["unpaired"] == {"references": ["ref/alone.lab"], "estimates": ["est/other.lab"]}


def test_namesakes_are_paired_by_folder_and_a_table_may_hold_several_songs(score):
    other = "0 20 verse\n20 40 chorus\n"
    files = {"ref/x/01.lab": FORM, "ref/y/01.lab": other, "est/x/01.lab": FORM, "est/y/01.txt": other}
    assert (score(files)["files"], score({})["accuracy"]) == (2, 1)
    rows = [
        f"{name},{row}"
        for name, text in (("x/01.mp3", FORM), ("y/01.mp3", other))
        for row in text.splitlines()
    ]
    table = {"all.csv": "\n".join(["file,start,end,label", *rows]).replace(" ", ",")}
    means = score(table, sides=("ref", "all.csv"))
    assert (means["files"], means["accuracy"]) == (2, 1)


@pytest.mark.parametrize(
    ("estimate", "option", "accuracy"),
    [
        ("0 10 intro\n10 30 verse\n30 40 inst\n", [], 1),  # "Drop" is left out
        ("0 10 intro\n10 30 verse\n30 40 chorus\n", ["--labels=seven"], 0.75),  # it is "inst"
        ("0 10 intro\n10 30 verse\n30 40 inst\n", ["--labels=written"], 0.25),
        ("0 10 intro\n10 30 prechorus\n30 35 drop\n", [], 0.875),  # what it does not reach is wrong
        ("0 40 outro\n", [], 0),
        ("0 10 A\n10 40 B\n", [], None),
    ],
)
def test_accuracy_compares_names_and_letters_have_none(score, estimate, option, accuracy):
    files = {"a.lab": "0 10 Intro\n10 30 prechorus\n30 40 Drop\n", "b.lab": estimate}
    assert score(files, *option, sides=files)["accuracy"] == pytest.approx(accuracy, abs=0.005)


@pytest.mark.parametrize(
    ("truth", "estimate", "labels"),
    [("verse 2", "verse", "seven"), ("bridge B", "misc", "ten"), ("talk", "talk", "written")],
)
def test_non_music_goes_into_the_label_set_as_it_does_in_evaluate(score, truth, estimate, labels):
    quiet = "nothing" if labels == "ten" else "silence"
    files = {
        "a.lab": f"0 10 {quiet}\n10 20 {truth}\n20 30 non-music\n",
        "b.lab": f"0 10 non-music\n10 20 {estimate}\n20 30 non-music\n",
    }
    found = score(files, sides=files)
    assert (found["labels"], found["accuracy"], found["warnings"]) == (labels, 1, [])


def test_a_mapping_of_ones_own_comes_first_and_a_reference_needs_no_end(score):
    files = {
        "a.txt": "0 Hook\n10 Strophe\n20 Hook\n",
        "b.lab": "0 25 chorus\n",
        "words.csv": "hook,chorus\nstr*,verse\n",
    }
    means = score(files, "--mapping=words.csv", sides=("a.txt", "b.lab"))
    assert means["accuracy"] == pytest.approx(0.5)
    assert "no end, and is left out" in means["warnings"][0]
    result = {"b.json": json.dumps(to_json(SongForm("b.mp3", 40, (Section(0, 40, "chorus", "A", 1),))))}
    assert score(result, "--mapping=words.csv", sides=("a.txt", "b.json"))["accuracy"] == pytest.approx(0.75)


def test_beats_are_mir_evals_and_finding_no_pulse_scores_nothing(score):
    truth = np.arange(60) / 2
    found = np.r_[truth[:20] + 0.2, truth[20:]]
    silent = SongForm("b.mp3", 40, (Section(0, 40, "verse", "A", 1),))
    files = {
        "ref/beats/a.txt": "".join(f"{time}\t{n % 4 + 1}\t{n // 4 + 1}\n" for n, time in enumerate(truth)),
        "ref/segments/a.txt": FORM,
        "ref/b.beats": "\n".join(map(str, truth)),
        "est/a.beats": "".join(f"{time} {n % 4 + 1}\n" for n, time in enumerate(found)),
        "est/a.lab": FORM,
        "est/b.json": json.dumps(to_json(silent)),
    }
    means = score(files, "--csv=scores.csv")
    expected = mir_eval.beat.evaluate(truth, found)
    rows = rows_of("scores.csv")
    assert float(rows["a"]["beat_f"]) == pytest.approx(expected["F-measure"])
    assert float(rows["a"]["beat_amlt"]) == pytest.approx(expected["Any Metric Level Total"])
    assert float(rows["a"]["downbeat_f_untrimmed"]) == pytest.approx(10 / 15)
    assert (rows["a"]["accuracy"], rows["b"]["beat_f"], means["songs_with_beats"]) == ("1.0", "0.0", 2)


def test_a_recording_that_a_table_of_estimates_omits_is_missed(score):
    files = {
        "ref.tsv": DCASE + "a.wav\t1\t3\tDog\na.wav\t2\t6\tSpeech\nb.wav\t1\t3\tDog\nc.wav\n",
        "est.tsv": DCASE + "a.wav\t1.1\t3\tdog\na.wav\t4\t6\tSpeech\nc.wav\t0\t1\tDog\n",
        "lengths.tsv": "filename\tduration\na.wav\t3600\nb.wav\t10\nc.wav\t10\n",
    }
    means = score(files, "--csv=scores.csv", sides=("ref.tsv", "est.tsv"))
    assert (means["task"], means["recordings"], means["psds1"]) == ("sounds", 3, None)
    assert means["event_f_micro"] == pytest.approx(2 * 1 / (3 + 3))
    assert means["segment_f_micro"] == pytest.approx(2 * 4 / (8 + 5))
    assert "b.wav" in means["warnings"][0]
    assert sorted(float(row["event_f"]) for row in rows_of("scores.csv").values()) == [0, 0, 0.5]
    assert score({}, "--durations=lengths.tsv", sides=("ref.tsv", "est.tsv"))["psds2"] > 0


@pytest.mark.parametrize("listed", ["other", "field/take"])
def test_omitted_recordings_with_one_stem_are_each_missed(score, listed):
    names = ["field/take", "other", "studio/take", "take"]
    files = {f"ref/{name}.txt": "1\t3\tDog\n" for name in names}
    files["est.tsv"] = DCASE + f"{listed}.wav\t1\t3\tDog\n"
    means = score(files, "--csv=scores.csv", sides=("ref", "est.tsv"))
    assert means["event_f_micro"] == pytest.approx(2 * 1 / (4 + 1))
    assert sorted(rows_of("scores.csv")) == names


def test_results_are_scored_against_audacity_and_raven_with_their_confidences(score):
    def result(*events):
        return json.dumps(to_json(Caption("a.wav", 36, "Sounds.", events)))

    files = {
        "ref/a.txt": "1\t3\tdog\n",
        "ref/b.Table.1.selections.txt": "Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation\n1\t5\t8\tdog\n",
        "est/a.json": result(Event(1, 3, "dog", 0.9), Event(20, 22, "dog", 0.2)),
        "est/b.json": result(Event(5, 8, "dog", 0.8), Event(20, 22, "piano", 0.9)),
    }
    means = score(files)
    assert (means["event_f"], means["psds1"]) == pytest.approx((0.8, 1))
    assert "piano" in means["warnings"][0]


def test_bad_input_gets_one_line_and_nothing_is_overwritten(score):
    assert "no such file" in score({})
    assert "no reference and estimate share a name" in score({"ref/a.lab": FORM, "est/b.lab": FORM})
    assert "est/a.lab:2" in score({"est/a.lab": "0 10 intro\n10 2O verse\n20 30 chorus\n"})
    assert "ref/a.lab:2" in score({"ref/a.lab": "0 20 intro\n10 30 verse\n"})
    assert "not an earlier table" in score({}, "--csv=est/b.lab")
    assert Path("est/b.lab").read_text() == FORM


def test_it_prints_a_table_without_importing_torch():
    Path("a.lab").write_text(FORM)
    program = (
        "import sys, sonoform.cli, sonoform.lightning_modules.commands.compare, "
        "sonoform.lightning_modules.scoring.sounds; sonoform.cli.main(['score', 'a.lab', 'a.lab']); "
        "assert 'torch' not in sys.modules"
    )
    package = Path(__file__).parents[2]
    command = [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(package)!r}); {program}"]
    assert "| pairwise" in subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_an_estimate_that_ends_just_short_is_named_and_can_be_extended(score):
    means = score({"ref/a.lab": FORM, "est/a.lab": FORM.replace("40", "39.997")})
    assert means["hr05_precision"] == pytest.approx(2 / 3) and "--extend" in means["warnings"][0]
    means = score({}, "--extend")
    assert (means["hr05"], means["hr3_untrimmed"], means["warnings"]) == (1, 1, [])


def test_a_stray_label_that_ends_the_mapping_gets_a_warning(score):
    files = {"ref/a.lab": FORM.replace("verse", "verse 2"), "est/a.lab": FORM}
    assert (score(files)["accuracy"], score({})["warnings"]) == (1, [])
    means = score({"est/a.lab": FORM.replace("intro", "drop")})
    assert means["labels"] == "written" and "(intro, verse 2)" in means["warnings"][0]


def test_one_folder_may_hold_both_sides(score):
    files = {"all/ref07.lab": FORM, "all/est07.lab": "0 40 verse\n"}
    assert score(files, "--csv=scores.csv", sides=("all", "all"))["accuracy"] == pytest.approx(0.5, abs=0.01)
    assert Path(rows_of("scores.csv")["07"]["reference"]).name == "ref07.lab"
