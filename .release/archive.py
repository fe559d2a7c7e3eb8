"""Writes zip and tar files whose bytes do not depend on the time, the user or the system."""

from __future__ import annotations

import calendar
import gzip
import io
import json
import stat
import tarfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

# A zip file can hold no date before 1980, in any time zone that it is unpacked in.
DATE = (1980, 2, 1, 0, 0, 0)
UNIX = 3  # the "made by" value under which a zip entry has permissions


class Member(NamedTuple):
    """A file in an archive."""

    name: str
    data: bytes
    executable: bool = False

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644


def json_member(name: str, value: object) -> Member:
    return Member(name, f"{json.dumps(value, indent=2)}\n".encode())


def under(folder: str, members: Iterable[Member]) -> list[Member]:
    """Return the members, moved into a folder."""
    return [member._replace(name=f"{folder}/{member.name}") for member in members]


def write_zip(file: Path, members: Iterable[Member]) -> Path:
    """Write the members in order, and return file."""
    with zipfile.ZipFile(file, "w") as archive:
        for member in members:
            entry = zipfile.ZipInfo(member.name, DATE)
            entry.create_system = UNIX
            entry.external_attr = (stat.S_IFREG | member.mode) << 16
            archive.writestr(entry, member.data, zipfile.ZIP_DEFLATED)
    return file


def write_tar_gz(file: Path, members: Iterable[Member]) -> Path:
    """Write the members in order, and return file."""
    with (
        gzip.GzipFile(file, "wb", compresslevel=6, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        for member in members:
            entry = tarfile.TarInfo(member.name)
            entry.size = len(member.data)
            entry.mode = member.mode
            entry.mtime = calendar.timegm(DATE)
            archive.addfile(entry, io.BytesIO(member.data))
    return file
