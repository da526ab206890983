/* Spread over nodes that only a view has, while they come, change and go. */
#include <criterion/criterion.h>

#include "scheduler/codec/decode.h"
#include "tests/unit/fixture.h"

#define ZONED(name, zone, pool) YAML_NODE(name, "labels: {zone: " zone ", pool: " pool "}", "", "")
#define WEB(name, spec) YAML_POD(name, "labels: {app: web}", "containers: [{name: main}], " spec)

static uint32_t suppose(fixture *world, const char *yaml)
{
    const snug_doc *doc;
    Snug__K8s__Node *node;
    snug_machine *machine = snug_arena_alloc(&world->arena, 1, sizeof *machine);
    uint32_t id;
    snug_error error = { 0 };
    fixture_ok(snug_doc_parse(snug_bytes_of(yaml), &world->arena, &doc, &error), &error);
    fixture_ok(snug_decode(doc, &snug__k8s__node__descriptor, &(snug_decode_options){ 0 },
                           &world->arena, &node, &error),
               &error);
    fixture_ok(snug_machine_compile(&world->scope, node, machine, &error), &error);
    fixture_ok(snug_view_put_machine(&world->view, machine, &id), NULL);
    return id;
}

/* Zone a has one pod, so another fits there only while no zone that counts is empty. */
static bool fits_in_zone_a(fixture *world)
{
    const char *pod = WEB("next", "nodeSelector: {pool: ours}, topologySpreadConstraints: "
                                  "[{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: "
                                  "DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]");
    snug_fit *fit = fixture_fit(world, fixture_incoming(world, pod));
    snug_rejection why;
    fixture_ok(snug_fit_check(fit, fixture_node(world, "live"), &why), NULL);
    return why.reason == SNUG_FITS;
}

static void put_pod_on(fixture *world, const char *pod, uint32_t node)
{
    const snug_assignment *assignment;
    const snug_pod *compiled = &fixture_incoming(world, pod)->pod;
    fixture_ok(snug_view_add_pod(&world->view, compiled, node, 0, NULL, &assignment), NULL);
}

Test(added_nodes, count_for_spread_only_while_they_take_part)
{
    FIXTURE(world);
    fixture_load(&world, ZONED("live", "a", "ours") WEB("first", "nodeName: live"));
    const uint32_t foreign = suppose(&world, ZONED("foreign", "b", "theirs"));
    cr_expect(fits_in_zone_a(&world));

    const uint32_t passing = suppose(&world, ZONED("passing", "b", "ours"));
    cr_expect_not(fits_in_zone_a(&world));
    fixture_ok(snug_view_take_back_machine(&world.view, passing, NULL), NULL);
    cr_expect(fits_in_zone_a(&world));

    const uint32_t moving = suppose(&world, ZONED("moving", "a", "ours"));
    cr_expect(fits_in_zone_a(&world));
    cr_assert_eq(suppose(&world, ZONED("moving", "b", "ours")), moving);
    cr_expect_not(fits_in_zone_a(&world));

    put_pod_on(&world, WEB("second", ""), foreign);
    cr_expect_not(fits_in_zone_a(&world));
    put_pod_on(&world, WEB("third", ""), moving);
    cr_expect(fits_in_zone_a(&world));
}
