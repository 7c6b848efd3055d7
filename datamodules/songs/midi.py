"""MIDI to audio with FluidSynth."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

from sonoform.datamodules.cache import cached_file
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest

SOUND_FONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")
# No MIDI input and no shell; quiet; 22.05 kHz; a gain that leaves headroom; WAV.
OPTIONS = ["-ni", "-q", "-r", "22050", "-g", "0.3", "-T", "wav"]
LONGEST_REASON = 120  # characters of FluidSynth's complaint that a message quotes


@cache
def _font_digest(font: Path) -> str:
    if not (shutil.which("fluidsynth") and font.is_file()):
        raise SonoformError(
            f"rendering MIDI needs fluidsynth and {font} (Debian: apt install fluidsynth fluid-soundfont-gm)"
        )
    return file_digest(font)


def rendering_digest(midi: Path, font: Path) -> str:
    """Identify a rendering without making it.

    Args:
        midi: The MIDI file.
        font: The SoundFont.

    Returns:
        A digest of both files' content and of the options.

    Raises:
        SonoformError: FluidSynth or the font is not installed.
    """
    return digest(file_digest(midi), _font_digest(font), OPTIONS)


def render(midi: Path, font: Path = SOUND_FONT) -> Path:
    """Render a MIDI file, unless the cache has it.

    Args:
        midi: The MIDI file.
        font: The SoundFont.

    Returns:
        A stereo WAV file in the cache.

    Raises:
        SonoformError: FluidSynth or the font is not installed, or cannot play the file.
    """

    def write(draft: Path) -> None:
        command = ["fluidsynth", *OPTIONS, "-F", str(draft), str(font.resolve()), str(midi.resolve())]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        refused = "not a SoundFont or MIDI" in done.stderr  # which need not change its exit status
        if done.returncode or refused or not draft.exists():
            reason = " ".join(done.stderr.split())[:LONGEST_REASON]
            raise SonoformError(f"{midi}: FluidSynth cannot play it ({reason})")

    return cached_file(f"renderings/{rendering_digest(midi, font)}.wav", write)
