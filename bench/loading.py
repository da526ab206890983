"""The processor time that snugd takes to load a small cluster and a large one, side by side."""

import contextlib
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.snugd import Snugd
from harness.support import wait_for
from meters import cpu_seconds

MOST_SMALL_LOADS = 12
SECONDS_ON_A_CORE = 1


def _take_turn(pid: int, side: int) -> None:
    """A virtual machine's cores differ in speed for seconds on end, so the sides keep swapping."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    core = cores[(int(time.monotonic() / SECONDS_ON_A_CORE) + side) % len(cores)]
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), {core})


def cpu_to_load_both(small: Path, large: Path, patience: float) -> tuple[float, float]:
    """The small one is loaded over and over meanwhile, so that drift falls on both alike.

    Every snugd stays until the end. Or else the small ones would reuse each other's pages, while
    the large one paid for fresh ones, which a virtual machine is slow to get.
    """
    with contextlib.ExitStack() as running, ThreadPoolExecutor(1) as pool:

        def load(folder: Path, side: int) -> float:
            daemon = running.enter_context(Snugd("--cluster", folder).start(wait=False))

            def has_loaded() -> bool:
                _take_turn(daemon.process.pid, side)
                return daemon.is_ready()

            wait_for(has_loaded, "snugd to load the cluster", patience)
            return cpu_seconds(daemon.process.pid)

        loading = pool.submit(load, large, 0)
        smalls = [load(small, 1)]
        while not loading.done() and len(smalls) < MOST_SMALL_LOADS:
            smalls.append(load(small, 1))
        return statistics.mean(smalls), loading.result()
