/* A pod's containers and their resources, as written. */
#pragma once

#include "scheduler/codec/quantity.h"
#include "scheduler/model/k8s/message.h"

/* One numbering covers both lists: the containers, then the init containers. */
size_t snug_container_count(const Snug__K8s__PodSpec *spec);
Snug__K8s__Container *snug_container_at(const Snug__K8s__PodSpec *spec, size_t index);

/* Passes a result on, putting that container's path in front of an error's. */
snug_result snug_in_container(snug_result result, const Snug__K8s__PodSpec *spec, size_t index,
                              snug_error *error);

typedef enum snug_side {
    SNUG_REQUESTS,
    SNUG_LIMITS,
} snug_side;

/* A request or a limit. One that cannot be read is 0 here, and validation refuses it. */
typedef struct snug_stated {
    bool present;
    snug_quantity value;
} snug_stated;

/* `text` may be NULL. */
snug_stated snug_stated_from(const char *text);

/* `resources` may be NULL. */
snug_stated snug_stated_in(const Snug__K8s__ResourceRequirements *resources, snug_side side,
                           const char *resource);

/* What the containers need together, counting sidecars and the largest init container. */
snug_stated snug_stated_total(const Snug__K8s__PodSpec *spec, snug_side side, const char *resource);

typedef struct snug_quantity_text {
    char text[48];
} snug_quantity_text;

/* Exactly, in the largest unit that divides it. Returns `out->text`. */
const char *snug_quantity_spell(snug_quantity quantity, snug_quantity_text *out);

/* Such as nvidia.com/gpu: in a domain other than Kubernetes' own. */
bool snug_resource_is_extended(const char *resource);
bool snug_resource_is_huge_pages(const char *resource);
