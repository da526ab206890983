/* What pending pods with resource claims need between a scheduler's calls. */
#include "scheduler/model/cluster/objects.h"
#include "server/service/claim_bind.h"
#include "server/service/claim_rivals.h"
#include "server/service/gangs.h"
#include "server/service/reconcile.h"
#include "server/service/upkeep.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    SEARCH_EVERY_MS = 500,
    MOST_REQUESTS_A_SEARCH = 16,
    RENEW_REQUEST_MS = 10000,
};

/* Releasing allocations */

void snug_release_claims_soon(snug_service *service, const char *uid)
{
    SNUG_READ_LOCK(service, cluster);
    const snug_record *record = snug_ledger_find(cluster, uid);
    if (record == NULL || !record->pod->uses_dra || !snug_follows_claims(service))
        return;
    SNUG_TRACKED_LOCK(service, pods);
    snug_tracked_pod *pod;
    if (snug_tracked_renew(pods, uid, &pod) == SNUG_OK)
        pod->claims.bind_has_failed = true;
}

static bool has_failed(const snug_tracked_pod *pod, int64_t now SNUG_UNUSED)
{
    return pod->wake.filter != NULL || pod->claims.bind_has_failed;
}

/* The version of a claim that is allocated and has no consumer, or else 0. */
static int64_t unused_version(const snug_cluster *cluster, snug_stored_claim name)
{
    const Snug__K8s__ResourceClaim *claim =
        snug_objects_message(cluster, SNUG_KIND_RESOURCE_CLAIM, name.namespace_name, name.name);
    int64_t version;
    const bool is_unused = snug_allocation_of(claim) != NULL && claim->status->n_reservedfor == 0 &&
                           snug_parse_integer(snug_meta(&claim->base)->resourceversion, &version);
    return is_unused ? version : 0;
}

/* Those of the pod's unused claims that have changed since they were last looked at. */
static snug_result find_unused(snug_service *service, const char *uid, snug_arena *arena,
                               snug_pod_claims *unused)
{
    *unused = (snug_pod_claims){ 0 };
    SNUG_READ_LOCK(service, cluster);
    const snug_record *record = snug_ledger_find(cluster, uid);
    if (record == NULL || record->pending == NULL || !record->pod->uses_dra ||
        (record->assignment != NULL && record->assignment->state >= SNUG_ASSIGNMENT_BINDING))
        return SNUG_OK;
    snug_pod_claims all;
    SNUG_TRY(snug_list_pod_claims(record->pending, arena, &all));
    SNUG_TRACKED_LOCK(service, pods);
    const snug_tracked_pod *pod = snug_tracked_find(pods, uid);
    for (size_t i = 0; pod != NULL && i < all.count; i++) {
        all.items[i].stored.version = unused_version(cluster, all.items[i].stored);
        if (all.items[i].stored.version > pod->claims.released_up_to)
            SNUG_PUSH(arena, unused->items, unused->count, all.items[i]);
    }
    return SNUG_OK;
}

/* No pod is bound with a claim that is not reserved for it, so this needs no term and no fence. */
static snug_result release_claim(snug_service *service, snug_stored_claim claim, snug_arena *arena)
{
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_get_claim(service->kube, &claim, arena, &reply));
    if (snug_kube_succeeded(&reply) && snug_is_schedulers_allocation(claim.doc) &&
        snug_doc_find(claim.doc, "status.reservedFor") == NULL)
        SNUG_TRY(snug_kube_clear_claim(service->kube, &claim, arena, &reply));
    if (snug_kube_succeeded(&reply) || reply.status == 404 || reply.status == 409)
        return SNUG_OK;
    SNUG_LOG(WARNING, "claim not released", { "namespace", claim.namespace_name },
             { "claim", claim.name }, { "error", reply.problem });
    return SNUG_ERR_UNAVAILABLE;
}

static snug_result release_claims_of(snug_service *service, const char *uid)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_pod_claims unused;
    SNUG_TRY(find_unused(service, uid, &arena, &unused));
    for (size_t i = 0; i < unused.count; i++)
        SNUG_TRY(release_claim(service, unused.items[i].stored, &arena));
    SNUG_TRACKED_LOCK(service, pods);
    snug_tracked_pod *pod = snug_tracked_find(pods, uid);
    for (size_t i = 0; pod != NULL && i < unused.count; i++)
        if (pod->claims.released_up_to < unused.items[i].stored.version)
            pod->claims.released_up_to = unused.items[i].stored.version;
    return SNUG_OK;
}

static snug_result release_allocations(snug_service *service)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_pod_keys uids;
    SNUG_TRY(snug_tracked_select(&service->tracked, has_failed, &arena, &uids));
    snug_result result = SNUG_OK;
    for (size_t i = 0; i < uids.count; i++)
        if (release_claims_of(service, uids.items[i]) != SNUG_OK)
            result = SNUG_ERR_UNAVAILABLE;
    return result;
}

/* Requesting evictions */

struct search {
    snug_service *service;
    const snug_cluster *cluster;
    snug_arena arena;
    snug_asked_nodes nodes; /* those with devices */
    int32_t lowest_priority;
    snug_known_schedulers schedulers;
};

static void release(struct search *search)
{
    snug_arena_release(&search->arena);
}

static snug_result survey_node(struct search *search, const snug_node *node)
{
    SNUG_PUSH(&search->arena, search->nodes.names, search->nodes.count,
              (char *)node->machine->name->text);
    for (size_t i = 0; i < node->assignments.count; i++) {
        const snug_assignment *holder = node->assignments.items[i];
        if (holder->grants != NULL && holder->pod->priority < search->lowest_priority)
            search->lowest_priority = holder->pod->priority;
    }
    snug_learn_schedulers(&search->schedulers, node);
    return SNUG_OK;
}

/* snugd must not evict for a pod whose scheduler would not ask it where the pod goes. */
static bool is_snugs_to_place(struct search *search, const snug_pod *pod)
{
    const char *known = search->service->scheduler_name;
    return (known != NULL && snug_equal(pod->scheduler->text, known)) ||
           snug_is_sent_to_snugd(&search->schedulers, pod);
}

static bool may_preempt(struct search *search, const snug_record *record)
{
    const snug_pod *pod = record->pod;
    if (record->pending == NULL || pod->terminating || pod->priority <= search->lowest_priority ||
        (pod->gpu.resource == NULL && !pod->claims_gpus) || !is_snugs_to_place(search, pod))
        return false;
    const Snug__K8s__PodStatus *status = snug_pod_status(record->pending);
    const Snug__K8s__Condition *scheduled =
        snug_condition(status->conditions, status->n_conditions, "PodScheduled");
    return scheduled != NULL && snug_equal(scheduled->reason, "Unschedulable");
}

static snug_result take_turn(snug_service *service, const char *uid, bool *is_due)
{
    const int64_t now = snug_monotonic_ms();
    SNUG_TRACKED_LOCK(service, pods);
    snug_tracked_pod *pod = snug_tracked_find(pods, uid);
    *is_due = pod == NULL || now >= pod->claims.next_request;
    if (!*is_due)
        return SNUG_OK;
    SNUG_TRY(snug_tracked_renew(pods, uid, &pod));
    pod->claims.next_request = now + RENEW_REQUEST_MS;
    return SNUG_OK;
}

/* No scheduler has said that devices alone are in the way, so snug must have judged every rule. */
static snug_result request_eviction(const struct search *search, const snug_record *record)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_pod_query query = { &arena, .pod = (Snug__K8s__Pod *)record->pending };
    snug_error unused = { 0 };
    SNUG_TRY(snug_pod_query_prepare(&query, search->cluster, search->nodes, &unused));
    if (query.fit->cycle.claims == NULL)
        return SNUG_OK;
    snug_member_answer member = { 0 };
    if (record->pod->gang != NULL)
        SNUG_TRY(snug_preempt_for_member(search->service, &query, &member));
    if (member.gang != NULL)
        return SNUG_OK;
    snug_bitset fitting;
    SNUG_TRY(snug_view_all(&query.view, &fitting));
    SNUG_TRY(snug_fit_narrow(query.fit, &fitting, NULL));
    SNUG_TRACKED_LOCK(search->service, pods);
    snug_tracked_pod *pod = snug_tracked_find(pods, record->key);
    if (pod == NULL || query.fit->cycle.unchecked.count > 0 || snug_bitset_count(&fitting) > 0)
        return SNUG_OK;
    return snug_tracked_request_eviction(pod, search->nodes.names, search->nodes.count);
}

static snug_result request_evictions(snug_service *service)
{
    SNUG_READ_LOCK(service, cluster);
    SNUG_SCOPED(release) struct search search = { service, cluster, .lowest_priority = INT32_MAX };
    for (size_t id = 0; id < cluster->node_count; id++)
        if (cluster->nodes[id] != NULL && cluster->nodes[id]->devices != NULL)
            SNUG_TRY(survey_node(&search, cluster->nodes[id]));
    unsigned requests = 0;
    for (const snug_record *record = cluster->records;
         record != NULL && requests < MOST_REQUESTS_A_SEARCH; record = record->next) {
        bool is_due = false;
        if (may_preempt(&search, record))
            SNUG_TRY(take_turn(service, record->key, &is_due));
        requests += is_due;
        /* A pod that cannot be judged must not hold up the others. */
        SNUG_ENSURE(!is_due || request_eviction(&search, record) != SNUG_ERR_NO_MEMORY,
                    SNUG_ERR_NO_MEMORY);
    }
    return SNUG_OK;
}

static bool has_claims(snug_service *service)
{
    SNUG_READ_LOCK(service, cluster);
    return snug_table_count(&cluster->tables[SNUG_KIND_RESOURCE_CLAIM]) > 0;
}

void snug_claim_upkeep_tick(snug_claim_upkeep *upkeep)
{
    snug_service *service = upkeep->service;
    if (!has_claims(service))
        return;
    if (snug_monotonic_ms() >= upkeep->next_release && release_allocations(service) != SNUG_OK)
        upkeep->next_release = snug_monotonic_ms() + SNUG_API_RETRY_MS;
    const int64_t began = snug_monotonic_ms();
    if (service->evict_rate == 0 || began < upkeep->next_search)
        return;
    if (request_evictions(service) != SNUG_OK)
        SNUG_LOG(ERROR, "eviction attempts held up", { "error", "out of memory" });
    /* It visits every pod, so it takes at most a hundredth of one core. */
    upkeep->next_search = began + SEARCH_EVERY_MS + 100 * (snug_monotonic_ms() - began);
}
