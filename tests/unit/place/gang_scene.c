#include "tests/unit/place/gang_scene.h"

#include <criterion/criterion.h>
#include <stdarg.h>
#include <stdio.h>

void gang_scene_node(gang_scene *scene, unsigned taken, const char *labels, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, labels);
    cr_assert_geq(vsnprintf(text, sizeof text, labels, arguments), 0);
    va_end(arguments);
    const size_t id = scene->node_count++;
    snug_text_printf(&scene->yaml,
                     YAML_NODE("n%zu", "labels: {" HOST ": n%zu, %s}", "",
                               "cpu: 16, nvidia.com/gpu: 4, snug.scheduler/gpu-percent: 400"),
                     id, id, text);
    if (taken > 0)
        gang_scene_pod(scene, id, taken, "", "priority: 1000");
}

void gang_scene_clique(gang_scene *scene, const char *name, size_t nodes)
{
    for (size_t i = 0; i < nodes; i++)
        gang_scene_node(scene, 0, CLIQUE ": %s", name);
}

void gang_scene_pod(gang_scene *scene, size_t node, unsigned gpus, const char *metadata,
                    const char *spec)
{
    snug_text_printf(&scene->yaml,
                     YAML_POD("p%zu", "%s", YAML_ASKS("nvidia.com/gpu: %u") "nodeName: n%zu, %s"),
                     scene->pod_count++, metadata, gpus, node, spec);
}

void gang_scene_load(gang_scene *scene)
{
    fixture_load(&scene->world, scene->yaml.data);
    scene->transaction = snug_transaction_on(scene->world.view, &scene->world.scope, NULL);
    scene->request.placed = scene->placed;
}

static snug_result add_member(gang_scene *scene, const char *metadata, const char *spec)
{
    snug_gang_request *request = &scene->request;
    snug_arena *arena = &scene->world.arena;
    snug_incoming_pod *incoming;
    const char *yaml;
    SNUG_NEW(arena, incoming, 1);
    SNUG_KEEP(yaml, snug_arena_printf(arena, YAML_POD("m%zu", "%s", "%s"), request->member_count,
                                      metadata, spec));
    SNUG_TRY(snug_incoming_pod_compile(&scene->world.scope, fixture_pod(&scene->world, yaml),
                                       incoming, &(snug_error){ 0 }));
    SNUG_PUSH(arena, request->members, request->member_count,
              (snug_pod_to_place){ incoming, (int32_t)request->member_count });
    return SNUG_OK;
}

void gang_scene_members(gang_scene *scene, size_t count, const char *metadata, const char *spec)
{
    for (size_t i = 0; i < count; i++)
        fixture_ok(add_member(scene, metadata, spec), NULL);
}

void gang_scene_workers(gang_scene *scene, size_t count, unsigned gpus)
{
    gang_scene_members(scene, count, "",
                       snug_arena_printf(&scene->world.arena,
                                         YAML_ASKS("nvidia.com/gpu: %u") "priority: 100", gpus));
}

/* Adds, to a view of its own, whichever member the rules accept, until all are there. */
static void judge_afresh(gang_scene *scene)
{
    fixture *world = &scene->world;
    const size_t count = scene->request.member_count;
    bool *is_added = snug_arena_alloc(&world->arena, count, sizeof *is_added);
    world->view = snug_view_of(&world->cluster, &world->arena);
    for (size_t added = 0, before = SIZE_MAX; added < count;) {
        cr_assert_neq(added, before, "the rules accept only %zu members", added);
        before = added;
        for (size_t i = 0; i < count; i++) {
            const snug_incoming_pod *incoming = scene->request.members[i].incoming;
            const snug_placement placement = scene->result.placements[i];
            const snug_node *node = world->view.nodes[placement.node->id];
            snug_rejection why;
            if (is_added[i])
                continue;
            fixture_ok(snug_fit_check(fixture_fit(world, incoming), node, &why), NULL);
            if (why.reason != SNUG_FITS)
                continue;
            cr_assert_eq(snug_gpu_count(placement.choice.gpus), incoming->pod.gpu.count);
            cr_assert(incoming->pod.gpu.percent != 0 || (placement.choice.gpus & node->taken) == 0);
            const snug_assignment *assignment;
            fixture_ok(snug_view_add_pod(&world->view, &incoming->pod, node->id,
                                         placement.choice.gpus, placement.grants, &assignment),
                       NULL);
            is_added[i] = true;
            added++;
        }
    }
}

bool gang_scene_place(gang_scene *scene)
{
    const size_t mark = snug_transaction_mark(&scene->transaction);
    fixture_ok(snug_place_gang(&scene->transaction, &scene->request, &scene->result), NULL);
    if (scene->result.verdict == SNUG_GANG_FITS)
        judge_afresh(scene);
    else
        cr_assert_eq(snug_transaction_mark(&scene->transaction), mark);
    fixture_ok(snug_transaction_roll_back(&scene->transaction, mark), NULL);
    return scene->result.verdict == SNUG_GANG_FITS;
}

const char *gang_scene_answer(gang_scene *scene, const char *label)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_symbol key;
    fixture_ok(snug_intern(&scene->world.scope, label, &key), NULL);
    const bool fits = gang_scene_place(scene);
    if (!fits)
        snug_gang_result_describe(&scene->result, &text);
    for (size_t i = 0; fits && i < scene->request.member_count; i++) {
        const snug_symbol value =
            snug_labels_get(scene->result.placements[i].node->machine->labels, key);
        snug_text_printf(&text, "%s%s", i ? " " : "", value ? value->text : "-");
    }
    return snug_text_take(&text, &scene->world.arena);
}

void gang_scene_release(gang_scene *scene)
{
    snug_text_release(&scene->yaml);
    fixture_release(&scene->world);
}
