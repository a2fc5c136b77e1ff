"""Downloading a model from the Hugging Face hub, or from the mirror that `HF_ENDPOINT` names.

The hub's own client is not used for the transfer. Its telemetry and its Xet transfers write in the
home folder, and they can only be turned off for the whole process, which is the host's.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path

import httpx
from filelock import FileLock
from huggingface_hub import constants

from integrations_common.contract.errors import BackendUnavailable
from integrations_common.engine_support import transport_for
from memwell.models.files import File, Source

_HUB = "huggingface.co"

Progress = Callable[[int], None]
"""Takes how many bytes are on the disk."""


def download(source: Source, folder: Path, progress: Progress = lambda done: None) -> None:
    """Fetch the files that `folder` lacks. A download that was cut off goes on where it stopped.

    Raises:
        BackendUnavailable: The hub did not give the files.
    """
    done = 0
    for file in source.files:
        if not _is_whole(folder, file):
            _fetch(source, file, folder, lambda size, before=done: progress(before + size))  # type: ignore[misc]
        done += file.size


def _is_whole(folder: Path, file: File) -> bool:
    place = folder / file.name
    return place.exists() and place.stat().st_size == file.size


def _fetch(source: Source, file: File, folder: Path, progress: Progress) -> None:
    if constants.HF_HUB_OFFLINE:
        raise BackendUnavailable(f"HF_HUB_OFFLINE is set, and {folder} lacks {file.name}.")
    path = f"{source.repository}/resolve/{source.revision}/{file.name}"
    url = httpx.URL(f"{constants.ENDPOINT.rstrip('/')}/{path}")
    place = folder / file.name
    part = place.with_name(f"{place.name}.incomplete")
    place.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{place}.lock"):  # the workers of one server all want it at the same time
        if _is_whole(folder, file):
            return
        try:
            _append(url, part, file.size, progress)
        except httpx.HTTPError as error:
            raise BackendUnavailable(f"Downloading from {url.host} failed: {error}") from None
        with part.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        if digest != file.sha256:
            part.unlink()
            raise BackendUnavailable(f"What {url.host} sent is not the model's {file.name}.")
        part.replace(place)


def _append(url: httpx.URL, part: Path, size: int, progress: Progress) -> None:
    """Add what is missing to the end of `part`."""
    have = part.stat().st_size if part.exists() else 0
    if have >= size:
        return
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    if token := _token_for(url):  # httpx drops it on a redirect to another host
        headers["Authorization"] = f"Bearer {token}"
    client = httpx.Client(transport=transport_for(url), timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
    with client, client.stream("GET", url, headers=headers, follow_redirects=True) as response:
        if not response.is_success:
            is_refused = response.status_code in (401, 403) and url.host != _HUB
            advice = " Set HF_TOKEN to a token that it accepts." if is_refused else ""
            raise BackendUnavailable(f"{url.host} answered HTTP {response.status_code}.{advice}")
        with part.open("ab" if response.status_code == httpx.codes.PARTIAL_CONTENT else "wb") as to:
            for chunk in response.iter_bytes():
                to.write(chunk)
                progress(to.tell())
                if to.tell() > size:
                    break


def _token_for(url: httpx.URL) -> str | None:
    """Only a mirror gets the token. The hub needs none for these models, and refuses an old one."""
    if url.host == _HUB:
        return None
    from huggingface_hub import get_token

    return get_token()
