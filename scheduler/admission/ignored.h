/* What a pod's author wrote for snug that has no effect, although Kubernetes lets it pass. */
#pragma once

#include "scheduler/model/k8s/message.h"

enum {
    SNUG_MOST_IGNORED = 8
};

/* Start it as { 0 }. What does not fit is left out. */
typedef struct snug_ignored {
    struct {
        const char *path; /* within the pod: metadata.annotations[KEY] */
        const char *why;
    } items[SNUG_MOST_IGNORED];
    size_t count;
} snug_ignored;

/* The annotations that a pod's author may write, and then NULL. */
extern const char *const snug_users_annotations[];

/* Adds the annotations and labels that are meant for snug and that it does not read. */
snug_result snug_find_ignored_keys(const Snug__K8s__Pod *pod, snug_arena *arena,
                                   snug_ignored *ignored);

/*
 * Adds the pod's demand, if that could matter and snug is not the one to choose its GPUs.
 * `scheduler` is the one that calls snug, or NULL if that is not known: then a pod of another
 * scheduler shows only once it is bound.
 */
snug_result snug_find_ignored_demand(const Snug__K8s__Pod *pod, const char *scheduler,
                                     snug_arena *arena, snug_ignored *ignored);

/* Adds a mark of its gang that cannot be read, or that has no effect. `scheduler` is as above. */
snug_result snug_find_gang_mistakes(const Snug__K8s__Pod *message, const char *scheduler,
                                    snug_arena *arena, snug_ignored *ignored);

/* One line that is safe to show, or NULL when memory runs out. */
const char *snug_ignored_message(const snug_ignored *ignored, size_t index, snug_arena *arena);
