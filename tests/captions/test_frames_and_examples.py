"""Frame-level outputs, runner-up labels and search by example, with the shipped model."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sonoform
from sonoform.audio import write_audio
from sonoform.batch.search_by_example import _between
from sonoform.captions import RATE
from sonoform.captions.captioner import Captioner
from sonoform.cli import main
from sonoform.datamodules.sounds.demo import demo_sound

PAUSE = np.zeros(3 * RATE, np.float32)


def sound(name, take):
    return 0.5 * np.resize(demo_sound(name, take), 2 * RATE)


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """a.wav has a siren at 8 s among other sounds, and b.wav has none."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SONOFORM_CACHE", str(tmp_path / ".cache"))
    write_audio("in/a.wav", np.hstack([PAUSE, sound("drum", 1), PAUSE, sound("siren", 1), PAUSE]), RATE)
    write_audio("in/b.wav", np.hstack([sound("rain", 1), PAUSE, sound("bell", 1)]), RATE)
    write_audio("siren.wav", sound("siren", 2), RATE)


def test_frames_are_what_the_events_were_decoded_from(archive):
    plain = sonoform.caption("in/a.wav")
    result = sonoform.caption("in/a.wav", frames=True)
    frames = result.frames
    assert result == plain and plain.frames is None
    assert frames.labels == Captioner().labels
    assert frames.probabilities.shape == (163, len(frames.labels)) and len(frames.embeddings) == 163
    assert frames.times[[0, -1]] == pytest.approx([0.04, 13.0])
    event = max(result.events, key=lambda event: (event.label != "unknown", event.confidence))
    during = (event.start < frames.times) & (frames.times < event.end)
    curve = frames.probabilities[:, frames.labels.index(event.label)]
    assert curve[during].mean() > 10 * curve[frames.times < 2.5].mean()
    for _ in range(2):  # the second time, the results are in the cache
        assert [len(each.frames.times) for each in sonoform.caption("in", frames=True)] == [163, 88]


def test_runners_up_are_other_labels_in_falling_order_and_are_saved(archive):
    result = sonoform.caption("in/b.wav")
    assert any(event.runners_up for event in result.events)
    for event, saved in zip(result.events, sonoform.load(result.save("b.json")).events, strict=True):
        chances = [other.probability for other in event.runners_up]
        assert chances == sorted(chances, reverse=True) and len(chances) <= 3
        assert event.label not in [other.label for other in event.runners_up]
        assert [other.label for other in saved.runners_up] == [other.label for other in event.runners_up]


def test_the_command_saves_frames_once_and_a_correction_leaves_them(archive, capsys):
    assert main(["caption", "in", "--out", "out"]) == 0
    assert main(["export", "out", "--out", "out", "--format", "npz"]) == 1
    assert "npz needs frame-level outputs" in capsys.readouterr().err
    assert main(["caption", "in", "--out", "out", "--format", "npz"]) == 0
    frames = sonoform.caption("in/a.wav", frames=True).frames
    with np.load("out/a.npz") as saved:
        assert saved["labels"].tolist() == frames.labels
        assert np.array_equal(saved["embeddings"], frames.embeddings)

    document = json.loads(Path("out/a.json").read_text())
    document["events"][0]["label"] = "mine"
    Path("out/a.json").write_text(json.dumps(document))
    written = Path("out/a.npz").stat().st_mtime_ns
    capsys.readouterr()
    assert main(["export", "out", "--out", "out"]) == 0
    assert Path("out/a.npz").stat().st_mtime_ns == written and "out of date" not in capsys.readouterr().err


def test_an_example_finds_its_like_and_a_second_search_needs_no_torch(archive, capsys):
    assert main(["search", "--like", "siren.wav", "in", "--json"]) == 0
    matches = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [match["score"] for match in matches] == sorted(
        (match["score"] for match in matches), reverse=True
    )
    assert matches[0].keys() == {"path", "start", "end", "score"} and Path(matches[0]["path"]).name == "a.wav"
    assert 6 < matches[0]["start"] <= 8.4 and 9.6 <= matches[0]["end"] < 12
    script = f"""import sys; sys.path.insert(0, {str(Path(sonoform.__file__).parents[1])!r})
import sonoform
assert sonoform.search_like("siren.wav", "in")[0].score == {matches[0]["score"]}
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_example_may_be_part_of_a_file(archive):
    write_audio("long.wav", np.hstack([sound("siren", 2), sound("bell", 2)]), RATE)
    (siren,) = sonoform.search_like("long.wav", "in", end=2, top=1)
    (bell,) = sonoform.search_like("long.wav", "in", start=2, top=1)
    assert (Path(siren.path).name, Path(bell.path).name) == ("a.wav", "b.wav") and bell.end == 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--like", "none.wav"], "none.wav: no such file"),
        (["--like", "in/a.wav", "--end", "0:02"], "the example is silent"),
        (["--like", "siren.wav", "--start", "9"], "the file ends at 2.00 s"),
        (["--like", "siren.wav", "--start", "2", "--end", "1"], "cannot be from 2 s to 1"),
    ],
)
def test_a_bad_example_gets_one_line(archive, capsys, arguments, message):
    assert main(["search", *arguments, "in"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(("options", "message"), [({"top": -1}, "at least 1"), ({"start": -1}, "to its end")])
def test_an_impossible_count_or_start_is_refused(archive, options, message):
    with pytest.raises(sonoform.SonoformError, match=message):
        sonoform.search_like("siren.wav", "in", **options)


def test_embeddings_that_were_cut_short_in_the_cache_are_computed_again(archive):
    matches = sonoform.search_like("siren.wav", "in")
    for length, file in zip((0, 3, 500), Path(".cache/embeddings").rglob("*.npz"), strict=True):
        file.write_bytes(file.read_bytes()[:length])
    assert sonoform.search_like("siren.wav", "in") == matches


@given(st.integers(0, 29), st.integers(1, 40), st.integers(1, 9))
def test_a_range_is_cut_exactly_whatever_the_blocks(start, length, blocks):
    samples = np.arange(30.0)[None]
    parts = _between(np.array_split(samples, blocks, 1), 1, start, start + length)
    assert np.hstack(list(parts)).tolist() == samples[:, start : start + length].tolist()


def test_a_search_tells_apart_sounds_that_have_one_class(tmp_path):

    time = np.arange(RATE) / RATE
    pitches = (400, 700, 1200, 2000)
    for pitch in pitches:
        write_audio(tmp_path / "in" / f"{pitch}.wav", 0.3 * np.sin(2 * np.pi * pitch * time), RATE)
    for pitch in pitches:
        tremolo = 0.1 + 0.05 * np.sin(2 * np.pi * 6 * time)
        write_audio(tmp_path / "example.wav", tremolo * np.sin(2 * np.pi * 1.02 * pitch * time), RATE)
        best = sonoform.search_like(tmp_path / "example.wav", tmp_path / "in")[0]
        assert Path(best.path).stem == str(pitch)


def test_a_search_reads_three_layers_for_every_frame():
    detector = Captioner().detector
    blocks = [np.tile(sound("siren", 1), 9)[None]]
    embeddings = np.concatenate(
        [window.probabilities.embeddings for window in detector.search_windows(blocks)]
    )
    assert embeddings.shape == (225, 3 * 384)
    assert embeddings.reshape(225, 3, -1).std(2) == pytest.approx(1, abs=0.01)
