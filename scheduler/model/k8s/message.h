/* Reading Kubernetes' messages, in which any submessage may be absent. */
#pragma once

#include "scheduler/base/text.h"
#include "snug/k8s/node.pb-c.h"
#include "snug/k8s/pod.pb-c.h"

/* These give an empty message in place of an absent one. */
const Snug__K8s__ObjectMeta *snug_meta(const ProtobufCMessage *object);
const Snug__K8s__PodSpec *snug_pod_spec(const Snug__K8s__Pod *pod);
const Snug__K8s__PodStatus *snug_pod_status(const Snug__K8s__Pod *pod);
const Snug__K8s__NodeSpec *snug_node_spec(const Snug__K8s__Node *node);
const Snug__K8s__NodeStatus *snug_node_status(const Snug__K8s__Node *node);
const Snug__K8s__ResourceRequirements *snug_container_resources(const Snug__K8s__Container *of);

/* "default" where the object names none. */
const char *snug_namespace_of(const Snug__K8s__ObjectMeta *meta);

/* These give NULL for a key that is absent. */
const char *snug_map_string(Snug__K8s__StringEntry *const *entries, size_t count, const char *key);
const char *snug_map_quantity(Snug__K8s__QuantityEntry *const *entries, size_t count,
                              const char *key);
const char *snug_meta_label(const Snug__K8s__ObjectMeta *meta, const char *key);
const char *snug_meta_annotation(const Snug__K8s__ObjectMeta *meta, const char *key);
const Snug__K8s__Condition *snug_condition(Snug__K8s__Condition *const *conditions, size_t count,
                                           const char *type);

/* Unix seconds, or 0 for a time that is absent. */
static inline int64_t snug_seconds(const Snug__K8s__Time *time)
{
    return time ? time->seconds : 0;
}

/* Whether the API server has stored the pod, and so has defaulted and validated it. */
bool snug_pod_is_stored(const Snug__K8s__Pod *pod);

/* Whether it names resource claims, or has been given one for its extended resources. */
bool snug_pod_has_claims(const Snug__K8s__Pod *pod);

/* Succeeded or Failed: it holds nothing any more. */
bool snug_pod_has_finished(const Snug__K8s__Pod *pod);

/* An init container that runs for as long as the pod does. */
bool snug_is_sidecar(const Snug__K8s__Container *init_container);

/* Whether resourceVersion `a` is later than `b`. A version that is no number is the oldest. */
bool snug_version_is_later(const char *a, const char *b);
