"""Sequence models in NumPy and Numba: arrays in, arrays out."""

from sonoform.inference.hhsmm.model import PAPER_SETTINGS, HHSMMFit, HHSMMSettings, LabelEvidence, fit_hhsmm
from sonoform.inference.semimarkov import Segment

__all__ = ["PAPER_SETTINGS", "HHSMMFit", "HHSMMSettings", "LabelEvidence", "Segment", "fit_hhsmm"]
