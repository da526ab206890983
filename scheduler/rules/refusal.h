/* Why a pod does not fit a node: data first, and words only for whoever asks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The code, its stable name, and whether evicting pods from the node could help. */
#define SNUG_REASONS(X)                                 \
    X(SNUG_FITS, "Fits", false)                         \
    X(SNUG_UNKNOWN_NODE, "UnknownNode", false)          \
    X(SNUG_GATED, "SchedulingGated", false)             \
    X(SNUG_BAD_DEMAND, "BadDemand", false)              \
    X(SNUG_BAD_SHARE, "BadShare", false)                \
    X(SNUG_NODE_NAME, "NodeName", false)                \
    X(SNUG_CORDONED, "Cordoned", false)                 \
    X(SNUG_TAINT, "Taint", false)                       \
    X(SNUG_NODE_SELECTOR, "NodeSelector", false)        \
    X(SNUG_NODE_AFFINITY, "NodeAffinity", false)        \
    X(SNUG_VOLUME_AFFINITY, "VolumeAffinity", false)    \
    X(SNUG_GPUS_ABSENT, "GpusAbsent", false)            \
    X(SNUG_LINKS_UNKNOWN, "LinksUnknown", false)        \
    X(SNUG_LINKS_ABSENT, "LinksAbsent", false)          \
    X(SNUG_NUMA_TOO_SMALL, "NumaTooSmall", false)       \
    X(SNUG_NO_DEVICE_PLUGIN, "NoDevicePlugin", false)   \
    X(SNUG_NODE_TOO_SMALL, "NodeTooSmall", false)       \
    X(SNUG_GPUS_BUSY, "GpusBusy", true)                 \
    X(SNUG_GPUS_NOT_LINKED, "GpusNotLinked", true)      \
    X(SNUG_NUMA_NOT_ALIGNED, "NumaNotAligned", true)    \
    X(SNUG_GPUS_SHARED, "GpusShared", true)             \
    X(SNUG_NO_GPU_FOR_SHARE, "NoGpuForShare", true)     \
    X(SNUG_RESOURCE_BUSY, "InsufficientResource", true) \
    X(SNUG_HOST_PORT, "HostPort", true)                 \
    X(SNUG_SPREAD_LABEL, "SpreadLabelMissing", false)   \
    X(SNUG_SPREAD, "TopologySpread", true)              \
    X(SNUG_POD_AFFINITY, "PodAffinity", false)          \
    X(SNUG_POD_ANTI_AFFINITY, "PodAntiAffinity", true)  \
    X(SNUG_REPELLED, "ExistingPodAntiAffinity", true)   \
    X(SNUG_ADMISSION_PENDING, "AdmissionPending", false)

typedef enum snug_reason {
#define SNUG_REASON_CODE(code, name, evictable) code,
    SNUG_REASONS(SNUG_REASON_CODE)
#undef SNUG_REASON_CODE
    SNUG_REASON_COUNT
} snug_reason;

typedef struct snug_refusal {
    snug_reason reason;
    const struct snug_rule *rule; /* set by the fit, not by the rule */
    const void *subject;          /* the rule's own: a taint, a requirement, a resource */
    const struct snug_pod *other; /* the pod in the way, if it is one pod */
    int64_t need, have;
} snug_refusal;

const char *snug_reason_name(snug_reason reason);
bool snug_reason_yields_to_eviction(snug_reason reason);

/* Whether pods hold what would make up the difference between `have` and `need`. */
static inline bool snug_reason_is_shortfall(snug_reason reason)
{
    return reason == SNUG_GPUS_BUSY || reason == SNUG_GPUS_SHARED ||
           reason == SNUG_NO_GPU_FOR_SHARE || reason == SNUG_RESOURCE_BUSY;
}

/* Whether pods are in the way although kube-scheduler, which only counts, finds enough free. */
static inline bool snug_reason_escapes_counting(snug_reason reason)
{
    return reason == SNUG_GPUS_NOT_LINKED || reason == SNUG_NUMA_NOT_ALIGNED ||
           reason == SNUG_GPUS_SHARED || reason == SNUG_NO_GPU_FOR_SHARE;
}
