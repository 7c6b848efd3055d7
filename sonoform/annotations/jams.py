"""The sections in a JAMS file."""

import json
from pathlib import Path

from sonoform.annotations.tables import Row
from sonoform.errors import SonoformError

PREFERRED_NAMESPACE = "segment_salami_function"


def jams_rows(path: Path, text: str) -> list[Row]:
    """The segments of one annotation: that of SALAMI's functions, or else the first in a segment namespace.

    Args:
        path: The file, for errors.
        text: Its content.

    Raises:
        SonoformError: If it is not JSON, not JAMS, or has no segments.
    """
    try:
        return _rows(path, json.loads(text)["annotations"])
    except SonoformError:
        raise
    except json.JSONDecodeError as error:
        raise SonoformError(f"{path}:{error.lineno}: not valid JSON ({error.msg})") from error
    except RecursionError as error:
        raise SonoformError(f"{path}: not laid out as JAMS (it is nested too deeply)") from error
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        cause = f"{type(error).__name__}: {str(error)[:80]}"
        raise SonoformError(f"{path}: not laid out as JAMS ({cause})") from error


def _rows(path: Path, annotations: list[dict]) -> list[Row]:
    found = [annotation for annotation in annotations if annotation["namespace"].startswith("segment_")]
    if not found:
        raise SonoformError(f"{path}: no annotation in a segment namespace, such as segment_open")
    preferred = [annotation for annotation in found if annotation["namespace"] == PREFERRED_NAMESPACE]
    rows = []
    for number, segment in enumerate((preferred or found)[0]["data"], 1):
        place = f"{path}: segment {number}"
        start = float(segment["time"])
        value = segment["value"]
        if isinstance(value, dict | list):
            raise SonoformError(f"{place}: the value should be a label")
        label = "" if value is None else str(value).strip()
        rows.append(Row(place, start, start + float(segment["duration"]), label))
    return rows
