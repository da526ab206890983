/* Supposing a change must give the verdicts of a cluster in which it really happened. */
#include <criterion/criterion.h>

#include "scheduler/model/cluster/ledger.h"
#include "tests/unit/fixture.h"
#include "tests/unit/random.h"

enum {
    SEEDS = 150,
    NODES = 5,
    PODS = 12,
    STEPS = 8,
};

struct scene {
    snug_arena arena;
    test_random random;
    const char *nodes, *probe, *pods[PODS];
    unsigned node_of[PODS];
    bool present[PODS];
};

static void release_scene(struct scene *scene)
{
    snug_arena_release(&scene->arena);
}

static void write_term(test_random *random, const char *kind, unsigned percent, snug_text *out)
{
    if (!random_chance(random, percent))
        return;
    snug_text_printf(out, "%s: {requiredDuringSchedulingIgnoredDuringExecution: [{", kind);
    snug_text_printf(out, "topologyKey: %s, ", PICK(random, "zone", "host"));
    snug_text_printf(
        out, "labelSelector: {matchExpressions: [{key: app, operator: %s}]}, ",
        PICK(random, "In, values: [a]", "In, values: [b, c]", "NotIn, values: [a, b]"));
    snug_text_printf(out, "%s}]}, ", PICK(random, "", "", "namespaceSelector: {}"));
}

/* Without a node, it is the probe, which has more constraints. */
static const char *random_pod(struct scene *scene, unsigned index, const unsigned *node)
{
    test_random *random = &scene->random;
    SNUG_SCOPED(snug_text_release) snug_text out = { 0 };
    snug_text_printf(&out, "--- {kind: Pod, metadata: {name: p%u, uid: p%u, namespace: %s, ", index,
                     index, PICK(random, "default", "default", "default", "other"));
    snug_text_printf(&out, "labels: {app: %s}}, spec: {", PICK(random, "a", "b", "c"));
    if (node != NULL)
        snug_text_printf(&out, "nodeName: n%u, ", *node);
    else if (random_chance(random, 60))
        snug_text_printf(
            &out,
            "topologySpreadConstraints: [{maxSkew: 1, topologyKey: %s, whenUnsatisfiable: "
            "DoNotSchedule, labelSelector: {matchExpressions: [{key: app, operator: Exists}]}}], ",
            PICK(random, "zone", "host", "zone, minDomains: 3"));
    snug_text_printf(&out, "containers: [{name: main, resources: {limits: {cpu: %u}}, ",
                     random_below(random, 3));
    snug_text_printf(&out, "%s}], affinity: {",
                     random_chance(random, 20) ? "ports: [{containerPort: 1, hostPort: 1}]" : "");
    write_term(random, "podAffinity", node ? 0 : 35, &out);
    write_term(random, "podAntiAffinity", node ? 15 : 35, &out);
    snug_text_puts(&out, "}}}\n");
    return snug_text_take(&out, &scene->arena);
}

static void invent(struct scene *scene)
{
    scene->nodes = "";
    for (unsigned i = 0; i < NODES; i++)
        scene->nodes = snug_arena_printf(
            &scene->arena, "%s" YAML_NODE("n%u", "labels: {host: n%u, %s}", "", "cpu: 4"),
            scene->nodes, i, i,
            PICK(&scene->random, "zone: a", "zone: a", "zone: b", "zone: c", ""));
    for (unsigned i = 0; i < PODS; i++) {
        scene->node_of[i] = random_below(&scene->random, NODES);
        scene->present[i] = random_chance(&scene->random, 60);
        scene->pods[i] = random_pod(scene, i, &scene->node_of[i]);
    }
    scene->probe = random_pod(scene, PODS, NULL);
}

static snug_fit *build(const struct scene *scene, fixture *world)
{
    fixture_load(world, scene->nodes);
    for (unsigned i = 0; i < PODS; i++)
        if (scene->present[i])
            fixture_load(world, scene->pods[i]);
    return fixture_fit(world, fixture_incoming(world, scene->probe));
}

static snug_assignment *live_assignment(fixture *world, unsigned index)
{
    const snug_record *record =
        snug_ledger_find(&world->cluster, snug_arena_printf(&world->arena, "p%u", index));
    return record ? record->assignment : NULL;
}

static void toggle(struct scene *scene, fixture *world, snug_fit *fit, unsigned index,
                   const snug_assignment **assignment)
{
    scene->present[index] = !scene->present[index];
    if (scene->present[index])
        fixture_ok(snug_view_add_pod(&world->view,
                                     &fixture_incoming(world, scene->pods[index])->pod,
                                     scene->node_of[index], 0, NULL, assignment),
                   NULL);
    else
        fixture_ok(snug_view_remove_pod(&world->view, *assignment), NULL);
    fixture_ok(snug_fit_adjust(fit, *assignment, scene->present[index] ? +1 : -1), NULL);
}

Test(overlay, views_and_adjusted_fits_match_a_rebuilt_cluster)
{
    unsigned changes = 0;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        SNUG_SCOPED(release_scene) struct scene scene = { .random = { seed } };
        invent(&scene);
        FIXTURE(world);
        snug_fit *fit = build(&scene, &world);
        const char *before = fixture_verdicts(&world, fit);
        const snug_assignment *assignments[PODS];
        for (unsigned i = 0; i < PODS; i++)
            assignments[i] = live_assignment(&world, i);
        for (unsigned step = 0; step < STEPS; step++) {
            const unsigned index = random_below(&scene.random, PODS);
            toggle(&scene, &world, fit, index, &assignments[index]);
            FIXTURE(rebuilt);
            const char *want = fixture_verdicts(&rebuilt, build(&scene, &rebuilt));
            cr_assert_str_eq(fixture_verdicts(&world, fit), want, "adjusted, seed %u step %u", seed,
                             step);
            cr_assert_str_eq(fixture_verdicts(&world, fixture_fit(&world, fit->cycle.incoming)),
                             want, "prepared on the overlay, seed %u step %u", seed, step);
            changes += !snug_equal(want, before);
        }
        world.view = snug_view_of(&world.cluster, &world.arena);
        cr_assert_str_eq(fixture_verdicts(&world, fixture_fit(&world, fit->cycle.incoming)), before,
                         "the live cluster changed, seed %u", seed);
    }
    cr_expect_gt(changes, SEEDS, "too few steps changed a verdict to prove anything");
}

static snug_reason rebuilt_reason(const struct scene *scene, unsigned node)
{
    FIXTURE(rebuilt);
    snug_fit *fit = build(scene, &rebuilt);
    snug_rejection rejection;
    fixture_ok(snug_fit_check(fit, snug_view_node(&rebuilt.view, node), &rejection), NULL);
    return rejection.reason;
}

Test(overlay, trials_match_a_rebuilt_cluster)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        SNUG_SCOPED(release_scene) struct scene scene = { .random = { seed } };
        invent(&scene);
        FIXTURE(world);
        snug_fit *fit = build(&scene, &world);
        const char *before = fixture_verdicts(&world, fit);
        const unsigned node = scene.node_of[0];
        snug_trial trial;
        fixture_ok(snug_trial_begin(fit, snug_view_node(&world.view, node), &trial), NULL);
        /* The first pass takes each of the node's pods off, and the second puts it back. */
        for (unsigned step = 0; step < 2 * PODS; step++) {
            const unsigned index = step % PODS;
            snug_assignment *assignment = live_assignment(&world, index);
            if (assignment == NULL || assignment->node != node)
                continue;
            scene.present[index] = step >= PODS;
            fixture_ok(step >= PODS ? snug_trial_restore(&trial, assignment)
                                    : snug_trial_remove(&trial, assignment),
                       NULL);
            cr_assert_eq(snug_trial_check(&trial).reason, rebuilt_reason(&scene, node),
                         "seed %u step %u", seed, step);
        }
        fixture_ok(snug_trial_end(&trial), NULL);
        cr_assert_str_eq(fixture_verdicts(&world, fit), before, "seed %u", seed);
    }
}
