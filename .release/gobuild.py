"""Compiles a module's programs for a platform, to the same bytes on any machine."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from archive import Member
from workspace import IN_WORKSPACE, Module, run


class Platform(NamedTuple):
    """A target, in Go's words."""

    os: str
    arch: str

    @classmethod
    def host(cls) -> Platform:
        return cls(*run("go", "env", "GOHOSTOS", "GOHOSTARCH").split())

    def __str__(self) -> str:
        return f"{self.os}/{self.arch}"

    @property
    def node_os(self) -> str:
        """The operating system as Node's process.platform names it."""
        return "win32" if self.os == "windows" else self.os

    @property
    def node_arch(self) -> str:
        """The processor as Node's process.arch names it."""
        return "x64" if self.arch == "amd64" else self.arch

    @property
    def go_env(self) -> dict[str, str]:
        """Settings that select the platform, and override the user's that would change a build."""
        return {
            "GOOS": self.os,
            "GOARCH": self.arch,
            "GOAMD64": "v1",
            "GOARM64": "v8.0",
            "CGO_ENABLED": "0",
            "GOFLAGS": "-trimpath -buildvcs=false",
            **IN_WORKSPACE,
        }


PLATFORMS = tuple(
    Platform(os, arch) for os in ("linux", "darwin", "windows") for arch in ("amd64", "arm64")
)


@dataclass(frozen=True)
class Build:
    """A module's programs for one platform, the main one first."""

    module: Module
    platform: Platform
    programs: list[Member]

    @property
    def stem(self) -> str:
        """The name of a release file that holds this build, less its extension."""
        return "_".join([self.module.main_program, self.module.version, *self.platform])


def compile_module(module: Module, platform: Platform) -> Build:
    """Compile the module's programs, stripped and stamped with its version."""
    linker = f"-ldflags=-s -w -X main.version={module.version}"
    suffix = ".exe" if platform.os == "windows" else ""
    programs = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, package in module.programs.items():
            file = Path(scratch, name + suffix)
            run("go", "build", linker, "-o", file, package, cwd=module.folder, env=platform.go_env)
            programs.append(Member(file.name, file.read_bytes(), executable=True))
    return Build(module, platform, programs)
