#include "scheduler/model/device/grant.h"

#include <stdio.h>

snug_result snug_grants_add(snug_scope *scope, snug_grants *grants, snug_grant grant)
{
    const char **texts[] = { &grant.claim,       &grant.request,   &grant.shared,
                             &grant.name.driver, &grant.name.pool, &grant.name.device };
    for (size_t i = 0; i < SNUG_COUNT(texts); i++) {
        if (*texts[i] == NULL)
            continue;
        snug_symbol symbol;
        SNUG_TRY(snug_intern(scope, *texts[i], &symbol));
        *texts[i] = symbol->text;
    }
    SNUG_PUSH(scope->arena, grants->items, grants->count, grant);
    return SNUG_OK;
}

static const Snug__K8s__DeviceAllocationResult *
results_of(const Snug__K8s__AllocationResult *allocation)
{
    static const Snug__K8s__DeviceAllocationResult none = SNUG__K8S__DEVICE_ALLOCATION_RESULT__INIT;
    return allocation != NULL && allocation->devices != NULL ? allocation->devices : &none;
}

static bool is_exclusive(const Snug__K8s__DeviceRequestAllocationResult *result)
{
    return !result->adminaccess && snug_is_empty(result->shareid);
}

static snug_device_name name_of(const Snug__K8s__DeviceRequestAllocationResult *result)
{
    return snug_device_named(result->driver, result->pool, result->device);
}

snug_result snug_grants_read(snug_scope *scope, const Snug__K8s__AllocationResult *allocation,
                             const char *claim, const char *shared, snug_grants *grants)
{
    const Snug__K8s__DeviceAllocationResult *all = results_of(allocation);
    for (size_t i = 0; i < all->n_results; i++) {
        const snug_grant grant = { claim, all->results[i]->request, shared,
                                   name_of(all->results[i]) };
        if (is_exclusive(all->results[i]))
            SNUG_TRY(snug_grants_add(scope, grants, grant));
    }
    return SNUG_OK;
}

snug_result snug_grants_copy(snug_scope *scope, const snug_grants *grants, snug_grants **copy)
{
    *copy = NULL;
    if (grants == NULL)
        return SNUG_OK;
    SNUG_NEW(scope->arena, *copy, 1);
    **copy = (snug_grants){ .is_booked = grants->is_booked, .is_unchecked = grants->is_unchecked };
    for (size_t i = 0; i < grants->count; i++)
        SNUG_TRY(snug_grants_add(scope, *copy, grants->items[i]));
    return SNUG_OK;
}

snug_claim_name snug_shared_claim_name(const char *namespace_name, const char *name)
{
    snug_claim_name shared;
    snprintf(shared.text, sizeof shared.text, "ResourceClaim %s/%s", namespace_name, name);
    return shared;
}

bool snug_grants_share(const snug_grants *grants, const char *shared)
{
    for (size_t i = 0; grants != NULL && i < grants->count; i++)
        if (grants->items[i].shared != NULL && snug_equal(grants->items[i].shared, shared))
            return true;
    return false;
}

snug_gpu_mask snug_grants_mark(const snug_grants *grants, const snug_devices *devices,
                               snug_device_set *set, bool is_member)
{
    snug_gpu_mask gpus = 0;
    for (size_t i = 0; grants != NULL && i < grants->count; i++) {
        const size_t device = snug_devices_find(devices, grants->items[i].name);
        snug_device_set_put(set, device, is_member);
        gpus |= device < devices->count ? snug_gpu_bit(devices->items[device].gpu) : 0;
    }
    return gpus;
}

const Snug__K8s__AllocationResult *snug_allocation_of(const Snug__K8s__ResourceClaim *claim)
{
    return claim != NULL && claim->status != NULL ? claim->status->allocation : NULL;
}

const char *snug_allocation_node(const Snug__K8s__AllocationResult *allocation)
{
    const Snug__K8s__NodeSelector *selector = allocation ? allocation->nodeselector : NULL;
    /* A file may leave the selector out. Drivers name a node's pool after it. */
    if (selector == NULL) {
        const Snug__K8s__DeviceAllocationResult *all = results_of(allocation);
        return all->n_results > 0 && !snug_is_empty(all->results[0]->pool) ? all->results[0]->pool
                                                                           : NULL;
    }
    const Snug__K8s__NodeSelectorTerm *term =
        selector->n_nodeselectorterms == 1 ? selector->nodeselectorterms[0] : NULL;
    for (size_t i = 0; term != NULL && i < term->n_matchfields; i++) {
        const Snug__K8s__Requirement *field = term->matchfields[i];
        if (snug_equal(field->operator_, "In") && field->n_values == 1 &&
            !snug_is_empty(field->values[0]))
            return field->values[0];
    }
    return NULL;
}

snug_device_set snug_allocation_devices(const Snug__K8s__AllocationResult *allocation,
                                        const snug_devices *devices)
{
    const Snug__K8s__DeviceAllocationResult *all = results_of(allocation);
    snug_device_set set = { 0 };
    for (size_t i = 0; i < all->n_results; i++)
        if (is_exclusive(all->results[i]))
            snug_device_set_put(&set, snug_devices_find(devices, name_of(all->results[i])), true);
    return set;
}
