"""Beat annotations, MIDI, the composer, rendering and mixing."""

import shutil

import mido
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sonoform.datamodules.augment.spectrogram import power_spectra
from sonoform.datamodules.beats.annotations import NO_BEATS, Beats, read_beats
from sonoform.datamodules.beats.composer import compose, improvise
from sonoform.datamodules.beats.midi_scores import excerpt, read_score
from sonoform.datamodules.beats.mixing import (
    FRAMES,
    IGNORED,
    BeatExample,
    BeatSampler,
    plain_mix,
    with_targets,
)
from sonoform.datamodules.beats.sources import BeatTrack, render_stems
from sonoform.datamodules.fluidsynth import SOUND_FONT
from sonoform.errors import SonoformError
from sonoform.inference.beat_decoder import PLACES
from sonoform.sections.beats.network import FRAME_RATE
from tests.band import RATE, play

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "content",
    [
        b"0.5\t4\n1.0\t1\n",
        b"\xef\xbb\xbft;beat\r\n0.500;4\r\n1.000;1\r\n\r\n",
        b"# by ear\n5e-1, 4.0\n1 1 # the band comes in",
        b"0,5\t4\n1,0\t1\n",
    ],
)
def test_beats_are_read_however_they_are_saved(content, tmp_path):
    (tmp_path / "a.beats").write_bytes(content)
    beats = read_beats(tmp_path / "a.beats")
    assert (beats.times.tolist(), beats.positions.tolist()) == ([0.5, 1], [4, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [("0.5 1\n1.0 x\n", "beats:2: not a time"), ("1 1\n0.5 2\n", "rising"), ("", "at least two")],
)
def test_bad_beats_are_refused(text, message, tmp_path):
    (tmp_path / "a.beats").write_text(text)
    with pytest.raises(SonoformError, match=message):
        read_beats(tmp_path / "a.beats")


def save_midi(path, snares, lag=0):
    """Ten bars of 4/4 at 120, then ten of 3/4 at 60, with a note on each beat and `snares` in each bar."""
    events = [
        (0, mido.MetaMessage("time_signature", numerator=4)),
        (4000, mido.MetaMessage("time_signature", numerator=3)),
        (4000, mido.MetaMessage("set_tempo", tempo=10**6)),
    ]
    events += [(100 * beat + lag, mido.Message("note_on", note=60)) for beat in range(70)]
    for tick in (400 * bar + snare for bar in range(10) for snare in snares):
        events.append((tick, mido.Message("note_on", channel=9, note=38)))
    events.sort(key=lambda event: event[0])
    waits = np.diff([tick for tick, _ in events], prepend=0).tolist()
    track = [message.copy(time=wait) for wait, (_, message) in zip(waits, events, strict=True)]
    mido.MidiFile(tracks=[mido.MidiTrack(track)], ticks_per_beat=100).save(path)
    return path


def test_a_midi_file_gives_its_own_bars_unless_its_notes_disagree(tmp_path):
    beats = read_score(save_midi(tmp_path / "a.mid", (100, 300))).beats
    assert beats.times.tolist() == [*np.arange(40) / 2, *range(20, 50)]
    assert beats.positions.tolist() == [1, 2, 3, 4] * 10 + [1, 2, 3] * 10
    assert read_score(save_midi(tmp_path / "double-time.mid", (50, 150, 250, 350))) is None
    assert read_score(save_midi(tmp_path / "no-click.mid", (), lag=37)) is None
    (tmp_path / "text.mid").write_text("not MIDI")
    with pytest.raises(SonoformError, match="not a MIDI file"):
        read_score(tmp_path / "text.mid")


def test_an_excerpt_has_its_beats_on_its_notes(tmp_path):
    path = save_midi(tmp_path / "a.mid", (100, 300))
    true = read_score(path).beats
    cut = excerpt(read_score(path, Beats(true.times + 0.04, true.positions)), 15, np.random.default_rng(0))
    assert abs(cut.beats.times[1:-1, None] - cut.times[cut.is_onset]).min(1).max() < 0.004


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_composed_pieces_are_valid_midi_with_countable_bars(seed):
    score = compose(20, np.random.default_rng(seed))
    positions = score.beats.positions
    assert ((np.diff(positions) == 1) | (positions[1:] == 1)).all()
    assert 38 < score.beats.bpm < 245
    for piece in (score, improvise(20, np.random.default_rng(seed))):
        assert piece.events[:, 1:].min() >= 0 and piece.events[:, 1:].max() < 128
        assert piece.times[0] >= 0 and (np.diff(piece.times) >= 0).all()


@pytest.mark.skipif(not (shutil.which("fluidsynth") and SOUND_FONT.exists()), reason="needs FluidSynth")
def test_each_rendered_stem_is_in_time_and_hears_no_other(tmp_path):
    with_drums = read_score(save_midi(tmp_path / "a.mid", (100, 300)))
    without = read_score(save_midi(tmp_path / "b.mid", ()))
    _, (no_drums, piano), (drums, _) = render_stems([with_drums, without, with_drums], 2, SOUND_FONT)
    assert no_drums.mel.max() == 0 < piano.mel.max()
    rises = np.diff(drums.mel.float().sum(1).numpy(), prepend=0)
    assert abs(np.sort(np.argsort(rises)[-2:]) - [25, 75]).max() <= 1
    with pytest.raises(SonoformError, match="not a SoundFont"):
        render_stems([without], 1, tmp_path / "a.mid")


def test_the_targets_stay_on_the_onsets_through_every_change():
    times = np.arange(0.5, 40, 0.5)
    piece = BeatTrack("band", power_spectra(play(times)), None, Beats(times, np.arange(len(times)) % 4 + 1))
    noise = power_spectra(np.random.default_rng(0).normal(size=3 * RATE))
    mixer = BeatSampler([piece], [], [], [[noise]], recording_share=1, noise_share=0.3)
    kinds = set()
    for seed in range(12):
        batch = with_targets(mixer(np.random.default_rng(seed)), RNG)
        assert batch.mel.isfinite().all()
        kinds.add(bool(batch.beat_count))
        if batch.beat_count:
            magnitudes = (batch.mel / 2).exp()  # the log rises as soon as a window's edge meets an onset
            rises = magnitudes.diff(dim=0, prepend=magnitudes[:1]).relu().mean(1)
            matches = [float(rises.roll(-lag) @ batch.peaks[0]) for lag in range(-5, 6)]
            assert abs(np.argmax(matches) - 5) <= 1
            assert (batch.places[: batch.beat_count].diff() % 4 == 1).all()
        else:
            assert not batch.known.any() and batch.tempi[:, -1].all()
    assert kinds == {True, False}


@pytest.mark.parametrize("speed", [0.65, 1.5])
def test_a_plain_mix_keeps_its_beats_on_its_onsets(speed):
    times = np.arange(0.5, 8, 0.5)
    sound = power_spectra(play(times))
    mix = plain_mix(BeatTrack("band", sound, sound, Beats(times, np.ones(len(times), int))), speed)
    rises = np.diff(mix.sound.mel.float().sum(1).numpy(), prepend=0)
    frames = np.rint(mix.beats.times * FRAME_RATE).astype(int)
    assert abs(np.argmax([rises[frames + lag].sum() for lag in range(-8, 9)]) - 8) <= 1
    assert mix.beats.bpm == pytest.approx(120 * speed)


def test_places_follow_the_metre_and_what_is_not_annotated_is_not_learned():
    positions = np.array([4, 1, 2, 3, 4, 1, 2, 1, 2, 3, 1, 2, 3, 4, 5, 1])
    beats = Beats(5 + np.arange(len(positions)) / 2, positions)
    batch = with_targets(BeatExample(None, None, beats, np.zeros(FRAMES, bool)), RNG)
    places = [PLACES[place] for place in batch.places[:15]]
    assert places[10:] == [(5, position) for position in range(1, 6)]
    assert places[:10] == [(4, 4), (4, 1), (4, 2), (4, 3), (4, 4), (4, 1), (4, 2), (3, 1), (3, 2), (3, 3)]
    assert (batch.places[15:] == IGNORED).all()
    assert batch.known[0].nonzero()[[0, -1], 0].tolist() == pytest.approx([245, 630], abs=1)
    assert not with_targets(BeatExample(None, None, NO_BEATS, np.zeros(FRAMES, bool)), RNG).known.any()


def test_a_midi_file_with_no_ticks_in_a_beat_is_refused(tmp_path):
    track = mido.MidiTrack([mido.Message("note_on", note=60, time=1)])
    mido.MidiFile(tracks=[track], ticks_per_beat=0).save(tmp_path / "song.mid")
    with pytest.raises(SonoformError, match="its times are not in beats"):
        read_score(tmp_path / "song.mid")
