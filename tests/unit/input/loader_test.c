#include "scheduler/input/loader.h"

#include <criterion/criterion.h>

#include "scheduler/model/cluster/ledger.h"
#include "tests/unit/fixture.h"

Test(loader, applies_classes_that_come_later)
{
    FIXTURE(world);
    fixture_load(
        &world,
        YAML_POD("p", "",
                 YAML_ASKS("cpu: 1") "nodeName: a, priorityClassName: high, runtimeClassName: "
                                     "kata") "--- {kind: PriorityClass, metadata: {name: "
                                             "high}, value: 7}\n"
                                             "--- {kind: RuntimeClass, metadata: {name: kata}, "
                                             "overhead: {podFixed: {cpu: 250m}}}\n");
    const snug_pod *pod = snug_ledger_find(&world.cluster, "default/p")->pod;
    cr_expect_eq(pod->priority, 7);
    cr_expect_eq(pod->request.items[SNUG_SLOT_CPU].value, 1250);
}

Test(loader, accepts_or_names_the_fault)
{
    /* clang-format off */
    const struct { const char *name, *yaml, *want; } rows[] = {
        { "an unrelated kind", "{apiVersion: v1, kind: Service}", "" },
        { "another group's Node", "{apiVersion: longhorn.io/v1beta2, kind: Node}", "" },
        { "an empty list", "{apiVersion: v1, kind: List, items: []}", "c.yaml holds no objects" },
        { "a dump without classes", YAML_POD("p", "", "priorityClassName: high"),
          "PriorityClass high was not found, nor any other: assumed that it exists and gives priority 0" },
        { "a class among others", "--- {kind: PriorityClass, metadata: {name: high}}\n" YAML_POD("p", "", "\npriorityClassName: hihg"),
          "c.yaml:3: spec.priorityClassName: found \"hihg\", expected the name of a PriorityClass in the cluster, such as high" },
        { "kubectl's table", "NAME STATUS\ngpu-1 Ready\n",
          "c.yaml:1: found the string \"NAME STATUS gpu-1 Ready\", expected a Kubernetes object in YAML or JSON" },
        { "Helm's values", "replicas: 2\n", "c.yaml:1: kind: found nothing, expected the kind of a Kubernetes object" },
        { "an old Karpenter", "{apiVersion: karpenter.sh/v1beta1, kind: NodeClaim, metadata: {name: a}}",
          "c.yaml: karpenter.sh/v1beta1 is too old, and is read as if it were v1; upgrade to Karpenter 1.0 or later" },
        { "its kubelet", "{apiVersion: karpenter.sh/v1beta1, kind: NodePool, spec: {template: {spec: {kubelet: {}}}}}",
          "c.yaml:1: spec.template.spec.kubelet: this is of karpenter.sh/v1beta1, which is too old; use "
          "karpenter.sh/v1, and move it to the EC2NodeClass's spec.kubelet" },
        { "a plural", "apiVersion: v1\nkind: Nodes\n", "c.yaml:2: kind: found \"Nodes\", expected Node" },
        { "lower case", "apiVersion: v1\nkind: pod\n", "c.yaml:2: kind: found \"pod\", expected Pod" },
        { "full-width letters", "kind: Ｐｏｄ", "c.yaml:1: kind: found \"Ｐｏｄ\", expected a kind in ASCII letters and digits" },
        { "the wrong group", "apiVersion: apps/v1\nkind: Pod\n", "c.yaml:1: apiVersion: found \"apps/v1\", expected v1 for a Pod" },
        { "no group", "apiVersion: v1\nkind: PriorityClass\n",
          "c.yaml:1: apiVersion: found \"v1\", expected scheduling.k8s.io/v1 for a PriorityClass" },
        { "no name", "kind: Node\n", "c.yaml:1: metadata.name: found nothing, expected the Node's name" },
    };
    /* clang-format on */
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        SNUG_SCOPED(snug_loader_release) snug_loader loader = { .cluster = &world.cluster };
        snug_error error = { 0 };
        snug_result result =
            snug_loader_read(&loader, "c.yaml", snug_bytes_of(rows[i].yaml), &error);
        if (result == SNUG_OK)
            result = snug_loader_finish(&loader, &error);
        snug_error_in_file(&error, "c.yaml");
        snug_error_text text;
        const char *said = loader.assumptions.count > 0 ? loader.assumptions.items[0] : "";
        const char *got = result == SNUG_OK ? said : snug_error_format(result, &error, &text);
        cr_expect_str_eq(got, rows[i].want, "%s: %s", rows[i].name, got);
    }
}
