#include "scheduler/model/machine/agent_report.h"

#include "scheduler/codec/decode.h"
#include "scheduler/codec/encode.h"
#include "scheduler/codec/timestamp.h"
#include "scheduler/codec/wire.h"
#include "snug/agent/report.pb-c.h"

static const char *const modes[] = {
    [SNUG_AGENT_DISCOVER] = "discover",
    [SNUG_AGENT_OBSERVE] = "observe",
    [SNUG_AGENT_ENFORCE] = "enforce",
    [SNUG_AGENT_STOPPED] = "stopped",
};

const char *snug_agent_mode_name(snug_agent_mode mode)
{
    return modes[mode];
}

static snug_result read_gpus(const char *text, snug_gpu_mask within, snug_gpu_mask *gpus,
                             snug_error *error)
{
    if (snug_is_empty(text) || (snug_gpu_mask_parse(text, gpus) && (*gpus & ~within) == 0))
        return SNUG_OK;
    return SNUG_FAIL(error, SNUG_ERR_INVALID,
                     "the node has no GPUs \"%s\", or they are given twice", text);
}

static snug_result read_scores(snug_scope *scope, const Snug__Agent__Report *message,
                               unsigned gpu_count, snug_agent_report *report, snug_error *error)
{
    if (message->n_scores == 0 || gpu_count > SNUG_MOST_SCORED_GPUS)
        return SNUG_OK;
    SNUG_REQUIRE(message->n_scores == gpu_count * (gpu_count - 1) / 2, error, "scores",
                 "found %zu, expected one for each pair of %u GPUs", message->n_scores, gpu_count);
    snug_pair_scores scores = { 0 };
    const uint32_t *next = message->scores;
    for (unsigned a = 0; a < gpu_count; a++) {
        for (unsigned b = 0; b < a; b++, next++) {
            SNUG_REQUIRE(*next <= UINT16_MAX, error, "scores", "%u is too large", *next);
            scores.of[a][b] = scores.of[b][a] = (uint16_t)*next;
        }
    }
    scores.fingerprint = snug_table_hash(scores.of, sizeof scores.of);
    snug_symbol shared;
    SNUG_TRY(snug_intern_bytes(scope, &scores, sizeof scores, &shared));
    report->scores = (const void *)shared->text;
    return SNUG_OK;
}

static snug_result read_holdings(const Snug__Agent__Report *message, snug_gpu_mask all,
                                 snug_arena *arena, snug_agent_report *report, snug_error *error)
{
    snug_gpu_mask unheld = all;
    SNUG_NEW(arena, report->holdings, message->n_pods + message->n_shares);
    for (size_t i = 0; i < message->n_pods; i++) {
        snug_holding *holding = &report->holdings[report->holding_count++];
        SNUG_KEEP(holding->uid, snug_arena_strdup(arena, message->pods[i]->uid));
        SNUG_TRY_AT(read_gpus(message->pods[i]->gpus, unheld, &holding->gpus, error), error,
                    "pods[%zu].gpus", i);
        holding->enforced = message->pods[i]->enforced;
        unheld &= ~holding->gpus;
    }
    for (size_t i = 0; i < message->n_shares; i++) {
        snug_holding *holding = &report->holdings[report->holding_count++];
        *holding = (snug_holding){ .enforced = message->shares[i]->enforced, .is_share = true };
        SNUG_KEEP(holding->uid, snug_arena_strdup(arena, message->shares[i]->uid));
        SNUG_TRY_AT(read_gpus(message->shares[i]->gpus, all, &holding->gpus, error), error,
                    "shares[%zu].gpus", i);
    }
    return SNUG_OK;
}

static snug_result read_topology_manager(snug_scope *scope,
                                         const Snug__Agent__TopologyManager *message,
                                         snug_gpu_mask all, snug_agent_report *report,
                                         snug_error *error)
{
    SNUG_REQUIRE(message->n_numanodes > 0 && message->n_numanodes <= SNUG_MOST_NUMA_NODES, error,
                 "numaNodes", "found %zu, expected 1 to %d", message->n_numanodes,
                 SNUG_MOST_NUMA_NODES);
    snug_topology_manager manager = { .is_pod_scope = snug_equal(message->scope, "pod"),
                                      .prefers_closest = message->preferclosest,
                                      .aligns_memory = message->alignsmemory,
                                      .aligns_devices = message->alignsdevices,
                                      .has_hints = message->hints,
                                      .count = message->n_numanodes };
    if (!snug_numa_policy_parse(message->policy, &manager.policy))
        manager.policy = SNUG_POLICY_SINGLE_NUMA_NODE;
    for (size_t i = 0; i < manager.count; i++) {
        const Snug__Agent__NumaNode *node = message->numanodes[i];
        SNUG_TRY_AT(read_gpus(node->gpus, all, &manager.nodes[i].gpus, error), error,
                    "numaNodes[%zu].gpus", i);
        SNUG_REQUIRE(node->cpus <= UINT16_MAX && node->cpusforgpus <= node->cpus, error,
                     "numaNodes", "no NUMA node has %u of %u CPUs", node->cpusforgpus, node->cpus);
        manager.nodes[i].cpus = (int32_t)node->cpus;
        manager.nodes[i].free_cpus = (int32_t)node->cpusforgpus;
        all &= ~manager.nodes[i].gpus;
    }
    snug_symbol shared;
    SNUG_TRY(snug_intern_bytes(scope, &manager, sizeof manager, &shared));
    if (manager.policy != SNUG_POLICY_NONE)
        report->topology_manager = (const void *)shared->text;
    return SNUG_OK;
}

snug_result snug_agent_report_parse(snug_scope *scope, const char *text, unsigned gpu_count,
                                    snug_agent_report *report, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    const snug_doc *doc;
    const Snug__Agent__Report *message;
    SNUG_TRY(snug_doc_parse_json(snug_bytes_of(text), &scratch, &doc, error));
    SNUG_TRY(snug_decode(doc, &snug__agent__report__descriptor, NULL, &scratch, &message, error));
    *report = (snug_agent_report){ SNUG_AGENT_DISCOVER, .is_paused = message->paused };
    if (!snug_is_empty(message->agentpod))
        SNUG_KEEP(report->agent_pod, snug_arena_strdup(scope->arena, message->agentpod));
    for (snug_agent_mode mode = 0; mode < SNUG_COUNT(modes); mode++)
        if (snug_equal(message->mode, modes[mode]))
            report->mode = mode;
    const snug_gpu_mask all = snug_gpu_first(gpu_count);
    SNUG_TRY_AT(snug_timestamp_parse(message->expires, &report->expires, error), error, "expires");
    SNUG_TRY_AT(read_gpus(message->failed, all, &report->failed, error), error, "failed");
    SNUG_TRY_AT(read_gpus(message->mig, all, &report->mig, error), error, "mig");
    SNUG_TRY(read_scores(scope, message, gpu_count, report, error));
    if (message->topologymanager != NULL)
        SNUG_TRY_AT(read_topology_manager(scope, message->topologymanager, all, report, error),
                    error, "topologyManager");
    return read_holdings(message, all, scope->arena, report, error);
}

static char *write_gpus(snug_gpu_mask gpus, snug_arena *arena)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_gpu_mask_format(&text, gpus);
    return snug_text_take(&text, arena);
}

static snug_result write_holdings(const snug_agent_report *report, snug_arena *arena,
                                  Snug__Agent__Report *message)
{
    for (size_t i = 0; i < report->holding_count; i++) {
        Snug__Agent__Holding *pod;
        SNUG_KEEP(pod, snug_message_new(&snug__agent__holding__descriptor, arena));
        pod->uid = (char *)report->holdings[i].uid;
        SNUG_KEEP(pod->gpus, write_gpus(report->holdings[i].gpus, arena));
        pod->has_enforced = pod->enforced = report->holdings[i].enforced;
        if (report->holdings[i].is_share)
            SNUG_PUSH(arena, message->shares, message->n_shares, pod);
        else
            SNUG_PUSH(arena, message->pods, message->n_pods, pod);
    }
    return SNUG_OK;
}

static snug_result write_topology_manager(const snug_topology_manager *manager, snug_arena *arena,
                                          Snug__Agent__Report *report)
{
    Snug__Agent__TopologyManager *message;
    SNUG_KEEP(message, snug_message_new(&snug__agent__topology_manager__descriptor, arena));
    message->policy = (char *)snug_numa_policy_name(manager->policy);
    message->scope = manager->is_pod_scope ? "pod" : "container";
    message->has_preferclosest = message->preferclosest = manager->prefers_closest;
    message->has_alignsmemory = message->alignsmemory = manager->aligns_memory;
    message->has_alignsdevices = message->alignsdevices = manager->aligns_devices;
    message->has_hints = message->hints = manager->has_hints;
    for (size_t i = 0; i < manager->count; i++) {
        Snug__Agent__NumaNode *node;
        SNUG_KEEP(node, snug_message_new(&snug__agent__numa_node__descriptor, arena));
        SNUG_KEEP(node->gpus, write_gpus(manager->nodes[i].gpus, arena));
        node->has_cpus = node->has_cpusforgpus = manager->nodes[i].cpus > 0;
        node->cpus = (uint32_t)manager->nodes[i].cpus;
        node->cpusforgpus = (uint32_t)manager->nodes[i].free_cpus;
        SNUG_PUSH(arena, message->numanodes, message->n_numanodes, node);
    }
    report->topologymanager = message;
    return SNUG_OK;
}

snug_result snug_agent_report_format(snug_text *out, const snug_agent_report *report,
                                     unsigned gpu_count)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_SCOPED(snug_text_release) snug_text expires = { 0 };
    Snug__Agent__Report message = SNUG__AGENT__REPORT__INIT;
    message.mode = (char *)modes[report->mode];
    snug_timestamp_format(&expires, report->expires);
    SNUG_KEEP(message.expires, snug_text_take(&expires, &arena));
    if (report->failed != 0)
        SNUG_KEEP(message.failed, write_gpus(report->failed, &arena));
    if (report->mig != 0)
        SNUG_KEEP(message.mig, write_gpus(report->mig, &arena));
    const bool scored = report->scores != NULL && gpu_count <= SNUG_MOST_SCORED_GPUS;
    for (unsigned a = 0; scored && a < gpu_count; a++)
        for (unsigned b = 0; b < a; b++)
            SNUG_PUSH(&arena, message.scores, message.n_scores, report->scores->of[a][b]);
    SNUG_TRY(write_holdings(report, &arena, &message));
    message.has_paused = message.paused = report->is_paused;
    if (!snug_is_empty(report->agent_pod))
        message.agentpod = (char *)report->agent_pod;
    if (report->topology_manager != NULL)
        SNUG_TRY(write_topology_manager(report->topology_manager, &arena, &message));
    snug_json_message(out, &message.base, SNUG_JSON_COMPACT);
    return snug_text_result(out);
}

const snug_holding *snug_agent_report_holding(const snug_agent_report *report, const char *uid)
{
    for (size_t i = 0; report != NULL && i < report->holding_count; i++)
        if (snug_equal(report->holdings[i].uid, uid))
            return &report->holdings[i];
    return NULL;
}
