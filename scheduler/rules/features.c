/* The features that a pod needs its node's kubelet to declare, from Kubernetes 1.36. */
#include "scheduler/rules/rule.h"

static bool restarts_all(Snug__K8s__Container *const *containers, size_t count)
{
    for (size_t c = 0; c < count; c++)
        for (size_t i = 0; i < containers[c]->n_restartpolicyrules; i++)
            if (snug_equal(containers[c]->restartpolicyrules[i]->action, "RestartAllContainers"))
                return true;
    return false;
}

/* Of the features that are on by default, only this one bears on scheduling. */
static snug_result prepare(snug_cycle *cycle, void **state)
{
    const Snug__K8s__PodSpec *spec = snug_pod_spec(cycle->incoming->message);
    const bool is_needed = restarts_all(spec->containers, spec->n_containers) ||
                           restarts_all(spec->initcontainers, spec->n_initcontainers);
    *state = is_needed ? SNUG_FEATURE_RESTART_ALL : NULL;
    return SNUG_OK;
}

/* A node that is yet to be launched has no kubelet, and is taken to get a current one. */
static snug_rejection check(const void *feature, const snug_node *node)
{
    const snug_kubelet kubelet = node->machine->kubelet;
    if (kubelet.minor == 0 || kubelet.restarts_all_containers)
        return SNUG_NO_REJECTION;
    return (snug_rejection){ SNUG_FEATURE_MISSING, .subject = feature };
}

static void describe(const snug_cycle *cycle SNUG_UNUSED, const snug_node *node SNUG_UNUSED,
                     snug_rejection why, snug_wording wording, snug_text *out)
{
    snug_text_printf(out, "%s not declare the feature %s, which a restart rule of the pod needs",
                     wording == SNUG_WORDING_GROUPED ? "node(s) did" : "does",
                     (const char *)why.subject);
}

const snug_rule snug_rule_features = { .prepare = prepare, .check = check, .describe = describe };
