"""How tests/run.sh overlaps its tiers, with stand-ins for them."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.support import ROOT, wait_for

UNTIL = "until_there() { until [[ -e $1 ]]; do sleep 0.01; done; }"


@pytest.fixture
def run(tmp_path):
    def start(script):
        prelude = f"set -uo pipefail; REPORTS=.; source '{ROOT}/tests/runner.sh'; {UNTIL}"
        return subprocess.run(
            # Under nohup, bash would inherit an ignored SIGHUP, which no trap can catch.
            ["env", "--default-signal", "bash", "-c", f"{prelude}\n{script}"],
            cwd=tmp_path,
            env={**os.environ, "CI": "true"},
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )

    return start


def test_warming_overlaps_earlier_tiers_and_ends_before_its_own(run):
    done = run("""
        before_first() { start_warming second third; }
        tier_first() { until_there began; echo one; touch first; check true; }
        warm_second() { touch began; echo noise; until_there first; sleep 0.2; nice >second; }
        tier_second() { echo two; check grep -qx 19 second; touch judged; }
        warm_third() { until_there judged; sleep 0.2; touch third; }
        tier_third() { echo three; check test -e third; }
        run_tiers first second third""")
    assert done.stdout.startswith("== first\none\n== second\ntwo\n== third\nthree\n\n")
    assert done.stdout.endswith("\n3 passed, 0 failed\n")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("warming", ["false", "exit 3", "kill -KILL $BASHPID"])
def test_only_the_tier_judges_however_its_warming_ends(run, warming):
    done = run(f"""
        before_good() {{ check false; start_warming good bad; }}
        warm_good() {{ {warming}; }}
        warm_bad() {{ true; }}
        tier_good() {{ check true; }}
        tier_bad() {{ check false; }}
        tier_absent() {{ need 'a tool' false; }}
        passed=0 failed=0
        run_tiers good bad absent""")
    assert "skipped, which fails in CI: could not set up a tool" in done.stdout
    assert done.stdout.endswith("\n1 passed, 2 failed\n")
    assert done.returncode == 1


@pytest.mark.parametrize("signal", ["TERM", "HUP"])
def test_warming_ends_with_the_run(run, tmp_path, signal):
    run(f"""
        before_first() {{ start_warming second; }}
        warm_second() {{ sh -c 'echo $$ >pid; touch began; exec sleep 100'; }}
        tier_first() {{ until_there began; kill -{signal} $$; }}
        run_tiers first second""")
    stat = Path(f"/proc/{(tmp_path / 'pid').read_text().strip()}/stat")

    def has_ended():
        try:
            return ") Z" in stat.read_text()
        except OSError:
            return True

    wait_for(has_ended, "the job's child to end")
