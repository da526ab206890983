#include "server/agent/readmission.h"

#include "server/agent/kubelet.h"
#include "server/system/clock.h"

enum {
    ASK_EVERY_MS = 100,
    /* The kubelet lists a pod as soon as its admission begins. */
    LAST_POD_MS = 500,
    /* It never lists one that has ended, however long its status takes to say so. */
    PATIENCE_MS = 30000,
};

static bool lacks_a_running_pod(snug_tenants tenants)
{
    for (size_t i = 0; i < tenants.count; i++)
        if (tenants.items[i].started && tenants.items[i].percent == 0 && !tenants.items[i].listed)
            return true;
    return false;
}

static snug_result look(snug_readmission *readmission, snug_agent *agent, bool may_ask, int64_t now)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_tenants tenants;
    SNUG_ENSURE(agent->roll.is_synced, SNUG_ERR_UNAVAILABLE);
    SNUG_TRY(snug_roll_copy(&agent->roll, &arena, &tenants));
    if (!lacks_a_running_pod(tenants))
        readmission->over_at = now;
    if (readmission->over_at != 0 || !may_ask || now < readmission->ask_at)
        return SNUG_OK;
    readmission->ask_at = now + ASK_EVERY_MS;
    const V1__ListResponse *listing;
    const snug_inventory *inventory;
    snug_error unused;
    SNUG_TRY(snug_agent_inventory(agent, &arena, &inventory));
    SNUG_TRY(snug_kubelet_list(agent->config->kubelet_root, &arena, &listing, &unused));
    snug_tenants_match(tenants, listing, inventory);
    if (!lacks_a_running_pod(tenants))
        readmission->over_at = snug_monotonic_ms() + LAST_POD_MS;
    return SNUG_OK;
}

bool snug_readmission_is_over(snug_readmission *readmission, snug_agent *agent, bool may_ask)
{
    const int64_t now = snug_monotonic_ms();
    if (readmission->give_up_at == 0 || !may_ask)
        readmission->give_up_at = now + PATIENCE_MS;
    if (readmission->over_at == 0 && look(readmission, agent, may_ask, now) != SNUG_OK)
        return now >= readmission->give_up_at;
    return now >= (readmission->over_at != 0 ? readmission->over_at : readmission->give_up_at);
}
