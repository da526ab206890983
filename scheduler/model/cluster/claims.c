#include "scheduler/model/cluster/claims.h"

#include <stdio.h>

#include "scheduler/model/cluster/objects.h"

#define IMPLICIT_PREFIX "deviceclass.resource.kubernetes.io/"

struct reading {
    const snug_cluster *cluster, *shipped;
    snug_scope *scope;
    const Snug__K8s__Pod *message;
    const snug_pod *pod;
    snug_reallocation reallocation;
    snug_claims *claims;
    snug_scope *keeper; /* of the symbols of missing objects; may be NULL */
    bool awaits_object;
};

/* Kubernetes allows 63 bytes for a namespace and 253 for a name. */
typedef struct awaited_key {
    char text[400];
} awaited_key;

static awaited_key key_of(snug_kind kind, const char *namespace_name, const char *name)
{
    awaited_key key;
    snprintf(key.text, sizeof key.text, "awaited %s %s/%s", snug_kinds[kind].name,
             snug_kinds[kind].namespaced ? namespace_name : "", name);
    return key;
}

snug_symbol snug_awaited_symbol(const snug_cluster *cluster, snug_kind kind,
                                const Snug__K8s__ObjectMeta *meta)
{
    const awaited_key key = key_of(kind, snug_namespace_of(meta), meta->name);
    return snug_table_find(&cluster->symbols, key.text, strlen(key.text));
}

/* A shipped object would replace the cluster's, but not a claim's status. */
static const void *find(const struct reading *reading, snug_kind kind, const char *name)
{
    const char *namespace_name = reading->pod->namespace_name->text;
    const void *own = snug_objects_message(reading->cluster, kind, namespace_name, name);
    if (reading->shipped == NULL || (own != NULL && kind == SNUG_KIND_RESOURCE_CLAIM))
        return own;
    const void *shipped = snug_objects_message(reading->shipped, kind, namespace_name, name);
    return shipped ? shipped : own;
}

static snug_result doubt(struct reading *reading, snug_claim *claim, const char *what,
                         const char *cause)
{
    if (claim->doubt == NULL)
        SNUG_KEEP(claim->doubt,
                  snug_arena_printf(reading->scope->arena, "%s%s: %s %s",
                                    claim->name[0] ? "resource claim " : "extended resources",
                                    claim->name, what, cause));
    return SNUG_OK;
}

static snug_result await(struct reading *reading, snug_kind kind, const char *name)
{
    snug_symbol held;
    reading->awaits_object = true;
    if (reading->keeper == NULL)
        return SNUG_OK;
    return snug_intern(reading->keeper, key_of(kind, reading->pod->namespace_name->text, name).text,
                       &held);
}

static snug_result note_missing(struct reading *reading, snug_claim *claim, snug_kind kind,
                                const char *name)
{
    const char *what;
    SNUG_KEEP(what, snug_arena_printf(reading->scope->arena, "%s %s", snug_kinds[kind].name, name));
    SNUG_TRY(doubt(reading, claim, what, "was not found"));
    return await(reading, kind, name);
}

static snug_result add_selectors(snug_arena *arena, Snug__K8s__DeviceSelector *const *messages,
                                 size_t count, snug_device_request *request)
{
    for (size_t i = 0; i < count; i++) {
        snug_device_selector selector = { messages[i]->cel ? messages[i]->cel->expression : "" };
        SNUG_TRY(snug_cel_compile(arena, selector.expression, &selector.program));
        SNUG_PUSH(arena, request->selectors, request->selector_count, selector);
    }
    return SNUG_OK;
}

static snug_result add_request(struct reading *reading, snug_claim *claim,
                               const Snug__K8s__ExactDeviceRequest *message,
                               snug_device_request request)
{
    snug_claims *claims = reading->claims;
    snug_arena *arena = reading->scope->arena;
    if (claims->request_count == SNUG_MAX_REQUESTS)
        return doubt(reading, claim, "the pod", "has more requests than snug reads");
    request.claim = claim;
    request.class_name = message->deviceclassname;
    request.wants_all = snug_equal(message->allocationmode, "All");
    request.count = request.wants_all || message->count < 1 ? 1
                    : message->count < INT32_MAX            ? message->count
                                                            : INT32_MAX;
    request.is_admin = message->adminaccess;
    const Snug__K8s__DeviceClass *class = find(reading, SNUG_KIND_DEVICE_CLASS, request.class_name);
    if (class == NULL)
        SNUG_TRY(note_missing(reading, claim, SNUG_KIND_DEVICE_CLASS, request.class_name));
    else if (class->spec != NULL)
        SNUG_TRY(add_selectors(arena, class->spec->selectors, class->spec->n_selectors, &request));
    request.is_unknown = class == NULL;
    request.class_selector_count = request.selector_count;
    SNUG_TRY(add_selectors(arena, message->selectors, message->n_selectors, &request));
    SNUG_TRY(snug_tolerations_compile(reading->scope, message->tolerations, message->n_tolerations,
                                      &request.tolerations));
    if (message->capacity != NULL && message->capacity->n_requests > 0)
        SNUG_TRY(doubt(reading, claim, request.name, "asks for consumable capacity"));
    if (!request.wants_all && !snug_is_empty(message->allocationmode) &&
        !snug_equal(message->allocationmode, "ExactCount")) {
        request.is_unknown = true;
        SNUG_TRY(doubt(reading, claim, request.name, "has an unknown allocationMode"));
    }
    SNUG_PUSH(arena, claims->requests, claims->request_count, request);
    return SNUG_OK;
}

static bool is_served_by(const Snug__K8s__AllocationResult *allocation, const char *request)
{
    for (size_t i = 0; allocation->devices != NULL && i < allocation->devices->n_results; i++)
        if (snug_equal(allocation->devices->results[i]->request, request))
            return true;
    return false;
}

/* With an allocation, only the alternative that it serves. */
static snug_result add_alternatives(struct reading *reading, snug_claim *claim,
                                    const Snug__K8s__DeviceRequest *message,
                                    const Snug__K8s__AllocationResult *chosen)
{
    snug_device_request request = { 0 };
    for (size_t i = 0; i < message->n_firstavailable; i++) {
        const Snug__K8s__DeviceSubRequest *sub = message->firstavailable[i];
        const Snug__K8s__ExactDeviceRequest exact = { .deviceclassname = sub->deviceclassname,
                                                      .n_selectors = sub->n_selectors,
                                                      .selectors = sub->selectors,
                                                      .allocationmode = sub->allocationmode,
                                                      .count = sub->count,
                                                      .n_tolerations = sub->n_tolerations,
                                                      .tolerations = sub->tolerations,
                                                      .capacity = sub->capacity };
        SNUG_KEEP(request.name,
                  snug_arena_printf(reading->scope->arena, "%s/%s", message->name, sub->name));
        if (chosen != NULL && !is_served_by(chosen, request.name))
            continue;
        SNUG_TRY(add_request(reading, claim, &exact, request));
        request.is_fallback = true;
    }
    return request.is_fallback
               ? SNUG_OK
               : doubt(reading, claim, message->name,
                       "has neither exactly nor firstAvailable, as resource.k8s.io/v1 requires");
}

static bool binds(const Snug__K8s__DeviceConstraint *constraint, const char *request)
{
    for (size_t i = 0; i < constraint->n_requests; i++) {
        const size_t length = strlen(constraint->requests[i]);
        if (strncmp(request, constraint->requests[i], length) == 0 &&
            (request[length] == '\0' || request[length] == '/'))
            return true;
    }
    return constraint->n_requests == 0;
}

static snug_result add_constraint(struct reading *reading, snug_claim *claim,
                                  const Snug__K8s__DeviceConstraint *message)
{
    snug_claims *claims = reading->claims;
    const bool is_distinct = snug_is_empty(message->matchattribute);
    const snug_device_constraint constraint = {
        claim, is_distinct ? message->distinctattribute : message->matchattribute, is_distinct
    };
    if (snug_is_empty(constraint.attribute) || claims->constraint_count == SNUG_MAX_REQUESTS)
        return doubt(reading, claim, "a constraint", "is one that snug cannot read");
    for (size_t i = 0; i < claims->request_count; i++)
        if (claims->requests[i].claim == claim && binds(message, claims->requests[i].name))
            claims->requests[i].constraints |= UINT64_C(1) << claims->constraint_count;
    SNUG_PUSH(reading->scope->arena, claims->constraints, claims->constraint_count, constraint);
    return SNUG_OK;
}

static snug_result add_spec(struct reading *reading, snug_claim *claim,
                            const Snug__K8s__ResourceClaimSpec *spec,
                            const Snug__K8s__AllocationResult *chosen)
{
    const Snug__K8s__DeviceClaim *devices = spec ? spec->devices : NULL;
    for (size_t i = 0; devices != NULL && i < devices->n_requests; i++) {
        const Snug__K8s__DeviceRequest *request = devices->requests[i];
        SNUG_TRY(request->exactly ? add_request(reading, claim, request->exactly,
                                                (snug_device_request){ .name = request->name })
                                  : add_alternatives(reading, claim, request, chosen));
    }
    for (size_t i = 0; devices != NULL && i < devices->n_constraints; i++)
        SNUG_TRY(add_constraint(reading, claim, devices->constraints[i]));
    return SNUG_OK;
}

bool snug_consumer_is(const Snug__K8s__ResourceClaimConsumerReference *consumer,
                      const snug_pod *pod)
{
    /* The key of a pod without a UID has a slash. */
    if (snug_is_empty(consumer->uid) || strchr(pod->key, '/') != NULL)
        return snug_equal(consumer->name, pod->name);
    return snug_equal(consumer->uid, pod->key);
}

/* Whether its allocation is one that kube-scheduler made for this pod, and that nobody else uses.
 */
static bool is_provisional(const struct reading *reading, const snug_claim *claim,
                           const Snug__K8s__ResourceClaimStatus *status)
{
    if (reading->reallocation == SNUG_KEEP_ALLOCATION ||
        !snug_is_empty(snug_pod_spec(reading->message)->nodename))
        return false;
    return status->n_reservedfor == 0 ? claim->shared == NULL
                                      : status->n_reservedfor == 1 &&
                                            snug_consumer_is(status->reservedfor[0], reading->pod);
}

static snug_result add_object(struct reading *reading, snug_claim *claim,
                              const Snug__K8s__ResourceClaim *object)
{
    const Snug__K8s__AllocationResult *allocation = snug_allocation_of(object);
    SNUG_TRY(add_spec(reading, claim, object->spec,
                      reading->reallocation == SNUG_CHOOSE_ANEW ? NULL : allocation));
    if (allocation == NULL)
        return SNUG_OK;
    snug_scope *scope = reading->scope;
    SNUG_NEW(scope->arena, claim->allocated, 1);
    SNUG_TRY(snug_grants_read(scope, allocation, claim->name, claim->shared, claim->allocated));
    claim->node = snug_allocation_node(allocation);
    claim->is_fixed = !is_provisional(reading, claim, object->status);
    if (!claim->is_fixed || allocation->nodeselector == NULL)
        return SNUG_OK;
    SNUG_NEW(scope->arena, claim->nodes, 1);
    return snug_node_terms_compile(scope, allocation->nodeselector, claim->nodes);
}

const char *snug_generated_claim_name(const Snug__K8s__Pod *message, const char *name)
{
    const Snug__K8s__PodStatus *status = snug_pod_status(message);
    for (size_t i = 0; i < status->n_resourceclaimstatuses; i++)
        if (snug_equal(status->resourceclaimstatuses[i]->name, name))
            return status->resourceclaimstatuses[i]->resourceclaimname;
    return "";
}

static snug_result add_claim(struct reading *reading, const Snug__K8s__PodResourceClaim *entry)
{
    snug_claim *claim = &reading->claims->items[reading->claims->count++];
    claim->name = entry->name;
    const bool is_shared = !snug_is_empty(entry->resourceclaimname);
    const char *name = is_shared ? entry->resourceclaimname
                                 : snug_generated_claim_name(reading->message, entry->name);
    if (is_shared)
        SNUG_KEEP(claim->shared,
                  snug_arena_strdup(
                      reading->scope->arena,
                      snug_shared_claim_name(reading->pod->namespace_name->text, name).text));
    const Snug__K8s__ResourceClaim *known = find(reading, SNUG_KIND_RESOURCE_CLAIM, name);
    if (known != NULL)
        return add_object(reading, claim, known);
    if (is_shared)
        return note_missing(reading, claim, SNUG_KIND_RESOURCE_CLAIM, name);
    const Snug__K8s__ResourceClaimTemplate *template =
        find(reading, SNUG_KIND_CLAIM_TEMPLATE, entry->resourceclaimtemplatename);
    if (template != NULL)
        return add_spec(reading, claim, template->spec ? template->spec->spec : NULL, NULL);
    if (!snug_is_empty(name))
        SNUG_TRY(await(reading, SNUG_KIND_RESOURCE_CLAIM, name));
    return note_missing(reading, claim, SNUG_KIND_CLAIM_TEMPLATE, entry->resourceclaimtemplatename);
}

/* Of several classes for one resource, Kubernetes takes the newest, and then the first by name. */
static const Snug__K8s__ObjectMeta *find_class_among(const snug_cluster *cluster,
                                                     const char *resource)
{
    const Snug__K8s__ObjectMeta *best = NULL;
    SNUG_EACH_ENTRY (const snug_object, object, &cluster->tables[SNUG_KIND_DEVICE_CLASS]) {
        const Snug__K8s__DeviceClass *class = object->message;
        const Snug__K8s__ObjectMeta *meta = snug_meta(&class->base);
        if (!(class->spec != NULL && snug_equal(class->spec->extendedresourcename, resource)) &&
            !(snug_starts_with(resource, IMPLICIT_PREFIX) &&
              snug_equal(resource + strlen(IMPLICIT_PREFIX), meta->name)))
            continue;
        const int64_t newer =
            best ? snug_seconds(meta->creationtimestamp) - snug_seconds(best->creationtimestamp)
                 : 1;
        if (newer > 0 || (newer == 0 && strcmp(meta->name, best->name) < 0))
            best = meta;
    }
    return best;
}

static const Snug__K8s__ObjectMeta *class_serving(const struct reading *reading,
                                                  snug_symbol resource)
{
    const Snug__K8s__ObjectMeta *shipped =
        reading->shipped ? find_class_among(reading->shipped, resource->text) : NULL;
    return shipped ? shipped : find_class_among(reading->cluster, resource->text);
}

/* kube-scheduler makes their claim only once it has a node, so until then snug supposes one. */
static snug_result add_extended_resources(struct reading *reading)
{
    snug_claims *claims = reading->claims;
    snug_claim *claim = &claims->items[claims->count++];
    claim->name = "";
    const Snug__K8s__PodExtendedResourceClaimStatus *status =
        snug_pod_status(reading->message)->extendedresourceclaimstatus;
    const Snug__K8s__ResourceClaim *made =
        status ? find(reading, SNUG_KIND_RESOURCE_CLAIM, status->resourceclaimname) : NULL;
    if (made != NULL && snug_allocation_of(made) != NULL)
        SNUG_TRY(add_object(reading, claim, made));
    const snug_amounts request = reading->pod->request;
    for (size_t slot = SNUG_FIXED_SLOTS; slot < request.count; slot++) {
        const snug_symbol resource = request.items[slot].resource;
        const Snug__K8s__ObjectMeta *class = class_serving(reading, resource);
        if (class == NULL)
            continue;
        Snug__K8s__ExactDeviceRequest exact = SNUG__K8S__EXACT_DEVICE_REQUEST__INIT;
        claims->tells_nodes_apart |= resource != reading->pod->gpu.resource;
        exact.deviceclassname = class->name;
        exact.count = request.items[slot].value;
        if (claim->allocated == NULL)
            SNUG_TRY(add_request(reading, claim, &exact,
                                 (snug_device_request){ .name = resource->text }));
        for (size_t i = 0; i < claims->request_count; i++)
            if (claims->requests[i].claim == claim && claims->requests[i].extended == NULL &&
                snug_equal(claims->requests[i].class_name, class->name))
                claims->requests[i].extended = resource;
    }
    return SNUG_OK;
}

static bool asks_anything(const struct reading *reading)
{
    if (snug_pod_has_claims(reading->message))
        return true;
    const snug_amounts request = reading->pod->request;
    for (size_t slot = SNUG_FIXED_SLOTS; slot < request.count; slot++)
        if (class_serving(reading, request.items[slot].resource) != NULL)
            return true;
    return false;
}

static snug_result read_claims(struct reading *reading)
{
    const Snug__K8s__PodSpec *spec = snug_pod_spec(reading->message);
    SNUG_NEW(reading->scope->arena, reading->claims, 1);
    SNUG_NEW(reading->scope->arena, reading->claims->items, spec->n_resourceclaims + 1);
    for (size_t i = 0; i < spec->n_resourceclaims; i++)
        SNUG_TRY(add_claim(reading, spec->resourceclaims[i]));
    SNUG_TRY(add_extended_resources(reading));
    snug_claims_count_gpus(reading->claims);
    reading->claims->criteria = snug_gpu_ask_criteria(&reading->pod->gpu) |
                                (snug_claims_want_nic(reading->claims) ? SNUG_PREFER_NIC : 0);
    return SNUG_OK;
}

/* The requests that a slice of no single node might serve. */
static snug_result find_attached(struct reading *reading, const Snug__K8s__ResourceSlice *slice,
                                 uint64_t *requests)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_scope scope = snug_scope_within(reading->scope, &scratch);
    const snug_device bare = { .description.driver = slice->spec->driver };
    const snug_matches by_driver = snug_claims_match(reading->claims, &bare);
    if (((by_driver.may_serve | by_driver.unsure) & ~*requests) == 0)
        return SNUG_OK;
    snug_devices devices;
    SNUG_TRY(snug_devices_compile(&scope, (snug_device_sources){ &slice, 1 }, &devices));
    for (size_t i = 0; i < devices.count; i++)
        *requests |= snug_claims_match(reading->claims, &devices.items[i]).may_serve;
    return SNUG_OK;
}

static snug_result doubt_attached_devices(struct reading *reading)
{
    snug_claims *claims = reading->claims;
    uint64_t requests = 0;
    SNUG_EACH_ENTRY (const snug_object, object,
                     &reading->cluster->tables[SNUG_KIND_RESOURCE_SLICE]) {
        const Snug__K8s__ResourceSlice *slice = object->message;
        if (object->node == SNUG_NO_NODE && slice->spec != NULL)
            SNUG_TRY(find_attached(reading, slice, &requests));
    }
    SNUG_EACH_BIT_OF (place, requests) {
        snug_device_request *request = &claims->requests[place];
        request->is_unknown = true;
        SNUG_TRY(doubt(reading, &claims->items[request->claim - claims->items], request->name,
                       "may get a network-attached device"));
    }
    return SNUG_OK;
}

/* If one alternative might serve, none of the others has to. */
static void spread_unknowns(snug_claims *claims)
{
    for (size_t i = 1; i < claims->request_count; i++)
        if (claims->requests[i].is_fallback)
            claims->requests[i].is_unknown |= claims->requests[i - 1].is_unknown;
    for (size_t i = claims->request_count; i-- > 1;)
        if (claims->requests[i].is_fallback)
            claims->requests[i - 1].is_unknown |= claims->requests[i].is_unknown;
}

snug_result snug_claims_compile(const snug_view *view, snug_scope *scope,
                                const Snug__K8s__Pod *message, const snug_pod *pod,
                                snug_reallocation reallocation, snug_claims **claims)
{
    struct reading reading = { view->cluster, view->shipped, scope, message, pod, reallocation };
    *claims = NULL;
    if (!asks_anything(&reading))
        return SNUG_OK;
    SNUG_TRY(read_claims(&reading));
    if (view->cluster->attached_slices > 0)
        SNUG_TRY(doubt_attached_devices(&reading));
    spread_unknowns(reading.claims);
    *claims = reading.claims;
    return snug_claims_add_memo(*claims, scope->arena);
}

snug_result snug_claims_tell_pod(const snug_claims *claims, snug_scope *scope, snug_pod *pod)
{
    if (claims == NULL)
        return SNUG_OK;
    pod->claims_gpus = claims->uses_gpus;
    pod->gpu.wants_nic = claims->criteria & SNUG_PREFER_NIC;
    if (pod->gpu.resource != NULL || claims->gpu_resource == NULL)
        return SNUG_OK;
    pod->gpu.count = claims->gpu_count;
    pod->gpu.by_claim = true;
    return snug_intern(scope, claims->gpu_resource, &pod->gpu.resource);
}

snug_result snug_view_compile_pod(const snug_view *view, snug_scope *scope,
                                  const Snug__K8s__Pod *message, snug_incoming_pod *incoming,
                                  snug_error *error)
{
    SNUG_TRY(snug_incoming_pod_compile(scope, message, incoming, error));
    if (!incoming->pod.uses_dra)
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_scope inner = snug_scope_within(scope, &scratch);
    struct reading reading = { view->cluster, view->shipped, &inner, message, &incoming->pod };
    SNUG_TRY(read_claims(&reading));
    return snug_claims_tell_pod(reading.claims, scope, &incoming->pod);
}

snug_result snug_claims_read(const snug_cluster *cluster, snug_scope *scope,
                             const Snug__K8s__Pod *message, snug_pod *pod, snug_grants **grants,
                             bool *awaits_object)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_scope inner = snug_scope_borrowing(&cluster->symbols, &scratch);
    struct reading reading = { cluster, NULL, &inner, message, pod, .keeper = scope };
    SNUG_TRY(read_claims(&reading));
    SNUG_TRY(snug_claims_tell_pod(reading.claims, scope, pod));
    *awaits_object = reading.awaits_object;
    *grants = NULL;
    for (size_t i = 0; i < reading.claims->count; i++) {
        const snug_grants *allocated = reading.claims->items[i].allocated;
        if (allocated != NULL && *grants == NULL)
            SNUG_NEW(scope->arena, *grants, 1);
        for (size_t g = 0; allocated != NULL && g < allocated->count; g++)
            SNUG_TRY(snug_grants_add(scope, *grants, allocated->items[g]));
    }
    return SNUG_OK;
}
