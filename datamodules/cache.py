"""The cache of training data, which any number of jobs can share.

A file's key is a digest of its inputs and of the code that computes it. A user's code is hashed. Ours has a
version constant, which tests/datamodules/test_cache_versions.py ties to its output.
"""

import ast
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from pathlib import Path

from sonoform.errors import SonoformError
from sonoform.files import cache_dir, digest, file_digest, locked, replacing
from sonoform.threads import PARSING

INSTALLATION_FOLDERS = {"site-packages", "dist-packages"}

# What `trim_cache` may delete. Downloads, and anything else that the folder holds, are never touched.
COMPUTED_FOLDERS = ("beats", "clips", "features", "recordings", "renderings", "teacher", "windows")
COMPUTED_NAME = re.compile(r"[0-9a-f]{32}\.\w+")
LIMIT_VARIABLE = "SONOFORM_CACHE_GB"
DEFAULT_LIMIT = "20"  # GB
IN_USE = 3 * 24 * 3600  # seconds since its last use, within which another job may still need a file


def cached_file(name: str, write: Callable[[Path], object]) -> Path:
    """Return a file of the cache, and make it first if no job has yet.

    Args:
        name: Its path inside the cache. Put in it a `digest` of all that the content depends on.
        write: Writes the content to the path that it is given.
    """
    path = cache_dir() / name
    if path.exists():
        with suppress(OSError):  # many file systems record no reads, and a shared cache may be read-only
            os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
        return path
    with locked(path.with_name(f".{path.name}.lock")):
        if not path.exists():  # another job may have made it while this one waited
            with replacing(path) as draft:
                write(draft)
    return path


def download_command(name: str) -> str:
    """Return the command that downloads the data set `name`. Only a clone's root folder has the Makefile."""
    clone = Path(__file__).resolve().parents[1]
    is_in_clone = Path.cwd().resolve() == clone and (clone / "Makefile").is_file()
    return f"make data-{name}" if is_in_clone else f"sonoform download {name}"


def cache_limit() -> float:
    """Return how many bytes of training data to keep.

    Raises:
        SonoformError: If the limit in the environment is not a number.
    """
    limit = os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT
    if not re.fullmatch(r"\d+(\.\d+)?", limit):
        raise SonoformError(f"{LIMIT_VARIABLE} must be a number of gigabytes, not {limit!r}")
    return float(limit) * 1e9


def trim_cache(limit: float) -> None:
    """Delete the least recently used training data, until the rest fits `limit` bytes or may be in use."""
    files = []
    for folder in COMPUTED_FOLDERS:
        for path in (cache_dir() / folder).glob("*"):
            if COMPUTED_NAME.fullmatch(path.name):
                with suppress(FileNotFoundError):  # another job is trimming too
                    status = path.stat()
                    files.append((max(status.st_atime, status.st_mtime), status.st_size, path))

    excess = sum(size for _, size, _ in files) - limit
    for last_use, size, path in sorted(files):
        if excess <= 0 or last_use > time.time() - IN_USE:
            break
        with suppress(OSError):
            path.unlink()
            excess -= size


def user_code_digest(class_paths: Iterable[str]) -> str:
    """Hash the user's modules that define the classes at `class_paths`, and those that they import."""
    files = user_source_files(path.rpartition(".")[0] for path in class_paths)
    return digest({name: file_digest(path) for name, path in files.items()})


def user_source_files(modules: Iterable[str]) -> dict[str, Path]:
    """Follow the import statements of some `modules` without running them, and return each file by name.

    Sonoform, the standard library and installed packages are left out.
    """
    found: dict[str, Path] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        if name not in found and (path := _user_file(name)):
            found[name] = path
            waiting += _imported_modules(name, path)
    return found


def _user_file(module: str) -> Path | None:
    top, *inner = module.split(".")
    if top == "sonoform" or top in sys.stdlib_module_names or not top.isidentifier():
        return None
    try:
        spec = find_spec(top)  # a dotted name would import its parents
    except ValueError:  # a script that is running has no spec
        return None
    if spec is None:
        return None
    candidates = [] if inner or not spec.origin else [Path(spec.origin)]
    for folder in spec.submodule_search_locations or ():
        candidates += [Path(folder, *inner, "__init__.py"), Path(folder, *inner).with_suffix(".py")]
    sources = (path for path in candidates if path.suffix == ".py" and path.is_file())
    return next((path for path in sources if INSTALLATION_FOLDERS.isdisjoint(path.parts)), None)


def _imported_modules(module: str, path: Path) -> Iterator[str]:
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    with PARSING:
        tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                submodule = f"{parent}.{alias.name}"
                yield submodule if _user_file(submodule) else parent
