"""Checked downloads of public data sets: `sonoform download`."""

import argparse
from pathlib import Path
from zipfile import BadZipFile

import pooch

from sonoform.errors import SonoformError
from sonoform.files import cache_dir


def download(url: str, checksum: str | None, folder: Path) -> None:
    """Fetch a zip archive with a progress bar, check it ("md5:...") and unpack it into `folder`."""
    archives, name = folder / "archives", url.rpartition("/")[2]
    try:
        unzip = pooch.Unzip(extract_dir="..")
        pooch.retrieve(url, checksum, name, archives, processor=unzip, progressbar=True)
    except (OSError, ValueError, BadZipFile) as error:
        if isinstance(error, BadZipFile):  # such as a proxy's error page, which the next try would reuse
            (archives / name).unlink()
        raise SonoformError(f"{url}: download failed ({' '.join(str(error).split())[:200]})") from error


def main(argv: list[str]) -> None:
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
