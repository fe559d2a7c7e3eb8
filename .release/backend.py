"""The PEP 517 hooks with which uv or pip builds a server from a git checkout.

Each server's build_backend.py hands over to this module. An installer calls a
hook in the server's folder, with whatever Python the user has, so this module
and those it imports keep to the standard library of Python 3.9.
"""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from typing import NoReturn

from gobuild import Platform, compile_module
from licences import our_licence
from wheels import write_wheel
from workspace import Module, ReleaseError


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """Build a wheel for this machine's own use, and return its file name."""
    module = Module(Path.cwd().name)
    if shutil.which("go") is None:
        sys.exit(
            f"{module.name}: error: building from git needs Go, which is not on PATH\n"
            f"{module.name}: hint: install Go, or use a release's wheel, which needs none"
        )
    try:
        build = compile_module(module, Platform.host())
        return write_wheel(build, [our_licence()], Path(wheel_directory)).name
    except ReleaseError as error:
        sys.exit(f"{module.name}: error: {error}")


def build_sdist(sdist_directory: str, config_settings: object = None) -> NoReturn:
    """Refuse: a server's folder does not build without the rest of the repository."""
    sys.exit("there is no source distribution; build with --wheel, or install from the git URL")
