#include "scheduler/pool/gpu_stack.h"

#include "scheduler/model/cluster/objects.h"
#include "scheduler/pool/node_template.h"
#include "snug/k8s/daemon_set.pb-c.h"

static bool mentions_any(const char *name, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(name, words[i]) != NULL)
            return true;
    return false;
}

/* The stage that a DaemonSet of this name, or its pod, gets a node through; else DONE. */
static snug_stage stage_of(const char *name)
{
    static const char *const gpus[] = { "nvidia", "gpu", "amd" };
    static const char *const others[] = { "efa-",        "rdma",      "sriov", "neuron",
                                          "mps-control", "validator", "dra-" };
    if (mentions_any(name, others, SNUG_COUNT(others)))
        return SNUG_STAGE_DONE;
    if (strstr(name, "device-plugin") != NULL)
        return SNUG_STAGE_DEVICE_PLUGIN;
    return strstr(name, "driver") && mentions_any(name, gpus, SNUG_COUNT(gpus)) ? SNUG_STAGE_DRIVER
                                                                                : SNUG_STAGE_DONE;
}

snug_result snug_gpu_stack_find(const snug_cluster *cluster, snug_scope *scope,
                                snug_gpu_stack *stack)
{
    *stack = (snug_gpu_stack){ 0 };
    SNUG_EACH_ENTRY (const snug_object, object, &cluster->tables[SNUG_KIND_DAEMON_SET]) {
        const Snug__K8s__DaemonSet *set = object->message;
        struct snug_stack_daemon daemon = { snug_meta(&set->base),
                                            stage_of(snug_meta(&set->base)->name) };
        if (daemon.stage == SNUG_STAGE_DONE || set->spec == NULL || set->spec->template_ == NULL)
            continue;
        const snug_result result =
            snug_incoming_pod_compile(scope, set->spec->template_, &daemon.pod, &(snug_error){ 0 });
        SNUG_ENSURE(result != SNUG_ERR_NO_MEMORY, result);
        if (result == SNUG_OK)
            SNUG_PUSH(scope->arena, stack->daemons, stack->count, daemon);
    }
    return SNUG_OK;
}

/* Of several, one that is not ready. */
static const snug_pod *pod_for(const snug_node *node, snug_stage stage)
{
    const snug_pod *found = NULL;
    for (size_t i = 0; i < node->assignments.count; i++) {
        const snug_pod *pod = node->assignments.items[i]->pod;
        if (stage_of(pod->name) == stage && (found == NULL || !pod->ready))
            found = pod;
    }
    return found;
}

/* The DaemonSet controller tolerates Kubernetes' own taints for it. */
static const snug_taint *taint_in_the_way(const struct snug_stack_daemon *daemon,
                                          const snug_machine *machine)
{
    for (size_t i = 0; i < machine->taints.count; i++) {
        const snug_taints one = { &machine->taints.items[i], 1 };
        if (!snug_starts_with(one.items->key->text, "node.kubernetes.io/") &&
            snug_taints_forbidding(one, daemon->pod.tolerations))
            return one.items;
    }
    return NULL;
}

/* The one that comes closest to running there, or NULL. */
static const struct snug_stack_daemon *daemon_for(const snug_gpu_stack *stack, snug_stage stage,
                                                  const snug_machine *expected)
{
    const struct snug_stack_daemon *best = NULL;
    int best_rank = -1;
    for (size_t i = 0; i < stack->count; i++) {
        const struct snug_stack_daemon *each = &stack->daemons[i];
        const int rank = 2 * snug_incoming_pod_selects(&each->pod, expected) +
                         (taint_in_the_way(each, expected) == NULL);
        if (each->stage == stage && rank > best_rank) {
            best = each;
            best_rank = rank;
        }
    }
    return best;
}

static void describe_absence(const struct snug_stack_daemon *daemon, const snug_machine *machine,
                             snug_text *out)
{
    const snug_taint *taint = taint_in_the_way(daemon, machine);
    const snug_requirement *unmet =
        snug_selector_unmet(&daemon->pod.node_selector, machine->labels, machine->name);
    snug_text_printf(out, "DaemonSet %s/%s ", snug_namespace_of(daemon->meta), daemon->meta->name);
    if (taint != NULL) {
        snug_text_puts(out, "does not tolerate its taint ");
        snug_taint_format(out, taint);
    } else if (unmet != NULL) {
        snug_text_puts(out, "does not select it: it wants ");
        snug_requirement_format(out, unmet);
    } else {
        snug_text_puts(out, snug_incoming_pod_selects(&daemon->pod, machine)
                                ? "has no pod on it"
                                : "does not select it by its node affinity");
    }
}

static snug_stage describe_pod(const snug_pod *pod, snug_text *out)
{
    snug_text_printf(out, "pod %s/%s %s", pod->namespace_name->text, pod->name,
                     pod->ready ? "runs, but no GPU is allocatable" : "is not ready");
    return stage_of(pod->name);
}

snug_stage snug_gpu_stack_diagnose(const snug_gpu_stack *stack, const snug_node *node,
                                   const snug_machine *expected, snug_text *out)
{
    const snug_pod *pod = pod_for(node, SNUG_STAGE_DRIVER);
    if (pod != NULL && !pod->ready)
        return describe_pod(pod, out);
    /* A driver that does not select the node is no fault: its image may have one. */
    const struct snug_stack_daemon *daemon = daemon_for(stack, SNUG_STAGE_DRIVER, expected);
    if (pod == NULL && daemon != NULL && snug_incoming_pod_selects(&daemon->pod, node->machine) &&
        taint_in_the_way(daemon, node->machine)) {
        describe_absence(daemon, node->machine, out);
        return SNUG_STAGE_DRIVER;
    }
    if (snug_offers_gpus_by_dra(expected)) {
        snug_text_puts(out, "its DRA driver has published no ResourceSlice with its GPUs");
        return SNUG_STAGE_DEVICE_PLUGIN;
    }
    pod = pod_for(node, SNUG_STAGE_DEVICE_PLUGIN);
    if (pod != NULL)
        return describe_pod(pod, out);
    daemon = daemon_for(stack, SNUG_STAGE_DEVICE_PLUGIN, expected);
    if (daemon != NULL)
        describe_absence(daemon, node->machine, out);
    else
        snug_text_puts(out, "no GPU is allocatable, and no device plugin DaemonSet was found");
    return SNUG_STAGE_DEVICE_PLUGIN;
}

bool snug_gpu_stack_has_plugin_for(const snug_gpu_stack *stack, const snug_machine *machine)
{
    const struct snug_stack_daemon *daemon = daemon_for(stack, SNUG_STAGE_DEVICE_PLUGIN, machine);
    return daemon != NULL && snug_incoming_pod_selects(&daemon->pod, machine);
}

bool snug_gpu_stack_is_kept_off(const snug_gpu_stack *stack, const snug_machine *machine,
                                snug_text *out)
{
    const struct snug_stack_daemon *daemon = daemon_for(stack, SNUG_STAGE_DEVICE_PLUGIN, machine);
    if (snug_gpu_units(machine->allocatable) == 0 || machine->gpus.by_dra || daemon == NULL ||
        !snug_incoming_pod_selects(&daemon->pod, machine) || !taint_in_the_way(daemon, machine))
        return false;
    describe_absence(daemon, machine, out);
    return true;
}

int64_t snug_gpu_stack_restarted(const snug_node *node)
{
    int64_t latest = 0;
    for (size_t i = 0; i < node->assignments.count; i++) {
        const snug_pod *pod = node->assignments.items[i]->pod;
        if (stage_of(pod->name) != SNUG_STAGE_DONE && pod->renewed > latest)
            latest = pod->renewed;
    }
    return latest;
}
