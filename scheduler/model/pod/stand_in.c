#include "scheduler/model/pod/stand_in.h"

#define KEY_PREFIX "kept/"

char *snug_stand_in_key(const char *uid, const char *owner, snug_arena *arena)
{
    return snug_arena_printf(arena, KEY_PREFIX "%s/%s", uid, owner);
}

const char *snug_stand_in_owner(const snug_pod *pod)
{
    const char *slash =
        snug_starts_with(pod->key, KEY_PREFIX) ? strchr(pod->key + strlen(KEY_PREFIX), '/') : NULL;
    return slash ? slash + 1 : NULL;
}

bool snug_pod_is_of(const char *owner, const snug_pod *pod, const Snug__K8s__Pod *message)
{
    if (snug_equal(owner, pod->key) || (pod->job != NULL && snug_equal(owner, pod->job->text)))
        return true;
    if (message == NULL)
        return pod->mobility.controller && snug_equal(owner, pod->mobility.controller->text);
    const Snug__K8s__OwnerReference *controller = snug_controller_of(snug_meta(&message->base));
    if (controller == NULL || !snug_starts_with(owner, controller->kind))
        return false;
    const char *rest = owner + strlen(controller->kind);
    return rest[0] == '/' && snug_equal(rest + 1, controller->name);
}

bool snug_stands_in_for(const snug_pod *nominee, const snug_pod *pod, const Snug__K8s__Pod *message)
{
    const char *owner = snug_stand_in_owner(nominee);
    return owner != NULL && nominee->namespace_name == pod->namespace_name &&
           snug_pod_is_of(owner, pod, message);
}
