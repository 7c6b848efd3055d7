"""MIDI to audio with FluidSynth."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

from sonoform.datamodules.cache import cached_file
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest

SOUND_FONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")
OPTIONS = ["-ni", "-q", "-r", "22050", "-g", "0.3", "-T", "wav"]


@cache
def _font_digest(font: Path) -> str:
    if not (shutil.which("fluidsynth") and font.is_file()):
        raise SonoformError(
            f"rendering MIDI needs fluidsynth and {font} (Debian: apt install fluidsynth fluid-soundfont-gm)"
        )
    return file_digest(font)


def rendering_digest(midi: Path, font: Path) -> str:
    return digest(file_digest(midi), _font_digest(font), OPTIONS)


def render(midi: Path, font: Path = SOUND_FONT) -> Path:
    """A cached rendering of `midi`."""

    def write(draft: Path) -> None:
        command = ["fluidsynth", *OPTIONS, "-F", str(draft), str(font.resolve()), str(midi.resolve())]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode or "not a SoundFont or MIDI" in done.stderr or not draft.exists():
            raise SonoformError(f"{midi}: FluidSynth cannot play it ({' '.join(done.stderr.split())[:120]})")

    return cached_file(f"renderings/{rendering_digest(midi, font)}.wav", write)
