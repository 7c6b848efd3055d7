"""Resumable downloads of public data sets and models, with checksums."""

import errno
import hashlib
import json
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

import requests
from requests.adapters import HTTPAdapter
from tqdm import tqdm
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import HTTPError

from sonoform.errors import SonoformError, cause_of
from sonoform.files import locked, write_text
from sonoform.versions import __version__

HEADERS = {
    "User-Agent": f"sonoform/{__version__}",  # Zenodo has refused the agent of requests
    "Accept-Encoding": "identity",  # a range must count the archive's own bytes
}
TIMEOUT_SECONDS = 60
CHUNK_BYTES = 2**20
MORE_ROOM = "free some space, or set SONOFORM_CACHE to a folder that has it"


class _AnnouncedRetry(Retry):
    """Says why nothing happens while the server asks us to wait."""

    def sleep_for_retry(self, response: BaseHTTPResponse) -> bool:
        if seconds := self.get_retry_after(response):
            tqdm.write(f"The server is busy, and asks for a pause of {seconds:.0f} s.", sys.stderr)
        return super().sleep_for_retry(response)


# The pauses double from 2 s. With no network at all, the fewer tries to connect fail in 14 s.
RETRY = _AnnouncedRetry(
    total=8,
    connect=4,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=1,
    backoff_max=60,
    raise_on_status=False,
)


def download(url: str, checksum: str | None, folder: Path) -> None:
    """Fetch a zip archive with a progress bar, check it, unpack it and delete it.

    Whatever an earlier call has done is not done again, and no file appears before it is whole.

    Args:
        url: The archive's address.
        checksum: Such as "md5:...", or None to rely on the archive's own CRCs.
        folder: Where it is unpacked. The archive passes through its subfolder `archives`, and one that is
            already there is used.

    Raises:
        SonoformError: If the disk is too full, or the download fails or is not what it should be.
    """
    name = url.rpartition("/")[2]
    archive = folder / "archives" / name
    listing = folder / f".{name}.json"
    with _one_line_errors(url, archive), locked(folder / ".lock"):
        if not _is_unpacked(listing):
            if not archive.exists():
                _fetch(url, archive)
            _check(archive, checksum)
            write_text(listing, json.dumps(_unpack(archive, folder)))
        archive.unlink(missing_ok=True)
        with suppress(OSError):  # it is not there, or holds part of another archive
            archive.parent.rmdir()


def download_file(url: str, checksum: str, path: Path) -> None:
    """Fetch one file from `url` to `path`, which appears only once its `checksum` has been checked.

    Raises:
        SonoformError: As `download` does.
    """
    unchecked = path.with_name(f"{path.name}.unchecked")
    with _one_line_errors(url, unchecked), locked(path.parent / ".lock"):
        if not path.exists():  # another job may have fetched it while this one waited
            _fetch(url, unchecked)
            _check(unchecked, checksum)
            unchecked.replace(path)


@contextmanager
def _one_line_errors(url: str, file: Path) -> Iterator[None]:
    """Turn what goes wrong while `url` is fetched to `file` into one line. A damaged file is deleted."""
    try:
        yield
    except (BadZipFile, zlib.error) as error:
        file.unlink()
        raise SonoformError(f"{url}: the download is damaged ({error}) and was deleted; try again") from error
    except (OSError, HTTPError) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise SonoformError(f"{file.parent}: {error.strerror}; {MORE_ROOM}") from error
        raise SonoformError(
            f"{url}: download failed ({cause_of(error)}); run the same command to resume"
        ) from error


def _is_unpacked(listing: Path) -> bool:
    """Whether every file in `listing` is beside it, with the size that it had in the archive."""
    try:
        sizes = json.loads(listing.read_bytes())
        return all((listing.parent / name).stat().st_size == size for name, size in sizes.items())
    except (FileNotFoundError, ValueError):
        return False


def _fetch(url: str, archive: Path) -> None:
    """Download to a part file, from wherever that ends, and give it the archive's name once it is whole."""
    part = archive.with_name(f"{archive.name}.part")
    part.parent.mkdir(exist_ok=True)
    bar = tqdm(desc=archive.name, unit="B", unit_scale=True, disable=None)
    with requests.Session() as session, part.open("ab") as file, bar:
        session.headers.update(HEADERS)
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=RETRY))

        # The adapter retries until an answer begins. A transfer that then breaks off is retried here.
        retry = RETRY
        furthest = file.tell()
        while True:
            try:
                _fetch_rest(session, url, file, bar)
                break
            except HTTPError as error:
                if file.tell() > furthest:
                    furthest = file.tell()
                    retry = RETRY
                retry = retry.increment("GET", url, error=error)
                retry.sleep()
    part.replace(archive)


def _fetch_rest(session: requests.Session, url: str, file: BinaryIO, bar: tqdm) -> None:
    """Request the bytes that `file` lacks, and append them."""
    headers = {"Range": f"bytes={file.tell()}-"} if file.tell() else {}
    with session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if headers and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # the file is already complete
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:  # the server ignored the range
            file.seek(0)
            file.truncate()

        to_come = response.raw.length_remaining
        if to_come is not None:
            bar.total = file.tell() + to_come
            _check_room(Path(file.name).parent, to_come + bar.total)  # unpacked, it is at least as large
        bar.n = file.tell()
        for chunk in response.raw.stream(CHUNK_BYTES, decode_content=False):
            file.write(chunk)
            bar.update(len(chunk))


def _check_room(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise SonoformError(
            f"{folder}: the download needs {tqdm.format_sizeof(needed, 'B')} more disk space, "
            f"and {tqdm.format_sizeof(free, 'B')} is free; {MORE_ROOM}"
        )


def _check(archive: Path, checksum: str | None) -> None:
    if checksum is None:
        return
    algorithm, _, expected = checksum.partition(":")
    with archive.open("rb") as file:
        found = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()
    if found != expected:
        raise BadZipFile(f"its {algorithm} {found} does not match {expected}")


def _unpack(archive: Path, folder: Path) -> dict[str, int]:
    """Unpack into a hidden folder, then move it all into `folder`. Return each file's size by its path."""
    staging = folder / ".unpacking"
    shutil.rmtree(staging, ignore_errors=True)  # what a killed job left
    staging.mkdir()
    try:
        with ZipFile(archive) as zipped:
            _check_room(folder, sum(member.file_size for member in zipped.infolist()))
            zipped.extractall(staging, tqdm(zipped.infolist(), "unpacking", unit="file", disable=None))
        files = [path for path in staging.rglob("*") if path.is_file()]
        sizes = {path.relative_to(staging).as_posix(): path.stat().st_size for path in files}
        _move(staging, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return sizes


def _move(source: Path, target: Path) -> None:
    """Rename a file or a folder. A folder that is already there keeps the files that `source` lacks."""
    if source.is_dir() and target.is_dir():
        for child in list(source.iterdir()):
            _move(child, target / child.name)
    else:
        source.replace(target)
