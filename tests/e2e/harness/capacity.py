"""A cluster with many idle GPUs, of which the job that waits can use none."""

from harness.machines import NVSWITCH_8
from harness.objects import node, owned, pod
from harness.support import Json

ZONE, CLIQUE = "topology.kubernetes.io/zone", "nvidia.com/gpu.clique"
PRODUCT, H100 = "nvidia.com/gpu.product", "NVIDIA-H100-80GB-HBM3"
CREATED, NOW = "2026-03-01T09:00:00Z", "2026-03-01T12:05:00Z"


def prices(*entries: Json) -> Json:
    return {"apiVersion": "snug.scheduler/v1", "kind": "Catalog", "nodePrices": list(entries)}


def gang(name: str, nodes: list[str], within: str = "") -> list[Json]:
    """One pod of 8 GPUs on each node; an empty name leaves its pod pending."""
    said = {"gang": name, "gang-size": str(len(nodes)), **({"within": within} if within else {})}
    marks = {f"snug.scheduler/{key}": value for key, value in said.items()}
    pods = [
        pod(f"{name}-{i}", 8, namespace="research", annotations=marks, spec={"nodeName": on})
        for i, on in enumerate(nodes)
    ]
    for each in pods:
        each["metadata"]["creationTimestamp"] = CREATED
    return pods


def fragmented_cluster() -> list[Json]:
    """60 nodes in 4 cliques, with 145 idle GPUs. One job waits, and one is in two cliques."""
    nodes = [
        node(
            f"gpu-{i:02}",
            NVSWITCH_8,
            labels={ZONE: "ab"[i // 30], CLIQUE: f"c{i // 15}", PRODUCT: H100},
        )
        for i in range(60)
    ]
    split, free = (0, 1, 15, 16), (2, 30, 31, 45)
    others = [i for i in range(60) if i not in split + free]
    sizes = [[4, 2]] * 44 + [[4, 1]] * 7 + [[4]]
    pods = [
        owned(
            pod(
                f"serve-{i}-{size}",
                size,
                namespace=("search", "speech")[i % 2],
                spec={"nodeName": f"gpu-{i:02}"},
            )
        )
        for i, held in zip(others, sizes, strict=True)
        for size in held
    ]
    return [
        *nodes,
        *pods,
        *gang("finetune", [f"gpu-{i:02}" for i in split]),
        *gang("pretrain", [""] * 4, within=CLIQUE),
    ]
