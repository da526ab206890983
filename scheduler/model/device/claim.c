#include "scheduler/model/device/claim.h"

#include "scheduler/model/k8s/amounts.h"
#include "scheduler/model/k8s/names.h"

enum {
    MEMO_BITS = 8,
    MEMO_PROBES = 4
};

struct snug_claims_memo {
    struct memo_slot {
        const snug_cel_field *description;
        snug_matches matches;
    } slots[1 << MEMO_BITS];
};

snug_result snug_claims_add_memo(snug_claims *claims, snug_arena *arena)
{
    SNUG_NEW(arena, claims->memo, 1);
    return SNUG_OK;
}

/* A later selector that is false settles what an unchecked one left open. */
static const snug_device_selector *first_unmet(const snug_device_selector *selectors, size_t count,
                                               const snug_cel_device *device,
                                               snug_cel_answer *answer)
{
    const snug_device_selector *unmet = NULL;
    *answer = SNUG_CEL_TRUE;
    for (size_t i = 0; i < count && *answer != SNUG_CEL_FALSE && *answer != SNUG_CEL_ERROR; i++) {
        const snug_cel_answer each = snug_cel_evaluate(selectors[i].program, device, NULL);
        if (each == SNUG_CEL_FALSE || (each != SNUG_CEL_TRUE && unmet == NULL)) {
            unmet = &selectors[i];
            *answer = each;
        }
    }
    return unmet;
}

const snug_device_selector *snug_request_unmet(const snug_device_request *request,
                                               const snug_device *device, snug_cel_answer *answer,
                                               snug_error *why)
{
    snug_cel_field fields[SNUG_MAX_DEVICE_FIELDS];
    const snug_cel_device full = snug_device_in_full(device, fields);
    const snug_device_selector *unmet =
        first_unmet(request->selectors, request->selector_count, &full, answer);
    if (unmet != NULL)
        snug_cel_evaluate(unmet->program, &full, why);
    return unmet;
}

static snug_matches evaluate(const snug_claims *claims, const snug_cel_device *device)
{
    snug_matches matches = { 0 };
    for (size_t i = 0; i < claims->request_count; i++) {
        const snug_device_request *request = &claims->requests[i];
        snug_cel_answer answer;
        first_unmet(request->selectors, request->selector_count, device, &answer);
        matches.may_serve |= (uint64_t)(answer == SNUG_CEL_TRUE || answer == SNUG_CEL_UNCHECKED)
                             << i;
        matches.unsure |= (uint64_t)(answer == SNUG_CEL_ERROR || answer == SNUG_CEL_UNCHECKED) << i;
    }
    return matches;
}

static snug_matches match_description(snug_claims *claims, const snug_cel_device *description)
{
    if (claims->memo == NULL)
        return evaluate(claims, description);
    const size_t home =
        (uintptr_t)description->fields * UINT64_C(0x9e3779b97f4a7c15) >> (64 - MEMO_BITS);
    struct memo_slot *slot = NULL;
    for (size_t probe = 0; probe < MEMO_PROBES && (slot == NULL || slot->description); probe++) {
        slot = &claims->memo->slots[home ^ probe];
        if (slot->description == description->fields)
            return slot->matches;
    }
    *slot = (struct memo_slot){ description->fields, evaluate(claims, description) };
    return slot->matches;
}

snug_matches snug_claims_match(snug_claims *claims, const snug_device *device)
{
    const snug_matches matches = match_description(claims, &device->description);
    if ((matches.unsure & matches.may_serve) == 0 || device->identity_count == 0)
        return matches;
    snug_cel_field fields[SNUG_MAX_DEVICE_FIELDS];
    const snug_cel_device full = snug_device_in_full(device, fields);
    const snug_matches own = evaluate(claims, &full);
    claims->tells_nodes_apart |= own.may_serve != matches.may_serve || own.unsure != matches.unsure;
    return own;
}

/* Whether some selector is false of any device of the driver that has this type. */
static bool rules_out(const snug_device_selector *selectors, size_t count, const char *driver,
                      const char *type)
{
    const snug_cel_field field = { "type", SNUG_CEL_STRING, .text = type };
    const snug_cel_device device = { driver, &field, type != NULL };
    for (size_t i = 0; i < count; i++)
        if (snug_cel_evaluate(selectors[i].program, &device, NULL) == SNUG_CEL_FALSE)
            return true;
    return false;
}

static bool is_for_driver(const snug_device_request *request, const char *driver)
{
    bool is_named = snug_equal(request->class_name, driver);
    for (size_t i = 0; i < request->selector_count; i++)
        is_named |= strstr(request->selectors[i].expression, driver) != NULL;
    return is_named && !rules_out(request->selectors, request->class_selector_count, driver, NULL);
}

/* The request's own selectors count only where its class leaves the type open. */
static bool is_for_whole_gpus(const snug_device_request *request, const char *driver)
{
    const char *whole = snug_equal(driver, SNUG_DRIVER_AMD) ? "amdgpu" : "gpu";
    const bool names_type =
        rules_out(request->selectors, request->class_selector_count, driver, "mig");
    return !request->is_admin &&
           !rules_out(request->selectors,
                      names_type ? request->class_selector_count : request->selector_count, driver,
                      whole);
}

static int64_t count_gpus_of(snug_claims *claims, const char *driver)
{
    int64_t total = 0, least = 0;
    for (size_t i = 0; i < claims->request_count; i++) {
        const snug_device_request *request = &claims->requests[i];
        int64_t count = 0;
        if (request->extended == NULL && is_for_driver(request, driver)) {
            claims->uses_gpus = true;
            count = is_for_whole_gpus(request, driver) ? request->count : 0;
        }
        total += request->is_fallback ? 0 : least;
        least = request->is_fallback && least < count ? least : count;
    }
    return total + least;
}

void snug_claims_count_gpus(snug_claims *claims)
{
    static const char *const drivers[] = { SNUG_DRIVER_NVIDIA, SNUG_DRIVER_AMD };
    for (size_t i = 0; i < SNUG_COUNT(drivers) && claims->gpu_count == 0; i++) {
        claims->gpu_count = count_gpus_of(claims, drivers[i]);
        claims->gpu_resource = claims->gpu_count ? snug_gpu_resource_of_driver(drivers[i]) : NULL;
    }
}

bool snug_claims_want_nic(const snug_claims *claims)
{
    for (size_t i = 0; i < claims->request_count; i++) {
        const snug_device_request *request = &claims->requests[i];
        if (snug_is_rdma_resource(request->class_name))
            return true;
        for (size_t s = 0; s < request->selector_count; s++)
            if (strstr(request->selectors[s].expression, "rdma") != NULL)
                return true;
    }
    return false;
}

bool snug_claims_serve(const snug_claims *claims, snug_symbol resource)
{
    for (size_t i = 0; claims != NULL && i < claims->request_count; i++)
        if (claims->requests[i].extended == resource)
            return true;
    return false;
}

void snug_request_format(snug_text *out, const snug_device_request *request)
{
    if (snug_is_empty(request->claim->name))
        snug_text_puts(out, request->extended ? request->extended->text : request->name);
    else
        snug_text_printf(out, "request %s of claim %s", request->name, request->claim->name);
}
