#include "server/service/claim_rivals.h"

#include "scheduler/model/cluster/node_table.h"
#include "scheduler/model/cluster/objects.h"
#include "server/service/claim_bind.h"
#include "server/service/tracked_gangs.h"
#include "server/system/clock.h"

enum {
    LONGEST_FIRST_ATTEMPT_SECONDS = 60 /* after that, the pod is taken to have no scheduler */
};

/* The place of the scheduler, or else the first unused one, or else the count. */
static size_t place_of(const snug_known_schedulers *known, snug_symbol scheduler)
{
    size_t at = 0;
    while (at < SNUG_COUNT(known->items) && known->items[at].name != NULL &&
           known->items[at].name != scheduler)
        at++;
    return at;
}

static bool has_managed_resource(const snug_pod *pod)
{
    return pod->gpu.resource != NULL && !pod->gpu.by_claim;
}

static void learn(snug_known_schedulers *known, const snug_pod *pod)
{
    const size_t at = place_of(known, pod->scheduler);
    if (at == SNUG_COUNT(known->items))
        return;
    known->items[at].name = pod->scheduler;
    known->items[at].sends_claims |= !has_managed_resource(pod);
}

void snug_learn_schedulers(snug_known_schedulers *known, const snug_node *node)
{
    for (size_t i = 0; i < node->assignments.count; i++)
        if (node->assignments.items[i]->grants != NULL && node->assignments.items[i]->stated != 0)
            learn(known, node->assignments.items[i]->pod);
}

bool snug_is_sent_to_snugd(const snug_known_schedulers *known, const snug_pod *pod)
{
    const size_t at = place_of(known, pod->scheduler);
    return at < SNUG_COUNT(known->items) && known->items[at].name != NULL &&
           (known->items[at].sends_claims || has_managed_resource(pod));
}

/* One look at the cluster, under its lock. */
struct look {
    const snug_cluster *cluster;
    snug_client_kind client;
    const snug_pod *pod;
    snug_node *node;
    snug_device_set booked;
    snug_known_schedulers known;
    bool knows_all; /* and not only the pod's own scheduler */
};

static bool begin(struct look *look, const snug_cluster *cluster, snug_claimant claimant)
{
    const snug_record *record = snug_ledger_find(cluster, claimant.uid);
    if (record == NULL || record->assignment == NULL)
        return false;
    *look = (struct look){ cluster, claimant.client, record->pod,
                           cluster->nodes[record->assignment->node] };
    if (look->node->devices == NULL)
        return false;
    snug_grants_mark(record->assignment->grants, look->node->machine->devices, &look->booked, true);
    learn(&look->known, record->pod);
    return true;
}

static bool is_being_placed(const snug_record *record)
{
    return record->assignment != NULL && (record->assignment->state == SNUG_ASSIGNMENT_RESERVED ||
                                          record->assignment->state == SNUG_ASSIGNMENT_BINDING);
}

static bool is_rival(struct look *look, const snug_record *record)
{
    const snug_pod *pod = record->pod;
    if (is_being_placed(record))
        return false;
    /* The plugin leaves other pods to its scheduler. */
    if (look->client != SNUG_CLIENT_EXTENDER && pod->gpu.resource == NULL && !pod->claims_gpus)
        return true;
    if (!look->knows_all && !snug_is_sent_to_snugd(&look->known, pod)) {
        for (size_t id = 0; id < look->cluster->node_count; id++)
            if (look->cluster->nodes[id] != NULL && look->cluster->nodes[id]->devices != NULL)
                snug_learn_schedulers(&look->known, look->cluster->nodes[id]);
        look->knows_all = true;
    }
    return !snug_is_sent_to_snugd(&look->known, pod);
}

static bool wants_booked_device(const struct look *look, snug_claims *claims)
{
    const snug_devices *devices = look->node->machine->devices;
    uint64_t takers = 0; /* the requests that have no devices yet, and would keep others off them */
    for (size_t i = 0; claims != NULL && i < claims->request_count; i++)
        takers |= (uint64_t)(!claims->requests[i].is_admin && !claims->requests[i].claim->is_fixed)
                  << i;
    for (size_t i = 0; takers != 0 && i < devices->count; i++) {
        if (!snug_device_set_has(&look->booked, i))
            continue;
        const snug_matches matches = snug_claims_match(claims, &devices->items[i]);
        if ((matches.may_serve | matches.unsure) & takers)
            return true;
    }
    return false;
}

/* Its scheduler knows no demand and no booking, and any unbound pod's claims may be cleared. */
static snug_result could_take_device(const struct look *look, const snug_record *rival, bool *could)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_pod_query query = { &arena };
    *could = false;
    const snug_result prepared =
        snug_pod_query_prepare_stored(&query, look->cluster, rival->pending);
    if (prepared != SNUG_OK) {
        *could = rival->pod->uses_dra;
        return prepared == SNUG_ERR_NO_MEMORY ? prepared : SNUG_OK;
    }
    if (!wants_booked_device(look, query.fit->cycle.claims))
        return SNUG_OK;
    snug_trial trial;
    SNUG_TRY(snug_trial_begin(query.fit, look->node, &trial));
    for (size_t i = trial.node->assignments.count; i-- > 0;)
        if (trial.node->assignments.items[i]->state != SNUG_ASSIGNMENT_BOUND)
            SNUG_TRY(snug_trial_remove(&trial, trial.node->assignments.items[i]));
    const snug_reason reason = snug_trial_check(&trial).reason;
    *could = reason == SNUG_BAD_DEMAND || reason == SNUG_LINKS_UNKNOWN ||
             reason == SNUG_LINKS_ABSENT || snug_trial_passes_kube_scheduler(&trial);
    return SNUG_OK;
}

static bool may_ask_for_devices(const snug_record *record)
{
    return record->pending != NULL && !record->pod->terminating &&
           (record->pod->uses_dra || record->pod->request.count > SNUG_FIXED_SLOTS);
}

static bool is_on_first_attempt(const snug_record *record)
{
    const Snug__K8s__PodStatus *status = snug_pod_status(record->pending);
    return snug_condition(status->conditions, status->n_conditions, "PodScheduled") == NULL &&
           snug_wall_seconds() - record->pod->renewed < LONGEST_FIRST_ATTEMPT_SECONDS;
}

snug_result snug_find_pending_rival(snug_claimant claimant, snug_rival_query query,
                                    snug_arena *arena, const char **name)
{
    *name = NULL;
    SNUG_READ_LOCK(claimant.service, cluster);
    struct look look;
    if (!begin(&look, cluster, claimant))
        return SNUG_OK;
    for (const snug_record *record = cluster->records; record != NULL && *name == NULL;
         record = record->next) {
        bool could = false;
        if (may_ask_for_devices(record) && record->version >= query.after_version &&
            !(query.of_other_schedulers && record->pod->scheduler == look.pod->scheduler) &&
            (!query.on_first_attempt || is_on_first_attempt(record)) && is_rival(&look, record))
            SNUG_TRY(could_take_device(&look, record, &could));
        if (could)
            SNUG_KEEP(*name, snug_arena_printf(arena, "%s/%s", record->pod->namespace_name->text,
                                               record->pod->name));
    }
    return SNUG_OK;
}

static bool is_among(const snug_pod_claims *own, const Snug__K8s__ResourceClaim *claim)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&claim->base);
    for (size_t i = 0; i < own->count; i++)
        if (snug_equal(own->items[i].stored.name, meta->name) &&
            snug_equal(own->items[i].stored.namespace_name, snug_namespace_of(meta)))
            return true;
    return false;
}

static snug_overlap overlap_with(struct look *look, const Snug__K8s__ResourceClaim *claim)
{
    const snug_device_set named =
        snug_allocation_devices(snug_allocation_of(claim), look->node->machine->devices);
    uint64_t common = 0;
    for (size_t i = 0; i < SNUG_COUNT(named.words); i++)
        common |= named.words[i] & look->booked.words[i];
    if (common == 0)
        return SNUG_OVERLAP_NONE;
    for (size_t i = 0; i < claim->status->n_reservedfor; i++) {
        const snug_record *user =
            snug_ledger_find(look->cluster, claim->status->reservedfor[i]->uid);
        if (user == NULL || user->pending == NULL || is_rival(look, user))
            return SNUG_OVERLAP_RIVAL;
    }
    return SNUG_OVERLAP_PENDING;
}

/* A gang's member that has arrived has also cleared what it does not keep. */
static bool is_on_its_way(snug_service *service, const snug_assignment *assignment)
{
    if (assignment->state != SNUG_ASSIGNMENT_RESERVED || assignment->grants == NULL)
        return false;
    SNUG_GANGS_LOCK(service, gangs);
    const snug_tracked_member *member = snug_find_member(gangs, assignment->pod->key);
    return member == NULL || member->step < SNUG_STEP_ARRIVED;
}

snug_overlap snug_find_overlap(snug_claimant claimant, const snug_pod_claims *own)
{
    SNUG_READ_LOCK(claimant.service, cluster);
    struct look look;
    snug_overlap worst = SNUG_OVERLAP_NONE;
    if (!begin(&look, cluster, claimant))
        return worst;
    for (size_t i = 0; i < look.node->assignments.count; i++)
        if (is_on_its_way(claimant.service, look.node->assignments.items[i]))
            worst = SNUG_OVERLAP_POSSIBLE;
    for (const snug_object *object = *snug_node_table_dra_objects(look.node); object != NULL;
         object = object->next_on_node) {
        const ProtobufCMessage *message = object->message;
        if (message->descriptor != &snug__k8s__resource_claim__descriptor ||
            is_among(own, object->message))
            continue;
        const snug_overlap each = overlap_with(&look, object->message);
        worst = each > worst ? each : worst;
    }
    return worst;
}
