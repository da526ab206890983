"""The build refuses an include that goes against the engine's layers."""

import subprocess

import pytest

from harness.support import ROOT


@pytest.mark.parametrize(
    ("file", "include", "complaint"),
    [
        ("score/a.c", "scheduler/rules/fit.h", ""),
        ("rules/a.h", "scheduler/score/ranking.h", "may use only the layers up to rules"),
        ("model/pod/a.c", "scheduler/model/cluster/view.h", "up to model/pod"),
        ("plan/a.c", "server/system/clock.h", "up to plan"),
        ("unheard/a.c", "scheduler/base/text.h", "has no place"),
    ],
)
def test_a_file_may_include_only_earlier_layers(tmp_path, file, include, complaint):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f'#include "{include}"\n')
    command = ["cmake", f"-DENGINE={tmp_path}", "-P", ROOT / "scheduler" / "layers.cmake"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode != 0) == bool(complaint)
    assert complaint in " ".join(done.stderr.split())
