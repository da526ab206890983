"""tests/tidy.py checks a file again exactly when its verdict could differ."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from harness.support import ROOT

# It notes each file that it is given, and rejects those that say so.
STAND_IN = """#!/bin/bash
[[ $1 == --version ]] && exec echo "version $TIDY_VERSION"
basename "${!#}" >>checked
! grep reject "${!#}"
"""
FILES = {
    ".clang-tidy": "Checks: '*'",
    "clang-tidy": STAND_IN,
    "inner.h": "",
    "outer.h": '#include "inner.h"',
    "including.c": '#include "outer.h"',
    "alone.c": "",
}
BOTH = ["alone.c", "including.c"]


def run(clone, *more, flags=(), version="1"):
    """The exit code, and the files that clang-tidy was given."""
    commands = [
        {
            "directory": str(clone),
            "file": str(clone / name),
            "command": shlex.join(["cc", f"-I{clone}", *flags, "-o", "o", "-c", str(clone / name)]),
        }
        for name in BOTH
    ]
    (clone / "compile_commands.json").write_text(json.dumps(commands))
    (clone / "checked").write_text("")
    done = subprocess.run(
        [sys.executable, ROOT / "tests/tidy.py", "--build=.", "--cache=../cache", *more, *BOTH],
        cwd=clone,
        env={**os.environ, "PATH": f"{clone}:{os.environ['PATH']}", "TIDY_VERSION": version},
        timeout=60,
        check=False,
    )
    return done.returncode, sorted((clone / "checked").read_text().split())


@pytest.fixture
def clone(tmp_path):
    """One whose files have all passed."""
    folder = tmp_path / "first clone"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text + "\n")
    (folder / "clang-tidy").chmod(0o700)
    assert run(folder) == (0, BOTH)
    return folder


def test_another_clone_checks_nothing_again(clone):
    assert run(shutil.copytree(clone, clone.with_name("second"))) == (0, [])


@pytest.mark.parametrize(
    ("changed", "checked"),
    [("alone.c", ["alone.c"]), ("inner.h", ["including.c"]), (".clang-tidy", BOTH)],
)
def test_a_change_brings_back_the_files_that_depend_on_it(clone, changed, checked):
    (clone / changed).write_text("/* NOLINT */\n")
    assert run(clone) == (0, checked)


def test_so_do_other_flags_another_budget_and_another_version(clone):
    assert run(clone, flags=["-DOTHER"]) == (0, BOTH)
    assert run(clone, "--max-nodes=1") == (0, BOTH)
    assert run(clone, version="2") == (0, BOTH)


def test_a_failure_and_a_file_with_unknown_inputs_are_never_remembered(clone):
    (clone / "alone.c").write_text("/* reject */\n")
    (clone / "inner.h").unlink()
    (clone / "unbuilt.c").touch()
    for _ in range(2):
        assert run(clone, "unbuilt.c") == (1, [*BOTH, "unbuilt.c"])
