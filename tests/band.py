"""A plain synthetic band, whose beats are known."""

import numpy as np

RATE = 16_000
ROOTS = (0, 5, 9, 7, 2, 5, 0, 7)  # a chord for each bar, in semitones above C


def play(times, metre=4, tail=1.0):
    """Drums, bass and chords with beats at `times` seconds, the first of which starts a bar."""
    rng = np.random.default_rng(0)
    samples = rng.normal(0, 1e-4, round((times[-1] + tail) * RATE))
    clock = np.arange(RATE) / RATE
    noise = rng.normal(size=RATE)
    kick = np.sin(2 * np.pi * (50 * clock + 3 * (1 - np.exp(-30 * clock)))) * np.exp(-18 * clock)
    snare = (0.35 * noise + 0.4 * np.sin(2 * np.pi * 190 * clock)) * np.exp(-22 * clock)
    hat = 0.06 * np.diff(noise, prepend=0) * np.exp(-70 * clock)

    def note(pitch, decay):
        phase = 2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * clock
        return sum(np.sin(n * phase) / n for n in (1, 2, 3)) * np.exp(-decay * clock)

    chords = {
        root: 0.2 * note(36 + root, 6) + 0.07 * sum(note(60 + root + step, 6) for step in (0, 4, 7))
        for root in set(ROOTS)
    }
    for number, (time, length) in enumerate(zip(times, np.gradient(times), strict=True)):
        bar, position = divmod(number, metre)
        drum = snare if position % 2 or (metre == 3 and position) else kick
        for start, sound in ((time, drum + hat + chords[ROOTS[bar % len(ROOTS)]]), (time + length / 2, hat)):
            part = samples[round(start * RATE) :][:RATE]
            part += sound[: len(part)]
    return (0.4 * samples).astype(np.float32)
