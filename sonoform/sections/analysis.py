"""From audio to a song's sections."""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from sonoform.audio import to_mono
from sonoform.results import Section, SongForm
from sonoform.sections.features import FRONT_ENDS
from sonoform.sections.model import SectionModel
from sonoform.sections.spectra import RATE, Spectra, compute_spectra


def _lettered_sections(spectra: Spectra) -> list[Section]:
    # Imported here, because the default method needs none of these kernels.
    from sonoform.inference.hhsmm.model import fit_hhsmm
    from sonoform.sections.beats import beat_features
    from sonoform.sections.published import timed

    beats = beat_features(spectra)
    return timed(fit_hhsmm(beats.chroma, beats.mfcc), beats.times)


class SectionFinder:
    """Finds sections with a trained model ("joint"), or groups them by letter with none ("hhsmm")."""

    rate = RATE

    def __init__(
        self, model: str | Path | None = None, method: str = "joint", trust: Collection[str] = ()
    ) -> None:
        self.model = SectionModel.load(model, trust) if method == "joint" else None
        self.labels = self.model.labels if self.model else []

    def __call__(self, blocks: Iterable[np.ndarray]) -> SongForm:
        """Analyse (channels, samples) blocks at `rate`."""
        spectra = compute_spectra(map(to_mono, blocks))
        if spectra.silent:
            sections = [Section(0.0, spectra.duration, "silence", "A", 1.0)]
        elif self.model:
            frames = FRONT_ENDS[self.model.front_end](spectra)
            sections = self.model.decode(self.model.listen(frames), spectra.duration)
        else:
            sections = _lettered_sections(spectra)
        return SongForm(None, spectra.duration, tuple(sections))
