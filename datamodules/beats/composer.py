"""Random pieces for a band, whose bars are known exactly; metronomes; and random music with no pulse.

They supply what collections of MIDI files have little of: riffs, offbeats, rare metres, loose timing and a
tempo that drifts. Until a piece is performed, its times are in sixteenth notes.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from sonoform.datamodules.beats import styles
from sonoform.datamodules.beats.annotations import NO_BEATS, UNKNOWN, Beats
from sonoform.datamodules.beats.midi_scores import DRUM_CHANNEL, DRUM_KITS, NOTE_OFF, NOTE_ON, PROGRAM, Score
from sonoform.datamodules.beats.styles import Metre

Option = TypeVar("Option")

PHRASE = 4  # bars, after which the chords repeat

# General MIDI's drums.
KICKS = (35, 36)
SNARES = (38, 38, 38, 40, 40, 37, 39)
CYMBALS = (42, 42, 42, 46, 46, 51, 51, 53, 57, 54, 70, 43)  # with the tambourine, shaker and floor tom
CRASHES = (49, 57, 52)
FILL_DRUMS = (38, 38, 50, 48, 47, 45, 43, 41)
CLICKS = (35, 36, 36, 36, 33, 37, 38, 42, 56, 75, 76, 77)
BEEPS = (79, 78, 80, 16, 12, 115)  # programs, from nearly a sine wave to a wood block

LOW_E = 40  # the guitar's lowest note
STRUM_DELAY = 0.04  # sixteenths from one string to the next
MAX_LOOSENESS = 0.014  # seconds by which notes typically miss their time


class Note(NamedTuple):
    """A note of one instrument."""

    start: float
    length: float
    pitch: int
    velocity: float


class Phrase(NamedTuple):
    """The metre, chords, scale and riff of one section."""

    metre: Metre
    chords: np.ndarray  # (sixteenths, 3) the root, third and fifth at each, in semitones above LOW_E
    scale: np.ndarray  # (7,) likewise
    riff: list[Note]

    @property
    def bar(self) -> int:
        """The sixteenths in a bar."""
        return self.metre.bar


def draw_style(rng: np.random.Generator) -> str:
    """Draw the name of one of `styles.STYLES`, each by its share."""
    shares = np.array([style.share for style in styles.STYLES.values()])
    return list(styles.STYLES)[rng.choice(len(shares), p=shares / shares.sum())]


def compose(seconds: float, rng: np.random.Generator, style_name: str | None = None) -> Score:
    """Make up a piece for a band.

    Args:
        seconds: About how long it lasts.
        rng: Makes every choice.
        style_name: A key of `styles.STYLES`. By default one is drawn.
    """
    style = styles.STYLES[style_name or draw_style(rng)]
    bpm = np.exp(rng.uniform(*np.log(style.tempi)))
    metre = style.metre
    parts = [style.parts[0], *(part for part in style.parts[1:] if rng.random() < part.chance)]
    scale = rng.integers(-2, 8) + np.array(_one_of((styles.MAJOR, styles.MINOR), rng))

    tracks: dict[int, list[Note]] = {channel: [] for channel in (*range(len(parts)), DRUM_CHANNEL)}
    positions: list[int] = []
    while len(positions) < seconds * bpm / 60:
        start = metre.sixteenths * len(positions)
        section = [*range(1, metre.beats + 1)] * PHRASE * _one_of((1, 2, 2), rng)
        if metre == Metre(4) and rng.random() < 0.06:
            section = section[:-2]  # a bar of 2/4
        positions += section
        length = metre.sixteenths * len(section)
        phrase = _phrase(metre, scale, rng)
        groove = style.grooves[0] if rng.random() < 0.35 else _one_of(style.grooves, rng)
        tracks[DRUM_CHANNEL] += _repeated(_drums(groove, phrase, rng), phrase, start, length)
        for channel, part in enumerate(parts):
            if channel == 0 or rng.random() < 0.8:
                tracks[channel] += _repeated(_play(part, parts, phrase, rng), phrase, start, length)

    programs = {channel: _one_of(part.programs, rng) for channel, part in enumerate(parts)}
    programs[DRUM_CHANNEL] = _one_of(DRUM_KITS, rng)
    clock = _clock(len(positions), metre, bpm, is_swung=rng.random() < style.swing, rng=rng)
    beats = Beats(clock[: -1 : metre.sixteenths], np.array(positions))
    return _perform(tracks, programs, clock, beats.between(0, seconds), rng)


def metronome(seconds: float, rng: np.random.Generator) -> Score:
    """Make up one click, beep or drum on every beat. Its bars are known only if downbeats are accented.

    Args:
        seconds: How long it lasts.
        rng: Makes every choice.
    """
    times = np.arange(rng.uniform(0, 0.5), seconds, 60 / np.exp(rng.uniform(np.log(55), np.log(215))))
    is_accented = rng.random() < 0.4
    positions = np.arange(len(times)) % _one_of((3, 4, 4, 4), rng) + 1
    if rng.random() < 0.5:
        channel, program, pitch = DRUM_CHANNEL, _one_of(DRUM_KITS, rng), _one_of(CLICKS, rng)
    else:
        channel, program, pitch = 0, _one_of(BEEPS, rng), int(rng.integers(60, 96))
    higher = 0 if channel == DRUM_CHANNEL else _one_of((0, 5, 12), rng)
    length = rng.uniform(0.02, 0.08)
    rows = [(0.0, PROGRAM + channel, program, 0)]
    for time, is_accent in zip(times, is_accented & (positions == 1), strict=True):
        note, velocity = (pitch + higher, 120) if is_accent else (pitch, 85)
        rows += [(time, NOTE_ON + channel, note, velocity), (time + length, NOTE_OFF + channel, note, 0)]
    table = np.array(rows)
    return Score(
        table[:, 0], table[:, 1:].astype(int), Beats(times, np.where(is_accented, positions, UNKNOWN))
    )


def improvise(seconds: float, rng: np.random.Generator) -> Score:
    """Make up music in free time, which has no beats.

    Args:
        seconds: About how long it lasts.
        rng: Makes every choice.
    """
    scale = rng.integers(12) + np.array(_one_of((styles.MAJOR, styles.MINOR), rng))
    instruments = styles.PIANOS + styles.ACOUSTIC_GUITARS + styles.PADS + styles.LEADS
    tracks: dict[int, list[Note]] = {}
    for channel in range(rng.integers(1, 4)):
        usual_gap = np.exp(rng.uniform(np.log(0.25), np.log(4)))
        voices = rng.integers(1, 5)
        notes = tracks[channel] = []
        time = 0.0
        while time < seconds:
            gap = usual_gap * rng.lognormal(0, 0.7)
            for pitch in rng.choice(scale, voices) + 12 * rng.integers(3, size=voices):
                notes.append(Note(time, gap * rng.uniform(1, 3), LOW_E + pitch, rng.uniform(50, 110)))
            time += gap
    programs = {channel: _one_of(instruments, rng) for channel in tracks}
    return _perform(tracks, programs, np.arange(seconds + 1), NO_BEATS, rng)


def _one_of(options: Sequence[Option], rng: np.random.Generator) -> Option:
    return options[int(rng.integers(len(options)))]


def _strokes(pattern: str, bar: int, rng: np.random.Generator) -> np.ndarray:
    """Draw a rhythm of one or two bars from a pattern of chances, and repeat it through a phrase."""
    chances = np.resize([int(digit) for digit in pattern.replace(".", "0")], bar) / 9
    first = rng.random(bar) < chances
    second = rng.random(bar) < chances if rng.random() < 0.5 else first
    return np.flatnonzero(np.tile(np.concatenate([first, second]), PHRASE // 2))


def _pattern(part: styles.Part, metre: Metre, rng: np.random.Generator) -> str:
    """Draw one of a part's patterns."""
    if part.patterns:
        return _one_of(part.patterns, rng)
    usual = styles.SIMPLE_PATTERNS if metre.sixteenths == 4 else styles.COMPOUND_PATTERNS
    pattern = _one_of(usual[part.playing], rng)
    if metre.beats == 5:  # three beats and two, or two and three
        split = _one_of((12, 12, 8), rng)
        return pattern[:split] + pattern[split - 20 :]
    return pattern


def _lengths(strokes: np.ndarray, phrase: Phrase) -> np.ndarray:
    return np.diff(strokes, append=len(phrase.chords))


def _accent(stroke: int, metre: Metre, rng: np.random.Generator) -> float:
    """A velocity, which tends to be higher on a beat."""
    return rng.normal(92 if stroke % metre.sixteenths == 0 else 82, 9)


def _phrase(metre: Metre, scale: np.ndarray, rng: np.random.Generator) -> Phrase:
    """Choose a section's chords and its riff."""
    bar = metre.bar
    length = PHRASE * bar
    chords = np.zeros((length, 3), int)
    usual = _one_of((bar, bar, bar, bar, 2 * bar, 8 if bar == 16 else bar), rng)
    push_chance = _one_of((0, 0, 0, 0.5), rng)  # that a chord comes an eighth early
    start = 0
    while start < length:
        degree = 0 if start == 0 and rng.random() < 0.5 else _one_of(styles.DEGREES, rng)
        early = 2 if start and rng.random() < push_chance else 0
        chords[start - early :] = scale[(degree + np.array([0, 2, 4])) % len(scale)]
        if bar == 16 and (start % bar or rng.random() < 0.12):
            start += 8
        else:
            start += usual

    # A riff repeats a low note, and leaves it more often towards the end of each bar.
    strokes = _strokes(_pattern(styles.RIFF, metre, rng), bar, rng)
    follows_chords = rng.random() < 0.5
    period = bar * _one_of((1, 2, 2, 4), rng)
    lateness = np.arange(period) % bar / bar
    moves = rng.random(period // 2).repeat(2) < rng.uniform(0, 0.5) + 0.4 * lateness
    steps = np.where(moves, rng.choice(styles.RIFF_STEPS, period // 2).repeat(2), 0)
    damping = _one_of((0.5, 0.7, 1.0), rng)
    riff = []
    for stroke, span in zip(strokes, np.diff(strokes, append=length), strict=True):
        step = steps[stroke % period]
        pitch = chords[stroke, 0] % 12 if follows_chords else scale[0] % 6 + step
        riff.append(
            Note(stroke, span * (1 if step else damping), LOW_E + pitch - 2, _accent(stroke, metre, rng))
        )
    return Phrase(metre, chords, scale, riff)


def _drums(groove: styles.Groove, phrase: Phrase, rng: np.random.Generator) -> list[Note]:
    """A phrase of a groove, which may start with a crash and end with a fill."""
    if groove is styles.NO_DRUMS:
        return []
    notes = [
        Note(stroke, 1, drum, _accent(stroke, phrase.metre, rng) + louder)
        for pattern, drum, louder in (
            (groove.kick, _one_of(KICKS, rng), 18),
            (groove.snare, _one_of(SNARES, rng), 20),
            (_one_of(groove.cymbal, rng), _one_of(CYMBALS, rng), rng.uniform(-25, 10)),
        )
        for stroke in _strokes(pattern, phrase.bar, rng)
    ]
    end = len(phrase.chords)
    if rng.random() < 0.6:
        fill = np.arange(end - _one_of((4, 4, 6, 8, phrase.bar), rng), end, _one_of((1, 1, 2), rng))
        drums = np.sort(rng.integers(len(FILL_DRUMS), size=len(fill)))
        notes = [note for note in notes if note.start < fill[0]]
        for stroke, drum in zip(fill.tolist(), drums, strict=True):
            if rng.random() < 0.85:
                notes.append(Note(stroke, 1, FILL_DRUMS[drum], _accent(stroke, phrase.metre, rng) + 10))
    if rng.random() < 0.7:
        crashes = [*range(0, end, phrase.bar * _one_of((1, 2, 4, 4), rng))]
        crashes += [*2 * rng.integers(end // 2, size=_one_of((0, 0, 1, 2), rng))]
        notes += [Note(stroke, 4, _one_of(CRASHES, rng), rng.uniform(80, 120)) for stroke in crashes]
    return notes


def _play(part: styles.Part, band: list[styles.Part], phrase: Phrase, rng: np.random.Generator) -> list[Note]:
    """One instrument's notes for a phrase."""
    if part.playing == "riff":
        intervals = _one_of(((0,), (0, 7), (0, 7, 12)), rng)
        return [note._replace(pitch=note.pitch + step) for note in phrase.riff for step in intervals]
    if part.playing == "bass" and any(other.playing == "riff" for other in band):
        return [note._replace(pitch=note.pitch - 12) for note in phrase.riff]
    if part.playing == "bass":
        return _bass(part, phrase, rng)
    if part.playing == "melody":
        return _melody(part, phrase, rng)
    if part.playing == "arpeggio":
        return _arpeggio(part, phrase, rng)
    return _chords(part, phrase, rng)


def _voicing(chord: np.ndarray) -> np.ndarray:
    """Five notes of a chord, rising from its root."""
    root = chord[0] % 12
    third, fifth = (chord[1:] - root) % 12
    return LOW_E + root + np.array([0, fifth, 12, 12 + third, 12 + fifth])


def _chords(part: styles.Part, phrase: Phrase, rng: np.random.Generator) -> list[Note]:
    playing = part.playing
    changes = np.flatnonzero(np.diff(phrase.chords[:, 0], prepend=-99))
    strokes = changes
    if playing != "pad":
        pattern = _pattern(part, phrase.metre, rng)
        strokes = _strokes(pattern, phrase.bar, rng)
        if pattern[0] != ".":
            strokes = np.union1d(strokes, changes)
    delay = STRUM_DELAY * rng.uniform(0.3, 2) if playing == "strum" else 0
    octave = 0 if playing == "strum" else _one_of((0, 12), rng)
    held = 1 if playing == "pad" else _one_of((0.2, 0.35, 0.5) if part.patterns else (0.5, 1, 1, 1), rng)
    backbeat_accent = _one_of((0, 0, 15), rng) if phrase.metre == Metre(4) else 0
    notes = []
    for stroke, length in zip(strokes.tolist(), _lengths(strokes, phrase), strict=True):
        pitches = _voicing(phrase.chords[stroke]) + octave
        if playing == "strum" and stroke % phrase.metre.sixteenths and rng.random() < 0.7:
            pitches = pitches[:0:-1]  # an upstroke, which misses the lowest string
        velocity = _accent(stroke, phrase.metre, rng) - 15 + (backbeat_accent if stroke % 8 == 4 else 0)
        for string, pitch in enumerate(pitches):
            notes.append(Note(stroke + (string - 1) * delay, length * held, pitch, velocity))
    return notes


def _arpeggio(part: styles.Part, phrase: Phrase, rng: np.random.Generator) -> list[Note]:
    strokes = _strokes(_pattern(part, phrase.metre, rng), phrase.bar, rng)
    figure = rng.integers(1, 5, size=_one_of((8, 16), rng) if phrase.bar == 16 else phrase.bar)
    if rng.random() < 0.85:
        figure[0] = 0
    octave = _one_of((0, 0, 12), rng)
    ring = _one_of((2, 4, 6), rng)
    notes = []
    for stroke in strokes:
        pitch = _voicing(phrase.chords[stroke])[figure[stroke % len(figure)]] + octave
        notes.append(Note(stroke, ring, pitch, _accent(stroke, phrase.metre, rng)))
    return notes


def _bass(part: styles.Part, phrase: Phrase, rng: np.random.Generator) -> list[Note]:
    strokes = _strokes(_pattern(part, phrase.metre, rng), phrase.bar, rng)
    wandering = _one_of((0, 0.2, 0.6), rng)
    held = rng.uniform(0.6, 1)
    notes = []
    for stroke, length in zip(strokes, _lengths(strokes, phrase), strict=True):
        tone = rng.integers(1, 3) if stroke % phrase.bar and rng.random() < wandering else 0
        pitch = LOW_E - 12 + phrase.chords[stroke, tone] % 12
        notes.append(Note(stroke, length * held, pitch, _accent(stroke, phrase.metre, rng) + 10))
    return notes


def _melody(part: styles.Part, phrase: Phrase, rng: np.random.Generator) -> list[Note]:
    strokes = _strokes(_pattern(part, phrase.metre, rng), phrase.bar, rng)
    # Each two bars end with a breath, after which there may be a pickup.
    breath_end = 2 * phrase.bar - _one_of((0, 0, 2, 4), rng)
    place = strokes % (2 * phrase.bar)
    strokes = strokes[(place < breath_end - rng.integers(4, 14)) | (place >= breath_end)]
    degrees = 7 + np.cumsum(rng.integers(-2, 3, size=len(strokes))).clip(-5, 7)
    notes = []
    for stroke, length, degree in zip(strokes, _lengths(strokes, phrase), degrees, strict=True):
        octave, step = divmod(degree, len(phrase.scale))
        pitch = LOW_E + 12 * (octave + 1) + phrase.scale[step]
        notes.append(Note(stroke, min(length, 8), pitch, rng.normal(92, 9)))
    return notes


def _repeated(notes: list[Note], phrase: Phrase, start: int, length: int) -> list[Note]:
    """Fill a section with a phrase."""
    return [
        Note(start + offset + note.start, note.length, note.pitch, note.velocity)
        for offset in range(0, length, len(phrase.chords))
        for note in notes
        if offset + note.start < length
    ]


def _clock(beats: int, metre: Metre, bpm: float, is_swung: bool, rng: np.random.Generator) -> np.ndarray:
    """(sixteenths + 1,) the time of each sixteenth, in seconds."""
    drift = np.cumsum(rng.normal(0, _one_of((0, 0, 0.003, 0.008), rng), beats))
    unevenness = rng.normal(0, _one_of((0, 0.01, 0.02), rng), beats)
    periods = 60 / bpm * np.exp(drift + unevenness)
    shares = np.full(metre.sixteenths, 1 / metre.sixteenths)
    if is_swung:
        eighth = rng.uniform(0.6, 0.68)
        shares = np.array([eighth, eighth, 1 - eighth, 1 - eighth]) / 2
    return np.concatenate([[0], np.cumsum(np.outer(periods, shares))])


def _perform(
    tracks: dict[int, list[Note]],
    programs: dict[int, int],
    clock: np.ndarray,
    beats: Beats,
    rng: np.random.Generator,
) -> Score:
    """Turn each channel's notes into events in seconds, played a little loosely."""
    times = [np.zeros(len(programs))]
    events = [np.array([(PROGRAM + channel, program, 0) for channel, program in programs.items()])]
    ticks = np.arange(len(clock))
    for channel, notes in tracks.items():
        starts, lengths, pitches, velocities = np.array(notes, float).reshape(-1, 4).T
        looseness = rng.uniform(0, MAX_LOOSENESS)
        lags = rng.normal(0, looseness, len(clock))[np.rint(starts).astype(int).clip(0, len(clock) - 1)]
        velocities = (velocities * rng.uniform(0.8, 1.1) + rng.normal(0, 4, len(notes))).clip(20, 127)
        # A note ends early enough not to cut off a repeat that comes ahead of its time.
        onsets = (np.interp(starts, ticks, clock) + lags).clip(0)
        ends = np.maximum(np.interp(starts + lengths, ticks, clock) - 0.01 - 2 * looseness, onsets + 0.03)
        for status, when in ((NOTE_ON, onsets), (NOTE_OFF, ends)):
            times.append(when)
            events.append(np.column_stack([np.full(len(notes), status + channel), pitches, velocities]))
    order = np.argsort(np.concatenate(times), kind="stable")
    return Score(np.concatenate(times)[order], np.concatenate(events).astype(int)[order], beats)
