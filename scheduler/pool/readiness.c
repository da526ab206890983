#include "scheduler/pool/readiness.h"

#include <inttypes.h>

#include "scheduler/pool/expected.h"
#include "scheduler/pool/gpu_stack.h"
#include "scheduler/pool/members.h"
#include "scheduler/pool/node_template.h"

struct assessment {
    const snug_catalog *catalog;
    snug_startup_clock clock;
    snug_gpu_stack stack;
    snug_scope *scope;
    snug_error *error;
};

const char *snug_stage_name(snug_stage stage)
{
    static const char *const names[] = {
        [SNUG_STAGE_LAUNCH] = "launch",   [SNUG_STAGE_REGISTRATION] = "registration",
        [SNUG_STAGE_KUBELET] = "kubelet", [SNUG_STAGE_STARTUP_TAINTS] = "startup taints",
        [SNUG_STAGE_DRIVER] = "driver",   [SNUG_STAGE_DEVICE_PLUGIN] = "device plugin",
        [SNUG_STAGE_DONE] = "done",
    };
    return names[stage];
}

static bool is_draining(const snug_member *member)
{
    if (member->claim != NULL && snug_meta(&member->claim->base)->deletiontimestamp != NULL)
        return true;
    const snug_machine *machine = member->node ? member->node->machine : NULL;
    for (size_t i = 0; machine != NULL && i < machine->taints.count; i++)
        if (snug_is_draining_taint(&machine->taints.items[i]))
            return true;
    return machine != NULL && machine->life.deleting;
}

static snug_result find_declared(const snug_member *member, snug_scope *scope,
                                 snug_taints *declared)
{
    const Snug__Pools__NodeClaimSpec *spec = snug_claim_spec(member->claim);
    if (spec->n_startuptaints > 0)
        return snug_taints_compile(scope, spec->startuptaints, spec->n_startuptaints, declared);
    *declared = member->pool ? member->pool->startup_taints : (snug_taints){ 0 };
    return SNUG_OK;
}

static snug_stage stage_of_claim(const Snug__Pools__NodeClaim *claim, snug_text *out)
{
    const Snug__Pools__NodeClaimStatus *status = snug_claim_status(claim);
    const Snug__K8s__Condition *launched =
        snug_condition(status->conditions, status->n_conditions, "Launched");
    if (!snug_is_empty(status->providerid) ||
        (launched != NULL && snug_equal(launched->status, "True"))) {
        snug_text_puts(out, "its instance has not joined the cluster");
        return SNUG_STAGE_REGISTRATION;
    }
    snug_text_puts(out, "it has no instance");
    if (launched != NULL && !snug_is_empty(launched->message))
        snug_text_printf(out, " (%s)", launched->message);
    return SNUG_STAGE_LAUNCH;
}

/* As far as Kubernetes itself is concerned, before any GPU. */
static snug_stage stage_of_machine(const snug_machine *machine, snug_taints declared,
                                   snug_text *out)
{
    if (machine->life.unready) {
        snug_text_puts(out, machine->life.unreachable ? "its kubelet has stopped reporting"
                                                      : "it is not Ready");
        return SNUG_STAGE_KUBELET;
    }
    for (size_t i = 0; i < machine->taints.count; i++) {
        if (!snug_is_startup_taint(&machine->taints.items[i], declared))
            continue;
        snug_text_puts(out, out->length ? ", " : "it still has ");
        snug_taint_format(out, &machine->taints.items[i]);
    }
    return out->length ? SNUG_STAGE_STARTUP_TAINTS : SNUG_STAGE_DONE;
}

/*
 * What happens within the first timeout is part of the first start. A reboot or a new driver after
 * that starts the clock again.
 */
static int64_t began(const struct assessment *at, const snug_member *member, snug_stage stage)
{
    int64_t born =
        member->claim ? snug_seconds(snug_meta(&member->claim->base)->creationtimestamp) : 0;
    if (member->node == NULL)
        return born;
    const snug_machine_life *life = &member->node->machine->life;
    born = born != 0 ? born : life->created;
    const int64_t restarted =
        stage >= SNUG_STAGE_DRIVER ? snug_gpu_stack_restarted(member->node) : 0;
    const int64_t latest = restarted > life->changed ? restarted : life->changed;
    return born == 0 || (snug_sum)latest - born > at->clock.timeout ? latest : born;
}

static bool is_late(const struct assessment *at, int64_t since)
{
    return since == 0 || (snug_sum)at->clock.now - since > at->clock.timeout;
}

static snug_result judge_starting(const struct assessment *at, const snug_member *member,
                                  snug_taints declared, snug_text *detail, snug_arrival *arrival)
{
    SNUG_TRY(snug_member_expected(member, at->catalog, declared, at->scope, &arrival->expected,
                                  at->error));
    if (arrival->stage == SNUG_STAGE_DONE)
        arrival->stage =
            snug_gpu_stack_diagnose(&at->stack, member->node, arrival->expected, detail);
    SNUG_KEEP(arrival->detail, snug_text_take(detail, at->scope->arena));
    arrival->since = began(at, member, arrival->stage);
    const bool lost = member->node != NULL && member->node->machine->life.unreachable &&
                      arrival->since > member->node->machine->life.created;
    arrival->state = lost || is_late(at, arrival->since) ? SNUG_NODE_BROKEN : SNUG_NODE_STARTING;
    return SNUG_OK;
}

/* A node whose GPUs work is never broken for want of another device. The wait just ends. */
static snug_result judge_other_devices(const struct assessment *at, const snug_member *member,
                                       snug_taints declared, snug_text *detail,
                                       snug_arrival *arrival)
{
    const char *missing;
    SNUG_TRY(snug_member_missing_device(member, at->scope, &missing, at->error));
    if (missing == NULL || is_late(at, began(at, member, SNUG_STAGE_DEVICE_PLUGIN)))
        return SNUG_OK;
    arrival->stage = SNUG_STAGE_DEVICE_PLUGIN;
    snug_text_printf(detail, "it offers no %s, which its NodeClaim requests", missing);
    return judge_starting(at, member, declared, detail, arrival);
}

static snug_result judge(const struct assessment *at, const snug_member *member,
                         snug_arrival *arrival)
{
    const snug_machine *machine = member->node ? member->node->machine : NULL;
    *arrival =
        (snug_arrival){ machine ? machine->name->text : snug_meta(&member->claim->base)->name,
                        member->node,
                        member->pool,
                        .stage = SNUG_STAGE_DONE,
                        .detail = "",
                        .expected = machine };
    snug_taints declared;
    SNUG_TRY(find_declared(member, at->scope, &declared));
    if (is_draining(member)) {
        arrival->state = SNUG_NODE_DRAINING;
        return machine ? SNUG_OK
                       : snug_member_expected(member, at->catalog, declared, at->scope,
                                              &arrival->expected, at->error);
    }
    SNUG_SCOPED(snug_text_release) snug_text detail = { 0 };
    arrival->stage = machine ? stage_of_machine(machine, declared, &detail)
                             : stage_of_claim(member->claim, &detail);
    SNUG_TRY(snug_text_result(&detail));
    bool waiting = arrival->stage != SNUG_STAGE_DONE;
    if (!waiting)
        SNUG_TRY(snug_member_lacks_gpus(member, at->catalog, at->scope, &waiting, at->error));
    return waiting ? judge_starting(at, member, declared, &detail, arrival)
                   : judge_other_devices(at, member, declared, &detail, arrival);
}

static snug_result warn(const struct assessment *at, const snug_arrival *arrival,
                        snug_notes *warnings)
{
    snug_arena *arena = at->scope->arena;
    const char *how_long = "";
    if (arrival->since != 0 && arrival->since <= at->clock.now)
        SNUG_KEEP(how_long,
                  snug_arena_printf(arena, " for %" PRId64 " minutes",
                                    (int64_t)(((snug_sum)at->clock.now - arrival->since) / 60)));
    char *warning;
    SNUG_KEEP(warning,
              snug_arena_printf(arena, "%s %s counts as broken, stuck at the %s stage%s: %s",
                                arrival->node ? "node" : "NodeClaim", arrival->name,
                                snug_stage_name(arrival->stage), how_long, arrival->detail));
    SNUG_PUSH(arena, warnings->items, warnings->count, warning);
    return SNUG_OK;
}

snug_result snug_readiness_assess(const snug_cluster *cluster, const snug_pools *pools,
                                  snug_startup_clock clock, snug_scope *scope,
                                  snug_readiness *readiness, snug_error *error)
{
    struct assessment at = { &pools->catalog, clock, .scope = scope, .error = error };
    *readiness = (snug_readiness){ .count = pools->member_count };
    SNUG_NEW(scope->arena, readiness->items, readiness->count);
    SNUG_TRY(snug_gpu_stack_find(cluster, scope, &at.stack));
    for (size_t i = 0; i < readiness->count; i++) {
        SNUG_TRY(judge(&at, &pools->members[i], &readiness->items[i]));
        if (readiness->items[i].state == SNUG_NODE_BROKEN)
            SNUG_TRY(warn(&at, &readiness->items[i], &readiness->warnings));
    }
    return SNUG_OK;
}
