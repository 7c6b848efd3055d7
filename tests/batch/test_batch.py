"""The commands' handling of files. A stand-in model makes it quick, and tells what was analysed."""

import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import sonoform
from sonoform import analysers
from sonoform.cli import main
from sonoform.results import Caption, Event, Section, SongForm
from tests.media import save_audio

RATE = 8000


class StandIn:
    rate, labels = RATE, ("dog", "rain")

    def __init__(self, task, option, calls):
        self.task, self.option, self.calls = task, option, calls

    def __call__(self, blocks):
        duration = sum(block.shape[1] for block in blocks) / RATE
        self.calls.append(duration)
        if self.task == "caption":
            first, second = self.labels if duration < 3 else self.labels[::-1]
            events = Event(0, 0.5, first, 0.9), Event(0.5, duration, second, 1 / duration, -40.0)
            return Caption(None, duration, self.option, events)
        parts = Section(0, 0.5, "intro", "A", 0.5), Section(0.5, duration, self.option, "B", 0.9)
        return SongForm(None, duration, parts[self.option == "hhsmm" :])


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(analysers, "_load", lambda task, model, option, _: StandIn(task, option, made))
    monkeypatch.setenv("SONOFORM_CACHE", str(tmp_path / ".cache"))
    monkeypatch.chdir(tmp_path)
    return made


def audio(name, seconds=1):
    return save_audio(Path(name).absolute(), 0.3 * np.sin(np.arange(seconds * RATE)), RATE)


def run(command):
    return main(command.split())


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".sonoform")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def durations(folder):
    return {
        name: json.loads(text)["duration"] for name, text in contents(folder).items() if name.endswith("json")
    }


def test_subfolders_are_mirrored_and_inputs_left_alone():
    audio("in/a.WAV"), audio("in/アルバム/v1.2.flac", 2), audio("in/._a.wav")
    Path("in/notes.txt").write_text("hello")
    before = contents("in")
    assert run("sections in --out out") == 0
    assert durations("out") == {"a.json": 1, "アルバム/v1.2.json": 2}
    assert contents("in") == before


def test_two_inputs_never_share_a_result():
    audio("x/a.flac", 1), audio("x/a.wav", 2), audio("y/A.wav", 3), audio("z/a.wav", 4)
    for command in (
        "sections x/a.wav",
        "sections x y/A.wav",
        "sections z/a.wav",
        "caption x/a.wav",
        "sections x",
    ):
        assert run(f"{command} --out out") == 0
    expected = {"a.json": 2, "a.flac.json": 1, "A.wav.json": 3, "a.wav-2.json": 4, "a.caption.json": 2}
    assert durations("out") == expected
    run("sections y z --out both")
    assert durations("both") == {"y/A.json": 3, "z/a.json": 4}


def test_a_moved_library_keeps_its_results(calls):
    audio("old/a.wav")
    run("sections old --out out")
    Path("old").rename("new")
    run("sections new --out out")
    assert [json.loads(text)["path"] for text in contents("out").values()] == [str(Path("new/a.wav"))]
    assert len(calls) == 1


def test_a_rerun_redoes_only_what_changed(calls):
    def analysed(options=""):
        calls.clear()
        shutil.rmtree(".cache", ignore_errors=True)
        assert run(f"sections in --out out {options}") == 0
        return sorted(calls)

    audio("in/a.wav", 1), audio("in/b.wav", 2)
    assert analysed() == [1, 2]
    os.utime("in/a.wav")
    assert analysed() == []
    audio("in/b.wav", 3)
    assert analysed() == [3]
    Path("out/a.json").write_text('{"path": ')
    Path("out/b.json").unlink()
    assert analysed() == analysed("--force") == analysed("--method hhsmm") == [1, 3]
    for weights in "one", "two":
        Path("model.safetensors").write_text(weights)
        assert analysed("--model model.safetensors") == [1, 3]
    assert analysed("--model .") == []


def test_a_users_own_files_are_never_replaced(capsys):
    audio("in/a.wav", 1), audio("in/b.wav", 2)
    Path("in/a.lab").write_text("0 1 mine")
    assert run("sections in --out in --format lab") == 1
    Path("in/b.lab").write_text("0 2 corrected")
    assert run("sections in/b.wav --out in --format lab") == 0
    assert run("sections in --out in --format lab --method hhsmm --force") == 1
    assert (Path("in/a.lab").read_text(), Path("in/b.lab").read_text()) == ("0 1 mine", "0 2 corrected")
    errors = capsys.readouterr().err
    assert "a.lab is not its result" in errors and "b.lab has been edited" in errors


def test_cuts_are_not_taken_for_inputs_and_old_ones_go():
    audio("in/a.wav")
    for method in "joint", "hhsmm":
        assert run(f"sections in --out in/out --format split,preview --method {method}") == 0
    assert sorted(contents("in/out")) == ["a.json", "a.parts/01-hhsmm.flac", "a.preview.mp3"]


def test_bad_files_are_named_and_the_rest_finish(capsys):
    audio("in/good.wav")
    Path("in/cut.wav").write_bytes(Path("in/good.wav").read_bytes()[:5000])
    Path("in/empty.mp3").touch()
    Path("in/text.flac").write_text("words")
    assert run("sections in gone.wav --out out --json") == 1
    out, errors = capsys.readouterr()
    assert json.loads(out)["duration"] == 1 and list(contents("out")) == ["good.json"]
    for message in (
        "cut.wav: truncated",
        "empty.mp3: the file is empty",
        "text.flac: not audio",
        "gone.wav: no such",
    ):
        assert message in errors


@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(errno.ENOSPC, "No space"), 1), (KeyboardInterrupt(), 130)]
)
def test_a_full_disk_or_ctrl_c_leaves_nothing_half_written(monkeypatch, capsys, failure, status):
    audio("in/a.wav", 1), audio("in/b.wav", 2)
    write_bytes = Path.write_bytes

    def fail_on_second_song(path, data):
        write_bytes(path, data[:20] if b"b.wav" in data else data)
        if b"b.wav" in data:
            raise failure

    with monkeypatch.context() as patched:
        patched.setattr(Path, "write_bytes", fail_on_second_song)
        assert run("sections in --out out") == status
    assert list(contents("out")) == ["a.json"] and capsys.readouterr().err.count("\n") == 1
    assert run("sections in --out out") == 0
    assert "1 written, 1 up to date" in capsys.readouterr().err


def test_a_bad_file_is_refused_before_a_model_loads(monkeypatch, capsys):
    monkeypatch.setattr(analysers, "_load", None)
    Path("a.mp3").write_text("words")
    assert run("sections a.mp3") == 1 and "not audio" in capsys.readouterr().err


def test_results_do_not_need_a_writable_cache(capsys):
    audio("a.wav")
    Path(".cache").touch()
    assert run("sections --format lab a.wav") == 0
    assert capsys.readouterr().out == "0.000\t0.500\tintro\n0.500\t1.000\tjoint\n"


@pytest.mark.skipif(os.name != "posix", reason="other systems forbid these names")
def test_any_name_stays_text(capsys):
    name = os.fsdecode(b"[red]\x1b[2J$^$\xff.wav")
    audio(name)
    assert main(["caption", name]) == main(["caption", name, "--out", "out", "--format", "png", "html"]) == 0
    table = capsys.readouterr().out
    assert "[red]\ufffd[2J" in table and "40° left" in table
    assert json.loads(next(Path("out").glob("*.json")).read_bytes())["path"] == name


@pytest.mark.parametrize("options", ["", "a.wav --format png", "a.wav --format lab cvs", "a.wav --jobs 0"])
def test_bad_usage(options):
    with pytest.raises(SystemExit, match="2"):
        run(f"sections {options}")


def test_search_reuses_captions_in_any_language(calls, capsys):
    audio("in/a.wav", 2), audio("in/b.wav", 4)
    run("caption in --lang ja")
    audio("in/c.wav", 1)
    for _ in range(2):
        capsys.readouterr()
        assert main(["search", "dog then rain", "in", "--json"]) == 0
        found = [Path(json.loads(line)["path"]).name for line in capsys.readouterr().out.splitlines()]
        assert found == ["c.wav", "a.wav"] and sorted(calls) == [1, 2, 4]
    assert sorted(contents("in")) == ["a.wav", "b.wav", "c.wav"]


def test_search_reads_written_captions_once_each():
    audio("in/a.wav", 2), audio("in/b.wav", 1)
    run("caption in --out in")
    Path("in/b.wav").unlink()
    Path("in/other.json").write_text("[]")
    Path("in/empty.wav").touch()
    with pytest.warns(UserWarning, match="empty.wav"):
        assert [Path(match.path).name for match in sonoform.search("dog then rain", "in")] == [
            "b.wav",
            "a.wav",
        ]


def test_an_unknown_word_stops_a_search_before_any_analysis(calls):
    with pytest.raises(sonoform.SonoformError, match="rain"):
        sonoform.search("rian", [audio("a.wav")])
    assert not calls


def test_python_takes_paths_and_arrays():
    assert sonoform.find_sections(audio("a.wav", 2)).path.endswith("a.wav")
    assert sonoform.caption(np.zeros((44_100, 2)), sample_rate=44_100, lang="ja").caption == "ja"
    with pytest.raises(sonoform.SonoformError, match="sample_rate"):
        sonoform.find_sections(np.zeros(99))
    with pytest.raises(sonoform.SonoformError, match="en, ja"):
        sonoform.caption("a.wav", lang="fr")
