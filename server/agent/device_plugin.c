/*
 * An error from either allocation call fails the pod for good, so neither depends on anything, and
 * only a share that is spread over several GPUs is refused.
 */
#include "server/agent/device_plugin.h"

#include "kubelet/device_plugin.pb-c.h"
#include "scheduler/codec/wire.h"
#include "server/agent/kubelet.h"
#include "server/agent/preference.h"
#include "server/system/workers.h"

#define NEW_MESSAGE(arena, pointer, type) \
    SNUG_KEEP(pointer, snug_message_new(&v1beta1__##type##__descriptor, arena))

enum {
    WORKERS = 2,
    QUEUE = 16
};

/* `id` may be NULL, for want of memory. A negative NUMA node is left out. */
static snug_result list_device(char *id, bool failed, int numa_node, snug_arena *arena,
                               V1beta1__ListAndWatchResponse *response)
{
    V1beta1__Device *device;
    NEW_MESSAGE(arena, device, device);
    SNUG_KEEP(device->id, id);
    device->health = failed ? "Unhealthy" : "Healthy";
    SNUG_PUSH(arena, response->devices, response->n_devices, device);
    if (numa_node < 0)
        return SNUG_OK;
    V1beta1__NumaNode *node;
    NEW_MESSAGE(arena, node, numa_node);
    node->id = numa_node;
    NEW_MESSAGE(arena, device->topology, topology_info);
    SNUG_PUSH(arena, device->topology->nodes, device->topology->n_nodes, node);
    return SNUG_OK;
}

snug_result snug_device_list(const snug_device_plugin *plugin, const snug_inventory *inventory,
                             bool with_numa, snug_arena *arena, snug_bytes *list)
{
    V1beta1__ListAndWatchResponse response = V1BETA1__LIST_AND_WATCH_RESPONSE__INIT;
    SNUG_EACH_GPU (gpu, snug_inventory_identified(inventory)) {
        const snug_installed_gpu *device = &inventory->devices[gpu];
        const bool failed = inventory->failed & snug_gpu_bit(gpu);
        if (!plugin->is_for_shares) {
            SNUG_TRY(list_device((char *)device->uuid, failed, with_numa ? device->numa_node : -1,
                                 arena, &response));
            continue;
        }
        /* Without a NUMA node, which would let the Topology Manager overrule the choice of GPU. */
        for (unsigned number = 0; number < SNUG_WHOLE_GPU; number++)
            SNUG_TRY(
                list_device(snug_percent_id(device, number, arena), failed, -1, arena, &response));
    }
    return snug_pack(&response.base, arena, list);
}

static void get_options(void *unused SNUG_UNUSED, snug_call *call)
{
    V1beta1__DevicePluginOptions options = V1BETA1__DEVICE_PLUGIN_OPTIONS__INIT;
    options.get_preferred_allocation_available = true;
    uint8_t bytes[8];
    const size_t length = protobuf_c_message_pack(&options.base, bytes);
    snug_call_reply(call, (snug_bytes){ (const char *)bytes, length });
}

static void log_preference(snug_preference preference)
{
    SNUG_SCOPED(snug_text_release) snug_text gpus = { 0 };
    snug_gpu_mask_format(&gpus, preference.gpus);
    const snug_gpu_pod *pod = preference.pod;
    SNUG_LOG(INFO, "preferred", { "gpus", snug_text_bytes(&gpus).data },
             { "namespace", pod ? pod->namespace_name : "" }, { "pod", pod ? pod->name : "" });
}

static snug_result prefer_gpus(snug_agent *agent, const snug_inventory *inventory,
                               snug_gpu_pods pods, snug_gpu_mask shared,
                               const V1beta1__ContainerPreference *container, snug_arena *arena,
                               V1beta1__DeviceIds *answer)
{
    snug_topology_manager manager;
    const snug_container_ask ask = {
        .offered = snug_inventory_find(inventory, container->available, container->n_available),
        .reused =
            snug_inventory_find(inventory, container->must_include, container->n_must_include),
        .size = container->size > 0 ? (unsigned)container->size : 0,
        .shared = shared,
        .manager = snug_alignment_manager(&agent->alignment, &manager) ? &manager : NULL,
    };
    const snug_preference preference = snug_prefer(&inventory->topology, pods, ask);
    log_preference(preference);
    SNUG_EACH_GPU (gpu, preference.gpus)
        SNUG_PUSH(arena, answer->ids, answer->n_ids, (char *)inventory->devices[gpu].uuid);
    return SNUG_OK;
}

static snug_result prefer_share(const snug_inventory *inventory, snug_gpu_pods pods,
                                const V1beta1__ContainerPreference *container, snug_arena *arena,
                                V1beta1__DeviceIds *answer)
{
    snug_share_ask ask = { .size = container->size > 0 ? (unsigned)container->size : 0,
                           .beside_nic = inventory->topology.beside_nic };
    snug_percents_add(&ask.offered, inventory, container->available, container->n_available);
    snug_percents_add(&ask.reused, inventory, container->must_include, container->n_must_include);
    const snug_preference preference = snug_prefer_share(pods, &ask);
    log_preference(preference);
    for (size_t i = 0; i < container->n_must_include; i++)
        SNUG_PUSH(arena, answer->ids, answer->n_ids, container->must_include[i]);
    for (size_t i = 0; i < container->n_available && answer->n_ids < ask.size; i++) {
        char *id = container->available[i];
        if ((snug_gpu_bit(snug_percent_gpu(inventory, id)) & preference.gpus) != 0 &&
            !snug_is_among(container->must_include, container->n_must_include, id))
            SNUG_PUSH(arena, answer->ids, answer->n_ids, id);
    }
    return SNUG_OK;
}

static snug_result prefer_for(const snug_device_plugin *plugin,
                              const V1beta1__ContainerPreference *container, snug_arena *arena,
                              V1beta1__DeviceIds *answer)
{
    snug_agent *agent = plugin->agent;
    const snug_inventory *inventory;
    snug_gpu_pods pods;
    SNUG_TRY(snug_agent_inventory(agent, arena, &inventory));
    SNUG_TRY(snug_pod_cache_list_live(&agent->pod_cache, arena, &pods));
    const V1__ListResponse *listing;
    snug_error unused;
    snug_gpu_mask shared = 0;
    if (snug_kubelet_list(agent->config->kubelet_root, arena, &listing, &unused) == SNUG_OK) {
        snug_gpu_pods_match(pods, listing, inventory);
        shared = snug_listing_shared_gpus(listing, inventory);
    }
    return plugin->is_for_shares
               ? prefer_share(inventory, pods, container, arena, answer)
               : prefer_gpus(agent, inventory, pods, shared, container, arena, answer);
}

static snug_result prefer(const snug_device_plugin *plugin, snug_call *call, snug_bytes *reply,
                          snug_error *error)
{
    const V1beta1__PreferredAllocationRequest *request;
    SNUG_TRY(snug_unpack(call->body, &v1beta1__preferred_allocation_request__descriptor,
                         &call->arena, &request, error));
    V1beta1__PreferredAllocationResponse response = V1BETA1__PREFERRED_ALLOCATION_RESPONSE__INIT;
    for (size_t i = 0; i < request->n_containers; i++) {
        V1beta1__DeviceIds *answer;
        NEW_MESSAGE(&call->arena, answer, device_ids);
        SNUG_TRY(prefer_for(plugin, request->containers[i], &call->arena, answer));
        SNUG_PUSH(&call->arena, response.containers, response.n_containers, answer);
    }
    return snug_pack(&response.base, &call->arena, reply);
}

struct job {
    const snug_device_plugin *plugin;
    snug_call *call;
};

/* Given no preference, the kubelet picks by itself. */
static void answer_preference(void *argument)
{
    const struct job *job = argument;
    snug_bytes reply;
    snug_error unused;
    const bool preferred = prefer(job->plugin, job->call, &reply, &unused) == SNUG_OK;
    snug_call_reply(job->call, preferred ? reply : snug_bytes_of(""));
}

static void get_preferred_allocation(void *context, snug_call *call)
{
    const snug_device_plugin *plugin = context;
    struct job *job = snug_arena_alloc(&call->arena, 1, sizeof *job);
    if (job != NULL)
        *job = (struct job){ plugin, call };
    if (job == NULL || snug_workers_submit(plugin->workers, answer_preference, job) != SNUG_OK)
        snug_call_reply(call, snug_bytes_of(""));
}

static snug_result hand_over(snug_agent *agent, V1beta1__DeviceIds *devices, snug_arena *arena,
                             V1beta1__ContainerGrant *allocation)
{
    agent->changes++;
    const snug_inventory *inventory;
    SNUG_TRY(snug_agent_inventory(agent, arena, &inventory));
    pthread_mutex_lock(&agent->lock);
    const snug_handover handover = agent->handover;
    pthread_mutex_unlock(&agent->lock);
    return snug_handover_add(handover, agent->config, inventory, devices, arena, allocation);
}

static snug_result allocate_gpus(snug_agent *agent, V1beta1__DeviceIds *devices, snug_arena *arena,
                                 V1beta1__ContainerGrant *allocation)
{
    pthread_mutex_lock(&agent->lock);
    snug_allocations_add(&agent->allocations,
                         snug_inventory_find(&agent->inventory, devices->ids, devices->n_ids));
    pthread_mutex_unlock(&agent->lock);
    return hand_over(agent, devices, arena, allocation);
}

static snug_result allocate_share(snug_agent *agent, const V1beta1__DeviceIds *devices,
                                  snug_arena *arena, V1beta1__ContainerGrant *allocation,
                                  snug_error *error)
{
    const snug_inventory *inventory;
    snug_percents share = { 0 };
    SNUG_TRY(snug_agent_inventory(agent, arena, &inventory));
    snug_percents_add(&share, inventory, devices->ids, devices->n_ids);
    if (snug_gpu_count(share.gpus) != 1)
        return SNUG_FAIL(error, SNUG_ERR_DENIED,
                         "no one GPU has %zu percent free for this container; have a scheduler "
                         "that calls snug place the pod",
                         devices->n_ids);
    V1beta1__DeviceIds gpu = V1BETA1__DEVICE_IDS__INIT;
    SNUG_PUSH(arena, gpu.ids, gpu.n_ids,
              (char *)inventory->devices[snug_gpu_lowest(share.gpus)].uuid);
    SNUG_TRY(snug_allocation_add_env(allocation, "SNUG_GPU_PERCENT",
                                     snug_arena_printf(arena, "%zu", devices->n_ids), arena));
    return hand_over(agent, &gpu, arena, allocation);
}

/* The kubelet records who holds what, so whichever devices it names are the ones handed over. */
static snug_result allocate_all(const snug_device_plugin *plugin, snug_call *call,
                                snug_bytes *reply, snug_error *error)
{
    const V1beta1__AllocateRequest *request;
    SNUG_TRY(snug_unpack(call->body, &v1beta1__allocate_request__descriptor, &call->arena, &request,
                         error));
    V1beta1__AllocateResponse response = V1BETA1__ALLOCATE_RESPONSE__INIT;
    response.n_containers = request->n_containers;
    SNUG_NEW(&call->arena, response.containers, response.n_containers);
    for (size_t i = 0; i < request->n_containers; i++) {
        V1beta1__DeviceIds *devices = request->containers[i];
        V1beta1__ContainerGrant *allocation;
        NEW_MESSAGE(&call->arena, allocation, container_grant);
        response.containers[i] = allocation;
        SNUG_TRY(plugin->is_for_shares
                     ? allocate_share(plugin->agent, devices, &call->arena, allocation, error)
                     : allocate_gpus(plugin->agent, devices, &call->arena, allocation));
    }
    return snug_pack(&response.base, &call->arena, reply);
}

static void allocate(void *context, snug_call *call)
{
    snug_bytes reply;
    snug_error error = { 0 };
    const snug_result result = allocate_all(context, call, &reply, &error);
    if (result == SNUG_OK)
        snug_call_reply(call, reply);
    else
        snug_call_fail(call, result, &error);
}

snug_result snug_device_plugin_init(snug_device_plugin *plugin, snug_agent *agent,
                                    bool is_for_shares, snug_error *error)
{
#define ROUTE(method, handler) { NULL, "/v1beta1.DevicePlugin/" method, NULL, handler, plugin }
    *plugin = (snug_device_plugin){
        agent,
        is_for_shares,
        .routes = { ROUTE("GetDevicePluginOptions", get_options), ROUTE("ListAndWatch", NULL),
                    ROUTE("GetPreferredAllocation", get_preferred_allocation),
                    ROUTE("Allocate", allocate) },
    };
    return snug_workers_start("prefer", WORKERS, QUEUE, &plugin->workers, error);
}

void snug_device_plugin_release(snug_device_plugin *plugin)
{
    snug_workers_stop(plugin->workers);
}
