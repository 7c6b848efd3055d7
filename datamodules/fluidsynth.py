"""MIDI to audio with FluidSynth."""

import shutil
import subprocess
import tempfile
import wave
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from sonoform.datamodules.cache import cached_file
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest

SOUND_FONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")
RATE = 22_050
CHANNELS = 2
SAMPLE_BYTES = 2
QUIET = ["-ni", "-q"]  # no MIDI input, no shell and no messages
OPTIONS = ["-r", str(RATE), "-g", "0.3"]  # a gain that leaves headroom
# Part of a rendering's cache key, though FluidSynth writes raw samples to a pipe.
CACHED_FORMAT = ["-T", "wav"]
TO_PIPE = ["-T", "raw", "-F", "-"]
LONGEST_MINUTES = 30  # some releases of FluidSynth never stop if a note has no note-off
LONGEST_REASON = 120  # characters of FluidSynth's complaint that a message quotes


@cache
def font_digest(font: Path) -> str:
    """Hash the SoundFont at `font`.

    Raises:
        SonoformError: FluidSynth or the font is not installed, or it is not a SoundFont.
    """
    if not (shutil.which("fluidsynth") and font.is_file()):
        raise SonoformError(
            f"rendering MIDI needs fluidsynth and {font} (Debian: apt install fluidsynth fluid-soundfont-gm)"
        )
    with font.open("rb") as file:
        if file.read(12)[8:] != b"sfbk":  # FluidSynth would silently fall back on its default font
            raise SonoformError(f"{font}: not a SoundFont")
    return file_digest(font)


def rendering_digest(midi: Path, font: Path) -> str:
    """Hash the `midi` file, the `font` and the options, which identify a rendering without making it."""
    return digest(file_digest(midi), font_digest(font), QUIET + OPTIONS + CACHED_FORMAT)


def render(midi: Path, font: Path = SOUND_FONT) -> Path:
    """Render a `midi` file with the SoundFont `font`, and return the stereo WAV file in the cache.

    Raises:
        SonoformError: FluidSynth or the font is not installed, the file cannot be played, or it plays for
            over `LONGEST_MINUTES`.
    """

    def write(draft: Path) -> None:
        most_bytes = LONGEST_MINUTES * 60 * RATE * CHANNELS * SAMPLE_BYTES
        samples = synthesise(midi, font, OPTIONS, most_bytes + 1)
        if len(samples) > most_bytes:
            raise SonoformError(f"{midi}: plays for over {LONGEST_MINUTES} minutes; does every note end?")
        with wave.open(str(draft), "wb") as file:
            file.setnchannels(CHANNELS)
            file.setsampwidth(SAMPLE_BYTES)
            file.setframerate(RATE)
            file.writeframes(samples)

    return cached_file(f"renderings/{rendering_digest(midi, font)}.wav", write)


def synthesise(midi: Path, font: Path, options: Sequence[str], most_bytes: int) -> bytes:
    """Play a MIDI file into a pipe, so that FluidSynth never writes to the disk nor outlives this process.

    Args:
        midi: The MIDI file.
        font: The SoundFont.
        options: FluidSynth's options, such as the sample rate and format.
        most_bytes: FluidSynth is killed after this much output, since it does not always stop at the file's
            end.

    Returns:
        The raw stereo samples.

    Raises:
        SonoformError: FluidSynth cannot play the file.
    """
    command = ["fluidsynth", *QUIET, *options, *TO_PIPE, str(font.resolve()), str(midi.resolve())]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as synthesiser:
            assert synthesiser.stdout
            samples = synthesiser.stdout.read(most_bytes)
            if len(samples) == most_bytes:
                synthesiser.kill()
                return samples
        log.seek(0)
        complaint = " ".join(log.read().split())
    refused = "not a SoundFont or MIDI" in complaint  # which need not change its exit status
    if synthesiser.returncode or refused or not samples:
        raise SonoformError(f"{midi}: FluidSynth cannot play it ({complaint[:LONGEST_REASON]})")
    return samples
