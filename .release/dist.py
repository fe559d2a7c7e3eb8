"""Builds the release files of one module into dist/."""

from __future__ import annotations

import argparse
import hashlib
import sys
import tempfile
from pathlib import Path

from archive import Member, under, write_tar_gz, write_zip
from extension import SETTINGS, write_extension
from gobuild import PLATFORMS, Build, Platform, compile_module
from licences import release_licences
from npm import LAUNCHER, write_npm_tarball
from wheels import write_wheel
from workspace import MODULES, ROOT, Module, run_script


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="make dist",
        usage=f'make dist MODULE={"|".join(MODULES)} [PLATFORMS="linux/amd64 ..."]',
        description=__doc__,
    )
    parser.add_argument("module", metavar="MODULE", choices=MODULES)
    parser.add_argument("platforms", metavar="PLATFORMS", nargs="*", type=_platform, default=[])
    args = parser.parse_args()
    platforms = [p for p in PLATFORMS if p in args.platforms or not args.platforms]

    dist = ROOT / "dist"
    dist.mkdir(exist_ok=True)
    # Files reach dist/ only once all are built, so a failure leaves no half of a release.
    with tempfile.TemporaryDirectory(dir=dist) as staging:
        for file in write_release(Module(args.module), platforms, Path(staging)):
            print(file.replace(dist / file.name).relative_to(ROOT))


def write_release(module: Module, platforms: list[Platform], out: Path) -> list[Path]:
    """Write all of a module's release files into the folder out, the checksums last."""
    licences = release_licences(module, platforms)
    builds = []
    files = []
    for platform in platforms:
        print(f"building {module.name} {module.version} for {platform}", file=sys.stderr)
        build = compile_module(module, platform)
        builds.append(build)
        files += [_write_archive(build, licences, out), write_wheel(build, licences, out)]
        if (module.folder / SETTINGS).exists():
            files.append(write_extension(build, licences, out))
    if (module.folder / LAUNCHER).exists():
        files.append(write_npm_tarball(builds, licences, out))
    files.sort()

    checksums = out / f"{module.main_program}_{module.version}_checksums.txt"
    lines = (f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files)
    checksums.write_bytes("".join(lines).encode())
    return [*files, checksums]


def _write_archive(build: Build, licences: list[Member], out: Path) -> Path:
    members = under(build.stem, [*build.programs, *licences])
    if build.platform.os == "windows":
        return write_zip(out / f"{build.stem}.zip", members)
    return write_tar_gz(out / f"{build.stem}.tar.gz", members)


def _platform(text: str) -> Platform:
    known = {str(platform): platform for platform in PLATFORMS}
    if text not in known:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(known)}")
    return known[text]


if __name__ == "__main__":
    run_script(main)
