/* Taints, and the tolerations that answer them. */
#pragma once

#include "scheduler/base/symbol.h"
#include "scheduler/model/k8s/message.h"

typedef enum snug_effect {
    SNUG_EFFECT_ANY, /* only in a toleration */
    SNUG_EFFECT_NO_SCHEDULE,
    SNUG_EFFECT_PREFER_NO_SCHEDULE,
    SNUG_EFFECT_NO_EXECUTE,
    SNUG_EFFECT_UNKNOWN,
} snug_effect;

typedef struct snug_taint {
    snug_symbol key, value;
    snug_effect effect;
} snug_taint;

typedef struct snug_taints {
    snug_taint *items;
    size_t count;
} snug_taints;

/* A taint in which a NULL key or value stands for any. */
typedef snug_taint snug_toleration;
typedef snug_taints snug_tolerations;

snug_result snug_taints_compile(snug_scope *scope, Snug__K8s__Taint *const *messages, size_t count,
                                snug_taints *taints);

/* An operator other than Equal is read as Exists, so that a newer one refuses no node. */
snug_result snug_tolerations_compile(snug_scope *scope, Snug__K8s__Toleration *const *messages,
                                     size_t count, snug_tolerations *tolerations);

bool snug_tolerates(snug_tolerations tolerations, const snug_taint *taint);

/* The first taint that keeps such a pod off the node, or NULL. */
const snug_taint *snug_taints_forbidding(snug_taints taints, snug_tolerations tolerations);

/* Whether an untolerated PreferNoSchedule taint asks such a pod to go elsewhere. */
bool snug_taints_discourage(snug_taints taints, snug_tolerations tolerations);

const char *snug_effect_name(snug_effect effect);

/* As kubectl taint spells it: key=value:NoSchedule. */
void snug_taint_format(snug_text *out, const snug_taint *taint);
