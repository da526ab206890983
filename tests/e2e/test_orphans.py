"""snug orphans, on files and on a live cluster."""

import json

import pytest
import yaml

from harness.cli import snug
from harness.custom import custom, define
from harness.objects import PERCENT, REQUIRE, pod, write_cluster

LABELS = {"app": "x"}
IN_TEMPLATE = "spec.template.spec.schedulerName"


def template(scheduler="snug", **spec):
    return {
        "metadata": {"labels": LABELS},
        "spec": {**pod("x")["spec"], "schedulerName": scheduler, **spec},
    }


def app(kind, name, scheduler="snug", **spec):
    spec = {"selector": {"matchLabels": LABELS}, "template": template(scheduler), **spec}
    return custom("apps/v1", kind, name, spec=spec)


def job(name, **members):
    return custom(
        "batch/v1", "Job", name, spec={"template": template(restartPolicy="Never")}, **members
    )


def of_snug(name, **spec):
    return pod(name, spec={"schedulerName": "snug", **spec})


def owned(obj, kind, name, api_version="apps/v1"):
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": True}
    obj["metadata"]["ownerReferences"] = [owner]
    return obj


def every_kind():
    """One of each kind that snug reads, and where it names the scheduler."""
    for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"):
        yield app(kind, "a"), IN_TEMPLATE
    yield custom("v1", "ReplicationController", "a", spec={"template": template()}), IN_TEMPLATE
    yield job("a"), IN_TEMPLATE
    inner = {"spec": job("a")["spec"]}
    groups = [{"template": template("other")}, {"template": template()}]
    for version, kind, spec, field in [
        (
            "batch/v1",
            "CronJob",
            {"schedule": "@daily", "suspend": True, "jobTemplate": inner},
            "jobTemplate.spec.template.spec.",
        ),
        ("apps.nvidia.com/v1alpha1", "NIMService", {"schedulerName": "snug"}, ""),
        (
            "serving.kserve.io/v1beta1",
            "InferenceService",
            {"predictor": {"schedulerName": "snug"}},
            "predictor.",
        ),
        (
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            {"leaderWorkerTemplate": {"workerTemplate": template()}},
            "leaderWorkerTemplate.workerTemplate.spec.",
        ),
        (
            "kubeflow.org/v1",
            "PyTorchJob",
            {"pytorchReplicaSpecs": {"Worker": groups[1]}},
            "pytorchReplicaSpecs.Worker.template.spec.",
        ),
        (
            "ray.io/v1",
            "RayCluster",
            {"workerGroupSpecs": groups},
            "workerGroupSpecs[1].template.spec.",
        ),
        (
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            {"replicatedJobs": [{"template": inner}]},
            "replicatedJobs[0].template.spec.template.spec.",
        ),
    ]:
        yield custom(version, kind, "a", spec=spec), f"spec.{field}schedulerName"


def names(entries):
    return [f"{each['kind']}/{each['name']}" for each in entries]


@pytest.fixture
def orphans(tmp_path):
    def run(*objects, flags=("-o", "json")):
        return snug("orphans", "--cluster", write_cluster(tmp_path / "dump.yaml", *objects), *flags)

    return run


def test_only_what_must_be_edited_or_deleted_is_listed(orphans):
    done = {"conditions": [{"type": "Complete", "status": "True"}]}
    leaving = of_snug("leaving")
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    run = orphans(
        app("Deployment", "web", replicas=0),
        owned(app("ReplicaSet", "web-1"), "Deployment", "web"),
        owned(of_snug("web-1-a"), "ReplicaSet", "web-1"),
        owned(of_snug("web-1-b", nodeName="n1"), "ReplicaSet", "web-1"),
        app("Deployment", "mended"),
        app("Deployment", "mended", "default-scheduler"),
        owned(app("ReplicaSet", "mended-old", replicas=0), "Deployment", "mended"),
        owned(app("ReplicaSet", "mended-rolling", replicas=1), "Deployment", "mended"),
        custom("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "llm", spec={"t": template()}),
        owned(app("StatefulSet", "llm"), "LeaderWorkerSet", "llm"),
        owned(of_snug("llm-0", nodeName="n1"), "StatefulSet", "llm"),
        owned(app("StatefulSet", "llm-0"), "Pod", "llm-0", "v1"),
        owned(app("StatefulSet", "its-own"), "StatefulSet", "its-own"),
        custom("argoproj.io/v1alpha1", "Rollout", "unread", spec={"template": template()}),
        job("finished", status=done),
        job("unfinished", status={"conditions": [{"type": "Failed", "status": "False"}]}),
        {**of_snug("failed"), "status": {"phase": "Failed"}},
        leaving,
        of_snug("bare"),
        pod("other"),
    )
    report = run.json()
    assert (run.code, report["complete"], report["warnings"]) == (1, True, [])
    assert names(report["workloads"]) == [
        "Deployment/web",
        "Job/unfinished",
        "LeaderWorkerSet/llm",
        "ReplicaSet/mended-rolling",
        "Rollout/unread",
        "StatefulSet/its-own",
    ]
    pending = [(each["name"], each["controller"]) for each in report["pendingPods"]]
    assert pending == [("bare", ""), ("web-1-a", "ReplicaSet/web-1")]


def test_the_text_says_what_to_do(orphans):
    run = orphans(
        app("Deployment", "web"),
        of_snug("bare"),
        owned(of_snug("\x1b[2J"), "Job", "j", "batch/v1"),
        flags=(),
    )
    assert run.out.splitlines() == [
        "1 workload names scheduler snug. Take the field out of each.",
        "",
        "  NAMESPACE  WORKLOAD        FIELD",
        "  default    Deployment/web  spec.template.spec.schedulerName",
        "",
        "2 pending pods name scheduler snug. A pod's scheduler cannot change, so delete each.",
        "",
        "  NAMESPACE  POD      CONTROLLER",
        "  default    \\x1b[2J  Job/j",
        "  default    bare     none, so it will not come back by itself",
    ]
    run = orphans(app("Deployment", "web"), flags=("--scheduler-name", "gpus"))
    assert (run.code, run.out) == (0, "No workload or pending pod names scheduler gpus.\n")


def test_what_leans_on_snug_in_other_ways_is_a_warning(orphans):
    sharing, linked = app("Deployment", "sharing", ""), app("StatefulSet", "linked", "")
    sharing["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {PERCENT: "25"}
    linked["spec"]["template"]["metadata"]["annotations"] = {REQUIRE: "nvlink"}
    spark = [owned(of_snug(n, nodeName="n1"), "SparkApplication", "etl", "x.io/v1") for n in "ab"]
    run = orphans(sharing, linked, *spark)
    assert run.code == 0
    assert [warning.partition(",")[0] for warning in run.json()["warnings"]] == [
        f"Deployment default/sharing asks for {PERCENT}",
        "SparkApplication/etl in default has pods of this scheduler",
        f"StatefulSet default/linked has {REQUIRE}",
    ]


def test_a_file_counts_however_it_was_saved():
    objects = [each for each, _ in every_kind()]
    text = yaml.safe_dump_all(objects)
    forms = [
        text.encode(),
        text.replace("\n", "\r\n").encode("utf-16"),
        json.dumps({"kind": "List", "items": objects}).encode("utf-8-sig"),
    ]
    (out,) = {snug("orphans", "--cluster", "-", stdin=form).out for form in forms}
    assert out.startswith(f"{len(objects)} workloads name scheduler snug.")


@pytest.mark.parametrize(
    ("flags", "stdin", "complaint"),
    [
        ([], b"", "found no Kubernetes object"),
        ([], b"a: 1", ":1: kind: found nothing"),
        (["--context", "x"], b"", "not both"),
        (["--scheduler-name", "a,b=c"], b"", "--scheduler-name: "),
    ],
)
def test_bad_input_never_passes_for_safe(flags, stdin, complaint):
    run = snug("orphans", "--cluster", "-", *flags, stdin=stdin)
    assert run.code == 2
    assert complaint in run.err


def test_every_kind_is_listed_from_an_api_server(cluster, orphans):
    def live(kubeconfig=cluster.kubeconfig):
        return snug("orphans", "--kubeconfig", kubeconfig, "-o", "json")

    assert live().code == 0
    # The group's preferred version is then one without PyTorchJobs.
    define(cluster.api, "kubeflow.org/v2", "MPIJob")
    kinds = list(every_kind())
    objects = [each for each, _ in kinds]
    for each in objects:
        if "." in each["apiVersion"]:
            define(cluster.api, each["apiVersion"], each["kind"])
    objects += [of_snug(f"p{i}") for i in range(251)]  # more than a page
    objects += [pod("other"), of_snug("running", nodeName="n1"), app("Deployment", "b", "other")]
    for each in objects:
        cluster.api.create(each)

    report = live().json()
    assert {each["kind"]: each["fields"] for each in report["workloads"]} == {
        each["kind"]: [field] for each, field in kinds
    }
    assert len(report["pendingPods"]) == 251
    assert report == orphans(*objects).json()

    rule = {"apiGroups": ["", "apps"], "resources": ["pods", "daemonsets"], "verbs": ["list"]}
    limited = cluster.write_kubeconfig(token=cluster.service_account_token("limited", [rule]))
    run = live(limited)
    assert run.code == 1
    assert (names(run.json()["workloads"]), run.json()["complete"]) == (["DaemonSet/a"], False)
    assert "you may not list deployments, replicasets," in run.json()["warnings"][0]
    run = snug("orphans", "--kubeconfig", limited, "--scheduler-name", "unused")
    assert run.code == 1
    assert run.out.startswith("No workload or pending pod that you may list names")
