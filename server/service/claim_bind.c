#include "server/service/claim_bind.h"

#include "scheduler/model/cluster/node_table.h"
#include "server/kube/watch.h"
#include "server/service/claim_rivals.h"
#include "server/system/clock.h"

#define SCHEDULERS_FINALIZER "resource.kubernetes.io/delete-protection"
#define TAKEN "another claim has been allocated one of the pod's devices"

enum {
    POLL_MS = 2,
    LONGEST_LAG_MS = 3000, /* after that, a list is quicker than the watch */
    RIVAL_POLL_MS = 50,
    SCHEDULERS_LAG_MS = 25,    /* until a scheduling cycle that missed a write has called snugd */
    LONGEST_ARRIVAL_MS = 1000, /* from there until its allocation is written */
    LONGEST_OVERLAP_MS = 3000, /* and until its bind has cleared that */
    LONGEST_RIVAL_WAIT_MS = 2000,
    MOST_WRITES = 3,
};

struct claim {
    const char *entry;
    snug_stored_claim stored;
    const snug_doc *allocated; /* the version that kube-scheduler wrote */
    snug_device_name *devices; /* to put in place of its results, or NULL if they stay */
};

struct snug_claim_changes {
    struct claim *claims;
    size_t count;
};

struct settling {
    snug_claim_bind *bind;
    snug_assignment_state state; /* of the pod's assignment */
    snug_pod_claims named;
    struct claim *claims;
    size_t count;
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_CLAIM(claim, of) \
    for (struct claim *claim = (of)->claims; claim < (of)->claims + (of)->count; claim++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Steps end with SNUG_ERR_UNAVAILABLE once the bind has its problem. */
static snug_result stop(struct settling *settling, const struct claim *claim, const char *why)
{
    snug_claim_bind *bind = settling->bind;
    SNUG_KEEP(bind->problem,
              claim ? snug_arena_printf(bind->arena, "claim %s: %s", claim->stored.name, why)
                    : why);
    return SNUG_ERR_UNAVAILABLE;
}

bool snug_follows_claims(const snug_service *service)
{
    const snug_watch_handle *watch = &service->claims.watch;
    return watch->position != NULL && watch->position(watch->context) != 0;
}

static void distrust_up_to(snug_service *service, int64_t version)
{
    int_least64_t known = atomic_load(&service->claims.distrusted);
    while (known < version &&
           !atomic_compare_exchange_weak(&service->claims.distrusted, &known, version))
        continue;
}

bool snug_distrust_earlier_claims(snug_service *service, snug_term term)
{
    if (atomic_load(&service->claims.term) == term || !snug_follows_claims(service))
        return true;
    int64_t version;
    snug_error unused = { 0 };
    if (snug_kube_current_version(service->kube, snug_kinds[SNUG_KIND_RESOURCE_CLAIM].path,
                                  &version, &unused) != SNUG_OK)
        return false;
    distrust_up_to(service, version);
    atomic_store(&service->claims.term, term);
    return true;
}

static snug_result add_claim(const Snug__K8s__Pod *pod, const char *entry, const char *name,
                             snug_arena *arena, snug_pod_claims *claims)
{
    if (snug_is_empty(name))
        return SNUG_OK;
    struct snug_pod_claim claim = { 0 };
    SNUG_KEEP(claim.entry, snug_arena_strdup(arena, entry));
    SNUG_KEEP(claim.stored.name, snug_arena_strdup(arena, name));
    SNUG_KEEP(claim.stored.namespace_name,
              snug_arena_strdup(arena, snug_namespace_of(snug_meta(&pod->base))));
    SNUG_PUSH(arena, claims->items, claims->count, claim);
    return SNUG_OK;
}

snug_result snug_list_pod_claims(const Snug__K8s__Pod *pod, snug_arena *arena,
                                 snug_pod_claims *claims)
{
    const Snug__K8s__PodSpec *spec = snug_pod_spec(pod);
    const Snug__K8s__PodStatus *status = snug_pod_status(pod);
    *claims = (snug_pod_claims){ 0 };
    for (size_t i = 0; i < spec->n_resourceclaims; i++)
        SNUG_TRY(add_claim(pod, spec->resourceclaims[i]->name,
                           spec->resourceclaims[i]->resourceclaimname, arena, claims));
    for (size_t i = 0; i < status->n_resourceclaimstatuses; i++)
        SNUG_TRY(add_claim(pod, status->resourceclaimstatuses[i]->name,
                           status->resourceclaimstatuses[i]->resourceclaimname, arena, claims));
    if (status->extendedresourceclaimstatus == NULL)
        return SNUG_OK;
    return add_claim(pod, "", status->extendedresourceclaimstatus->resourceclaimname, arena,
                     claims);
}

bool snug_is_schedulers_allocation(const snug_doc *claim)
{
    SNUG_EACH_CHILD (finalizer, snug_doc_find(claim, "metadata.finalizers"))
        if (finalizer->text != NULL && snug_equal(finalizer->text, SCHEDULERS_FINALIZER))
            return snug_doc_find(claim, "status.allocation") != NULL;
    return false;
}

/* A consumer that is no pod, such as a PodGroup, may stand for this one. */
static bool is_reserved_for(const snug_doc *claim, const Snug__K8s__Pod *pod)
{
    SNUG_EACH_CHILD (consumer, snug_doc_find(claim, "status.reservedFor"))
        if (snug_equal(snug_doc_text(consumer, "uid"), snug_meta(&pod->base)->uid) ||
            !snug_equal(snug_doc_text(consumer, "resource"), "pods"))
            return true;
    return false;
}

/* Whether this bind cleared the claim ahead, and nobody has written to it since. */
static bool recall_cleared(const struct snug_claim_changes *cleared, struct claim *claim)
{
    for (size_t i = 0; cleared != NULL && i < cleared->count; i++) {
        const struct claim *earlier = &cleared->claims[i];
        if (earlier->devices != NULL && snug_equal(earlier->stored.name, claim->stored.name) &&
            earlier->stored.version == claim->stored.version) {
            *claim = *earlier;
            return true;
        }
    }
    return false;
}

static snug_result read_claims(struct settling *settling)
{
    snug_claim_bind *bind = settling->bind;
    snug_service *service = bind->service;
    if (!snug_distrust_earlier_claims(service, bind->term))
        return stop(settling, NULL, "snugd could not list the resource claims");
    SNUG_TRY(snug_list_pod_claims(bind->pod, bind->arena, &settling->named));
    const snug_pod_claims named = settling->named;
    SNUG_NEW(bind->arena, settling->claims, named.count);
    for (size_t i = 0; i < named.count; i++) {
        struct claim claim = { named.items[i].entry, named.items[i].stored };
        snug_kube_reply reply;
        SNUG_TRY(snug_kube_get_claim(service->kube, &claim.stored, bind->arena, &reply));
        /* That of an earlier attempt, on another node, stays in the pod's status. */
        if (reply.status == 404 && snug_is_empty(claim.entry))
            continue;
        if (!snug_kube_succeeded(&reply))
            return stop(settling, &claim, reply.problem);
        claim.allocated = claim.stored.doc;
        const bool is_cleared = recall_cleared(bind->cleared, &claim);
        if (!is_reserved_for(claim.allocated, bind->pod))
            return stop(settling, &claim, "the scheduler has not allocated it for the pod");
        if (!is_cleared && claim.stored.version <= atomic_load(&service->claims.distrusted))
            return stop(settling, &claim, "an earlier write may yet change it; allocate it again");
        settling->claims[settling->count++] = claim;
    }
    return SNUG_OK;
}

static snug_result await_watch(struct settling *settling)
{
    const snug_watch_handle *watch = &settling->bind->service->claims.watch;
    int64_t patient_until = snug_monotonic_ms() + LONGEST_LAG_MS;
    EACH_CLAIM(claim, settling)
    {
        for (; watch->position(watch->context) < claim->stored.version; snug_sleep_ms(POLL_MS)) {
            const int64_t now = snug_monotonic_ms();
            if (now > settling->bind->deadline)
                return stop(settling, claim, "timed out waiting for snugd's watch to show it");
            if (now > patient_until) {
                watch->list_again(watch->context);
                patient_until = now + LONGEST_LAG_MS;
            }
        }
    }
    return SNUG_OK;
}

/* Books the pod's devices afresh. With `keeps`, they are those that its claims name. */
static snug_result book(struct settling *settling, bool keeps)
{
    snug_claim_bind *bind = settling->bind;
    SNUG_WRITE_LOCK(bind->service, cluster);
    const snug_record *record = snug_ledger_find(cluster, snug_meta(&bind->pod->base)->uid);
    const snug_assignment *held = record ? record->assignment : NULL;
    if (held == NULL || held->state != settling->state ||
        !snug_equal(snug_node_table_name(cluster, held->node), bind->node))
        return stop(settling, NULL, "the pod is no longer pending on that node");
    const snug_booking booking = { bind->node, held->state, .due = held->due };
    snug_call_policy policy = bind->policy;
    policy.keeps_allocations = keeps;
    snug_error error = { 0 };
    const snug_result result =
        snug_assume_pod(cluster, policy, bind->pod, booking, bind->arena, &bind->assumed, &error);
    if (result != SNUG_OK)
        return stop(settling, NULL,
                    snug_arena_strdup(bind->arena,
                                      snug_error_format(result, &error, &(snug_error_text){ 0 })));
    return bind->assumed.rejection ? stop(settling, NULL, bind->assumed.rejection) : SNUG_OK;
}

static bool is_exclusive(const snug_doc *result)
{
    return !snug_doc_is_true(snug_doc_find(result, "adminAccess")) &&
           snug_doc_find(result, "shareID") == NULL;
}

static bool may_rewrite(const snug_doc *claim)
{
    SNUG_EACH_CHILD (result, snug_claim_results(claim))
        if (!is_exclusive(result) || snug_doc_find(result, "bindingConditions") != NULL)
            return false;
    const snug_doc *consumers = snug_doc_find(claim, "status.reservedFor");
    return snug_is_schedulers_allocation(claim) && consumers->count == 1 &&
           snug_equal(snug_doc_text(consumers->first, "resource"), "pods");
}

static bool serves(const snug_grant *grant, const struct claim *claim, const snug_doc *result)
{
    return snug_equal(grant->claim, claim->entry) &&
           snug_equal(grant->request, snug_doc_text(result, "request"));
}

static bool names(const snug_doc *result, snug_device_name name)
{
    return snug_equal(snug_doc_text(result, "device"), name.device) &&
           snug_equal(snug_doc_text(result, "pool"), name.pool) &&
           snug_equal(snug_doc_text(result, "driver"), name.driver);
}

static bool is_allocated(const struct settling *settling, const snug_grant *grant)
{
    EACH_CLAIM(claim, settling)
    SNUG_EACH_CHILD (result, snug_claim_results(claim->stored.doc))
        if (snug_equal(grant->claim, claim->entry) && names(result, grant->name))
            return true;
    return false;
}

/* Gives each result a grant of its request. `devices` stay NULL unless they pair off exactly. */
static snug_result pair_off(struct claim *claim, const snug_grants *grants, snug_arena *arena)
{
    const snug_doc *results = snug_claim_results(claim->allocated);
    snug_device_name *devices;
    SNUG_NEW(arena, devices, results ? results->count : 0);
    size_t paired = 0;
    for (const snug_grant *grant = grants->items; grant < grants->items + grants->count; grant++) {
        if (!snug_equal(grant->claim, claim->entry))
            continue;
        const snug_doc *result = results ? results->first : NULL;
        size_t at = 0;
        for (; result != NULL && (devices[at].device || !serves(grant, claim, result)); at++)
            result = result->next;
        if (result == NULL)
            return SNUG_OK;
        devices[at] = grant->name;
        paired++;
    }
    claim->devices = results != NULL && paired == results->count ? devices : NULL;
    return SNUG_OK;
}

/* `changes` is true if some claims are to get other devices, and all of those may. */
static snug_result plan_changes(struct settling *settling, bool *changes)
{
    const snug_grants *grants = settling->bind->assumed.grants;
    *changes = false;
    for (size_t i = 0; grants != NULL && !grants->is_unchecked && i < grants->count; i++) {
        if (is_allocated(settling, &grants->items[i]))
            continue;
        *changes = false;
        EACH_CLAIM(claim, settling)
        {
            if (!snug_equal(claim->entry, grants->items[i].claim))
                continue;
            if (claim->devices == NULL && may_rewrite(claim->allocated))
                SNUG_TRY(pair_off(claim, grants, settling->bind->arena));
            *changes = claim->devices != NULL;
        }
        if (!*changes)
            break;
    }
    return SNUG_OK;
}

static snug_result clear_claims(struct settling *settling)
{
    snug_claim_bind *bind = settling->bind;
    const char *not_leading = snug_confirm_term(bind->service, bind->term);
    if (not_leading != NULL)
        return stop(settling, NULL, not_leading);
    EACH_CLAIM(claim, settling)
    {
        if (claim->devices == NULL || snug_claim_results(claim->stored.doc) == NULL)
            continue;
        snug_kube_reply reply;
        const snug_result sent =
            snug_kube_clear_claim(bind->service->kube, &claim->stored, bind->arena, &reply);
        if (sent == SNUG_OK && snug_kube_succeeded(&reply))
            continue;
        if (reply.may_have_acted)
            distrust_up_to(bind->service, claim->stored.version);
        return sent == SNUG_OK ? stop(settling, claim, reply.problem) : sent;
    }
    return SNUG_OK;
}

static snug_claimant claimant_of(const snug_claim_bind *bind)
{
    return (snug_claimant){ bind->service, bind->policy.client, snug_meta(&bind->pod->base)->uid };
}

static snug_overlap find_overlap(const struct settling *settling)
{
    return snug_find_overlap(claimant_of(settling->bind), &settling->named);
}

static snug_result find_rival(const struct settling *settling, snug_rival_query query,
                              const char **name)
{
    return snug_find_pending_rival(claimant_of(settling->bind), query, settling->bind->arena, name);
}

/* Waits a while for pending rivals to be placed, and stops if one gets a device of the pod. */
static snug_result await_rivals(struct settling *settling, snug_rival_query query,
                                const char **left)
{
    for (const int64_t began = snug_monotonic_ms();; snug_sleep_ms(RIVAL_POLL_MS)) {
        SNUG_TRY(find_rival(settling, query, left));
        if (find_overlap(settling) == SNUG_OVERLAP_RIVAL)
            return stop(settling, NULL, TAKEN);
        if (*left == NULL || snug_monotonic_ms() - began >= LONGEST_RIVAL_WAIT_MS)
            return SNUG_OK;
    }
}

static snug_result stop_for_rival(struct settling *settling, const char *rival)
{
    if (rival == NULL)
        return SNUG_OK;
    return stop(settling, NULL,
                snug_arena_printf(settling->bind->arena,
                                  "pod %s, which snugd does not bind, may get the same devices",
                                  rival));
}

/*
 * Before a write. A rival that outlasts the wait is being held back, unless its scheduler has yet
 * to say so: a slow one may have given it the devices already.
 */
static snug_result give_way_to_rivals(struct settling *settling)
{
    const char *left;
    SNUG_TRY(await_rivals(settling, (snug_rival_query){ 0 }, &left));
    if (left != NULL)
        SNUG_TRY(find_rival(settling, (snug_rival_query){ .on_first_attempt = true }, &left));
    return stop_for_rival(settling, left);
}

/* One that has come since the claims were cleared may be in a scheduling cycle right now. */
static snug_result stop_for_new_rival(struct settling *settling)
{
    snug_rival_query query = { 0 };
    EACH_CLAIM(claim, settling)
    if (claim->devices != NULL)
        query.after_version = claim->stored.version;
    const char *rival;
    SNUG_TRY(find_rival(settling, query, &rival));
    return stop_for_rival(settling, rival);
}

/* The other pods that are on their way to the node get a moment to clear their claims. */
static snug_result await_free_devices(struct settling *settling)
{
    const int64_t began = snug_monotonic_ms();
    for (snug_overlap overlap; (overlap = find_overlap(settling)) != SNUG_OVERLAP_NONE;
         snug_sleep_ms(POLL_MS)) {
        const int64_t waited = snug_monotonic_ms() - began;
        if (overlap == SNUG_OVERLAP_POSSIBLE && waited >= LONGEST_ARRIVAL_MS)
            break;
        if (waited >= LONGEST_OVERLAP_MS)
            return stop(settling, NULL, TAKEN);
    }
    return stop_for_new_rival(settling);
}

/* After a write: whether a scheduler that had not seen it yet gave one of its devices away. */
static bool comes_to_overlap(const struct settling *settling)
{
    for (const int64_t began = snug_monotonic_ms();; snug_sleep_ms(POLL_MS)) {
        const snug_overlap overlap = find_overlap(settling);
        const int64_t patience = overlap ? LONGEST_ARRIVAL_MS : SCHEDULERS_LAG_MS;
        if (overlap > SNUG_OVERLAP_POSSIBLE || snug_monotonic_ms() - began >= patience)
            return overlap > SNUG_OVERLAP_POSSIBLE;
    }
}

static snug_result write_claims(struct settling *settling)
{
    snug_claim_bind *bind = settling->bind;
    EACH_CLAIM(claim, settling)
    {
        if (claim->devices == NULL)
            continue;
        snug_kube_reply reply;
        SNUG_TRY(snug_kube_reallocate_claim(bind->service->kube, &claim->stored, claim->allocated,
                                            bind->node, claim->devices, bind->arena, &reply));
        if (!snug_kube_succeeded(&reply))
            return stop(settling, claim, reply.problem);
    }
    return SNUG_OK;
}

/*
 * An allocation cannot be changed, only cleared and set again.
 *
 * kube-scheduler keeps the devices in use as a set. If a device is in two claims for a moment, it
 * counts as free once either has let go of it, and is offered again while it is in use. So a write
 * comes only after the other claims have let go, and is repeated if one turns up after all.
 */
static snug_result replace_devices(struct settling *settling)
{
    for (int writes = 0;; writes++) {
        SNUG_TRY(clear_claims(settling));
        if (writes == MOST_WRITES || snug_monotonic_ms() > settling->bind->deadline)
            return stop(settling, NULL, TAKEN);
        SNUG_TRY(await_watch(settling));
        SNUG_TRY(give_way_to_rivals(settling));
        SNUG_TRY(await_free_devices(settling));
        SNUG_TRY(write_claims(settling));
        SNUG_TRY(await_watch(settling));
        if (!comes_to_overlap(settling))
            return SNUG_OK;
    }
}

/* The watch may be past the versions that were read, and the ledger judges what the watch shows. */
static snug_result check_booking(struct settling *settling)
{
    const snug_grants *grants = settling->bind->assumed.grants;
    for (size_t i = 0; grants != NULL && !grants->is_unchecked && i < grants->count; i++)
        if (!is_allocated(settling, &grants->items[i]))
            return stop(settling, NULL, "the pod's claims do not have the devices that it needs");
    return SNUG_OK;
}

static snug_result clear_ahead(struct settling *settling)
{
    snug_claim_bind *bind = settling->bind;
    bool changes;
    SNUG_TRY(read_claims(settling));
    SNUG_TRY(await_watch(settling));
    SNUG_TRY(book(settling, false));
    SNUG_TRY(plan_changes(settling, &changes));
    if (!changes)
        return SNUG_OK;
    SNUG_NEW(bind->arena, bind->cleared, 1);
    *bind->cleared = (struct snug_claim_changes){ settling->claims, settling->count };
    SNUG_TRY(clear_claims(settling));
    return give_way_to_rivals(settling);
}

/* While a rival is pending, the scheduler's devices are replaced only if they will not do. */
static snug_result decide(struct settling *settling, bool *replaces)
{
    const char *rival = NULL;
    SNUG_TRY(book(settling, false));
    SNUG_TRY(plan_changes(settling, replaces));
    if (*replaces)
        SNUG_TRY(find_rival(settling, (snug_rival_query){ 0 }, &rival));
    if (rival == NULL)
        return SNUG_OK;
    const snug_result kept = book(settling, true);
    *replaces = settling->bind->assumed.rejection != NULL;
    if (!*replaces)
        return kept;
    settling->bind->problem = settling->bind->assumed.rejection = NULL;
    return SNUG_OK;
}

static snug_result settle(struct settling *settling)
{
    bool replaces = true;
    SNUG_TRY(read_claims(settling));
    SNUG_TRY(await_watch(settling));
    if (settling->bind->cleared == NULL)
        SNUG_TRY(decide(settling, &replaces));
    if (replaces)
        SNUG_TRY(replace_devices(settling));
    SNUG_TRY(book(settling, true));
    SNUG_TRY(check_booking(settling));
    /* A rival that outlasts this wait has had time to see the claims as they are. */
    const char *left;
    return await_rivals(settling, (snug_rival_query){ .of_other_schedulers = !replaces }, &left);
}

snug_result snug_clear_claims_ahead(snug_claim_bind *bind)
{
    const snug_result result = clear_ahead(&(struct settling){ bind, SNUG_ASSIGNMENT_RESERVED });
    return bind->problem != NULL ? SNUG_OK : result;
}

snug_result snug_settle_claims(snug_claim_bind *bind)
{
    const snug_result result = settle(&(struct settling){ bind, SNUG_ASSIGNMENT_BINDING });
    return bind->problem != NULL ? SNUG_OK : result;
}
