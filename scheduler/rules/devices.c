/*
 * Whether the node has devices for the pod's claims, linked as demanded. The subject of a rejection
 * is the request or the constraint in the way; for links, it is as in the rules about GPUs.
 */
#include <inttypes.h>

#include "scheduler/model/node/device_search.h"
#include "scheduler/model/node/handout.h"
#include "scheduler/rules/rule.h"

/* As `have`, where that counts nothing. */
enum {
    BY_CONSTRAINT = -1,
    UNCHECKED = -2,
    PARTITIONS = -3,
};

/* Whether snug_devices_are_plain holds for one kind of GPUs. */
enum {
    UNSEEN,
    PLAIN,
    NOT_PLAIN
};

struct state {
    const snug_cycle *cycle;
    snug_claims *claims;
    snug_device_doubt *doubt; /* the latest about a node that passed, until it is noted */
    uint8_t *kinds;           /* by the columns' `gpu_kind` */
};

static snug_result prepare(snug_cycle *cycle, void **result)
{
    snug_claims *claims = cycle->claims;
    if (claims == NULL)
        return SNUG_OK;
    snug_arena *arena = cycle->scope->arena;
    for (const snug_claim *claim = claims->items; claim < claims->items + claims->count; claim++)
        if (claim->doubt != NULL && !claim->is_fixed)
            SNUG_TRY(snug_notes_add(&cycle->unchecked, arena, "%s", claim->doubt));
    struct state *state;
    SNUG_NEW(arena, state, 1);
    *state = (struct state){ cycle, claims };
    SNUG_NEW(arena, state->doubt, 1);
    SNUG_NEW(arena, state->kinds, cycle->view->cluster->columns.gpu_kinds.count + 1);
    *result = state;
    return SNUG_OK;
}

/* For a request of nvidia.com/gpu, the rules about GPUs say so first. */
static bool lacks_whole_gpus(const snug_cycle *cycle, const snug_node *node)
{
    const snug_gpu_ask *ask = &cycle->incoming->pod.gpu;
    return !ask->by_claim && ask->percent == 0 && node->machine->gpus.by_dra &&
           ask->resource == node->machine->gpus.resource &&
           snug_handout(cycle->memo, node, ask, snug_node_free_gpus(node)).gpus == 0;
}

static snug_rejection check(const void *prepared, const snug_node *node)
{
    const struct state *state = prepared;
    if (lacks_whole_gpus(state->cycle, node))
        return SNUG_NO_REJECTION;
    const snug_device_verdict verdict = snug_devices_judge(state->claims, node, state->cycle->memo);
    snug_rejection why = { .subject = verdict.request, .need = verdict.need, .have = verdict.have };
    if (verdict.constraint != NULL)
        why = (snug_rejection){ .subject = verdict.constraint, .have = BY_CONSTRAINT };
    if (verdict.doubt.cause != NULL)
        *state->doubt = verdict.doubt;
    switch (verdict.outcome) {
    case SNUG_DEVICE_FOUND:
        return SNUG_NO_REJECTION;
    case SNUG_DEVICE_TOO_FEW:
        why.reason = SNUG_DEVICES_ABSENT;
        break;
    case SNUG_DEVICE_CONSTRAINED:
        why.reason = SNUG_DEVICE_CONSTRAINT;
        break;
    case SNUG_DEVICE_IN_USE:
        why.reason = SNUG_DEVICES_BUSY;
        break;
    case SNUG_DEVICE_OFFERED_TWICE:
        why.reason = SNUG_GPUS_OFFERED_TWICE;
        break;
    case SNUG_DEVICE_PARTITIONS:
    case SNUG_DEVICE_LINKS_UNKNOWN:
        return (snug_rejection){ SNUG_LINKS_UNKNOWN, .subject = &node->machine->gpus,
                                 .have = verdict.outcome == SNUG_DEVICE_PARTITIONS ? PARTITIONS
                                         : verdict.doubt.cause                     ? UNCHECKED
                                                                                   : 0 };
    case SNUG_DEVICE_LINKS_ABSENT:
        return (snug_rejection){ SNUG_LINKS_ABSENT, .need = verdict.need };
    case SNUG_DEVICE_NOT_LINKED:
        return (snug_rejection){ SNUG_GPUS_NOT_LINKED, .subject = node, .need = verdict.need,
                                 .have = snug_node_gpu_room(node) };
    }
    return why;
}

static snug_result note(const void *prepared, snug_cycle *cycle)
{
    const struct state *state = prepared;
    if (state->doubt->cause == NULL)
        return SNUG_OK;
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_device_doubt_format(&text, *state->doubt);
    *state->doubt = (snug_device_doubt){ 0 };
    SNUG_TRY(snug_text_result(&text));
    return snug_notes_add(&cycle->unchecked, cycle->scope->arena, "%s", text.data);
}

/* One node of each kind also shows whether a selector reads what the GPU state leaves out. */
static uint8_t look_at_kind(const struct state *state, size_t id)
{
    const snug_machine *machine = state->cycle->view->nodes[id]->machine;
    for (size_t i = 0; machine->devices != NULL && i < machine->devices->count; i++)
        snug_claims_match(state->claims, &machine->devices->items[i]);
    return snug_devices_are_plain(state->claims, machine) ? PLAIN : NOT_PLAIN;
}

static snug_precheck precheck(const void *prepared, const snug_columns *columns, size_t word,
                              uint64_t among)
{
    const struct state *state = prepared;
    uint64_t plain = 0;
    SNUG_EACH_BIT_OF (bit, among) {
        const uint32_t kind = columns->gpu_kind[64 * word + bit];
        if (state->kinds[kind] == UNSEEN)
            state->kinds[kind] = kind != 0 ? look_at_kind(state, 64 * word + bit) : NOT_PLAIN;
        plain |= (uint64_t)(state->kinds[kind] == PLAIN) << bit;
    }
    const snug_demand demand = state->cycle->incoming->pod.gpu.demand;
    if (plain == 0 || (demand & SNUG_DEMAND_NIC))
        return (snug_precheck){ 0 };
    const uint64_t enough =
        snug_columns_with_set(columns, word, demand, state->claims->requests->count);
    return (snug_precheck){ plain & enough, plain & ~enough };
}

static snug_result group(const void *prepared, snug_groups *groups)
{
    groups->all_alone = ((const struct state *)prepared)->claims->tells_nodes_apart;
    return snug_group_by_gpu_state(prepared, groups);
}

/* Whether one request, which has no alternative, has too few unused devices. */
static bool is_short(snug_rejection why)
{
    return why.reason == SNUG_DEVICES_BUSY && why.have >= 0 && why.have < why.need &&
           !((const snug_device_request *)why.subject)->is_fallback;
}

int64_t snug_devices_shortfall(snug_rejection why)
{
    return is_short(why) ? why.need - why.have : 1;
}

/* Where a request is short, the devices that could serve it; otherwise whether it holds any. */
static int64_t relief(const void *prepared, snug_rejection why, const snug_assignment *assignment)
{
    const struct state *state = prepared;
    const snug_devices *devices = state->cycle->view->nodes[assignment->node]->machine->devices;
    const snug_device_request *request = why.subject;
    if (devices == NULL || !is_short(why))
        return assignment->grants != NULL || assignment->gpus != 0;
    snug_device_set held = { 0 };
    snug_grants_mark(assignment->grants, devices, &held, true);
    int64_t count = 0;
    for (size_t i = 0; i < devices->count; i++)
        if (snug_device_set_has(&held, i) ||
            (assignment->gpus & snug_gpu_bit(devices->items[i].gpu)))
            count += (int64_t)(snug_claims_match(state->claims, &devices->items[i]).may_serve >>
                                   (request - state->claims->requests) &
                               1);
    return count;
}

static snug_rejection generalise(snug_rejection why)
{
    if (why.reason == SNUG_GPUS_NOT_LINKED)
        why.subject = NULL;
    if (why.reason != SNUG_LINKS_UNKNOWN && why.have > 0)
        why.have = 0;
    return why;
}

static void describe_constraint(snug_rejection why, bool is_grouped, snug_text *out)
{
    const snug_device_constraint *constraint = why.subject;
    snug_text_printf(out, "%s no %sdevices for claim %s that meet its constraint %s: %s",
                     is_grouped ? "node(s) had" : "has",
                     why.reason == SNUG_DEVICES_BUSY ? "free " : "", constraint->claim->name,
                     constraint->is_distinct ? "distinctAttribute" : "matchAttribute",
                     constraint->attribute);
}

/* Names what rules out the device that came nearest to serving the request. */
static void mention_obstacle(const snug_device_request *request, const snug_devices *devices,
                             snug_text *out)
{
    const snug_device_selector *nearest = NULL;
    const snug_device *example = NULL;
    snug_cel_answer answer;
    for (size_t i = 0; devices != NULL && i < devices->count; i++) {
        const snug_device *device = &devices->items[i];
        const snug_device_selector *unmet = snug_request_unmet(request, device, &answer, NULL);
        const snug_taint *taint = snug_taints_forbidding(device->taints, request->tolerations);
        if (unmet == NULL && taint != NULL) {
            snug_text_printf(out, "; %s has the untolerated taint ", device->name.device);
            snug_taint_format(out, taint);
            return;
        }
        if (unmet != NULL && answer != SNUG_CEL_UNCHECKED && (nearest == NULL || unmet > nearest)) {
            nearest = unmet;
            example = device;
        }
    }
    if (nearest == NULL)
        return;
    snug_error why = { 0 };
    snug_request_unmet(request, example, &answer, &why);
    const bool is_of_class = nearest < request->selectors + request->class_selector_count;
    /* That other devices are of another class is no news, unless all are. */
    for (size_t i = 0; is_of_class && answer == SNUG_CEL_FALSE && i < devices->count; i++)
        if (snug_request_unmet(request, &devices->items[i], &(snug_cel_answer){ 0 }, NULL) == NULL)
            return;
    snug_text_printf(out, "; the %sselector `%.200s` ", is_of_class ? "class's " : "",
                     nearest->expression);
    if (answer == SNUG_CEL_ERROR)
        snug_text_printf(out, "fails on %s (%s)", example->name.device, why.message);
    else
        snug_text_printf(out, "is false for %s", example->name.device);
}

static void describe_request(const snug_node *node, snug_rejection why, bool is_grouped,
                             snug_text *out)
{
    const snug_device_request *request = why.subject;
    const bool is_busy = why.reason == SNUG_DEVICES_BUSY;
    if (is_grouped)
        snug_text_printf(out, "node(s) had too few %sdevices", is_busy ? "free " : "");
    else
        snug_text_printf(out, "needs %" PRId64 " device%s", why.need, why.need == 1 ? "" : "s");
    snug_text_printf(out, " of class %s for ", request->class_name);
    snug_request_format(out, request);
    if (request->is_fallback)
        snug_text_puts(out, ", the last of its alternatives");
    if (is_grouped) {
        for (size_t i = request->class_selector_count; i < request->selector_count; i++)
            snug_text_printf(out, " (selector `%.200s`)", request->selectors[i].expression);
        return;
    }
    if (why.have >= why.need)
        snug_text_printf(out,
                         ", and of the %" PRId64
                         " that %s, its other requests or shared counters leave too few",
                         why.have, is_busy ? "are unused" : "the node has");
    else if (is_busy)
        snug_text_printf(out, ", %" PRId64 " free", why.have);
    else if (why.have > 0)
        snug_text_printf(out, ", the node has only %" PRId64, why.have);
    else
        snug_text_puts(out, ", the node has none");
    if (!is_busy && why.have < why.need)
        mention_obstacle(request, node->machine->devices, out);
}

static void describe_links(const snug_cycle *cycle, const snug_node *node, snug_rejection why,
                           snug_wording wording, snug_text *out)
{
    const char *has = wording == SNUG_WORDING_GROUPED ? "node(s) had" : "has";
    if (why.reason != SNUG_LINKS_UNKNOWN) {
        snug_text_printf(out,
                         "%s no %" PRId64 " %sGPU%s that the pod's claims allow and that meet%s ",
                         has, why.need, why.reason == SNUG_GPUS_NOT_LINKED ? "free " : "",
                         why.need == 1 ? "" : "s", why.need == 1 ? "s" : "");
        snug_demand_format(out, cycle->incoming->pod.gpu.demand);
    } else if (why.have == UNCHECKED) {
        snug_text_printf(out,
                         "%s GPUs that may miss the demand, and kube-scheduler would pick among "
                         "them, since a claim is unchecked",
                         has);
    } else if (why.have == PARTITIONS) {
        snug_text_printf(out, "%s partitions of GPUs for the claim, which meet no demand", has);
    } else if ((cycle->incoming->pod.gpu.demand & SNUG_DEMAND_NIC) &&
               !snug_topology_has_nics(((const snug_machine_gpus *)why.subject)->topology)) {
        snug_text_printf(out, "%s " SNUG_NO_NICS_KNOWN, has);
    } else {
        snug_rule_gpu_hardware.describe(cycle, node, why, wording, out);
    }
}

static void describe(const snug_cycle *cycle, const snug_node *node, snug_rejection why,
                     snug_wording wording, snug_text *out)
{
    const bool is_grouped = wording == SNUG_WORDING_GROUPED;
    const char *has = is_grouped ? "node(s) had" : "has";
    if (why.reason == SNUG_GPUS_OFFERED_TWICE)
        snug_text_printf(
            out, "%s both a device plugin and a DRA driver for its GPUs (stop one of them)", has);
    else if (why.reason == SNUG_LINKS_UNKNOWN || why.reason == SNUG_LINKS_ABSENT ||
             why.reason == SNUG_GPUS_NOT_LINKED)
        describe_links(cycle, node, why, wording, out);
    else if (why.have == BY_CONSTRAINT)
        describe_constraint(why, is_grouped, out);
    else if (why.subject != NULL)
        describe_request(node, why, is_grouped, out);
    else
        snug_text_printf(out, "%s another pod on a device that is allocated to the pod's claim",
                         has);
}

const snug_rule snug_rule_devices = { .beyond_kube_scheduler = true,
                                      .prepare = prepare,
                                      .check = check,
                                      .note = note,
                                      .precheck = precheck,
                                      .group = group,
                                      .relief = relief,
                                      .generalise = generalise,
                                      .describe = describe };

/* A second rule, for answers that must not rest on a guess. It comes after all that is certain. */

static snug_result prepare_unchecked(snug_cycle *cycle, void **result)
{
    return cycle->view->refuses_unchecked ? prepare(cycle, result) : SNUG_OK;
}

static snug_rejection check_unchecked(const void *prepared, const snug_node *node)
{
    const struct state *state = prepared;
    const snug_device_verdict verdict = snug_devices_judge(state->claims, node, state->cycle->memo);
    const bool is_guess = verdict.outcome == SNUG_DEVICE_FOUND && verdict.doubt.cause != NULL;
    return is_guess ? (snug_rejection){ SNUG_CLAIM_UNCHECKED } : SNUG_NO_REJECTION;
}

static void describe_unchecked(const snug_cycle *cycle, const snug_node *node,
                               snug_rejection why SNUG_UNUSED, snug_wording wording, snug_text *out)
{
    if (wording == SNUG_WORDING_GROUPED) {
        snug_text_puts(out, "node(s) could not be judged for the pod's claims");
        return;
    }
    snug_text_puts(out, "cannot be judged: ");
    const snug_device_doubt doubt = snug_devices_judge(cycle->claims, node, cycle->memo).doubt;
    if (doubt.cause != NULL)
        snug_device_doubt_format(out, doubt);
}

const snug_rule snug_rule_unchecked_claims = { .beyond_kube_scheduler = true,
                                               .prepare = prepare_unchecked,
                                               .check = check_unchecked,
                                               .group = group,
                                               .describe = describe_unchecked };
