"""What the composer knows of popular music. A pattern has a character for each sixteenth note of a bar."""

from typing import NamedTuple

# General MIDI's programs.
PIANOS = (0, 0, 1, 2, 4, 5)
ORGANS = (16, 17, 18, 21)
ACOUSTIC_GUITARS = (24, 25, 25, 25, 105)
CLEAN_GUITARS = (26, 27, 27, 28)
LOUD_GUITARS = (29, 30, 30)
BASSES = (32, 33, 33, 34, 34, 35, 36)
SYNTH_BASSES = (38, 39, 33, 87)
PADS = (48, 49, 50, 52, 88, 89, 90, 19)
SYNTHS = (80, 81, 62, 84, 90, 11, 45)
LEADS = (53, 54, 52, 85, 65, 71, 73, 40, 22, 29, 30, 80, 56)

MAJOR = (0, 2, 4, 5, 7, 9, 11)
MINOR = (0, 2, 3, 5, 7, 8, 10)
DEGREES = (0, 0, 0, 3, 3, 4, 4, 5, 5, 1, 2, 6)  # of the scale, on which chords are built
RIFF_STEPS = (0, 0, 1, 3, 3, 5, 5, 6, 7, 8, 10, 12, -2)  # semitones from a riff's low note


class Groove(NamedTuple):
    """A drum beat. A digit is the chance, in ninths, that a section's pattern has a stroke there."""

    kick: str
    snare: str
    cymbal: tuple[str, ...] = ("9.9.9.9.9.9.9.9.",) * 3 + ("9...9...9...9...",)


SIXTEENTHS = ("9999999999999999", "9.999.999.999.99", "9.9.9.9.9.9.9.9.")
BACKBEAT = Groove("9.21..317.51..2.", "....9....1..9...")
FUNKY = Groove("9.23..434.62.121", "....9..2.2..9..1", SIXTEENTHS)
FOUR_ON_THE_FLOOR = Groove("9...9...9...9...", "....8.......8...", ("..9...9...9...9.", *SIXTEENTHS))
HALF_TIME = Groove("9.32314..1412.3.", "........9.......")
DOUBLE_TIME = Groove("92..93..92..93..", "..9...9...9...9.")
DOUBLE_KICK = Groove("9999999999999999", "....9.......9...")
EIGHTH_KICK = Groove("9.9.9.9.9.9.9.9.", "....9.......9...")
GALLOP = Groove("9.989.989.989.98", "....9.......9...")
BROKEN_KICK = Groove("9464.46474642464", "....9.......9...")
SNARE_ON_ALL = Groove("5.7...7.2.7...7.", "9...9...9...9...")
TRESILLO = Groove("9..5..8.7..3..4.", "...44.4....46.4.")
CYMBAL_ONLY = Groove("7.......4.......", "................")
NO_DRUMS = Groove("." * 16, "." * 16, ("." * 16,))

# The same for the other instruments' strokes.
STRUMS = (
    "9...9.8...8.8.7.",
    "9.8.9.8.9.8.9.8.",
    "9.4.9.469.7.9.75",
    "9..7..8.4.7.8.5.",
    "9...9...9...9...",
    "9.....8.....7...",
    "9.7596759.759675",
)
COMPING = (*STRUMS, "9.......6.......", "....9.......9...", "..9...9...9...9.", "9..6..6...5..3..")
ARPEGGIOS = ("9.9.9.9.9.9.9.9.", "9.8.8.8.8.8.7.5.", "9888988898889876", "9...8.7.8.7.8.6.")
RIFFS = (
    "9.9.9.9.9.9.9.9.",
    "9.9.9.9.9.9.9.9.",
    "9999999999999999",
    "9.999.999.999.99",
    "9475747584757475",
    "9.6.5.7.5.7.6.6.",
    "9.....6.3...5.2.",
)
BASS_LINES = (
    "9.9.9.9.9.9.9.9.",
    "9.....6.8.....4.",
    "9...8...9...8...",
    "9.......8.......",
    "9.24.252.352.232",
)
MELODY = "5.5152525.524.41"


class Part(NamedTuple):
    """An instrument that a band may have."""

    playing: str  # "strum", "chords", "arpeggio", "pad", "riff", "bass" or "melody"
    programs: tuple[int, ...]
    chance: float


class Style(NamedTuple):
    """A kind of music."""

    share: float  # of all pieces
    tempi: tuple[float, float]  # the slowest and the fastest, in beats a minute
    grooves: tuple[Groove, ...]  # the first is the commonest
    parts: tuple[Part, ...]  # the first is always there
    swing: float = 0.1  # the chance of swung eighths
    waltz: float = 0.04  # the chance of three beats in a bar


BASS = Part("bass", BASSES, 0.9)
TUNE = Part("melody", LEADS, 0.6)
PAD = Part("pad", PADS, 0.35)
RIFF = Part("riff", LOUD_GUITARS, 1)
STRUM = Part("strum", ACOUSTIC_GUITARS, 0.5)
PICKING = Part("arpeggio", ACOUSTIC_GUITARS + CLEAN_GUITARS, 0.35)
KEYS = Part("chords", PIANOS + ORGANS, 0.4)

STYLES = {
    "rock": Style(
        0.17,
        (85, 175),
        (BACKBEAT, BACKBEAT, BROKEN_KICK, SNARE_ON_ALL, HALF_TIME, CYMBAL_ONLY, NO_DRUMS),
        (Part("strum", LOUD_GUITARS + CLEAN_GUITARS, 1), RIFF._replace(chance=0.6), BASS, TUNE, KEYS),
    ),
    "metal": Style(
        0.17,
        (90, 205),
        (BACKBEAT, DOUBLE_KICK, BROKEN_KICK, EIGHTH_KICK, GALLOP, HALF_TIME, DOUBLE_TIME, NO_DRUMS),
        (RIFF, RIFF, BASS, Part("melody", LOUD_GUITARS, 0.5), PAD._replace(chance=0.15)),
        swing=0.05,
    ),
    "punk": Style(
        0.06,
        (145, 210),
        (BACKBEAT, BACKBEAT, EIGHTH_KICK, SNARE_ON_ALL, HALF_TIME),
        (Part("strum", LOUD_GUITARS, 1), RIFF._replace(chance=0.5), BASS, TUNE),
    ),
    "pop": Style(
        0.17,
        (72, 150),
        (BACKBEAT, FUNKY, FOUR_ON_THE_FLOOR, TRESILLO, CYMBAL_ONLY, NO_DRUMS),
        (Part("chords", PIANOS + CLEAN_GUITARS, 1), STRUM, PICKING, BASS, PAD, TUNE),
    ),
    "folk": Style(
        0.17,
        (75, 170),
        (NO_DRUMS, BACKBEAT, BACKBEAT, CYMBAL_ONLY),
        (STRUM, PICKING, BASS._replace(chance=0.5), TUNE, KEYS._replace(chance=0.2)),
        swing=0.25,
        waltz=0.25,
    ),
    "ballad": Style(
        0.11,
        (62, 135),
        (NO_DRUMS, BACKBEAT, CYMBAL_ONLY),
        (Part("arpeggio", PIANOS + ACOUSTIC_GUITARS, 1), KEYS, BASS._replace(chance=0.6), PAD, TUNE),
        waltz=0.25,
    ),
    "dance": Style(
        0.09,
        (105, 175),
        (FOUR_ON_THE_FLOOR, FOUR_ON_THE_FLOOR, FUNKY, BACKBEAT, NO_DRUMS),
        (Part("chords", SYNTHS, 1), Part("arpeggio", SYNTHS, 0.6), Part("bass", SYNTH_BASSES, 1), PAD, TUNE),
        waltz=0,
    ),
    "hip hop": Style(
        0.06,
        (72, 112),
        (FUNKY, FUNKY, TRESILLO, NO_DRUMS),
        (Part("arpeggio", PIANOS + SYNTHS, 1), Part("bass", SYNTH_BASSES, 0.9), PAD, KEYS),
        waltz=0,
    ),
}
