/* Keeps the node's annotations current. */
#include "scheduler/codec/encode.h"
#include "scheduler/model/k8s/message.h"
#include "scheduler/model/k8s/names.h"
#include "scheduler/model/machine/machine.h"
#include "server/agent/agent.h"
#include "server/agent/kubelet.h"
#include "server/kube/client.h"
#include "server/kube/list.h"
#include "server/system/clock.h"

enum {
    TICK_MS = 50,
    TIMEOUT_MS = 3000,
    /* The kubelet has no watch, and a failed write is worth repeating. */
    POLL_MS = 2000,
    /* A kubelet that restarts hands out GPUs in the same way afterwards. */
    KUBELET_GRACE_MS = 60000,
};

static void note_labels(snug_agent *agent, const Snug__K8s__ObjectMeta *meta)
{
    const char *validator = snug_meta_label(meta, "nvidia.com/gpu.deploy.operator-validator");
    agent->is_sliced = snug_is_labelled_as_sliced(meta);
    agent->has_operator = validator != NULL && !snug_equal(validator, "false");
}

/* Gives the metadata of the agent's own Node after the request, and notes its labels. */
static snug_result call_node(snug_agent *agent, const char *verb, snug_kube_request request,
                             snug_arena *arena, const Snug__K8s__ObjectMeta **meta,
                             snug_error *error)
{
    const snug_kube_resource nodes = { "/api/v1/nodes", NULL, &snug__k8s__node__descriptor };
    SNUG_SCOPED(snug_text_release) snug_text path = { 0 };
    snug_text_printf(&path, "%s/", nodes.path);
    snug_url_escape(&path, agent->config->node);
    SNUG_TRY(snug_text_result(&path));
    request.path = path.data;
    request.timeout_ms = TIMEOUT_MS;
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_call(agent->kube, &request, arena, &reply));
    if (!snug_kube_succeeded(&reply))
        return snug_resource_failure(&nodes, verb, &reply, error);
    const Snug__K8s__Node *node;
    SNUG_TRY(snug_kube_decode(&reply, nodes.descriptor, arena, &node, error));
    *meta = snug_meta(&node->base);
    note_labels(agent, *meta);
    return SNUG_OK;
}

/* In one write, so that a report is never read against another matrix than its own. */
static snug_result annotate(snug_agent *agent, const char *printout, const char *report,
                            snug_arena *arena, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text patch = { 0 };
    snug_json_member(&patch,
                     "{\"metadata\":{\"annotations\":{\"" SNUG_ANNOTATION_TOPOLOGY "\":", printout);
    snug_json_member(&patch, ",\"" SNUG_ANNOTATION_AGENT "\":", report);
    snug_text_puts(&patch, "}}}");
    SNUG_TRY(snug_text_result(&patch));
    const Snug__K8s__ObjectMeta *unused;
    return call_node(agent, "patch", snug_merge_patch(&patch), arena, &unused, error);
}

struct reporter {
    snug_agent *agent;
    snug_task_health kubelet, api_server;
    bool has_read_node;
    int64_t observes_until;

    snug_arena arena; /* of the holdings */
    snug_agent_report report;

    snug_text published; /* the printout and the report, less its expiry */
    int64_t renew_at;
};

static void keep(struct reporter *reporter, snug_arena *arena, const snug_agent_report *report)
{
    const snug_arena old = reporter->arena;
    reporter->arena = *arena;
    *arena = old;
    reporter->report.holdings = report->holdings;
    reporter->report.holding_count = report->holding_count;
}

/* An earlier agent's report says which GPUs it handed out, and nothing else remembers that. */
static snug_result read_node(struct reporter *reporter, snug_error *error)
{
    snug_agent *agent = reporter->agent;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const Snug__K8s__ObjectMeta *meta = NULL;
    SNUG_TRY(call_node(agent, "get", (snug_kube_request){ "GET" }, &arena, &meta, error));
    reporter->has_read_node = true;
    const char *text = snug_meta_annotation(meta, SNUG_ANNOTATION_AGENT);
    const snug_table no_symbols = { 0 };
    snug_scope scope = snug_scope_borrowing(&no_symbols, &arena);
    snug_agent_report earlier;
    if (text != NULL && agent->config->mode != SNUG_AGENT_DISCOVER &&
        snug_agent_report_parse(&scope, text, SNUG_MAX_GPUS, &earlier, error) == SNUG_OK)
        keep(reporter, &arena, &earlier);
    return SNUG_OK;
}

static snug_result observe(struct reporter *reporter, const snug_inventory *inventory,
                           snug_arena *scratch, snug_error *error)
{
    snug_agent *agent = reporter->agent;
    const bool knows_pods = agent->pod_cache.is_synced;
    snug_gpu_pods pods;
    const V1__ListResponse *listing = NULL;
    const V1__AllocatableResponse *offer = NULL;
    snug_error unused;
    const char *root = agent->config->kubelet_root;
    SNUG_TRY(snug_pod_cache_copy(&agent->pod_cache, scratch, &pods));
    const snug_result listed = snug_kubelet_list(root, scratch, &listing, error);
    if (listed != SNUG_OK || snug_kubelet_allocatable(root, scratch, &offer, &unused) != SNUG_OK)
        offer = NULL;
    snug_alignment_update(&agent->alignment, agent->config, inventory, offer, listing);
    SNUG_TRY(listed);
    if (!knows_pods)
        return SNUG_OK;
    snug_gpu_pods_match(pods, listing, inventory);
    pthread_mutex_lock(&agent->lock);
    const snug_allocations allocations = agent->allocations;
    pthread_mutex_unlock(&agent->lock);

    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_agent_report found;
    SNUG_TRY(snug_holdings_find(pods, &allocations, &reporter->report, &arena, &found));
    keep(reporter, &arena, &found);
    const bool is_whole = inventory->mig != snug_gpu_first(inventory->topology.count) &&
                          !snug_shows_foreign_gpus(listing, offer, inventory);
    reporter->observes_until = is_whole ? snug_monotonic_ms() + KUBELET_GRACE_MS : 0;
    return SNUG_OK;
}

/* What the agent is doing, which can be less than it was told to. */
static snug_agent_mode mode_now(const struct reporter *reporter, snug_plugin_state plugin)
{
    if (plugin != SNUG_PLUGIN_ABSENT)
        return SNUG_AGENT_ENFORCE;
    const bool observes = reporter->agent->config->mode == SNUG_AGENT_OBSERVE &&
                          snug_monotonic_ms() < reporter->observes_until;
    return observes ? SNUG_AGENT_OBSERVE : SNUG_AGENT_DISCOVER;
}

static snug_result publish(struct reporter *reporter, const snug_inventory *inventory,
                           snug_agent_mode mode, bool is_paused, snug_arena *scratch,
                           snug_error *error)
{
    snug_agent *agent = reporter->agent;
    const unsigned count = inventory->topology.count;
    snug_agent_report report = { mode,
                                 .failed = inventory->failed,
                                 .scores = mode == SNUG_AGENT_OBSERVE ? &inventory->scores : NULL,
                                 .mig = inventory->mig,
                                 .is_paused = is_paused && mode == SNUG_AGENT_ENFORCE,
                                 .agent_pod = agent->config->pod_uid };
    snug_topology_manager manager;
    if (snug_alignment_manager(&agent->alignment, &manager))
        report.topology_manager = &manager;
    SNUG_NEW(scratch, report.holdings, reporter->report.holding_count);
    /* An earlier agent may have seen more GPUs. */
    for (size_t i = 0; i < reporter->report.holding_count; i++)
        if ((reporter->report.holdings[i].gpus & ~snug_gpu_first(count)) == 0)
            report.holdings[report.holding_count++] = reporter->report.holdings[i];

    SNUG_SCOPED(snug_text_release) snug_text content = { 0 };
    snug_text_puts(&content, inventory->printout);
    SNUG_TRY(snug_agent_report_format(&content, &report, count));
    if (snug_monotonic_ms() < reporter->renew_at &&
        snug_equal(content.data, snug_text_bytes(&reporter->published).data))
        return SNUG_OK;

    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    report.expires = snug_wall_seconds() + agent->config->lease;
    SNUG_TRY(snug_agent_report_format(&text, &report, count));
    /* A write that seems to fail may have landed. */
    reporter->renew_at = 0;
    SNUG_TRY(annotate(agent, inventory->printout, text.data, scratch, error));
    SNUG_LOG(DEBUG, "published", { "report", text.data });
    reporter->renew_at = snug_monotonic_ms() + (int64_t)agent->config->lease * 1000 / 3;
    snug_text_release(&reporter->published);
    reporter->published = content;
    content = (snug_text){ 0 };
    return SNUG_OK;
}

static snug_result take_turn(struct reporter *reporter, bool is_stopping, snug_error *error)
{
    snug_agent *agent = reporter->agent;
    if (!reporter->has_read_node && !is_stopping)
        SNUG_TRY(read_node(reporter, error));
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    const snug_inventory *inventory;
    SNUG_TRY(snug_agent_inventory(agent, &scratch, &inventory));
    if (inventory->topology.count == 0 || (is_stopping && reporter->published.length == 0))
        return SNUG_OK;
    /* Read first, so that pods are let in only by a report that has a new kubelet's policy. */
    const snug_plugin_state plugin = agent->plugin;
    if (agent->config->mode != SNUG_AGENT_DISCOVER && snug_inventory_identified(inventory) != 0)
        snug_task_health_update(&reporter->kubelet, observe(reporter, inventory, &scratch, error),
                                error);
    return publish(reporter, inventory,
                   is_stopping ? SNUG_AGENT_STOPPED : mode_now(reporter, plugin),
                   plugin == SNUG_PLUGIN_PAUSED, &scratch, error);
}

void snug_keep_reporting(void *argument)
{
    snug_agent *agent = argument;
    struct reporter reporter = { agent,
                                 { "asking the kubelet for its pods" },
                                 { "annotating the node" } };
    snug_error error = { 0 };
    unsigned changes = 0;
    int64_t poll_at = 0;
    do {
        const int64_t now = snug_monotonic_ms();
        const bool is_due = now >= poll_at || (reporter.renew_at != 0 && now >= reporter.renew_at);
        if (!is_due && changes == agent->changes + agent->pod_cache.changes)
            continue;
        changes = agent->changes + agent->pod_cache.changes;
        const bool is_stopping = agent->is_stopping;
        snug_task_health_update(&reporter.api_server, take_turn(&reporter, is_stopping, &error),
                                &error);
        agent->has_said_stopped = is_stopping;
        agent->has_checked_labels = true;
        poll_at = snug_monotonic_ms() + POLL_MS;
    } while (snug_agent_pause(agent, TICK_MS));
    snug_task_health_update(&reporter.api_server, take_turn(&reporter, true, &error), &error);
    snug_arena_release(&reporter.arena);
    snug_text_release(&reporter.published);
}
