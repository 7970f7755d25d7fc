"""Files on web servers. Each is fetched once: a signed URL allows only GET, and many servers give no ranges."""

from __future__ import annotations

import re
import shutil
import tempfile
import weakref
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

import requests
import urllib3
from pyarrow import fs

from aheadscore.errors import InputError
from aheadscore.read.stored import NoFiles, Unreachable

_PATIENCE = 20, 120  # seconds to connect, and to wait for more bytes


class Downloads(fs.LocalFileSystem):
    """A temporary folder that lasts for as long as a table refers to it."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="aheadscore-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


def download(url: str) -> tuple[fs.FileSystem, str]:
    """A store that holds a copy of the file, and the copy's path, which ends as the URL's does."""
    store = Downloads()
    try:
        with requests.get(url, headers={"Accept-Encoding": "identity"}, stream=True, timeout=_PATIENCE) as response:
            _check_status(url, response)
            ending = "".join(PurePosixPath(unquote(urlsplit(url).path)).suffixes[-2:])
            if response.headers.get("Content-Encoding") == "gzip" and not re.search(r"(?i)\.gz(ip)?$", ending):
                ending += ".gz"
            copy = store.folder / f"table{re.sub(r'[^.A-Za-z0-9]', '', ending)}"
            with copy.open("wb") as file:
                shutil.copyfileobj(response.raw, file)
            return store, copy.as_posix()
    except (requests.exceptions.InvalidURL, urllib3.exceptions.LocationValueError):
        fault = InputError(f"{url} is not a valid URL. Percent-encode any special characters in a password.")
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        fault = Unreachable(f"Cannot read {url}: {error}")
    raise fault  # out here, so that the client's error, which may hold the signature, is not attached to it


def _check_status(url: str, response: requests.Response) -> None:
    status = response.status_code
    answer = f"the server answered {status} {response.reason}"
    if status in (404, 410):
        raise NoFiles(f"No table file is found at {url}: {answer}. Check the URL.")
    if status in (408, 425, 429) or status >= 500:
        raise Unreachable(f"Cannot read {url}: {answer}.")
    if status in (401, 403):
        raise InputError(f"Access to {url} is refused: {answer}. Check the login; a signed URL may have expired.")
    if status >= 400:
        raise InputError(f"Cannot read {url}: {answer}. Check the URL.")
