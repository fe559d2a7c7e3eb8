"""The workspace's modules, and the go and git commands that act on them."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIBRARY = "verify"
SERVERS = ("pramana-mcp", "traceforge-mcp")
MODULES = (LIBRARY, *SERVERS)

# Whether go sees the whole workspace or one module, whatever the user has set.
IN_WORKSPACE = {"GOWORK": str(ROOT / "go.work")}
ALONE = {"GOWORK": "off"}


class ReleaseError(Exception):
    """A failure whose message is all that the user needs to see."""


def run(*command: str | Path, cwd: Path = ROOT, env: Mapping[str, str] | None = None) -> str:
    """Run a command with env added to ours, and return its output, stripped.

    The command's standard error passes through.
    """
    done = subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=False,
    )
    if done.returncode != 0:
        typed = " ".join(map(str, command))
        raise ReleaseError(f"`{typed}` failed in {cwd}\n{done.stdout}".rstrip())
    return done.stdout.strip()


def run_script(main: Callable[[], None]) -> None:
    """Call a script's main, and turn an expected failure into one line and exit code 1."""
    try:
        main()
    except (ReleaseError, OSError) as error:
        sys.exit(f"{Path(sys.argv[0]).stem}: error: {error}")


@dataclass(frozen=True)
class Module:
    """One of the workspace's Go modules, named by its folder."""

    name: str

    @property
    def folder(self) -> Path:
        return ROOT / self.name

    @property
    def path(self) -> str:
        """The module path, as in go.mod."""
        return run("go", "list", "-m", cwd=self.folder, env=ALONE)

    @property
    def version(self) -> str:
        """The content of VERSION, in the one form that Go, Python and npm all accept."""
        file = self.folder / "VERSION"
        version = file.read_text(encoding="utf-8-sig", errors="replace").strip()
        if not re.fullmatch(r"(0|[1-9][0-9]*)(\.(0|[1-9][0-9]*)){2}", version):
            raise ReleaseError(f"{file} must hold a version such as 1.2.3, not {version[:40]!r}")
        return version

    @property
    def distribution(self) -> str:
        """The name of the module's wheels and npm package.

        It differs from the commands' names, under which other projects publish:
        an upgrade must never replace our program with theirs.
        """
        return f"agent-evidence-{self.name}"

    @property
    def programs(self) -> dict[str, str]:
        """The package of each program, by the program's name. The main one comes first."""
        at_root = {self.name: "."} if (self.folder / "main.go").exists() else {}
        commands = sorted(file.parent.name for file in self.folder.glob("cmd/*/main.go"))
        return at_root | {name: f"./cmd/{name}" for name in commands}

    @property
    def main_program(self) -> str:
        return next(iter(self.programs))

    @property
    def summary(self) -> str:
        """The first sentence of the main program's doc comment."""
        package = self.folder / self.programs[self.main_program]
        sentence = run("go", "list", "-find", "-f", "{{.Doc}}", cwd=package, env=IN_WORKSPACE)
        return sentence.removeprefix("Command ")
