"""MIDI files as tables of events with their beats, varied excerpts of them, and their rendering."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import mido
import numpy as np

from sonoform.datamodules.beats.annotations import Beats
from sonoform.datamodules.fluidsynth import synthesise
from sonoform.errors import SonoformError
from sonoform.sections.features.spectra import RATE

READER_VERSION = 2  # raise it with any change to what `read_score` gives, which is cached

# MIDI's status bytes, to which the channel is added.
NOTE_OFF = 0x80
NOTE_ON = 0x90
CONTROL = 0xB0
PROGRAM = 0xC0
KEPT_TYPES = ("note_off", "note_on", "control_change", "program_change", "pitchwheel")
BANK_SELECT = (0, 32)  # controllers that mean something else in every sound font

DRUM_CHANNEL = 9
DRUM_KITS = (0, 0, 8, 8, 16, 16, 24, 25, 32)  # standard, room and power, then electronic, TR-808 and jazz
SNARES = (37, 38, 39, 40)  # with the side stick and the clap
FAMILY = 8  # General MIDI lists its instruments in families of eight

COMPOUND = (6, 9, 12)  # eighth notes in a bar
ON_BEAT = 0.07  # beats by which a note may miss one
MIN_ON_BEAT = 0.25  # share of notes
MIN_BACKBEAT = 0.45  # share of snare hits
MIN_SNARES = 20
MIN_BEATS = 32

SWAP_CHANCE = 0.3  # that an instrument gives way to another of its family
LARGEST_TRANSPOSITION = 3  # semitones
TEMPO_SPREAD = 0.06  # in natural log
LAGS = np.linspace(-0.075, 0.075, 31)  # seconds
LAG_TOLERANCE = 0.01  # seconds

# No reverb or chorus, which the augmentation adds, and floats out.
OPTIONS = ["-R", "0", "-C", "0", "-r", str(RATE), "-O", "float", "-o", "synth.polyphony=64"]
OPTIONS += ["-o", "synth.lock-memory=0", "-o", "audio.period-size=2048"]
FRAME_BYTES = 8  # two channels of float32
AUDIBLE = 1e-4
TICKS_A_SECOND = 1000
GAP = 1  # seconds between two stems of one rendering
GENERAL_MIDI_RESET = (0x7E, 0x7F, 0x09, 0x01)
ALL_SOUND_OFF = 120
CHANNELS = 16


class Score(NamedTuple):
    """A piece for a General MIDI synthesiser."""

    times: np.ndarray  # (events,) seconds, rising
    events: np.ndarray  # (events, 3) a status byte and two data bytes
    beats: Beats

    @property
    def kinds(self) -> np.ndarray:
        """(events,) the status bytes without their channels."""
        return self.events[:, 0] & 0xF0

    @property
    def channels(self) -> np.ndarray:
        """(events,) from 0 to 15."""
        return self.events[:, 0] & 0x0F

    @property
    def is_drum(self) -> np.ndarray:
        """(events,) whether each is on the drums' channel."""
        return self.channels == DRUM_CHANNEL

    @property
    def is_onset(self) -> np.ndarray:
        """(events,) whether each starts a note."""
        return (self.kinds == NOTE_ON) & (self.events[:, 2] > 0)

    def only(self, kept: np.ndarray) -> "Score":
        """Return the score with only the events where (events,) `kept` is true."""
        return Score(self.times[kept], self.events[kept], self.beats)


def read_score(path: Path, beats: Beats | None = None) -> Score | None:
    """Read a MIDI file.

    Args:
        path: The file.
        beats: Its annotated beats. Without them, those of its own tempo and time signatures are taken.

    Returns:
        The score, or None if it has no notes or its own bars cannot be trusted. Many files are played in
        without a click, or written at half or double their tempo.

    Raises:
        SonoformError: It is not a MIDI file.
    """
    try:
        midi = mido.MidiFile(path, clip=True)
    except (OSError, EOFError, ValueError, LookupError, mido.KeySignatureError) as error:
        raise SonoformError(f"{path}: not a MIDI file that can be read ({error})") from error

    if midi.ticks_per_beat <= 0:  # a negative division is in SMPTE frames
        raise SonoformError(f"{path}: not a MIDI file that can be read (its times are not in beats)")
    rows = []
    tempi = {0.0: 0.5}  # seconds in a quarter note, from each quarter on
    signatures = {0.0: (4, 4)}
    for track in midi.tracks:
        ticks = 0
        for message in track:
            ticks += message.time
            quarter = ticks / midi.ticks_per_beat
            if message.type == "set_tempo":
                tempi[quarter] = message.tempo / 1e6
            elif message.type == "time_signature":
                signatures[quarter] = (message.numerator, message.denominator)
            elif message.type in KEPT_TYPES and getattr(message, "control", None) not in BANK_SELECT:
                rows.append([quarter, *message.bytes(), 0][:4])
    table = np.array(sorted(rows, key=lambda row: row[0])).reshape(-1, 4)
    quarters = table[:, 0]
    written = Score(quarters, table[:, 1:].astype(int), Beats(np.zeros(0), np.zeros(0)))
    onsets = quarters[written.is_onset]
    if not len(onsets):
        return None

    if beats is None:
        in_quarters = _written_beats(signatures, onsets[0], onsets[-1])
        if in_quarters is None or not _follows_its_bars(written._replace(beats=in_quarters)):
            return None
        beats = Beats(_in_seconds(in_quarters.times, tempi), in_quarters.positions)
    return Score(_in_seconds(quarters, tempi), written.events, beats)


def _in_seconds(quarters: np.ndarray, tempi: dict[float, float]) -> np.ndarray:
    changes = np.array(sorted(tempi))
    lengths = np.array([tempi[change] for change in changes])
    elapsed = np.concatenate([[0], np.cumsum(np.diff(changes) * lengths[:-1])])
    latest = np.searchsorted(changes, quarters, side="right") - 1
    return elapsed[latest] + (quarters - changes[latest]) * lengths[latest]


def _written_beats(signatures: dict[float, tuple[int, int]], first: float, last: float) -> Beats | None:
    """The beats between two times in quarter notes, if all are quarters or dotted quarters."""
    starts = sorted(signatures)
    times = []
    positions = []
    for start, end in zip(starts, [*starts[1:], last + 1], strict=True):
        bar, unit = signatures[start]
        quarters = 1.0  # in a beat
        if unit == 8 and bar in COMPOUND:
            bar, quarters = bar // 3, 1.5
        elif unit != 4 or bar < 1:
            return None
        count = np.arange(round((end - start) / quarters))
        times.append(start + quarters * count)
        positions.append(count % bar + 1)
    beats = Beats(np.concatenate(times), np.concatenate(positions))
    sounding = (beats.times > first - ON_BEAT) & (beats.times < last + ON_BEAT)
    return Beats(beats.times[sounding], beats.positions[sounding])


def _follows_its_bars(score: Score) -> bool:
    """Whether notes fall on the beats, and the snare on 2 and 4. Times are in quarter notes."""
    beats = score.beats
    if len(beats.times) < MIN_BEATS:
        return False
    nearest = np.rint(np.interp(score.times, beats.times, np.arange(len(beats.times)))).astype(int)
    on_beat = abs(score.times - beats.times[nearest]) < ON_BEAT
    if on_beat[score.is_onset].mean() < MIN_ON_BEAT:
        return False
    snares = score.is_onset & score.is_drum & np.isin(score.events[:, 1], SNARES)
    if snares.sum() < MIN_SNARES:
        return True
    backbeats = on_beat & np.isin(beats.positions[nearest], (2, 4))
    return bool(backbeats[snares].mean() >= MIN_BACKBEAT)


def excerpt(score: Score, seconds: float, rng: np.random.Generator) -> Score:
    """Cut a random part out of a score, in another key and tempo and with some other instruments.

    Args:
        score: The whole piece.
        seconds: The longest that the excerpt lasts.
        rng: Makes every choice.
    """
    stretch = np.exp(rng.normal(0, TEMPO_SPREAD))
    times = score.times * stretch
    beats = Beats(score.beats.times * stretch, score.beats.positions)
    latest_start = max(times[score.is_onset][-1] - seconds, 0)
    # Starts beyond either end are moved to it, so that intros and endings are drawn as often as the rest.
    start = np.clip(rng.uniform(-seconds / 2, latest_start + seconds / 2), 0, latest_start)

    is_note = np.isin(score.kinds, (NOTE_ON, NOTE_OFF))
    events = score.events.copy()
    transposition = rng.integers(-LARGEST_TRANSPOSITION, LARGEST_TRANSPOSITION + 1)
    pitched = is_note & ~score.is_drum
    events[pitched, 1] = np.clip(events[pitched, 1] + transposition, 0, 127)
    for row in np.flatnonzero(score.kinds == PROGRAM):
        if events[row, 0] == PROGRAM + DRUM_CHANNEL:
            events[row, 1] = rng.choice(DRUM_KITS)
        elif rng.random() < SWAP_CHANCE:
            events[row, 1] = events[row, 1] // FAMILY * FAMILY + rng.integers(FAMILY)

    # Earlier notes are dropped, but earlier programs and controllers still hold.
    kept = (times < start + seconds) & ((times >= start) | ~is_note)
    cut = Score(np.maximum(times[kept] - start, 0), events[kept], beats.between(start, start + seconds))
    return _with_beats_on_notes(cut)


def _with_beats_on_notes(score: Score) -> Score:
    """Move all beats by one lag. Beats annotated on a recording are up to 60 ms from its MIDI's notes."""
    onsets = score.times[score.is_onset]
    misses = (onsets[:, None] - score.beats.times).ravel()
    misses = misses[abs(misses) < LAGS[-1]]
    if not len(misses):
        return score
    support = np.exp(-0.5 * ((misses[:, None] - LAGS) / LAG_TOLERANCE) ** 2).sum(0)
    return score._replace(beats=Beats(score.beats.times + LAGS[support.argmax()], score.beats.positions))


def to_ticks(seconds: np.ndarray) -> np.ndarray:
    """Round `seconds` to the MIDI ticks at which they are played."""
    return np.rint(seconds * TICKS_A_SECOND).astype(np.int64)


def play_scores(scores: Sequence[Score], seconds: int, font: Path) -> np.ndarray:
    """Play scores with FluidSynth, all in one go, because loading a font can take longer than playing.

    Args:
        scores: What to play.
        seconds: How much of each.
        font: The SoundFont.

    Returns:
        (scores, seconds * RATE) mono audio.

    Raises:
        SonoformError: The font cannot be played.
    """
    size = len(scores) * (seconds + GAP) * RATE * FRAME_BYTES
    with tempfile.NamedTemporaryFile(suffix=".mid") as midi:
        _one_after_another(scores, seconds).save(midi.name)
        audio = synthesise(Path(midi.name), font, OPTIONS, size)
    samples = np.frombuffer(audio, np.float32)
    if len(audio) < size or samples.max() < AUDIBLE:
        raise SonoformError(f"{font}: FluidSynth cannot play this sound font")
    stereo = samples.reshape(len(scores), -1, 2)[:, : seconds * RATE]
    return stereo[..., 0] + stereo[..., 1]


def _one_after_another(scores: Sequence[Score], seconds: int) -> mido.MidiFile:
    """One file that plays each score from a reset synthesiser, `seconds + GAP` after the one before."""
    track = mido.MidiTrack()
    for score in scores:
        times, events, _ = score.only(score.times < seconds)
        ticks = to_ticks(times)
        for wait, event in zip(np.diff(ticks, prepend=0).tolist(), events.tolist(), strict=True):
            size = 2 if event[0] & 0xF0 == PROGRAM else 3
            track.append(mido.Message.from_bytes(event[:size], wait))
        wait = seconds * TICKS_A_SECOND - int(ticks.max(initial=0))
        track.append(mido.Message("sysex", data=GENERAL_MIDI_RESET, time=wait))
        for channel in range(CHANNELS):
            wait = GAP * TICKS_A_SECOND if channel == CHANNELS - 1 else 0
            track.append(mido.Message.from_bytes([CONTROL + channel, ALL_SOUND_OFF, 0], wait))
    track.append(mido.MetaMessage("end_of_track", time=TICKS_A_SECOND))  # so that the last score is whole
    return mido.MidiFile(tracks=[track], ticks_per_beat=TICKS_A_SECOND // 2)  # the default tempo is 120
