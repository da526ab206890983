"""The setting topologyLevels, from snugd's file and flag and from the CLI's flag."""

import pytest
import yaml

from harness.cli import snug
from harness.machines import NVSWITCH_8
from harness.objects import node, pod, write_cluster

ROW, RACK = "example.com/row", "example.com/rack"


@pytest.fixture
def cluster(tmp_path):
    """Each row has a rack named r1, of one node, and a gang of two wants one rack."""
    nodes = [node(row, NVSWITCH_8, labels={ROW: row, RACK: "r1"}) for row in ("east", "west")]
    marks = {"gang": "g", "gang-size": "2", "within": RACK}
    annotations = {f"snug.scheduler/{key}": value for key, value in marks.items()}
    members = [pod(f"g-{rank}", 8, annotations=annotations) for rank in range(2)]
    return write_cluster(tmp_path / "cluster.yaml", *nodes, *members)


def test_snugd_takes_the_levels_from_its_file_or_its_flag(snugd, cluster, tmp_path):
    def answer(*flags):
        daemon = snugd("--cluster", cluster, *flags)
        return daemon.post("/v1/gang", {"podNames": ["g-0"]})["gangs"][0]

    config = tmp_path / "snugd.yaml"
    config.write_text(yaml.safe_dump({"topologyLevels": [ROW, RACK]}))
    assert answer("--config", config)["message"] == "the largest rack has room for 1 of 2 pods"
    assert answer("--config", config, "--topology-levels", RACK)["fits"]


def test_the_cli_takes_the_same_levels(cluster):
    explain = ("explain", "--cluster", cluster)
    assert snug(*explain).code == 0
    apart = snug(*explain, "--topology-levels", f"{ROW},{RACK}")
    assert apart.code == 1
    assert "the largest rack has room for 1 of 2 pods" in apart.out
    bad = snug(*explain, "--topology-levels", "rack=a")
    assert bad.code == 2
    assert '--topology-levels: "rack=a" is not a label key' in bad.err
