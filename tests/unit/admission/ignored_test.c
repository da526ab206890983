#include "scheduler/admission/ignored.h"

#include <criterion/criterion.h>

#include "tests/unit/fixture.h"

#define DEMAND "annotations: {snug.scheduler/require: nvlink}"
#define PLACED "annotations: {snug.scheduler/require: nvlink, snug.scheduler/gpus: '0,1'}"
#define TWO YAML_ASKS("nvidia.com/gpu: 2")
#define BOUND(metadata, spec)                                                                 \
    "{kind: Pod, metadata: {name: p, " metadata "}, spec: {nodeName: n1, " spec "}, status: " \
    "{conditions: [{type: PodScheduled, status: 'True'}]}}"

static snug_ignored ignored_in(fixture *world, const char *yaml, const char *scheduler)
{
    const Snug__K8s__Pod *pod = fixture_pod(world, yaml);
    snug_ignored ignored = { 0 };
    fixture_ok(snug_find_ignored_demand(pod, scheduler, &world->arena, &ignored), NULL);
    fixture_ok(snug_find_ignored_keys(pod, &world->arena, &ignored), NULL);
    fixture_ok(snug_find_gang_mistakes(pod, scheduler, &world->arena, &ignored), NULL);
    return ignored;
}

struct row {
    const char *name, *pod, *scheduler;
    const char *said; /* part of the only message, or NULL for none */
};

static void check(const struct row *rows, size_t count)
{
    FIXTURE(world);
    for (const struct row *row = rows; row < rows + count; row++) {
        const snug_ignored ignored = ignored_in(&world, row->pod, row->scheduler);
        const char *message = ignored.count ? snug_ignored_message(&ignored, 0, &world.arena) : "";
        cr_expect(ignored.count == (row->said != NULL) &&
                      strstr(message, row->said ? row->said : ""),
                  "%s: %zu: %s", row->name, ignored.count, message);
    }
}

Test(ignored, keys_that_snug_does_not_read)
{
    const struct row rows[] = {
        { "a plural", YAML_POD("p", "annotations: {snug.scheduler/requires: nvlink}", TWO), NULL,
          "metadata.annotations[snug.scheduler/requires]: snug does not read this annotation; "
          "did you mean snug.scheduler/require?" },
        { "the domain", YAML_POD("p", "annotations: {sung.schedular/require: a}", ""), NULL,
          "mean" },
        { "any other", YAML_POD("p", "annotations: {snug.scheduler/links: a}", ""), NULL, "[snug" },
        { "a share", YAML_POD("p", "annotations: {snug.scheduler/gpu-percent: '5'}", ""), NULL,
          "resources.limits" },
        { "a label", YAML_POD("p", "labels: {snug.scheduler/requires: a}", ""), NULL,
          "as a label" },
        { "a label too", YAML_POD("p", "labels: {snug.scheduler/require: a}, " DEMAND, TWO) },
        { "snug's own", YAML_POD("p",
                                 "annotations: {snug.scheduler/gpus: '0', snug.scheduler/hold: a, "
                                 "snug.scheduler/fence: a, snug.scheduler/checksum: a}",
                                 "") },
        { "another's", YAML_POD("p", "annotations: {example.com/require: a, snugly: a}", "") },
        { "controls", YAML_POD("p", "annotations: {\"snug.scheduler/\\e\": a}", ""), NULL,
          "/\\x1b]" },
    };
    check(rows, SNUG_COUNT(rows));
}

Test(ignored, a_demand_that_does_not_reach_snug)
{
    const struct row rows[] = {
        { "routed", YAML_POD("p", DEMAND, TWO "schedulerName: snug"), "snug" },
        { "not routed", YAML_POD("p", DEMAND, TWO), "snug",
          "under default-scheduler; set schedulerName: snug" },
        { "and misspelt", YAML_POD("p", "annotations: {snug.scheduler/require: nvlnk}", TWO),
          "snug", "under default-scheduler" },
        { "the default calls snug", YAML_POD("p", DEMAND, TWO), "default-scheduler" },
        { "it may", YAML_POD("p", DEMAND, TWO "schedulerName: volcano") },
        { "it did not", BOUND(DEMAND, TWO "schedulerName: volcano"), NULL,
          "volcano bound the pod" },
        { "it did", BOUND(PLACED, TWO "schedulerName: volcano"), "snug" },
        { "nodeName", YAML_POD("p", DEMAND, TWO "nodeName: n1"), NULL, "nodeName" },
        { "a copy of a bound pod", YAML_POD("p", PLACED, TWO "nodeName: n1"), "snug", "nodeName" },
        { "a DRA claim", YAML_POD("p", DEMAND, "resourceClaims: [{name: a}]"), NULL },
        { "unrouted", YAML_POD("p", DEMAND, "resourceClaims: [{name: a}]"), "snug",
          "schedulerName" },
        { "slices", YAML_POD("p", DEMAND, YAML_ASKS("nvidia.com/mig-1g.10gb: 2")), NULL, "slices" },
        { "one slice", YAML_POD("p", DEMAND, YAML_ASKS("nvidia.com/mig-1g.10gb: 1")), "snug" },
        { "one GPU", YAML_POD("p", DEMAND, YAML_ASKS("nvidia.com/gpu: 1")), "snug" },
        { "a share", YAML_POD("p", DEMAND, YAML_ASKS("snug.scheduler/gpu-percent: 50")), "snug" },
        { "no GPU", YAML_POD("p", DEMAND, YAML_ASKS("cpu: 2")), "snug" },
        { "an empty demand", YAML_POD("p", "annotations: {snug.scheduler/require: ''}", TWO),
          "snug" },
    };
    check(rows, SNUG_COUNT(rows));
}

/* clang-format off */
#define MARKED(annotations) YAML_POD("p", "annotations: {" annotations "}", TWO)
#define GANG "snug.scheduler/gang: g, snug.scheduler/gang-size: '4', "

Test(ignored, marks_of_a_gang)
{
    const struct row rows[] = {
        { "sound", MARKED(GANG "snug.scheduler/within: a/b, snug.scheduler/segment-size: '2'"), "default-scheduler" },
        { "KAI's", MARKED("kai.scheduler/segment-size: '2'") },
        { "opted out", MARKED("snug.scheduler/gang-size: '1', snug.scheduler/within: rack"), "snug" },
        { "a spelling", MARKED("snug.scheduler/gangsize: '4'"), NULL, "did you mean snug.scheduler/gang-size?" },
        { "a domain", MARKED("snug.io/gang-size: '4'"), NULL, "did you mean snug.scheduler/gang-size?" },
        { "a label", YAML_POD("p", "labels: {snug.scheduler/gang: g}", TWO), NULL, "as a label" },
        { "too large", MARKED("snug.scheduler/gang: g, snug.scheduler/gang-size: '4097'"), NULL,
          "metadata.annotations[snug.scheduler/gang-size]: is \"4097\", expected a whole number from 1 to 4096; the pod will stay pending" },
        { "no name", MARKED("snug.scheduler/gang-size: '4'"), NULL, "expected snug.scheduler/gang beside it" },
        { "a value for a key", MARKED(GANG "snug.scheduler/within: rack=a"), NULL, "expected the key of a node label" },
        { "segments of nothing", MARKED(GANG "snug.scheduler/segment-size: '2'"), NULL, "expected snug.scheduler/within beside it" },
        { "no gang", MARKED("snug.scheduler/within: rack"), NULL, "the pod is in no gang" },
        { "not routed", MARKED(GANG), "snug", "has no effect under default-scheduler" },
    };
    check(rows, SNUG_COUNT(rows));
}
/* clang-format on */

Test(ignored, many_mistakes_give_a_bounded_list)
{
    FIXTURE(world);
    SNUG_SCOPED(snug_text_release) snug_text yaml = { 0 };
    snug_text_puts(&yaml, "{kind: Pod, metadata: {name: p, annotations: {");
    for (int i = 0; i < 2 * SNUG_MOST_IGNORED; i++)
        snug_text_printf(&yaml, "snug.scheduler/a%d: b, ", i);
    snug_text_puts(&yaml, "}}}");
    cr_expect_eq(ignored_in(&world, yaml.data, NULL).count, SNUG_MOST_IGNORED);
}
