"""The Commons' public buckets, through S3's plain HTTP interface: no account, and no credentials are looked for.

The client's downloader fetches a series whole and only logs a failure, so it cannot pick a level or verify a file.
"""

import hashlib
import io
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote
from xml.etree import ElementTree

from vbiopsy.apps.data.index import IndexedSeries
from vbiopsy.core.errors import InputError, import_extra
from vbiopsy.core.files import file_stem

CONNECTIONS = 8
TIMEOUT_S = 60
RETRIES = 6
FIRST_PAUSE_S = 0.5
"""It doubles with each further try, unless the server says how long to wait."""
_BLOCK_BYTES = 2**18
_WORTH_RETRYING = (408, 429, 500, 502, 503, 504)
_VARIABLE = "VBIOPSY_IDC_URL"
_AGAIN = "repeat the command to try again"

Value = TypeVar("Value")


class TransferFailed(InputError):
    """A request that failed at every try, as all do when the network is down."""


class FileGone(InputError):
    """The bucket refuses a file, or does not have it."""


@dataclass(frozen=True)
class RemoteFile:
    address: str
    name: str
    """For the disk."""
    size: int
    etag: str

    def matches(self, path: Path) -> bool:
        """The ETag is the MD5, but for a file that was uploaded in parts, which is then known by its size alone."""
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        if not re.fullmatch("[0-9a-f]{32}", self.etag):
            return True
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest() == self.etag

    def partial_in(self, folder: Path) -> Path:
        """Hidden, so that no reader takes it; and a part of one version is never continued with another."""
        return folder / f".{file_stem(self.etag)}-{self.name}.part"

    def missing_bytes(self, folder: Path) -> int:
        there = [path.stat().st_size for path in (folder / self.name, self.partial_in(folder)) if path.is_file()]
        return max(self.size - max(there, default=0), 0)


class Buckets:
    """Several threads may use it at once."""

    def __init__(self) -> None:
        self.site = (os.environ.get(_VARIABLE) or "https://s3.amazonaws.com").rstrip("/")
        if not self.site.startswith(("https://", "http://")):
            raise InputError(f"{_VARIABLE} is {self.site!r}; it must start with https:// or http://")
        self._requests = import_extra("requests", "data")
        adapters = self._requests.adapters
        retry = adapters.Retry(RETRIES, connect=2, backoff_factor=FIRST_PAUSE_S, status_forcelist=_WORTH_RETRYING)
        self._closed = False
        self._session = self._requests.Session()
        self._session.auth = _anonymous
        self._session.headers["Accept-Encoding"] = "identity"
        self._session.mount(self.site, adapters.HTTPAdapter(pool_maxsize=CONNECTIONS, max_retries=retry))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._closed = True  # so that Ctrl-C does not wait for the end of a large file
        self._session.close()

    def require_reachable(self, bucket: str) -> None:
        """Any answer will do."""
        try:
            self._session.get(f"{self.site}/{bucket}", params={"list-type": 2, "max-keys": 1}, timeout=TIMEOUT_S)
        except self._requests.exceptions.RetryError:
            return
        except self._requests.RequestException as error:
            raise InputError(
                f"{self.site} cannot be reached ({type(error).__name__}); check the network, or set HTTPS_PROXY, and "
                "repeat the command, which goes on from what was fetched"
            ) from error

    def files_of(self, series: IndexedSeries) -> list[RemoteFile]:
        files = []
        query = {"list-type": "2", "prefix": f"{series.folder}/"}
        while True:
            page = self._listing(f"{self.site}/{series.bucket}", query)
            for entry in page.iterfind("{*}Contents"):
                key = entry.findtext("{*}Key", "")
                if key.endswith(".dcm"):
                    address = f"{self.site}/{series.bucket}/{quote(key)}"
                    name = file_stem(key.rpartition("/")[2].removesuffix(".dcm")) + ".dcm"
                    etag = entry.findtext("{*}ETag", "").strip('"')
                    files.append(RemoteFile(address, name, int(entry.findtext("{*}Size", "0")), etag))
            query["continuation-token"] = page.findtext("{*}NextContinuationToken", "")
            if not query["continuation-token"]:
                return files

    def fetch(self, file: RemoteFile, folder: Path) -> None:
        """Go on from wherever an earlier try stopped. The file gets its name once it is verified."""
        if file.matches(folder / file.name):
            return
        partial = file.partial_in(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for _ in range(2):
            partial.touch()
            self._persist(lambda: self._append(file, partial), lambda: partial.stat().st_size)
            if file.matches(partial):
                partial.replace(folder / file.name)
                return
            partial.unlink()
        raise InputError(f"the file {file.name} arrived damaged twice", _AGAIN)

    def open(self, file: RemoteFile) -> io.BufferedReader:
        """For reading a header: only the blocks that are read are fetched."""
        return io.BufferedReader(_RemoteReader(self, file), _BLOCK_BYTES)

    def read(self, file: RemoteFile, start: int, length: int) -> bytes:
        def once() -> bytes:
            with self._get(file.address, headers={"Range": f"bytes={start}-{start + length - 1}"}) as response:
                if response.status_code != HTTPStatus.PARTIAL_CONTENT:
                    raise InputError(f"{self.site} does not send parts of files; unset {_VARIABLE}")
                return response.content

        return self._persist(once)

    def _listing(self, address: str, query: dict[str, str]) -> ElementTree.Element:
        content = self._persist(lambda: self._get(address, params=query).content)
        try:
            return ElementTree.fromstring(content)
        except ElementTree.ParseError as error:
            raise InputError(f"{self.site} answered with no list of files; check for a proxy's login page") from error

    def _append(self, file: RemoteFile, partial: Path) -> None:
        have = partial.stat().st_size
        if have >= file.size:
            return
        with self._get(file.address, headers={"Range": f"bytes={have}-"} if have else {}) as response:
            resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT  # a server may ignore Range and send it all
            with partial.open("ab" if resumed else "wb") as written:
                for block in response.iter_content(_BLOCK_BYTES // 4):
                    if self._closed:
                        raise InterruptedError
                    written.write(block)
                    if written.tell() > file.size:
                        return

    def _get(self, address: str, **request: Any) -> Any:
        try:
            response = self._session.get(address, timeout=TIMEOUT_S, stream=True, **request)
        except self._requests.exceptions.RetryError as error:
            raise TransferFailed("the bucket was busy at every try", _AGAIN) from error
        except self._requests.RequestException as error:
            raise TransferFailed(f"the bucket did not answer ({type(error).__name__})", _AGAIN) from error
        if not response.ok:
            response.close()
            raise FileGone(f"the bucket answers {response.status_code} for {address.rpartition('/')[2]}", _AGAIN)
        return response

    def _persist(self, transfer: Callable[[], Value], progress: Callable[[], int] = int) -> Value:
        """The session repeats a request, but not an answer that breaks off. Only tries that get no further count."""
        failures = 0
        furthest = progress()
        while True:
            try:
                return transfer()
            except self._requests.RequestException as error:
                failures = 0 if progress() > furthest else failures + 1
                furthest = max(furthest, progress())
                if failures > RETRIES:
                    raise TransferFailed("a transfer broke off at every try", _AGAIN) from error
                time.sleep(FIRST_PAUSE_S * 2**failures)


def _anonymous(request: Value) -> Value:
    """Without it, requests would send a password from ~/.netrc."""
    return request


class _RemoteReader(io.RawIOBase):
    def __init__(self, buckets: Buckets, file: RemoteFile) -> None:
        self._buckets = buckets
        self._file = file
        self._position = 0
        self.name = file.address  # pydicom asks for one

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._file.size - self._position)
        content = self._buckets.read(self._file, self._position, length) if length > 0 else b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
