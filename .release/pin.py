"""Updates or checks the pin: the version of verify that the servers require.

The workspace always builds the verify on disk, but `go install` builds the
pinned one, so nothing else notices when the two differ. The pin is a v0.0.0
pseudo-version, which names a commit and holds with or without tags.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workspace import ALONE, LIBRARY, MODULES, ROOT, SERVERS, Module, ReleaseError, run, run_script


def main() -> None:
    actions = {"update": update, "check": check}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=actions)
    action = actions[parser.parse_args().action]
    if run("git", "rev-parse", "--is-shallow-repository") == "true":
        raise ReleaseError("the pin needs the whole history; run `git fetch --unshallow`")
    action()


def update() -> None:
    """Pin both servers to the last commit that changed the library, and tidy all go.mod files."""
    library = Module(LIBRARY)
    run("go", "mod", "tidy", cwd=library.folder, env=ALONE)
    version = wanted_version()

    # With this replacement the workspace builds with no git settings and no history.
    edits = [f"-dropreplace={library.path}@{old}" for old in replaced_versions()]
    run("go", "work", "edit", *edits, f"-replace={library.path}@{version}=./{LIBRARY}", "go.work")
    with outside_workspace() as env:
        for server in map(Module, SERVERS):
            run("go", "mod", "edit", f"-require={library.path}@{version}", cwd=server.folder)
            run("go", "mod", "tidy", cwd=server.folder, env=env)
    print(f"pinned {LIBRARY} {version}; commit go.work and the servers' go.mod and go.sum")


def check() -> None:
    """Fail unless the pin is current, and each module is tidy and builds by itself."""
    version = wanted_version()
    pins = {f"{name}/go.mod": required_versions(Module(name)) for name in SERVERS}
    for file, found in {**pins, "go.work": replaced_versions()}.items():
        if found != [version]:
            raise ReleaseError(
                f"{file} pins {LIBRARY} at {', '.join(found) or 'no version'}, "
                f"but its last change is {version}; run `make pin` and commit the result"
            )
    with outside_workspace() as env:
        for module in map(Module, MODULES):
            run("go", "mod", "tidy", "-diff", cwd=module.folder, env=env)
            run(
                "go",
                "build",
                "-trimpath",
                "./...",
                cwd=module.folder,
                env=env | {"CGO_ENABLED": "0"},
            )
    print(f"{LIBRARY} is pinned at {version}, and each module builds by itself")


def wanted_version() -> str:
    """Return the pseudo-version of the last commit that changed the library."""
    if changes := run("git", "status", "--porcelain", "--", LIBRARY):
        listed = "".join(f"\n  {line.strip()}" for line in changes.splitlines())
        raise ReleaseError(f"a pin names a commit, so first commit these changes:{listed}")
    last = run("git", "rev-list", "--max-count=1", "--timestamp", "HEAD", "--", LIBRARY)
    seconds, commit = last.split()
    return f"v0.0.0-{time.strftime('%Y%m%d%H%M%S', time.gmtime(int(seconds)))}-{commit[:12]}"


def required_versions(server: Module) -> list[str]:
    """Return the versions of the library that a server's go.mod requires."""
    path = Module(LIBRARY).path
    go_mod = json.loads(run("go", "mod", "edit", "-json", cwd=server.folder))
    return [entry["Version"] for entry in go_mod["Require"] if entry["Path"] == path]


def replaced_versions() -> list[str]:
    """Return the versions of the library that go.work replaces with the folder."""
    path = Module(LIBRARY).path
    replacements = json.loads(run("go", "work", "edit", "-json", "go.work")).get("Replace") or []
    return [entry["Old"]["Version"] for entry in replacements if entry["Old"]["Path"] == path]


def fetch_from(repository: Path) -> dict[str, str]:
    """Return the settings under which go fetches our modules from a repository on disk."""
    home = Module(LIBRARY).path.removesuffix(f"/{LIBRARY}")
    return {
        **ALONE,
        "GOPRIVATE": home,
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{repository.as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": f"https://{home.removesuffix('.git')}",
    }


@contextmanager
def outside_workspace() -> Iterator[dict[str, str]]:
    """Yield settings under which a module builds as `go install` would build it."""
    # Go finds a commit only on a branch or a tag, and HEAD may be on neither.
    with tempfile.TemporaryDirectory() as scratch:
        mirror = Path(scratch)
        run("git", "init", "--quiet", "--bare", "--initial-branch=main", cwd=mirror)
        run("git", "fetch", "--quiet", "--no-tags", ROOT, "HEAD:refs/heads/main", cwd=mirror)
        yield fetch_from(mirror)


if __name__ == "__main__":
    run_script(main)
