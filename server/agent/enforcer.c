#include "server/agent/enforcer.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "scheduler/model/k8s/names.h"
#include "server/agent/kubelet.h"
#include "server/kube/waiting.h"
#include "server/system/clock.h"

enum {
    /* No event tells when a new socket is listened on, or when the kubelet follows the devices. */
    HURRIED_TICK_MS = 2,
    HURRY_MS = 1000,
    LONGEST_PAUSE_MS = 1000,
    FOLLOW_TIMEOUT_MS = 10000,
    /* A kubelet that restarts takes its GPUs from the agent again. */
    KUBELET_GRACE_MS = 60000,
    /* A connection that is made again at once is not worth two writes to the Node. */
    RECONNECT_MS = 250,
    HANDOVER_EVERY_MS = 5000,
    HANDOVER_RETRY_MS = 1000,
    READMISSION_POLL_MS = 100,
    /* The kubelet lists a pod as soon as its admission begins. */
    LAST_POD_MS = 500,
    /* It never lists one that has ended, however long its status takes to say so. */
    READMISSION_TIMEOUT_MS = 30000,
};

static snug_socket socket_named(const snug_agent *agent, const char *name)
{
    return snug_socket_at(agent->config->kubelet_root, SNUG_PLUGIN_FOLDER, name);
}

/* Its path is empty if there is none. */
static snug_socket find_served(const snug_agent *agent, const char *folder_name, const char *prefix)
{
    const char *root = agent->config->kubelet_root;
    DIR *folder = opendir(snug_socket_at(root, folder_name, "").sun_path);
    snug_socket found = { 0 };
    for (const struct dirent *entry; folder && !found.sun_path[0] && (entry = readdir(folder));) {
        const snug_socket address = snug_socket_at(root, folder_name, entry->d_name);
        if (snug_starts_with(entry->d_name, prefix) && snug_socket_is_served(address, NULL))
            found = address;
    }
    if (folder != NULL)
        closedir(folder);
    return found;
}

static snug_result require_no_other_plugin(const snug_agent *agent, snug_error *error)
{
    /* NVIDIA's plugin serves nvidia-gpu.sock and the like, and GKE's nvidiaGPU-<time>.sock. */
    const snug_socket plugin = find_served(agent, SNUG_PLUGIN_FOLDER, "nvidia");
    if (plugin.sun_path[0] != '\0')
        return SNUG_FAIL(error, SNUG_ERR_DENIED,
                         "NVIDIA's device plugin is serving %s; remove it from this node, or "
                         "use --mode observe and restart that plugin",
                         plugin.sun_path);
    /* Its other half, compute-domain.nvidia.com, hands out no GPUs. */
    const snug_socket driver = find_served(agent, "/plugins_registry/", "gpu.nvidia.com");
    if (driver.sun_path[0] != '\0')
        return SNUG_FAIL(error, SNUG_ERR_DENIED,
                         "NVIDIA's DRA driver is serving %s, and would give the same GPUs to other "
                         "pods; remove it from this node, or use --mode observe",
                         driver.sun_path);
    return SNUG_OK;
}

static snug_result require_whole_gpus(const snug_inventory *inventory, snug_error *error)
{
    if (inventory->topology.vendor != SNUG_VENDOR_NVIDIA)
        return SNUG_FAIL(error, SNUG_ERR_DENIED,
                         "only NVIDIA's GPUs can be enforced; use --mode discover");
    if (inventory->mig != 0)
        return SNUG_FAIL(error, SNUG_ERR_DENIED, "MIG is on, and only whole GPUs can be enforced");
    return SNUG_OK;
}

/* Labels can be missing, but the slices that running pods hold are proof. */
static snug_result require_no_slices_held(const snug_agent *agent, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const V1__ListResponse *listing;
    if (snug_kubelet_list(agent->config->kubelet_root, &arena, &listing, error) == SNUG_OK &&
        snug_listing_shows_slices(listing))
        return SNUG_FAIL(
            error, SNUG_ERR_DENIED,
            "pods hold time slices or MIG devices, and only whole GPUs can be enforced");
    return SNUG_OK;
}

static void note_handover(snug_enforcer *enforcer, snug_handover handover)
{
    snug_agent *agent = enforcer->agent;
    pthread_mutex_lock(&agent->lock);
    const bool is_news = !enforcer->has_handover || enforcer->handover_problem.text[0] != '\0' ||
                         agent->handover.cdi_kind != handover.cdi_kind;
    agent->handover = handover;
    pthread_mutex_unlock(&agent->lock);
    if (is_news)
        SNUG_LOG(INFO, "handing GPUs over",
                 { "cdiKind", handover.cdi_kind ? handover.cdi_kind : "" },
                 { "variable", handover.uses_variable ? "NVIDIA_VISIBLE_DEVICES" : "" });
    enforcer->has_handover = true;
    enforcer->handover_problem.text[0] = '\0';
}

/* Having no way is no reason to exit: while a node starts, the driver comes before the toolkit. */
static snug_result keep_handover(snug_enforcer *enforcer, snug_error *error)
{
    snug_agent *agent = enforcer->agent;
    const unsigned generation = agent->inventory_generation;
    if (generation == 0 || (generation == enforcer->handover_generation &&
                            snug_monotonic_ms() < enforcer->handover_due))
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_inventory *inventory;
    SNUG_TRY(snug_agent_inventory(agent, &arena, &inventory));
    SNUG_TRY(require_whole_gpus(inventory, error));
    /* A --topology file can come before the driver that has the UUIDs. */
    if (snug_inventory_identified(inventory) == 0)
        return SNUG_OK;
    snug_handover handover;
    snug_error problem = { 0 };
    snug_error_text text;
    const snug_result result =
        snug_handover_find(agent->config, inventory, agent->has_operator, &handover, &problem);
    enforcer->handover_generation = generation;
    enforcer->handover_due =
        snug_monotonic_ms() + (result == SNUG_OK ? HANDOVER_EVERY_MS : HANDOVER_RETRY_MS);
    if (result == SNUG_OK) {
        note_handover(enforcer, handover);
        return SNUG_OK;
    }
    const char *words = snug_error_format(result, &problem, &text);
    if (!snug_equal(words, enforcer->handover_problem.text))
        SNUG_LOG(WARNING, "taking no pods, since they would get no devices", { "error", words });
    snprintf(enforcer->handover_problem.text, sizeof text.text, "%s", words);
    return SNUG_OK;
}

/* That ends every connection to it, and removes its socket. */
static void close_endpoint(snug_plugin_endpoint *endpoint)
{
    snug_grpc_stop(endpoint->server);
    endpoint->server = NULL;
    endpoint->inventory_generation = 0;
    endpoint->was_registered = false;
    endpoint->awaited_until = 0;
    endpoint->readmission = (snug_readmission){ 0 };
}

static snug_result open_endpoint(snug_agent *agent, snug_plugin_endpoint *endpoint,
                                 snug_error *error)
{
    const snug_socket socket = socket_named(agent, endpoint->socket);
    /* When an earlier agent left, the kubelet could drop this one in its place. */
    if (snug_socket_is_served(socket, NULL)) {
        snug_error_set(error, "another agent is serving %s", socket.sun_path);
        snug_task_health_update(&endpoint->registration, SNUG_ERR_UNAVAILABLE, error);
        return SNUG_OK;
    }
    if (endpoint->plugin.agent == NULL)
        SNUG_TRY(snug_device_plugin_init(&endpoint->plugin, agent, endpoint->is_for_shares, error));
    char address[sizeof "unix:" + sizeof socket.sun_path];
    snprintf(address, sizeof address, "unix:%s", socket.sun_path);
    const snug_port port = { address, .routes = endpoint->plugin.routes,
                             .route_count = SNUG_PLUGIN_ROUTES };
    return snug_grpc_start(&port, &endpoint->server, error);
}

/* The kubelet follows the device list of the one plugin that it uses. */
static bool is_followed(const snug_plugin_endpoint *endpoint)
{
    return endpoint->server != NULL && snug_grpc_is_followed(endpoint->server);
}

static bool lacks_a_running_pod(snug_gpu_pods pods)
{
    for (size_t i = 0; i < pods.count; i++)
        if (pods.items[i].started && pods.items[i].percent == 0 && !pods.items[i].listed)
            return true;
    return false;
}

static snug_result check_readmission(snug_readmission *readmission, snug_agent *agent, bool may_ask,
                                     int64_t now)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_gpu_pods pods;
    SNUG_ENSURE(agent->pod_cache.is_synced, SNUG_ERR_UNAVAILABLE);
    SNUG_TRY(snug_pod_cache_copy(&agent->pod_cache, &arena, &pods));
    if (!lacks_a_running_pod(pods))
        readmission->over_at = now;
    if (readmission->over_at != 0 || !may_ask || now < readmission->ask_at)
        return SNUG_OK;
    readmission->ask_at = now + READMISSION_POLL_MS;
    const V1__ListResponse *listing;
    const snug_inventory *inventory;
    snug_error unused;
    SNUG_TRY(snug_agent_inventory(agent, &arena, &inventory));
    SNUG_TRY(snug_kubelet_list(agent->config->kubelet_root, &arena, &listing, &unused));
    snug_gpu_pods_match(pods, listing, inventory);
    if (!lacks_a_running_pod(pods))
        readmission->over_at = snug_monotonic_ms() + LAST_POD_MS;
    return SNUG_OK;
}

static bool is_readmission_over(snug_readmission *readmission, snug_agent *agent, bool may_ask)
{
    const int64_t now = snug_monotonic_ms();
    if (readmission->give_up_at == 0 || !may_ask)
        readmission->give_up_at = now + READMISSION_TIMEOUT_MS;
    if (readmission->over_at == 0 && check_readmission(readmission, agent, may_ask, now) != SNUG_OK)
        return now >= readmission->give_up_at;
    return now >= (readmission->over_at != 0 ? readmission->over_at : readmission->give_up_at);
}

/*
 * The kubelet takes a GPU with shares for free, and told of NUMA nodes could offer a pod nothing
 * but such GPUs. Nor is it told under a pod whose GPUs were chosen on the grounds that it was not.
 */
static bool may_tell_numa(snug_agent *agent, const snug_plugin_endpoint *endpoint)
{
    const bool is_withheld = endpoint->inventory_generation != 0 && !endpoint->with_numa;
    return !snug_pod_cache_has_shares(&agent->pod_cache) &&
           !(is_withheld && snug_pod_cache_awaits_admission(&agent->pod_cache));
}

static snug_result keep_devices_current(snug_agent *agent, snug_plugin_endpoint *endpoint)
{
    const unsigned generation = agent->inventory_generation;
    const bool wants_hints =
        !endpoint->is_for_shares && snug_alignment_wants_hints(&agent->alignment);
    endpoint->owes_hints =
        wants_hints && snug_alignment_may_have_policy(&agent->alignment) &&
        !is_readmission_over(&endpoint->readmission, agent, is_followed(endpoint));
    const bool with_numa = wants_hints && !endpoint->owes_hints && may_tell_numa(agent, endpoint);
    if (generation == endpoint->inventory_generation && with_numa == endpoint->with_numa)
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_inventory *inventory;
    snug_bytes list;
    SNUG_TRY(snug_agent_inventory(agent, &arena, &inventory));
    SNUG_TRY(snug_device_list(&endpoint->plugin, inventory, with_numa, &arena, &list));
    endpoint->with_numa = with_numa;
    endpoint->inventory_generation = generation;
    return snug_grpc_feed(endpoint->server, list);
}

static void register_endpoint(const snug_agent *agent, snug_plugin_endpoint *endpoint)
{
    snug_error error = { 0 };
    const snug_result result = snug_kubelet_register(agent->config->kubelet_root, endpoint->socket,
                                                     endpoint->resource, &error);
    snug_task_health_update(&endpoint->registration, result, &error);
    const int64_t now = snug_monotonic_ms();
    endpoint->was_registered = true;
    endpoint->awaited_until = result == SNUG_OK ? now + FOLLOW_TIMEOUT_MS : 0;
    endpoint->pause_ms = endpoint->pause_ms < LONGEST_PAUSE_MS / 2
                             ? 2 * endpoint->pause_ms + HURRIED_TICK_MS
                             : LONGEST_PAUSE_MS;
    endpoint->register_at = now + endpoint->pause_ms;
    if (result == SNUG_OK)
        SNUG_LOG(INFO, "registered with the kubelet", { "resource", endpoint->resource });
}

/*
 * Each server is registered once: since 1.37 the kubelet rejects a socket that it is connected to.
 * A kubelet that starts deletes every plugin's socket and then listens, so it is looked for first.
 */
static snug_result keep_registered(snug_agent *agent, snug_plugin_endpoint *endpoint,
                                   snug_error *error)
{
    const bool followed = is_followed(endpoint);
    const int64_t now = snug_monotonic_ms();
    endpoint->awaited_until = followed ? 0 : endpoint->awaited_until;
    const bool is_due = !followed && now >= endpoint->awaited_until &&
                        now >= endpoint->register_at &&
                        snug_socket_is_served(socket_named(agent, SNUG_KUBELET_SOCKET), NULL);
    if (access(socket_named(agent, endpoint->socket).sun_path, F_OK) != 0 ||
        (is_due && endpoint->was_registered))
        close_endpoint(endpoint);
    if (endpoint->server == NULL)
        SNUG_TRY(open_endpoint(agent, endpoint, error));
    if (endpoint->server == NULL)
        return SNUG_OK;
    if (is_due)
        snug_alignment_refresh(&agent->alignment, agent->config);
    SNUG_TRY(keep_devices_current(agent, endpoint));
    if (is_due)
        register_endpoint(agent, endpoint);
    return SNUG_OK;
}

/*
 * A kubelet that restarts admits its pods again without waiting for plugins, and fails some if
 * theirs is late. The watch is renewed each time, since the folder may be new.
 */
static void watch_kubelet(snug_enforcer *enforcer)
{
    _Alignas(struct inotify_event) char events[4096];
    if (enforcer->inotify >= 0)
        inotify_add_watch(enforcer->inotify, socket_named(enforcer->agent, "").sun_path,
                          IN_CREATE | IN_DELETE);
    while (enforcer->inotify >= 0 && read(enforcer->inotify, events, sizeof events) > 0)
        continue;
    struct stat now;
    if (stat(socket_named(enforcer->agent, SNUG_KUBELET_SOCKET).sun_path, &now) != 0 ||
        snug_is_same_file(&now, &enforcer->kubelet))
        return;
    enforcer->kubelet = now;
    enforcer->hurry_until = snug_monotonic_ms() + HURRY_MS;
    enforcer->gpus.register_at = enforcer->gpus.pause_ms = 0;
    enforcer->shares.register_at = enforcer->shares.pause_ms = 0;
}

static snug_result begin(snug_enforcer *enforcer, snug_error *error)
{
    SNUG_TRY(require_no_slices_held(enforcer->agent, error));
    enforcer->has_begun = true;
    enforcer->gpus =
        (snug_plugin_endpoint){ SNUG_RESOURCE_NVIDIA, "snug.sock",
                                .registration = { "registering GPUs with the kubelet" } };
    enforcer->shares =
        (snug_plugin_endpoint){ SNUG_RESOURCE_PERCENT, "snugpct.sock", .is_for_shares = true,
                                .registration = { "registering shares with the kubelet" } };
    enforcer->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (enforcer->inotify < 0)
        SNUG_LOG(WARNING, "a restart of the kubelet will be noticed late",
                 { "error", "no inotify instance is left; raise fs.inotify.max_user_instances" });
    return SNUG_OK;
}

static void note_state(snug_enforcer *enforcer)
{
    const int64_t now = snug_monotonic_ms();
    const bool followed = is_followed(&enforcer->gpus) && is_followed(&enforcer->shares) &&
                          !enforcer->gpus.owes_hints;
    if (followed) {
        enforcer->followed_at = now;
        enforcer->hurry_until = 0;
    }
    const int64_t away = enforcer->followed_at != 0 ? now - enforcer->followed_at : INT64_MAX;
    snug_plugin_state state = away < KUBELET_GRACE_MS ? SNUG_PLUGIN_PAUSED : SNUG_PLUGIN_ABSENT;
    if (away < RECONNECT_MS && enforcer->handover_problem.text[0] == '\0')
        state = SNUG_PLUGIN_SERVING;
    if (atomic_exchange(&enforcer->agent->plugin, state) != state)
        enforcer->agent->changes++;
}

snug_result snug_enforcer_tick(snug_enforcer *enforcer, snug_error *error)
{
    snug_agent *agent = enforcer->agent;
    SNUG_TRY(require_no_other_plugin(agent, error));
    if (!agent->has_checked_labels)
        return SNUG_OK;
    if (agent->is_sliced)
        return SNUG_FAIL(error, SNUG_ERR_DENIED,
                         "the node's labels say that its GPUs are time-sliced or split by MIG, and "
                         "only whole GPUs can be enforced");
    if (!enforcer->has_handover)
        SNUG_TRY(keep_handover(enforcer, error));
    if (!enforcer->has_handover)
        return SNUG_OK;
    if (!enforcer->has_begun)
        SNUG_TRY(begin(enforcer, error));
    watch_kubelet(enforcer);
    /* Whole GPUs first: they are quick to list, and most running pods have them. */
    SNUG_TRY(keep_registered(agent, &enforcer->gpus, error));
    if (enforcer->gpus.was_registered)
        SNUG_TRY(keep_registered(agent, &enforcer->shares, error));
    SNUG_TRY(keep_handover(enforcer, error));
    note_state(enforcer);
    return SNUG_OK;
}

void snug_enforcer_wait(const snug_enforcer *enforcer, int latch, int64_t ms)
{
    const int64_t now = snug_monotonic_ms();
    const int64_t until = now + (now < enforcer->hurry_until ? HURRIED_TICK_MS : ms);
    snug_await_input(&(snug_wait_limit){ until, { latch, -1 } }, enforcer->inotify);
}

void snug_enforcer_release(snug_enforcer *enforcer)
{
    snug_grpc_stop(enforcer->gpus.server);
    snug_grpc_stop(enforcer->shares.server);
    snug_device_plugin_release(&enforcer->gpus.plugin);
    snug_device_plugin_release(&enforcer->shares.plugin);
    if (enforcer->inotify >= 0)
        close(enforcer->inotify);
}
