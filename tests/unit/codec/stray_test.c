#include "scheduler/codec/spelling.h"
#include "snug/k8s/pod.pb-c.h"
#include "tests/unit/codec/support.h"

static snug_result show_stray(void *out, const snug_stray_field *stray)
{
    snug_text_printf(out, "%u %s, %s, %s;", stray->value->line, stray->path,
                     stray->meant ? stray->meant : "-",
                     stray->belongs_in ? stray->belongs_in : "-");
    return SNUG_OK;
}

Test(stray, tells_mistakes_from_fields_that_snug_skips)
{
    const char *const rows[][3] = {
        { "skipped fields",
          "{kind: Pod, metadata: {finalizers: []}, spec: {dnsPolicy: a, containers: [{image: b, "
          "ports: [{name: c}]}]}}",
          "" },
        { "messages known only in part", "{status: {novel: 1}, spec: {volumes: [{emptyDir: {}}]}}",
          "" },
        { "singular", "spec:\n  toleration:\n  - key: a", "2 spec.toleration, tolerations, -;" },
        { "case", "spec: {nodeselector: {}}", "1 spec.nodeselector, nodeSelector, -;" },
        { "a skipped field misspelt", "spec: {containers: [{imgae: a}]}",
          "1 spec.containers[0].imgae, image, -;" },
        { "limit", "spec: {resources: {limit: {}}}", "1 spec.resources.limit, limits, -;" },
        { "under a container", "spec: {containers: [{tolerations: []}]}",
          "1 spec.containers[0].tolerations, -, the pod's spec;" },
        { "outside limits", "spec: {resources: {nvidia.com/gpu: 1}}",
          "1 spec.resources[nvidia.com/gpu], -, resources.limits or resources.requests;" },
        { "outside affinity", "spec: {nodeAffinity: {}}",
          "1 spec.nodeAffinity, -, the pod's affinity;" },
        { "outside the spec", "nodeSelector: {}", "1 nodeSelector, -, the pod's spec;" },
        { "newer Kubernetes", "spec: {newField: {}}", "1 spec.newField, -, -;" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
        SNUG_SCOPED(snug_text_release) snug_text got = { 0 };
        snug_error error = { 0 };
        const snug_doc *doc;
        Snug__K8s__Pod *pod;
        const snug_decode_options options = { .on_stray = show_stray, .context = &got };
        cr_assert_eq(snug_doc_parse(snug_bytes_of(rows[i][1]), &arena, &doc, &error), SNUG_OK);
        cr_assert_eq(snug_decode(doc, &snug__k8s__pod__descriptor, &options, &arena, &pod, &error),
                     SNUG_OK);
        cr_expect_str_eq(snug_text_bytes(&got).data, rows[i][2], "%s: %s", rows[i][0], got.data);
    }
}

Test(spelling, finds_only_near_misses)
{
    const char *const words[] = { "nvidia.com/gpu", "amd.com/gpu", "cpu", "memory", "o" };
    const char *const rows[][2] = {
        { "nvidia.com/gpus", "nvidia.com/gpu" },
        { "nvida.com/gpus", "nvidia.com/gpu" },
        { "CPU", "cpu" },
        { "memroy", "memory" },
        { "cpu", "cpu" },
        { "intel.com/gpu", "-" },
        { "mem", "-" },
        { "x", "-" },
        { "", "-" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        const char *got = snug_closest_word(rows[i][0], words, SNUG_COUNT(words));
        cr_expect_str_eq(got ? got : "-", rows[i][1], "%s", rows[i][0]);
    }
}
