"""snug-agent --print, against the stand-in NVML library and made-up vendor tools."""

import itertools
import subprocess

import pytest

from harness.agent import print_gpus
from harness.cli import snug
from harness.driver import CPU_END, HIDDEN, SWITCH_END, listing, pci_address, port, switch_of
from harness.machines import BRIDGED_PAIRS_8, CUBE_MESH_8, MACHINES, NVSWITCH_8
from harness.support import snug_program

ROCM = """
=========================== Link Type between two GPUs ===========================
       GPU0         GPU1
GPU0   0            XGMI
GPU1   XGMI         0
"""


def as_snug_reads(printout):
    return snug("topo", "-", "-o", "json", stdin=printout.encode()).json()


def found(driver, *flags):
    done = print_gpus(driver, *flags)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("machine", MACHINES, ids=lambda machine: machine.name)
def test_nvml_gives_the_links_that_nvidia_smi_would_print(driver, machine):
    driver.install(machine)
    output = found(driver)
    assert as_snug_reads(output) == as_snug_reads(machine.printout())
    assert output.endswith(listing(machine, addresses=True) + "Read from NVML.\n")
    assert driver.events() == ["started", "stopped", "unloaded"]


@pytest.mark.parametrize(
    ("far_end", "fabric", "link"),
    [(HIDDEN, 0, "NV12"), (CPU_END, 0, "SYS"), (SWITCH_END, 5, "SYS"), (SWITCH_END, 6, "NV12")],
    ids=["a VM hides the switch", "links to the CPU", "the fabric is down", "its state is unknown"],
)
def test_links_that_end_at_no_gpu(driver, far_end, fabric, link):
    driver.install(NVSWITCH_8, far_end=far_end, fabric=fabric)
    assert as_snug_reads(found(driver))["gpus"][0]["links"][7] == link


def test_failed_gpus_and_mig_are_named(driver):
    driver.install(CUBE_MESH_8, states={1: "lost", 4: "mig", 6: "worn"})
    output = found(driver)
    assert output.endswith("Read from NVML. MIG is on. Failed: 1,6\n")
    assert len(as_snug_reads(output)["gpus"]) == 8


def test_it_falls_back_to_nvidia_smi(driver):
    printout = BRIDGED_PAIRS_8.printout()
    driver.add_tool("nvidia-smi", {"topo -m": printout, "-L": listing(BRIDGED_PAIRS_8)})
    assert found(driver) == f"{printout}\n{listing(BRIDGED_PAIRS_8)}Read from nvidia-smi.\n"


def nics_in(output):
    return {nic["name"]: " ".join(nic["links"]) for nic in as_snug_reads(output)["nics"]}


def test_nics_are_found_in_sysfs(driver):
    driver.install(NVSWITCH_8)
    driver.add_nic("mlx5_10", f"{switch_of(6)}/{port(9)}/0000:c1:00.0", 1)
    driver.add_nic("mlx5_2", f"{switch_of(4)}/{port(9)}/0000:b0:00.0/{port(1)}/0000:b2:00.0", 1)
    driver.add_nic("rdmap16s27", "pci0000:00/0000:00:1b.0", 0)
    driver.add_nic("vm", "pci0000:00/0000:00:1c.0", 1)
    driver.add_nic("uncabled", f"{switch_of(0)}/{port(9)}/0000:c2:00.0", 0, "1: DOWN")
    (driver.add_nic("vf", f"{switch_of(0)}/{port(9)}/0000:c2:00.2", 0) / "physfn").touch()
    driver.add_nic("rxe0", "virtual/net/eth0", 0)
    output = found(driver)
    assert list(nics_in(output).items()) == [
        ("mlx5_2", "SYS SYS SYS SYS PXB PXB NODE NODE"),
        ("mlx5_10", "SYS SYS SYS SYS NODE NODE PIX PIX"),
        ("rdmap16s27", "PHB PHB NODE NODE SYS SYS SYS SYS"),
        ("vm", "SYS SYS SYS SYS NODE NODE NODE NODE"),
    ]
    assert as_snug_reads(output)["besideNic"] == [4, 5, 6, 7]


def test_nics_that_nvidia_smi_leaves_out_are_added(driver):
    driver.install(NVSWITCH_8)
    driver.uninstall()
    driver.add_nic("efa_0", f"{switch_of(2)}/{port(9)}/0000:c1:00.0", 0)
    tool = {
        "topo -m": NVSWITCH_8.printout(),
        "-L": listing(NVSWITCH_8),
        "--query-gpu=index,pci.bus_id --format=csv,noheader": "".join(
            f"{gpu}, 0000{pci_address(gpu).upper()}\n" for gpu in range(8)
        ),
    }
    driver.add_tool("nvidia-smi", tool)
    output = found(driver)
    assert nics_in(output) == {"efa_0": "NODE NODE PIX PIX SYS SYS SYS SYS"}
    assert listing(NVSWITCH_8, addresses=True) in output

    own = "mlx5_0" + " SYS" * 8 + "\n"
    driver.add_tool("nvidia-smi", tool | {"topo -m": NVSWITCH_8.printout() + own})
    assert list(nics_in(found(driver))) == ["mlx5_0"]


def test_it_falls_back_to_rocm_smi(driver):
    driver.add_tool("nvidia-smi", {})
    driver.add_tool("rocm-smi", {"--showtopo": ROCM})
    assert found(driver) == f"{ROCM}\nRead from rocm-smi.\n"


def test_without_gpus_it_fails_and_names_what_it_tried(driver, tmp_path):
    driver.add_tool("nvidia-smi", {"topo -m": "No devices were found"})
    done = print_gpus(driver, "--nvml", tmp_path / "absent.so")
    assert (done.returncode, done.stdout) == (1, "")
    lines = done.stderr.splitlines()
    expected = [
        "found no GPUs",
        f"NVML: {driver.library}: Driver Not Loaded",
        f"NVML: {tmp_path}/absent.so: cannot open",
        "nvidia-smi topo -m: line 1: no GPU matrix",
        "rocm-smi --showtopo: cannot run rocm-smi",
    ]
    for words, line in itertools.zip_longest(expected, lines):
        assert words in line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_it_prints_is_a_topology_file(driver, tmp_path, encoding):
    driver.install(CUBE_MESH_8)
    path = tmp_path / "topology.txt"
    path.write_text(found(driver), encoding=encoding, newline="\r\n")
    driver.uninstall()
    output = found(driver, "--topology", path)
    assert as_snug_reads(output) == as_snug_reads(CUBE_MESH_8.printout())
    assert output.count(listing(CUBE_MESH_8, addresses=True)) == 1


def test_a_file_overrules_the_drivers_links_but_not_its_health(driver, tmp_path):
    driver.install(CUBE_MESH_8, states={2: "worn"})
    path = tmp_path / "topology.txt"
    path.write_text(BRIDGED_PAIRS_8.printout())
    output = found(driver, "--topology", path)
    assert as_snug_reads(output) == as_snug_reads(BRIDGED_PAIRS_8.printout())
    assert output.endswith(f"{listing(CUBE_MESH_8, addresses=True)}Read from {path}. Failed: 2\n")


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "No such file"), ("hello", "no GPU matrix"), (ROCM, "shows 2 GPUs and NVML finds 8")],
    ids=["missing", "no matrix", "another machine's"],
)
def test_a_bad_file_is_named(driver, tmp_path, content, words):
    driver.install(CUBE_MESH_8)
    path = tmp_path / "topology.txt"
    if content is not None:
        path.write_text(content)
    done = print_gpus(driver, "--topology", path)
    assert done.returncode == 2
    assert str(path) in done.stderr
    assert words in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "--node"),
        (["--node", "a,b"], "no node can be called"),
        (["--node", "n", "--mode", "enforc"], "enforce"),
        (["--node", "n", "--interval", "0"], "--interval"),
        (["--node", "n", "--cdi-kind", "gpu"], "VENDOR/CLASS"),
    ],
)
def test_bad_flags_are_named(driver, tmp_path, flags, words):
    paths = ["--kubeconfig", tmp_path / "absent", "--kubelet-root", tmp_path, *driver.flags]
    command = [snug_program("snug-agent"), *paths, *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 2
    assert words in done.stderr
