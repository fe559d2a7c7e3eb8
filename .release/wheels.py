"""Packs programs as a Python wheel that holds no Python.

An installer copies what lies under .data/scripts straight onto PATH, so
nothing stands between a client and the program.
"""

from __future__ import annotations

import base64
import hashlib
from pathlib import Path

from archive import Member, under, write_zip
from gobuild import Build, Platform
from workspace import ReleaseError

# The programs are static, so one Linux wheel serves glibc and musl. Go 1.26 needs macOS 12.
TAGS = {
    Platform("linux", "amd64"): ["manylinux_2_17_x86_64", "musllinux_1_1_x86_64"],
    Platform("linux", "arm64"): ["manylinux_2_17_aarch64", "musllinux_1_1_aarch64"],
    Platform("darwin", "amd64"): ["macosx_12_0_x86_64"],
    Platform("darwin", "arm64"): ["macosx_12_0_arm64"],
    Platform("windows", "amd64"): ["win_amd64"],
    Platform("windows", "arm64"): ["win_arm64"],
}


def write_wheel(build: Build, licences: list[Member], out: Path) -> Path:
    """Write the build's wheel into the folder out, and return its path."""
    tags = TAGS.get(build.platform)
    if tags is None:
        raise ReleaseError(f"there is no wheel for {build.platform}; use `go install`")
    module = build.module
    stem = f"{module.distribution.replace('-', '_')}-{module.version}"
    info = f"{stem}.dist-info"
    metadata = [
        "Metadata-Version: 2.4",
        f"Name: {module.distribution}",
        f"Version: {module.version}",
        f"Summary: {module.summary}",
        "Classifier: Private :: Do Not Upload",
        *(f"License-File: {licence.name}" for licence in licences),
    ]
    wheel = [
        "Wheel-Version: 1.0",
        "Generator: agent-evidence",
        "Root-Is-Purelib: false",
        *(f"Tag: py3-none-{tag}" for tag in tags),
    ]
    members = [
        *under(f"{stem}.data/scripts", build.programs),
        *under(f"{info}/licenses", licences),
        _text(f"{info}/METADATA", metadata),
        _text(f"{info}/WHEEL", wheel),
    ]
    record = _text(f"{info}/RECORD", [*map(_record_line, members), f"{info}/RECORD,,"])
    return write_zip(out / f"{stem}-py3-none-{'.'.join(tags)}.whl", [*members, record])


def _text(name: str, lines: list[str]) -> Member:
    return Member(name, "".join(f"{line}\n" for line in lines).encode())


def _record_line(member: Member) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(member.data).digest()).rstrip(b"=")
    return f"{member.name},sha256={digest.decode()},{len(member.data)}"
