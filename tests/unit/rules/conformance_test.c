/* Loader, admission and rules together, against what kube-scheduler decided. */
#include <criterion/criterion.h>
#include <glob.h>

#include "scheduler/workload/workload.h"
#include "tests/unit/fixture.h"

static const char *read_file(fixture *world, const char *folder, const char *name)
{
    return fixture_file(world, snug_arena_printf(&world->arena, "%s/%s", folder, name));
}

static bool lists(const snug_doc *list, const char *text)
{
    SNUG_EACH_CHILD (item, list)
        if (snug_equal(item->text, text))
            return true;
    return false;
}

static void compare(fixture *world, const Snug__K8s__Pod *pod, const snug_doc *fits)
{
    snug_incoming_pod incoming;
    snug_error error = { 0 };
    fixture_ok(snug_incoming_pod_compile(&world->scope, pod, &incoming, &error), &error);
    snug_fit *fit = fixture_fit(world, &incoming);
    for (size_t id = 0; id < world->view.node_count; id++) {
        const snug_node *node = snug_view_node(&world->view, id);
        if (node == NULL)
            continue;
        snug_rejection rejection;
        fixture_ok(snug_fit_check(fit, node, &rejection), NULL);
        if ((rejection.reason == SNUG_FITS) != lists(fits, node->machine->name->text))
            cr_expect_fail("%s on %s: snug says %s", incoming.pod.name, node->machine->name->text,
                           snug_reason_name(rejection.reason));
    }
}

/* Returns how many probes were compared. */
static size_t replay(const char *folder)
{
    FIXTURE(world);
    SNUG_SCOPED(snug_workloads_release) snug_workloads probes = { 0 };
    const snug_doc *expected;
    snug_error error = { 0 };
    fixture_load(&world, read_file(&world, folder, "cluster.json"));
    fixture_ok(snug_doc_parse(snug_bytes_of(read_file(&world, folder, "expected.json")),
                              &world.arena, &expected, &error),
               &error);
    fixture_ok(snug_workloads_read(&probes, "probes.json",
                                   snug_bytes_of(read_file(&world, folder, "probes.json")), &error),
               &error);
    fixture_ok(snug_workloads_admit(&probes, &world.cluster, (snug_admit_options){ 0 }, &error),
               &error);
    cr_expect_eq(probes.warnings.count, 0, "%s",
                 probes.warnings.count ? probes.warnings.items[0] : "");
    cr_assert_eq(probes.count, expected->count);

    size_t compared = 0;
    for (size_t i = 0; i < probes.count; i++) {
        const Snug__K8s__Pod *pod = probes.templates[i].pod;
        const snug_doc *verdict = snug_doc_find(
            expected, snug_arena_printf(&world.arena, "[%s/%s]", pod->metadata->namespace_,
                                        pod->metadata->name));
        cr_assert_not_null(verdict);
        if (lists(snug_doc_find(verdict, "tags"), "quirk-negative-namespace-selector"))
            continue;
        compare(&world, pod, snug_doc_find(verdict, "fits"));
        compared++;
    }
    return compared;
}

Test(conformance, agrees_with_kube_scheduler)
{
    SNUG_SCOPED(globfree) glob_t folders = { 0 };
    cr_assert_eq(glob(SNUG_TESTS_DIR "/data/conformance/filter-*", 0, NULL, &folders), 0);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        cr_expect_gt(replay(folders.gl_pathv[i]), 100, "%s", folders.gl_pathv[i]);
}
