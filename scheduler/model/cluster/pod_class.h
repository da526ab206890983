/* GPU pods that ask for the same GPUs and accept the same nodes. */
#pragma once

#include "scheduler/model/k8s/storage.h"
#include "scheduler/model/pod/incoming_pod.h"

enum {
    SNUG_NO_LANE = -1
};

typedef struct snug_pod_class {
    snug_entry entry;
    uint64_t fingerprint;
    snug_gpu_ask ask;        /* without steps, and with a demand only if whole GPUs could miss it */
    snug_incoming_pod terms; /* only its selector, affinity and tolerations mean anything */
    snug_storage *storage;

    int64_t pods;
    snug_sum cpu, memory; /* that they request in all */
    int lane;             /* see usable.h */
} snug_pod_class;

/* Equal for the pods of one class, in whatever order they list their terms. */
uint64_t snug_pod_class_fingerprint(const Snug__K8s__PodSpec *spec, const snug_gpu_ask *ask);

/* A class without pods, or NULL when memory runs out. It keeps nothing of the spec. */
snug_pod_class *snug_pod_class_new(snug_table *symbols, const Snug__K8s__PodSpec *spec,
                                   const snug_gpu_ask *ask);

/* The same for a snapshot, from a class of the original. */
snug_pod_class *snug_pod_class_share(snug_table *symbols, const snug_pod_class *original);

void snug_pod_class_free(snug_pod_class *class);

/* The pod's class, without pods. It owns nothing, and shares the incoming pod's terms. */
snug_pod_class snug_pod_class_of(const snug_incoming_pod *incoming);

/* Whether its pods may use the machine's GPUs while those are free. */
bool snug_pod_class_accepts(const snug_pod_class *class, const snug_machine *machine);
