"""Missing or damaged sound, put into words. Nothing slow is imported, so a saved result can say it too."""

from collections.abc import Sequence

from sonoform.results import Gap

MOST_LISTED = 5


def describe_gaps(gaps: Sequence[Gap]) -> str:
    """One line on a file's gaps, to follow the file's name in a warning.

    Args:
        gaps: At least one gap, in order of time. Past the first few, they are only counted.

    Returns:
        Such as "sound is missing from 0:20.00 to 0:30.00; analysed as silence".
    """
    listed = gaps[:MOST_LISTED]
    unlisted = gaps[MOST_LISTED:]
    stretches = [f"{gap.cause} from {_clock_time(gap.start)} to {_clock_time(gap.end)}" for gap in listed]
    if unlisted:
        seconds = sum(gap.end - gap.start for gap in unlisted)
        stretches.append(f"and for {seconds:.2f} s more up to {_clock_time(unlisted[-1].end)}")
    return f"sound is {', '.join(stretches)}; analysed as silence"


def _clock_time(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 60 * 100)
    return f"{minutes}:{hundredths / 100:05.2f}"
