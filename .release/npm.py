"""Packs a server as one npm tarball that holds every platform's programs.

It has no dependencies and no install script, so installing it fetches nothing.
"""

from __future__ import annotations

from pathlib import Path

from archive import Member, json_member, under, write_tar_gz
from gobuild import Build

LAUNCHER = "npm-launcher.js"


def write_npm_tarball(builds: list[Build], licences: list[Member], out: Path) -> Path:
    """Write one module's builds as a tarball in the folder out, and return its path."""
    module = builds[0].module
    launcher = (module.folder / LAUNCHER).read_bytes()
    commands = {name: f"bin/{name}.js" for name in module.programs}
    package = {
        "name": module.distribution,
        "version": module.version,
        "description": module.summary,
        "license": "Apache-2.0",
        "private": True,
        "bin": commands,
        "engines": {"node": ">=18"},
    }
    members = [json_member("package.json", package), *licences]
    members += [Member(script, launcher, executable=True) for script in commands.values()]
    for build in builds:
        members += under(f"{build.platform.node_os}-{build.platform.node_arch}", build.programs)
    file = out / f"{module.distribution}-{module.version}.tgz"
    return write_tar_gz(file, under("package", members))
