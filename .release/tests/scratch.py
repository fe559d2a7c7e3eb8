"""Copies of the project in temporary folders, and commands run in them."""

from __future__ import annotations

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Mapping
from pathlib import Path

from gobuild import Platform
from workspace import ALONE, LIBRARY, MODULES, ROOT, run

TOOLS = Path(os.environ.get("TOOLS", ROOT / ".tools"))

# Commits that depend on their content alone, and on none of the user's settings.
GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in {"NAME": "test", "EMAIL": "", "DATE": "2026-01-01T00:00:00Z"}.items()
    },
}


class ScratchTest(unittest.TestCase):
    """A test with an empty folder of its own, outside the checkout."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()

    def failure(
        self, *command: str | Path, cwd: Path, env: Mapping[str, str] | None = None, code: int
    ) -> str:
        """Run a command that must exit with code, and return all that it printed."""
        done = subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
        self.assertEqual(done.returncode, code, done.stdout)
        self.assertNotIn("Traceback", done.stdout)
        return done.stdout


def git(repository: Path, *args: str | Path) -> str:
    return run("git", *args, cwd=repository, env=GIT_ENV)


def commit(repository: Path, message: str) -> None:
    git(repository, "add", "--all")
    git(repository, "commit", "--quiet", "--message", message)


def make(repository: Path, *args: str, env: Mapping[str, str] | None = None) -> str:
    return run("make", "--silent", *args, cwd=repository, env=env)


def clone(folder: Path) -> Path:
    """Clone the pinned repository into folder, and return folder."""
    git(folder.parent, "clone", "--quiet", pinned_repository(), folder)
    return folder


@functools.cache
def pinned_repository() -> Path:
    """Return a new repository of the files on disk, pinned, on a branch main with no tags.

    So no test depends on the checkout's history, branch or tags. Tests must not change it.
    """
    scratch = tempfile.TemporaryDirectory()
    atexit.register(scratch.cleanup)
    repository = Path(scratch.name).resolve()
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    run("go", "mod", "tidy", cwd=repository / LIBRARY, env=ALONE)
    git(repository, "init", "--quiet", "--initial-branch=main")
    commit(repository, "Copy the checkout")
    make(repository, "pin")
    commit(repository, "Pin verify")
    return repository


def make_dist(repository: Path, module: str, env: Mapping[str, str] | None = None) -> list[Path]:
    """Release a module for this machine's platform, and return the files that make lists."""
    listed = make(repository, "dist", f"MODULE={module}", f"PLATFORMS={Platform.host()}", env=env)
    return [repository / name for name in listed.splitlines()]


@functools.cache
def releases() -> dict[str, list[Path]]:
    """Return each module's release files for this machine's platform."""
    return {module: make_dist(pinned_repository(), module) for module in MODULES}


def release_file(module: str, suffix: str) -> Path:
    """Return the one release file of a module whose name ends with suffix."""
    [file] = [file for file in releases()[module] if file.name.endswith(suffix)]
    return file
