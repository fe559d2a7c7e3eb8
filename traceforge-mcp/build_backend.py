"""Hands over to the repository's build backend, which backend-path cannot reach."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / ".release"))

from backend import build_sdist, build_wheel

__all__ = ["build_sdist", "build_wheel"]
