"""Fetches an official dataset through torchvision."""

import socket
from http.client import HTTPException
from pathlib import Path

from filelock import FileLock
from torchvision.datasets.utils import download_url

from pcgd.data.official import Official
from pcgd.errors import UserError

_STALL_SECONDS = 60


def download(dataset: Official) -> None:
    """Bring each of its files that is missing or fails its checksum."""
    wanted = list(zip(dataset.downloads(), dataset.files, strict=True))
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_STALL_SECONDS)  # torchvision sets none, and would wait for ever
    try:
        for (url, md5), file in wanted:
            file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(file.with_name(f".{file.name}.lock")):
                download_url(url, file.parent, file.name, md5)
    except (OSError, RuntimeError, HTTPException) as error:
        raise UserError(_advice(error, [(source.url, file) for source, file in wanted])) from None
    finally:
        socket.setdefaulttimeout(timeout)


def _advice(error: Exception, wanted: list[tuple[str, Path]]) -> str:
    cause = "what arrived fails its checksum" if type(error) is RuntimeError else error
    steps = " and ".join(f"{url} as {file}" for url, file in wanted)
    return f"The download failed ({cause}). Save {steps}, or point dataset.path at a copy."
