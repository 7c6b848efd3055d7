"""What happens when in a recording: `find_sections`, `caption` and `search`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sonoform.errors import SonoformError

if TYPE_CHECKING:
    from sonoform.api import caption, find_sections, search
    from sonoform.results import Caption, Event, Gap, Section, SongForm

__version__ = "0.2.0"
__all__ = [
    "Caption",
    "Event",
    "Gap",
    "Section",
    "SongForm",
    "SonoformError",
    "caption",
    "find_sections",
    "search",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    is_function = name.islower()
    module = import_module("sonoform.api" if is_function else "sonoform.results")
    return getattr(module, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
