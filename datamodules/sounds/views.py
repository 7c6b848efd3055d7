"""Single sounds to fit a classifier on: each clip as it is, then in other takes, rooms and noise."""

import zlib
from collections.abc import Sequence

import numpy as np

from sonoform.captions import RATE
from sonoform.datamodules.sounds.mixer import Scene, Sound, mix
from sonoform.errors import SonoformError

MOST_ROWS = 16_000  # the fit takes memory in the square of this
NOISES = 16
CLEAN = Scene(varied=1, compressed=0.05)
ROUGH = Scene(varied=1, noisy=0.8, snr=(5, 25), reverberant=0.6, drifting=0.2, compressed=0.05)


class Views:
    """Up to `views` versions of each sound, and as many of steady noise, whose label is None."""

    def __init__(self, sounds: Sequence[Sound], views: int, seed: int) -> None:
        if len(sounds) > MOST_ROWS:
            raise SonoformError(
                f"the timed captioner takes at most {MOST_ROWS} training clips, not {len(sounds)}"
            )
        self.sounds, self.seed = [*sounds, *[None] * NOISES], seed
        self.views = max(min(views, MOST_ROWS // len(self.sounds)), 1)

    def __len__(self) -> int:
        return self.views * len(self.sounds)

    def __getitem__(self, index: int) -> tuple[np.ndarray, str | None, str]:
        """Mono samples, their label and their recording."""
        view, which = divmod(index, len(self.sounds))
        sound = self.sounds[which]
        # Seeded by content, so that a clip has the same views whichever other clips there are.
        key = zlib.crc32(sound.samples.tobytes()) if sound else len(self.sounds) - which
        rng = np.random.default_rng([self.seed, view, key])
        if sound is None:
            return mix([], CLEAN, rng).samples[0, : int(rng.uniform(0.3, 6) * RATE)], None, f"noise {which}"
        samples, [event] = mix([sound], ROUGH if view % 2 else CLEAN if view else Scene(), rng)
        return samples[0, int(event.start * RATE) : int(event.end * RATE) + 1], sound.label, sound.recording
