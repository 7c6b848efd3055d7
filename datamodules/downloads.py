"""Checked downloads of public data sets: `sonoform download`."""

import argparse
from pathlib import Path
from zipfile import BadZipFile

import pooch

from sonoform.errors import SonoformError
from sonoform.files import cache_dir

LONGEST_CAUSE = 200  # characters


def download(url: str, checksum: str | None, folder: Path) -> None:
    """Fetch a zip archive with a progress bar, check it and unpack it.

    Args:
        url: The archive's.
        checksum: Such as "md5:...", or None to take whatever comes.
        folder: Where it is unpacked. The archive is kept in its subfolder `archives`.

    Raises:
        SonoformError: If the download fails, or is not what it should be.
    """
    archives = folder / "archives"
    name = url.rpartition("/")[2]
    try:
        pooch.retrieve(
            url, checksum, name, archives, processor=pooch.Unzip(extract_dir=".."), progressbar=True
        )
    except (OSError, ValueError, BadZipFile) as error:
        if isinstance(error, BadZipFile):  # such as a proxy's error page, which the next try would reuse
            (archives / name).unlink()
        cause = " ".join(str(error).split())[:LONGEST_CAUSE]
        raise SonoformError(f"{url}: download failed ({cause})") from error


def main(argv: list[str]) -> None:
    """Run `sonoform download` with the arguments `argv`."""
    # Imported here, because both import this module.
    from sonoform.datamodules.songs.sources.rwc import download_rwc
    from sonoform.datamodules.sounds.clips import download_fsd

    parser = argparse.ArgumentParser(
        "sonoform download", description=f"Download a data set into {cache_dir()}."
    )
    parser.add_argument(
        "name", choices=["rwc", "rwc-midi", "fsd"], help="rwc-midi is RWC without the recordings"
    )
    name = parser.parse_args(argv).name
    if name == "fsd":
        download_fsd()
    else:
        download_rwc(recordings=name == "rwc")
