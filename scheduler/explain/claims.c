#include "scheduler/explain/claims.h"

#include <inttypes.h>

#include "scheduler/model/k8s/names.h"

/* "2 gpu.nvidia.com or 4 mig.nvidia.com (claim main)". Gives the request after its alternatives. */
static size_t format_request(snug_text *out, const snug_claims *claims, size_t place)
{
    const snug_claim *claim = claims->requests[place].claim;
    do {
        const snug_device_request *request = &claims->requests[place];
        snug_text_puts(out, request->is_fallback ? " or " : "");
        if (request->wants_all)
            snug_text_printf(out, "every %s", request->class_name);
        else
            snug_text_printf(out, "%" PRId64 " %s", request->count, request->class_name);
    } while (++place < claims->request_count && claims->requests[place].is_fallback);
    snug_text_printf(out, " (claim %s)", claim->name);
    return place;
}

snug_result snug_explain_claim_requests(const snug_evaluation *eval)
{
    const snug_claims *claims = eval->fit->cycle.claims;
    snug_arena *arena = eval->state->arena;
    Snug__V1__PodVerdict *verdict = eval->verdict;
    if (claims == NULL)
        return SNUG_OK;
    char **all = NULL;
    size_t count = 0;
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    /* The last claim is that of the extended resources, which are listed already. */
    for (size_t place = 0;
         place < claims->request_count && !snug_is_empty(claims->requests[place].claim->name);) {
        char *line;
        place = format_request(&text, claims, place);
        SNUG_KEEP(line, snug_text_take(&text, arena));
        SNUG_PUSH(arena, all, count, line);
    }
    for (size_t i = 0; i < verdict->n_requests; i++)
        SNUG_PUSH(arena, all, count, verdict->requests[i]);
    verdict->requests = all;
    verdict->n_requests = count;
    return SNUG_OK;
}

void snug_explain_unjudged_gang(const snug_evaluation *eval)
{
    Snug__V1__GangVerdict *gang = eval->membership->gang;
    for (size_t id = 0; gang != NULL && !gang->fits && id < eval->view.node_count; id++)
        if (snug_rejection_of(&eval->rejections, id).reason == SNUG_CLAIM_UNCHECKED)
            gang->message =
                "a claim of its pods cannot be judged, so snug counts on no node for them";
}

snug_result snug_report_grants(const snug_grants *grants, snug_arena *arena, char ***devices,
                               size_t *count)
{
    for (size_t i = 0; grants != NULL && i < grants->count; i++) {
        char *name;
        SNUG_KEEP(name, snug_arena_printf(arena, "%s/%s", grants->items[i].name.driver,
                                          grants->items[i].name.device));
        SNUG_PUSH(arena, *devices, *count, name);
    }
    return SNUG_OK;
}

static snug_result count_for(const snug_device *device, snug_arena *arena,
                             Snug__V1__NodeGpus *report, Snug__V1__DeviceCount **result)
{
    const snug_cel_field *field = snug_device_attribute(device, "type");
    const char *type = field != NULL && field->kind == SNUG_CEL_STRING ? field->text : "";
    for (size_t i = 0; i < report->n_devices; i++) {
        *result = report->devices[i];
        if (snug_equal((*result)->driver, device->name.driver) && snug_equal((*result)->type, type))
            return SNUG_OK;
    }
    SNUG_REPLY(arena, *result, device_count);
    SNUG_KEEP((*result)->driver, snug_arena_strdup(arena, device->name.driver));
    SNUG_KEEP((*result)->type, snug_arena_strdup(arena, type));
    SNUG_PUSH(arena, report->devices, report->n_devices, *result);
    return SNUG_OK;
}

snug_result snug_report_devices(const snug_node *node, snug_arena *arena,
                                Snug__V1__NodeGpus *report)
{
    const snug_machine *machine = node->machine;
    report->dra = snug_node_uses_dra(node);
    if (machine->gpus.is_offered_twice)
        report->dra_problem = SNUG_OFFERED_TWICE;
    else if (report->dra && !snug_offers_gpus_by_dra(machine))
        report->dra_problem = "no ResourceSlice lists its GPUs yet";
    else if (machine->gpus.is_unjoined &&
             !snug_gpu_any_set_meets(machine->gpus.topology, machine->gpus.all, 2,
                                     SNUG_DEMAND_NVLINK))
        report->dra_problem =
            "nothing says which device is which GPU of its matrix, so only the weakest link counts "
            "(run snug-agent there, or add `nvidia-smi -L` to " SNUG_ANNOTATION_TOPOLOGY ")";
    if (node->devices == NULL)
        return SNUG_OK;
    int64_t left[SNUG_MAX_COUNTERS];
    snug_counters_left(machine->devices, &node->devices->used, left);
    for (size_t i = 0; i < machine->devices->count; i++) {
        const snug_device *device = &machine->devices->items[i];
        Snug__V1__DeviceCount *count;
        SNUG_TRY(count_for(device, arena, report, &count));
        const bool is_tainted =
            snug_taints_forbidding(device->taints, (snug_tolerations){ 0 }) != NULL;
        count->listed++;
        count->tainted += is_tainted;
        count->free += !is_tainted && !snug_device_set_has(&node->devices->used, i) &&
                       snug_counters_allow(left, device);
    }
    return SNUG_OK;
}
