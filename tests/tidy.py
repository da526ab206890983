"""Runs clang-tidy on C files, except on those that have passed before just as they are now.

A verdict depends on the file, all that it includes, its compiler flags, and clang-tidy's version
and settings. A pass leaves an empty file in the cache, named after a hash of those. The checkout's
own path is not part of the hash, so one cache serves every clone.
"""

import argparse
import functools
import hashlib
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path.cwd()


class Compilation(NamedTuple):
    directory: Path
    command: list[str]  # less its output file


def read_compilations(build: Path) -> dict[Path, list[Compilation]]:
    """By source file. clang-tidy checks a file once for each target that compiles it."""
    found: dict[Path, list[Compilation]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        command = shlex.split(entry["command"])
        output = command.index("-o")
        del command[output : output + 2]
        compilation = Compilation(Path(entry["directory"]), command)
        found.setdefault(Path(entry["file"]).resolve(), []).append(compilation)
    return found


def files_read_by(compilation: Compilation) -> list[Path]:
    """The source and every header, the system's too. Empty if it cannot be preprocessed."""
    done = subprocess.run(
        [*compilation.command, "-M"], cwd=compilation.directory, capture_output=True, text=True
    )
    _target, *names = shlex.split(done.stdout.replace("\\\n", " ")) or [""]
    return [compilation.directory / name for name in names] if done.returncode == 0 else []


@functools.cache
def hash_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def key_of(source: Path, compilations: list[Compilation], settings: str) -> str | None:
    """None where the inputs are unknown, so that the file is checked every time."""
    configs = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
    parts = [settings, *(hash_of(config) for config in configs if config.exists())]
    for compilation in compilations:
        if not (files := files_read_by(compilation)):
            return None
        parts += compilation.command + [f"{path} {hash_of(path)}" for path in files]
    text = "\n".join(parts).replace(str(ROOT), ".")
    return hashlib.sha256(text.encode()).hexdigest() if compilations else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="has compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--max-nodes", type=int, default=225000, help="of the path analysis")
    parser.add_argument("files", type=Path, nargs="+", help="below the current folder")
    options = parser.parse_args()

    budget = ("-Xclang", "-analyzer-config", "-Xclang", f"max-nodes={options.max_nodes}")
    tidy = ["clang-tidy", "--quiet", *(f"--extra-arg={each}" for each in budget)]
    settings = shlex.join(tidy) + subprocess.check_output(["clang-tidy", "--version"], text=True)
    compilations = read_compilations(options.build)
    options.cache.mkdir(parents=True, exist_ok=True)

    def passes(source: Path) -> bool:
        key = key_of(source, compilations.get(source, []), settings)
        if key and (options.cache / key).exists():
            return True
        done = subprocess.run([*tidy, "-p", options.build, source], capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout + done.stderr, flush=True)
        elif key:
            (options.cache / key).touch()
        return done.returncode == 0

    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = list(pool.map(passes, (path.resolve() for path in options.files)))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
