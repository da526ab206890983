#include "server/service/policy.h"

static snug_effects effects_for(const snug_service *service, snug_client_kind client)
{
    if (client == SNUG_CLIENT_OTHER)
        return SNUG_EFFECTS_REMEMBER;
    if (service->kube == NULL)
        return SNUG_EFFECTS_RESERVE;
    return client == SNUG_CLIENT_EXTENDER && service->evict_rate > 0 ? SNUG_EFFECTS_EVICT
                                                                     : SNUG_EFFECTS_WAKE;
}

snug_call_policy snug_policy_for(const snug_service *service, snug_caller caller,
                                 snug_request_options request)
{
    snug_call_policy policy = { SNUG_CLIENT_OTHER, .shortlist = service->shortlist,
                                .limit = request.limit, .omit_rejected = request.omit_rejected };
    if (caller.is_kube_scheduler)
        policy = (snug_call_policy){ SNUG_CLIENT_EXTENDER, .shortlist = service->shortlist,
                                     .gpu_rules_only = service->gpu_rules_only };
    else if (request.for_scheduler)
        policy = (snug_call_policy){ SNUG_CLIENT_PLUGIN, .shortlist = request.limit,
                                     .gpu_rules_only = true };
    if (caller.may_write)
        policy.effects = effects_for(service, policy.client);
    return policy;
}
