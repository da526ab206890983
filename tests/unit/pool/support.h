/* Pools from YAML text, and words for what they offer. */
#pragma once

#include <criterion/criterion.h>

#include "scheduler/pool/launch.h"
#include "scheduler/pool/node_template.h"
#include "tests/unit/fixture.h"

/* The arguments are members of a map, as in fixture.h. */
#define NODE_POOL(name, spec, template_spec)                                                \
    "--- {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: " name "}, spec: {" \
    "template: {spec: {" template_spec "}}, " spec "}}\n"
#define CATALOG(members) "--- {apiVersion: snug.scheduler/v1, kind: Catalog, " members "}\n"
#define REQUIRES(key, op, values) "{key: " key ", operator: " op ", values: [" values "]}, "
#define TYPES(names) REQUIRES("node.kubernetes.io/instance-type", "In", names)
#define OF_TYPE(name) "requirements: [" TYPES(name) "], "

static inline snug_pools pools_for(fixture *world, const snug_pool_request *request)
{
    snug_pools pools;
    snug_error error = { 0 };
    fixture_ok(snug_pools_read(&world->cluster, request, &world->scope, &pools, &error), &error);
    return pools;
}

static inline snug_pools pools_of(fixture *world, const char *yaml)
{
    fixture_load(world, yaml);
    return pools_for(world, NULL);
}

static inline const char *joined(fixture *world, snug_notes notes)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    for (size_t i = 0; i < notes.count; i++)
        snug_text_printf(&text, "%s\n", notes.items[i]);
    return snug_text_take(&text, &world->arena);
}

/* " cpu=3920m nvidia.com/gpu=1 key=value taint:NoSchedule ", for strstr. */
static inline const char *described(fixture *world, const snug_machine *machine)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    for (size_t i = 0; i < machine->allocatable.count; i++) {
        const snug_amount amount = machine->allocatable.items[i];
        snug_text_printf(&text, " %s=", amount.resource->text);
        snug_amount_format(&text, amount.resource->text, amount.value);
    }
    for (size_t i = 0; i < machine->labels.count; i++)
        snug_text_printf(&text, " %s=%s", machine->labels.items[i].key->text,
                         machine->labels.items[i].value->text);
    for (size_t i = 0; i < machine->taints.count; i++) {
        snug_text_puts(&text, " ");
        snug_taint_format(&text, &machine->taints.items[i]);
    }
    snug_text_puts(&text, " links=");
    if (machine->gpus.topology != NULL)
        snug_topology_format_link(&text, machine->gpus.topology,
                                  machine->gpus.topology->link[0][1]);
    snug_text_puts(&text, " ");
    return snug_text_take(&text, &world->arena);
}

/* Each word of `facts` must be in the description; one that starts with ! must start no word. */
static inline void expect_facts(fixture *world, const snug_machine *machine, const char *facts,
                                const char *row)
{
    const char *all = described(world, machine);
    for (const char *fact = facts; *fact != '\0'; fact += strspn(fact, " ")) {
        const bool absent = *fact == '!';
        const int length = (int)strcspn(fact += absent, " ");
        const char *word =
            snug_arena_printf(&world->arena, " %.*s%s", length, fact, absent ? "" : " ");
        cr_expect_eq(strstr(all, word) == NULL, absent, "%s:%s in%s", row, word, all);
        fact += length;
    }
}
