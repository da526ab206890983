#include "server/agent/alignment.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>

#include "scheduler/model/k8s/names.h"
#include "server/agent/kubelet.h"

static snug_result read_config(const snug_agent_config *config, pid_t pid,
                               snug_kubelet_config *kubelet, snug_error *error)
{
    if (config->kubelet_config != NULL)
        return snug_kubelet_config_apply(config->kubelet_config, kubelet, error);
    if (pid == 0)
        return SNUG_FAIL(error, SNUG_ERR_NOT_FOUND,
                         "the kubelet's process is hidden; give the agent's pod hostPID");
    char process[32];
    snprintf(process, sizeof process, "/proc/%d", pid);
    return snug_kubelet_config_of(process, kubelet, error);
}

static void refresh(snug_alignment *alignment, const snug_agent_config *config)
{
    const snug_socket socket = snug_socket_at(config->kubelet_root, SNUG_POD_RESOURCES_SOCKET, "");
    struct stat now;
    pid_t pid;
    if (stat(socket.sun_path, &now) != 0 || snug_is_same_file(&now, &alignment->socket) ||
        !snug_socket_is_served(socket, &pid))
        return;
    snug_kubelet_config kubelet = { 0 };
    snug_error error = { 0 };
    snug_error_text text;
    const snug_result result = read_config(config, pid, &kubelet, &error);
    alignment->socket = now;
    alignment->is_known = result == SNUG_OK;
    alignment->kubelet = result == SNUG_OK ? kubelet : (snug_kubelet_config){ 0 };
    if (result == SNUG_OK)
        SNUG_LOG(INFO, "read the kubelet's configuration",
                 { "topologyManagerPolicy", snug_numa_policy_name(kubelet.policy) },
                 { "topologyManagerScope", kubelet.is_pod_scope ? "pod" : "container" });
    else
        SNUG_LOG(WARNING, "the Topology Manager's policy is unknown",
                 { "error", snug_error_format(result, &error, &text) });
}

void snug_alignment_refresh(snug_alignment *alignment, const snug_agent_config *config)
{
    pthread_mutex_lock(&alignment->lock);
    refresh(alignment, config);
    pthread_mutex_unlock(&alignment->lock);
}

static bool may_have_policy(const snug_alignment *alignment)
{
    return !alignment->is_known || alignment->kubelet.policy != SNUG_POLICY_NONE;
}

static bool wants_hints(const snug_alignment *alignment)
{
    return !may_have_policy(alignment) || alignment->kubelet.pins_cpus ||
           alignment->kubelet.pins_memory || alignment->has_other_devices;
}

static bool has_numa_node(const V1__ContainerDevices *devices)
{
    return devices->topology != NULL && devices->topology->n_nodes > 0;
}

static void note_aligned_resources(snug_alignment *alignment, const V1__AllocatableResponse *offer)
{
    alignment->kubelet.pins_cpus |= offer->n_cpu_ids > 0;
    alignment->kubelet.pins_memory |= offer->n_memory > 0;
    for (size_t i = 0; i < offer->n_devices; i++)
        alignment->has_other_devices |=
            has_numa_node(offer->devices[i]) &&
            !snug_equal(offer->devices[i]->resource_name, SNUG_RESOURCE_NVIDIA);
}

/* Negative where it is unknown. Beside another plugin, what that tells the kubelet counts. */
static void find_numa_ids(const snug_inventory *inventory, const V1__AllocatableResponse *others,
                          int64_t ids[SNUG_MAX_GPUS])
{
    for (unsigned gpu = 0; gpu < SNUG_MAX_GPUS; gpu++)
        ids[gpu] = inventory->mig & snug_gpu_bit(gpu) ? -1 : inventory->devices[gpu].numa_node;
    for (size_t i = 0; others != NULL && i < others->n_devices; i++) {
        const V1__ContainerDevices *devices = others->devices[i];
        SNUG_EACH_GPU (gpu,
                       snug_inventory_find(inventory, devices->device_ids, devices->n_device_ids))
            ids[gpu] = has_numa_node(devices) ? devices->topology->nodes[0]->id : -1;
    }
}

static bool is_among(const int64_t *ids, size_t count, int64_t id)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] == id)
            return true;
    return false;
}

static bool has_whole_gpus(const V1__ContainerResources *container)
{
    for (size_t d = 0; d < container->n_devices; d++)
        if (snug_equal(container->devices[d]->resource_name, SNUG_RESOURCE_NVIDIA))
            return true;
    return false;
}

/* snugd itself counts the CPUs that are pinned beside whole GPUs. */
static bool is_left_for_gpus(int64_t cpu, const V1__AllocatableResponse *offer,
                             const V1__ListResponse *listing)
{
    for (size_t p = 0; p < listing->n_pods; p++) {
        for (size_t c = 0; c < listing->pods[p]->n_containers; c++) {
            const V1__ContainerResources *container = listing->pods[p]->containers[c];
            if (is_among(container->cpu_ids, container->n_cpu_ids, cpu) &&
                !has_whole_gpus(container))
                return false;
        }
    }
    return is_among(offer->cpu_ids, offer->n_cpu_ids, cpu);
}

static void count_cpus(const char *sysfs, int64_t id, const V1__AllocatableResponse *offer,
                       const V1__ListResponse *listing, snug_numa_node *node)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/devices/system/node/node%lld", sysfs, (long long)id);
    DIR *folder = opendir(path);
    int64_t cpu;
    for (const struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        if (!snug_starts_with(entry->d_name, "cpu") ||
            !snug_parse_integer(entry->d_name + strlen("cpu"), &cpu))
            continue;
        node->cpus++;
        node->free_cpus += is_left_for_gpus(cpu, offer, listing);
    }
    if (folder != NULL)
        closedir(folder);
}

/* The lowest ID above `after`, with its GPUs; no GPUs if there is none. */
static snug_gpu_mask next_numa_node(const int64_t *ids, unsigned count, int64_t *after)
{
    int64_t lowest = INT64_MAX;
    snug_gpu_mask gpus = 0;
    for (unsigned gpu = 0; gpu < count; gpu++)
        lowest = ids[gpu] > *after && ids[gpu] < lowest ? ids[gpu] : lowest;
    for (unsigned gpu = 0; gpu < count; gpu++)
        gpus |= ids[gpu] == lowest ? snug_gpu_bit(gpu) : 0;
    *after = lowest;
    return gpus;
}

static snug_topology_manager describe(const snug_alignment *alignment,
                                      const snug_agent_config *config,
                                      const snug_inventory *inventory,
                                      const V1__AllocatableResponse *offer,
                                      const V1__ListResponse *listing)
{
    const snug_kubelet_config kubelet = alignment->kubelet;
    const bool enforces = config->mode == SNUG_AGENT_ENFORCE;
    snug_topology_manager manager = { .policy = kubelet.policy,
                                      .is_pod_scope = kubelet.is_pod_scope,
                                      .prefers_closest = kubelet.prefers_closest,
                                      .aligns_memory = kubelet.pins_memory,
                                      .aligns_devices = alignment->has_other_devices,
                                      .has_hints = !enforces || wants_hints(alignment) };
    int64_t ids[SNUG_MAX_GPUS], id = -1;
    find_numa_ids(inventory, enforces ? NULL : offer, ids);
    for (snug_gpu_mask gpus; (gpus = next_numa_node(ids, inventory->topology.count, &id)) != 0;) {
        if (manager.count == SNUG_MOST_NUMA_NODES)
            return (snug_topology_manager){ 0 };
        const snug_numa_node known = alignment->manager.nodes[manager.count];
        snug_numa_node *node = &manager.nodes[manager.count++];
        node->gpus = gpus;
        if (kubelet.pins_cpus && offer != NULL && listing != NULL)
            count_cpus(config->sysfs, id, offer, listing, node);
        else if (kubelet.pins_cpus && known.gpus == gpus)
            *node = known;
    }
    const bool has_a_say = manager.count > 1 || manager.nodes[0].cpus > 0;
    return has_a_say && kubelet.policy != SNUG_POLICY_NONE ? manager : (snug_topology_manager){ 0 };
}

void snug_alignment_update(snug_alignment *alignment, const snug_agent_config *config,
                           const snug_inventory *inventory, const V1__AllocatableResponse *devices,
                           const V1__ListResponse *listing)
{
    pthread_mutex_lock(&alignment->lock);
    refresh(alignment, config);
    if (devices != NULL)
        note_aligned_resources(alignment, devices);
    alignment->manager = describe(alignment, config, inventory, devices, listing);
    pthread_mutex_unlock(&alignment->lock);
}

bool snug_alignment_manager(snug_alignment *alignment, snug_topology_manager *manager)
{
    pthread_mutex_lock(&alignment->lock);
    *manager = alignment->manager;
    pthread_mutex_unlock(&alignment->lock);
    return manager->count > 0;
}

bool snug_alignment_may_have_policy(snug_alignment *alignment)
{
    pthread_mutex_lock(&alignment->lock);
    const bool may = may_have_policy(alignment);
    pthread_mutex_unlock(&alignment->lock);
    return may;
}

bool snug_alignment_wants_hints(snug_alignment *alignment)
{
    pthread_mutex_lock(&alignment->lock);
    const bool wanted = wants_hints(alignment);
    pthread_mutex_unlock(&alignment->lock);
    return wanted;
}
