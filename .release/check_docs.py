"""Fails if a document shows a command that would fetch a stranger's package.

We publish to no registry. There, two of our programs' names belong to other
projects and anyone can claim the rest, so an installer in our documents must
always be given a file or a git URL.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

from workspace import ROOT, run, run_script

# A package of one of our names, with any extras or version.
BY_NAME = re.compile(
    r"(pramana-mcp|trace-?forge-(mcp|migrate)|evidence-verify|agent-evidence(-[a-z]+)+)"
    r"(\[.*\])?(@[^/]*|[=<>~!]=?[0-9].*)?[.:;)]*"
)

# A runner takes one package, and then the arguments for it. An installer takes many packages.
COMMAND = re.compile(
    r"(?<![\w-])(?:(?P<runner>uvx|uv tool run|pipx run|npx|bunx|npm (?:exec|x)|(?:pnpm|yarn) dlx)"
    r"|(?:pip3?|pipx|uv tool|uv|npm|pnpm|yarn|bun) (?:global )?(?:install|add|i))"
    r" (?P<words>[^`\n|;&]*)"
)
PACKAGE_OPTIONS = {"--from", "--package", "--spec"}

# What stands between the words of a command that is continued, or written as JSON, TOML or YAML.
SEPARATOR = re.compile(
    r"""\\\r?\n|["']?,?\s*["']?args["']?\s*[:=]\s*[\[-]\s*["']?|["'],\s*["']|["']\s*\]|["']"""
)


def main() -> None:
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.md")
    documents = [name for name in listed.split("\0") if (ROOT / name).is_file()]
    faults = [
        f"{name}: `{command}` would fetch a stranger's package; give it a file or a git URL"
        for name in documents
        for command in unsafe_commands((ROOT / name).read_text(encoding="utf-8"))
    ]
    if faults:
        sys.exit("\n".join(faults))
    print(f"none of {len(documents)} documents installs one of our programs by name")


def unsafe_commands(text: str) -> Iterator[str]:
    """Yield each command in text that asks a registry for a package of one of our names."""
    for command in COMMAND.finditer(re.sub(r"[ \t]+", " ", SEPARATOR.sub(" ", text))):
        words = re.sub(r"(--[a-z]+)=", r"\1 ", command["words"]).split()
        packages = _run_packages(words) if command["runner"] else words
        if any(BY_NAME.fullmatch(package.lower().replace("_", "-")) for package in packages):
            yield command[0].strip()


def _run_packages(words: list[str]) -> list[str]:
    """Return those of a runner's words that may name a package."""
    chosen = [value for option, value in zip(words, words[1:]) if option in PACKAGE_OPTIONS]
    if chosen:
        return chosen
    # The package is the first operand. A word after an option may be that, or the option's value.
    for i, (before, word) in enumerate(zip(["", *words], words)):
        if not word.startswith("-") and not before.startswith("-"):
            return words[: i + 1]
    return words


if __name__ == "__main__":
    run_script(main)
