#include "scheduler/model/cluster/node_table.h"

#include "scheduler/model/cluster/catalog_links.h"
#include "scheduler/model/cluster/dra_objects.h"
#include "scheduler/model/cluster/network.h"
#include "scheduler/model/cluster/workload_mix.h"
#include "scheduler/model/k8s/storage.h"

enum {
    USUAL_SLOTS = 8
};

/* All that a rule reads of a node lies together, since cache misses are most of its cost. */
struct named_node {
    snug_node node;
    snug_sum requested[USUAL_SLOTS]; /* unless it has more */
    snug_machine machine;
    char *name;
    snug_storage *storage; /* of its machine */
    /* Its machine without devices, in the storage that `storage` shares; NULL if it has none. */
    const snug_machine *bare;
    snug_object *dra_objects;
    snug_machine_row row;
    uint32_t listing;
};

enum {
    NODES_A_PAGE = 64,
    SHORT_NAME = 64
};

struct snug_node_page {
    /* Side by side, since a filter compares thousands. A longer name is on the heap. */
    char short_names[NODES_A_PAGE][SHORT_NAME];
    struct named_node nodes[NODES_A_PAGE];
};

static struct named_node *named(snug_node *node)
{
    return (struct named_node *)node;
}

snug_node *snug_node_table_find(const snug_cluster *cluster, const char *name)
{
    uint32_t id;
    snug_node_names_find(&cluster->node_names, &name, 1, &id);
    return id == SNUG_NO_NODE ? NULL : cluster->nodes[id];
}

const char *snug_node_table_name(const snug_cluster *cluster, uint32_t id)
{
    return named(cluster->nodes[id])->name;
}

static snug_result grow(snug_cluster *cluster)
{
    const size_t old = cluster->node_capacity, capacity = 2 * old + NODES_A_PAGE;
    SNUG_TRY(snug_heap_grow(&cluster->nodes, old, capacity, sizeof *cluster->nodes));
    SNUG_TRY(snug_heap_grow(&cluster->node_versions, old, capacity, sizeof(uint64_t)));
    SNUG_TRY(snug_heap_grow(&cluster->node_pages, old / NODES_A_PAGE, capacity / NODES_A_PAGE,
                            sizeof *cluster->node_pages));
    SNUG_TRY(snug_columns_reserve(&cluster->columns, capacity));
    SNUG_TRY(snug_workload_mix_reserve(cluster, capacity));
    cluster->node_capacity = capacity;
    return SNUG_OK;
}

static snug_result add_id(snug_cluster *cluster)
{
    if (cluster->node_count == cluster->node_capacity)
        SNUG_TRY(grow(cluster));
    if (cluster->node_count % NODES_A_PAGE == 0)
        SNUG_KEEP(cluster->node_pages[cluster->node_count / NODES_A_PAGE],
                  aligned_alloc(SHORT_NAME, sizeof(struct snug_node_page)));
    cluster->node_versions[cluster->node_count] = 0;
    cluster->nodes[cluster->node_count++] = NULL;
    return SNUG_OK;
}

static void free_name(char *name)
{
    if (strlen(name) >= SHORT_NAME)
        free(name);
}

static snug_result add_node(snug_cluster *cluster, const char *name, uint32_t id)
{
    struct snug_node_page *page = cluster->node_pages[id / NODES_A_PAGE];
    struct named_node *made = &page->nodes[id % NODES_A_PAGE];
    *made = (struct named_node){ .node.id = id };
    const size_t size = strlen(name) + 1;
    SNUG_KEEP(made->name, size > SHORT_NAME ? malloc(size) : page->short_names[id % NODES_A_PAGE]);
    memcpy(made->name, name, size);
    if (snug_node_names_add(&cluster->node_names, made->name, id) != SNUG_OK) {
        free_name(made->name);
        return SNUG_ERR_NO_MEMORY;
    }
    cluster->nodes[id] = &made->node;
    return SNUG_OK;
}

snug_result snug_node_table_open(snug_cluster *cluster, const char *name, snug_node **node)
{
    *node = snug_node_table_find(cluster, name);
    if (*node != NULL)
        return SNUG_OK;
    while (cluster->first_unused_id < cluster->node_count &&
           cluster->nodes[cluster->first_unused_id] != NULL)
        cluster->first_unused_id++;
    const uint32_t id = (uint32_t)cluster->first_unused_id;
    if (id == cluster->node_count)
        SNUG_TRY(add_id(cluster));
    SNUG_TRY(add_node(cluster, name, id));
    *node = cluster->nodes[id];
    return SNUG_OK;
}

static void mark_stuck_pods(snug_node *node, int64_t now)
{
    node->next_stuck_at = 0;
    for (size_t i = 0; i < node->assignments.count; i++) {
        snug_assignment *assignment = node->assignments.items[i];
        const snug_pod *pod = assignment->pod;
        assignment->stuck = pod->terminating && now >= pod->stuck_at;
        if (snug_is_leaving(assignment) &&
            (node->next_stuck_at == 0 || pod->stuck_at < node->next_stuck_at))
            node->next_stuck_at = pod->stuck_at;
    }
}

void snug_node_table_settle(snug_cluster *cluster, snug_node *node)
{
    cluster->node_versions[node->id]++;
    mark_stuck_pods(node, cluster->now);
    if (node->devices != NULL)
        snug_find_unassigned_devices(cluster, named(node)->dra_objects, node);
    snug_node_derive(node);
    snug_columns_update(&cluster->columns, node);
    snug_usable_table_update(&cluster->workload_mix->usable_table, node);
    if (node->machine || node->assignments.count || node->nominees.count ||
        named(node)->dra_objects)
        return;
    cluster->nodes[node->id] = NULL;
    if (node->id < cluster->first_unused_id)
        cluster->first_unused_id = node->id;
    snug_node_names_remove(&cluster->node_names, named(node)->name);
    free(node->assignments.items);
    free(node->nominees.items);
    free_name(named(node)->name);
}

/* Machines of one type then read one array, which stays in the cache. */
static snug_result share_amounts(snug_scope *scope, snug_amounts *amounts)
{
    snug_symbol shared;
    SNUG_TRY(
        snug_intern_bytes(scope, amounts->items, amounts->count * sizeof *amounts->items, &shared));
    amounts->items = (void *)shared->text;
    return SNUG_OK;
}

bool snug_node_table_keep(snug_cluster *cluster, const Snug__K8s__ObjectMeta *meta)
{
    snug_node *node = snug_node_table_find(cluster, meta->name);
    if (node == NULL || node->machine == NULL ||
        named(node)->listing == cluster->listing[SNUG_KIND_NODE] ||
        !snug_equal(node->machine->resource_version, meta->resourceversion))
        return false;
    named(node)->listing = cluster->listing[SNUG_KIND_NODE];
    return true;
}

/* Leaves the old machine's storage in `*storage`, to be freed once the columns are updated. */
static snug_result set_machine(snug_cluster *cluster, snug_node *node, const snug_machine *machine,
                               snug_storage **storage)
{
    snug_sum *requested = named(node)->requested;
    if (machine->allocatable.count > USUAL_SLOTS)
        SNUG_NEW(&(*storage)->arena, requested, machine->allocatable.count);
    snug_device_use *devices = NULL;
    if (machine->devices != NULL)
        SNUG_NEW(&(*storage)->arena, devices, 1);
    snug_machine_row row;
    SNUG_TRY(snug_columns_hold(&cluster->columns, machine, node->id, &(*storage)->arena, &row));
    snug_columns_replace(&cluster->columns, node->id, &named(node)->row, row);
    if (node->machine == NULL)
        node->known_since = cluster->changes;
    named(node)->machine = *machine;
    snug_usable_table_replace_machine(&cluster->workload_mix->usable_table, node->id,
                                      snug_narrowest_domain_key(cluster->topology_levels, machine));
    node->machine = &named(node)->machine;
    node->requested = requested;
    node->devices = devices;
    const snug_agent_report *report = machine->gpus.report;
    node->report = report != NULL && report->expires > cluster->now ? report : NULL;
    snug_storage_swap(&named(node)->storage, storage);
    return SNUG_OK;
}

/* As set_machine, with a Catalog's links and the devices of the node's slices. `base` is the
 * storage of `bare`. */
static snug_result set_with_devices(snug_cluster *cluster, snug_node *node,
                                    const snug_machine *bare, snug_storage *base,
                                    snug_storage **storage)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_device_sources sources;
    SNUG_TRY(snug_device_sources_of(cluster, named(node)->dra_objects, &scratch, &sources));
    SNUG_KEEP(*storage, snug_storage_new_sharing(base, &cluster->symbols));
    snug_machine *kept, machine = *bare;
    SNUG_NEW(&(*storage)->arena, kept, 1);
    *kept = machine;
    SNUG_TRY(snug_catalog_give_links(cluster, &(*storage)->scope, &machine));
    if (sources.slice_count > 0) {
        SNUG_TRY(snug_machine_add_devices(&(*storage)->scope, sources, &machine));
        SNUG_TRY(share_amounts(&(*storage)->scope, &machine.allocatable));
    }
    SNUG_TRY(set_machine(cluster, node, &machine, storage));
    named(node)->bare = machine.devices || machine.printout != kept->printout ? kept : NULL;
    node->has_stale_devices = false;
    return SNUG_OK;
}

snug_object **snug_node_table_dra_objects(snug_node *node)
{
    return &named(node)->dra_objects;
}

snug_result snug_node_table_update_devices(snug_cluster *cluster, snug_node *node)
{
    SNUG_SCOPED(snug_storage_free) snug_storage *storage = NULL;
    snug_result result = SNUG_OK;
    if (node->machine != NULL) {
        snug_storage *own = named(node)->storage;
        node->has_stale_devices = true;
        result =
            set_with_devices(cluster, node, named(node)->bare ? named(node)->bare : node->machine,
                             own->shared ? own->shared : own, &storage);
    }
    snug_node_table_settle(cluster, node);
    return result;
}

snug_result snug_node_table_put(snug_cluster *cluster, const Snug__K8s__Node *message,
                                snug_error *error)
{
    SNUG_SCOPED(snug_storage_free) snug_storage *storage = snug_storage_new(&cluster->symbols);
    SNUG_ENSURE(storage != NULL, SNUG_ERR_NO_MEMORY);
    snug_machine machine;
    SNUG_TRY(snug_machine_compile(&storage->scope, message, &machine, error));
    SNUG_TRY(share_amounts(&storage->scope, &machine.allocatable));
    snug_node *node;
    SNUG_TRY(snug_node_table_open(cluster, machine.name->text, &node));
    SNUG_SCOPED(snug_storage_free) snug_storage *old = NULL;
    const snug_result result = named(node)->dra_objects || named(node)->bare ||
                                       snug_catalog_has_links_for(cluster, &machine)
                                   ? set_with_devices(cluster, node, &machine, storage, &old)
                                   : set_machine(cluster, node, &machine, &storage);
    if (result == SNUG_OK)
        named(node)->listing = cluster->listing[SNUG_KIND_NODE];
    snug_node_table_settle(cluster, node);
    return result;
}

static void drop_machine(snug_cluster *cluster, snug_node *node)
{
    snug_columns_replace(&cluster->columns, node->id, &named(node)->row, (snug_machine_row){ 0 });
    snug_usable_table_replace_machine(&cluster->workload_mix->usable_table, node->id, 0);
    snug_storage_free(&named(node)->storage);
    node->machine = NULL;
    named(node)->bare = NULL;
    node->requested = NULL;
    node->devices = NULL;
    node->has_stale_devices = false;
    node->report = NULL;
    snug_node_table_settle(cluster, node);
}

void snug_node_table_remove(snug_cluster *cluster, const char *name)
{
    snug_node *node = snug_node_table_find(cluster, name);
    if (node != NULL)
        drop_machine(cluster, node);
}

void snug_node_table_sweep(snug_cluster *cluster)
{
    for (size_t id = 0; id < cluster->node_count; id++) {
        snug_node *node = cluster->nodes[id];
        if (node != NULL && named(node)->listing != cluster->listing[SNUG_KIND_NODE])
            drop_machine(cluster, node);
    }
}

/* Its version is then that of an id which was never used. NULL is fine. */
static void remove_copy(snug_cluster *copy, snug_node *node)
{
    if (node == NULL)
        return;
    const uint32_t id = node->id;
    node->assignments.count = node->nominees.count = 0;
    drop_machine(copy, node);
    copy->node_versions[id] = 0;
}

static snug_result copy_node(snug_cluster *copy, snug_node *node, snug_node *original,
                             snug_assignments_copier copy_assignments)
{
    SNUG_TRY(copy_assignments(copy, &node->assignments, &original->assignments));
    SNUG_TRY(copy_assignments(copy, &node->nominees, &original->nominees));
    SNUG_SCOPED(snug_storage_free) snug_storage *storage = NULL;
    if (original->machine != NULL &&
        (node->machine == NULL || named(node)->storage->shared != named(original)->storage)) {
        SNUG_KEEP(storage, snug_storage_new_sharing(named(original)->storage, &copy->symbols));
        SNUG_TRY(set_machine(copy, node, original->machine, &storage));
    }
    const snug_node own = *node;
    *node = *original;
    node->machine = own.machine;
    node->requested = own.requested;
    node->devices = own.devices;
    node->assignments = own.assignments;
    node->nominees = own.nominees;
    if (node->machine != NULL)
        memcpy(node->requested, original->requested,
               node->machine->allocatable.count * sizeof *node->requested);
    if (node->devices != NULL)
        *node->devices = *original->devices;
    snug_columns_update(&copy->columns, node);
    snug_usable_table_update(&copy->workload_mix->usable_table, node);
    return SNUG_OK;
}

snug_result snug_node_table_copy(snug_cluster *copy, const snug_cluster *cluster, uint32_t id,
                                 snug_assignments_copier copy_assignments)
{
    while (copy->node_count <= id)
        SNUG_TRY(add_id(copy));
    snug_node *original = cluster->nodes[id];
    /* The name may have had another id, and the id another name. */
    snug_node *namesake = original ? snug_node_table_find(copy, named(original)->name) : NULL;
    if (namesake != copy->nodes[id] || original == NULL || original->machine == NULL) {
        remove_copy(copy, namesake);
        remove_copy(copy, copy->nodes[id]);
    }
    if (original != NULL && copy->nodes[id] == NULL)
        SNUG_TRY(add_node(copy, named(original)->name, id));
    if (original != NULL)
        SNUG_TRY(copy_node(copy, copy->nodes[id], original, copy_assignments));
    copy->node_versions[id] = cluster->node_versions[id];
    return SNUG_OK;
}

void snug_node_table_clear_copy(snug_cluster *copy)
{
    for (size_t id = 0; id < copy->node_count; id++)
        remove_copy(copy, copy->nodes[id]);
}

void snug_node_table_release(snug_cluster *cluster)
{
    for (size_t id = 0; id < cluster->node_count; id += NODES_A_PAGE)
        free(cluster->node_pages[id / NODES_A_PAGE]);
    free(cluster->node_pages);
    free(cluster->nodes);
    free(cluster->node_versions);
    free(cluster->node_names.slots);
    snug_columns_release(&cluster->columns);
}
