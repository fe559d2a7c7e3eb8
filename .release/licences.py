"""Gathers the licences that must travel with a module's programs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from archive import Member
from gobuild import Platform
from workspace import ROOT, Module, ReleaseError, run

LEGAL_FILE = re.compile(r"(.*[-_.])?(licen[cs]es?|copying|notice|patents)([-_.].*)?", re.IGNORECASE)

# For each package: its module's name and version, that module's folder, and its own folder.
PACKAGE_FORMAT = (
    "{{with .Module}}{{.Path}}{{with .Version}} {{.}}{{end}}\t{{.Dir}}"
    "{{else}}The Go standard library\t{{.Root}}{{end}}\t{{.Dir}}"
)

PREFACE = """\
These programs include the works below, each under its own terms. The source
of a Go module is published under the path and version given here, and
`go mod download PATH@VERSION` fetches it.
"""


def our_licence() -> Member:
    return Member("LICENSE", (ROOT / "LICENSE").read_bytes())


def release_licences(module: Module, platforms: Iterable[Platform]) -> list[Member]:
    """Return our licence, and the terms of all that is linked in on any of the platforms.

    A linked module with no licence file is an error: we would have no right to ship it.
    """
    sections = [PREFACE]
    for work, (top, folders) in sorted(_linked_works(module, platforms).items()):
        files = sorted(_legal_files(folders))
        if not files and top.parent != ROOT:
            raise ReleaseError(f"{work} is linked into {module.name}, but {top} has no licence")
        # A text that a work repeats is given once, under its first name.
        texts: dict[str, str] = {}
        for file in files:
            text = file.read_text(encoding="utf-8", errors="replace").strip()
            texts.setdefault(text, file.relative_to(top).as_posix())
        sections += [f"{'=' * 78}\n{work}: {name}\n\n{text}\n" for text, name in texts.items()]
    return [our_licence(), Member("THIRD-PARTY-NOTICES.txt", "\n".join(sections).encode())]


def _linked_works(
    module: Module, platforms: Iterable[Platform]
) -> dict[str, tuple[Path, set[Path]]]:
    """Return each linked work's top folder, and every folder from there to a linked package."""
    works: dict[str, tuple[Path, set[Path]]] = {}
    command = ["go", "list", "-deps", "-f", PACKAGE_FORMAT, *module.programs.values()]
    for platform in platforms:
        for line in run(*command, cwd=module.folder, env=platform.go_env).splitlines():
            work, top, package = line.split("\t")
            _, folders = works.setdefault(work, (Path(top), set()))
            folders.update(
                f for f in (Path(package), *Path(package).parents) if f.is_relative_to(top)
            )
    return works


def _legal_files(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in folders:
        for file in folder.iterdir():
            if LEGAL_FILE.fullmatch(file.name) and file.suffix != ".go" and file.is_file():
                yield file
