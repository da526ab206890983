#include "scheduler/model/cluster/network.h"

#include <stdlib.h>

#include "scheduler/model/k8s/names.h"

/* Each vendor's labels are widest first. Those of two vendors are seldom on one node. */
static const struct known_level {
    const char *key, *noun;
    bool is_nvlink; /* wired apart from the network, so it may span two of its switches */
} known_levels[] = {
    { SNUG_LABEL_ZONE, "zone" },
    { "topology.kubernetes.azure.com/interconnect-group", "interconnect group" },
    { "topology.k8s.aws/network-node-layer-1", "layer-1 domain" },
    { "topology.k8s.aws/network-node-layer-2", "layer-2 domain" },
    { "topology.k8s.aws/network-node-layer-3", "layer-3 domain" },
    { "topology.k8s.aws/network-node-layer-4", "layer-4 domain" },
    { "cloud.google.com/gce-topology-block", "block" },
    { "cloud.google.com/gce-topology-subblock", "subblock" },
    { "oci.oraclecloud.com/rdma.hpc_island_id", "HPC island" },
    { "oci.oraclecloud.com/rdma.network_block_id", "network block" },
    { "oci.oraclecloud.com/rdma.local_block_id", "local block" },
    { "ib.coreweave.cloud/fabric", "fabric" },
    { "ib.coreweave.cloud/superpod", "superpod" },
    { "ib.coreweave.cloud/leafgroup", "leaf group" },
    { "fabric.topograph.run/tier-3", "tier-3 domain" },
    { "fabric.topograph.run/tier-2", "tier-2 domain" },
    { "fabric.topograph.run/tier-1", "tier-1 domain" },
    { "fabric.topograph.run/tier-0", "tier-0 domain" },
    { "network.topology.nvidia.com/core", "core domain" },
    { "network.topology.nvidia.com/spine", "spine domain" },
    { "network.topology.nvidia.com/leaf", "leaf domain" },
    { "topology.k8s.aws/ultraserver-id", "UltraServer", true },
    { "oci.oraclecloud.com/host.gpu_memory_fabric_id", "GPU memory fabric", true },
    { "ds.coreweave.com/nvlink.domain", "NVLink domain", true },
    { "accelerator.topograph.run/domain", "accelerator domain", true },
    { "accelerator.topograph.run/sub-domain", "accelerator sub-domain", true },
    { "network.topology.nvidia.com/accelerator", "accelerator domain", true },
    { "nvidia.com/gpu.clique", "clique", true },
};

const char *snug_level_noun(const char *key)
{
    for (size_t i = 0; i < SNUG_COUNT(known_levels); i++)
        if (snug_equal(known_levels[i].key, key))
            return known_levels[i].noun;
    if (snug_equal(key, SNUG_LABEL_HOSTNAME))
        return "node";
    return snug_ends_with(key, "rack") ? "rack" : snug_ends_with(key, "block") ? "block" : "domain";
}

static bool is_label_key(const char *key)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./";
    return key[0] != '\0' && key[strspn(key, allowed)] == '\0';
}

static snug_result add_keys(const char *text, snug_arena *arena, char **keys, size_t *count,
                            snug_error *error)
{
    do {
        if (*count == SNUG_MOST_LEVELS)
            return SNUG_FAIL(error, SNUG_ERR_INVALID, "more than %d levels", SNUG_MOST_LEVELS);
        text += strspn(text, " ");
        const size_t length = strcspn(text, ",");
        char *key;
        SNUG_KEEP(key, snug_arena_copy(arena, text, length));
        if (!is_label_key(key))
            return SNUG_FAIL(error, SNUG_ERR_INVALID, "\"%s\" is not a label key", key);
        if (snug_is_among(keys, *count, key))
            return SNUG_FAIL(error, SNUG_ERR_INVALID, "%s is listed twice", key);
        keys[(*count)++] = key;
        text += length;
    } while (*text++ == ',');
    return SNUG_OK;
}

snug_result snug_levels_parse(const char *const *texts, size_t count, snug_arena *arena,
                              snug_level_keys *levels, snug_error *error)
{
    char **keys;
    SNUG_NEW(arena, keys, SNUG_MOST_LEVELS);
    *levels = (snug_level_keys){ (const char *const *)keys };
    for (size_t i = 0; i < count; i++)
        SNUG_TRY(add_keys(texts[i], arena, keys, &levels->count, error));
    return SNUG_OK;
}

static bool is_level(snug_level_keys setting, const char *key)
{
    for (size_t i = 0; i < (setting.count > 0 ? setting.count : SNUG_COUNT(known_levels)); i++) {
        const char *level = setting.count > 0 ? setting.keys[i] : known_levels[i].key;
        if (level[0] == key[0] && snug_equal(level, key))
            return true;
    }
    return false;
}

uint64_t snug_narrowest_domain_key(snug_level_keys setting, const snug_machine *machine)
{
    uint64_t sum = 0;
    bool is_below_zone = false;
    for (size_t i = 0; i < machine->labels.count; i++) {
        const snug_label label = machine->labels.items[i];
        if (!is_level(setting, label.key->text) || snug_equal(label.key->text, SNUG_LABEL_HOSTNAME))
            continue;
        is_below_zone |= !snug_equal(label.key->text, SNUG_LABEL_ZONE) &&
                         !snug_equal(label.key->text, "topology.kubernetes.io/region");
        const uint64_t hash = snug_table_hash(&label, sizeof label) | UINT64_C(1) << 32;
        sum += hash * hash;
    }
    return is_below_zone ? sum : 0;
}

/* The levels found so far, with each node's value. */
struct builder {
    const snug_view *view;
    snug_scope *scope;
    snug_arena scratch;
    snug_network *network;
    snug_symbol *values[SNUG_LEVEL_SLOTS]; /* by level, then by node id */
};

/* Leaves `*values` NULL if no node has the label. */
static snug_result read_values(struct builder *builder, snug_symbol key, snug_symbol **values)
{
    const snug_view *view = builder->view;
    const bool is_in_cluster = snug_label_column_find(&view->cluster->columns.labels, key) != NULL;
    *values = NULL;
    if (!is_in_cluster && view->nodes == view->cluster->nodes)
        return SNUG_OK;
    for (size_t id = 0; id < view->node_count; id++) {
        if (!is_in_cluster && snug_view_is_live(view, id))
            continue;
        const snug_node *node = snug_view_node(view, id);
        const snug_symbol value = node ? snug_labels_get(node->machine->labels, key) : NULL;
        if (value == NULL)
            continue;
        if (*values == NULL)
            SNUG_NEW(&builder->scratch, *values, view->node_count);
        (*values)[id] = value;
    }
    return SNUG_OK;
}

/* The first level from `widest` on in which two nodes with one value differ, else the count. */
static snug_result find_splitting_level(struct builder *builder, const snug_symbol *values,
                                        int widest, int *level)
{
    struct first_node {
        snug_entry entry;
        size_t id;
    };
    snug_table firsts = { .arena = &builder->scratch };
    *level = builder->network->level_count;
    for (size_t id = 0; id<builder->view->node_count && * level> widest; id++) {
        if (values[id] == NULL)
            continue;
        struct first_node *first = snug_table_find(&firsts, &values[id], sizeof(snug_symbol));
        if (first == NULL) {
            SNUG_NEW(&builder->scratch, first, 1);
            first->id = id;
            SNUG_TRY(snug_table_add(&firsts, &first->entry, &values[id], sizeof(snug_symbol)));
        }
        for (int wider = widest; wider < *level; wider++)
            if (builder->values[wider][id] != builder->values[wider][first->id])
                *level = wider;
    }
    return SNUG_OK;
}

/* It goes last, or ahead of the first level from `widest` on that would split one of its values. */
static snug_result add_level(struct builder *builder, const char *text, int widest)
{
    snug_network *network = builder->network;
    snug_symbol key, *values;
    SNUG_TRY(snug_intern(builder->scope, text, &key));
    SNUG_TRY(read_values(builder, key, &values));
    if (values == NULL)
        return SNUG_OK;
    int level;
    SNUG_TRY(find_splitting_level(builder, values, widest, &level));
    for (int at = network->level_count++; at > level; at--) {
        network->levels[at] = network->levels[at - 1];
        builder->values[at] = builder->values[at - 1];
    }
    network->levels[level] = key;
    builder->values[level] = values;
    return SNUG_OK;
}

static snug_result add_levels(struct builder *builder, const char *const *extra, size_t extra_count)
{
    const snug_network *network = builder->network;
    const snug_level_keys setting = builder->view->cluster->topology_levels;
    for (size_t i = 0; i < setting.count; i++)
        SNUG_TRY(add_level(builder, setting.keys[i], SNUG_LEVEL_SLOTS));
    for (size_t i = 0; setting.count == 0 && i < SNUG_COUNT(known_levels); i++) {
        const int below_zone = snug_network_level(network, SNUG_LABEL_ZONE) + 1;
        if (network->level_count < SNUG_MOST_LEVELS)
            SNUG_TRY(add_level(builder, known_levels[i].key,
                               known_levels[i].is_nvlink ? below_zone : SNUG_LEVEL_SLOTS));
    }
    for (size_t i = 0; i < extra_count && network->level_count < SNUG_LEVEL_SLOTS; i++)
        if (extra[i] != NULL && snug_network_level(network, extra[i]) == SNUG_WHOLE_CLUSTER)
            SNUG_TRY(add_level(builder, extra[i], 0));
    return SNUG_OK;
}

/* A domain while nodes are still being sorted into it. */
struct draft {
    snug_entry entry;
    struct step {
        const struct draft *parent;
        snug_symbol value;
        intptr_t level;
    } step;
    struct draft **children;
    size_t child_count;
    uint32_t *own;
    size_t own_count;
};

static snug_result descend(snug_table *drafts, struct draft **draft, int level, snug_symbol value)
{
    struct draft *parent = *draft;
    const struct step step = { parent, value, level };
    *draft = snug_table_find(drafts, &step, sizeof step);
    if (*draft != NULL)
        return SNUG_OK;
    SNUG_NEW(drafts->arena, *draft, 1);
    (*draft)->step = step;
    SNUG_PUSH(drafts->arena, parent->children, parent->child_count, *draft);
    return snug_table_add(drafts, &(*draft)->entry, &(*draft)->step, sizeof step);
}

static int by_level_then_value(const void *first, const void *second)
{
    const struct step *a = &(*(struct draft *const *)first)->step;
    const struct step *b = &(*(struct draft *const *)second)->step;
    return a->level != b->level ? (int)(a->level - b->level)
                                : strcmp(a->value->text, b->value->text);
}

/* Lists the domain and those inside it, with their nodes from `nodes` on. Gives their count. */
static uint32_t list_domain(snug_network *network, const struct draft *draft, uint32_t parent,
                            uint32_t *nodes)
{
    const uint32_t index = network->domain_count++;
    uint32_t count = 0;
    for (; count < draft->own_count; count++) {
        nodes[count] = draft->own[count];
        network->domain_of[nodes[count]] = index;
    }
    if (draft->child_count > 1)
        qsort(draft->children, draft->child_count, sizeof(struct draft *), by_level_then_value);
    for (size_t i = 0; i < draft->child_count; i++)
        count += list_domain(network, draft->children[i], index, nodes + count);
    network->domains[index] = (snug_network_domain){ .level = (int)draft->step.level,
                                                     .value = draft->step.value,
                                                     .parent = parent,
                                                     .end = network->domain_count,
                                                     .nodes = nodes,
                                                     .node_count = count,
                                                     .own_count = (uint32_t)draft->own_count };
    return count;
}

static snug_result add_domains(struct builder *builder)
{
    const snug_view *view = builder->view;
    snug_network *network = builder->network;
    snug_table drafts = { .arena = &builder->scratch };
    struct draft root = { .step.level = SNUG_WHOLE_CLUSTER };
    for (uint32_t id = 0; id < view->node_count; id++) {
        if (snug_view_node(view, id) == NULL)
            continue;
        struct draft *draft = &root;
        for (int level = 0; level < SNUG_LEVEL_SLOTS && builder->values[level] != NULL; level++)
            if (builder->values[level][id] != NULL)
                SNUG_TRY(descend(&drafts, &draft, level, builder->values[level][id]));
        SNUG_PUSH(&builder->scratch, draft->own, draft->own_count, id);
    }
    snug_arena *arena = builder->scope->arena;
    uint32_t *nodes;
    SNUG_NEW(arena, nodes, view->node_count);
    SNUG_NEW(arena, network->domain_of, view->node_count);
    SNUG_NEW(arena, network->domains, snug_table_count(&drafts) + 1);
    list_domain(network, &root, 0, nodes);
    return SNUG_OK;
}

snug_result snug_network_of(const snug_view *view, snug_scope *scope, const char *const *extra,
                            size_t extra_count, snug_network *network)
{
    *network = (snug_network){ 0 };
    struct builder builder = { view, scope, .network = network };
    snug_result result = add_levels(&builder, extra, extra_count);
    if (result == SNUG_OK)
        result = add_domains(&builder);
    snug_arena_release(&builder.scratch);
    return result;
}

int snug_network_level(const snug_network *network, const char *key)
{
    for (int level = 0; key != NULL && level < network->level_count; level++)
        if (snug_equal(network->levels[level]->text, key))
            return level;
    return SNUG_WHOLE_CLUSTER;
}

const snug_network_domain *snug_network_find(const snug_network *network, uint32_t node, int level)
{
    const snug_network_domain *domain = &network->domains[network->domain_of[node]];
    while (domain->level > level)
        domain = &network->domains[domain->parent];
    return domain->level == level ? domain : NULL;
}

void snug_network_format(snug_text *out, const snug_network *network,
                         const snug_network_domain *domain)
{
    if (domain->parent != 0) {
        snug_network_format(out, network, &network->domains[domain->parent]);
        snug_text_putc(out, '/');
    }
    snug_text_puts(out, domain->value ? domain->value->text : "");
}

snug_result snug_network_spread(const snug_network *network, const uint32_t *nodes, size_t count,
                                uint32_t spread[SNUG_LEVEL_SLOTS])
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    size_t range = 0;
    for (size_t i = 0; i < count; i++)
        range = nodes[i] < range ? range : nodes[i] + 1U;
    snug_bitset seen_nodes, seen_domains;
    SNUG_TRY(snug_bitset_init(&seen_nodes, &scratch, range));
    SNUG_TRY(snug_bitset_init(&seen_domains, &scratch, network->domain_count));
    memset(spread, 0, SNUG_LEVEL_SLOTS * sizeof *spread);
    for (size_t i = 0; i < count; i++) {
        if (snug_bitset_has(&seen_nodes, nodes[i]))
            continue;
        snug_bitset_add(&seen_nodes, nodes[i]);
        int level = network->level_count - 1;
        for (uint32_t at = network->domain_of[nodes[i]];; at = network->domains[at].parent) {
            for (; level > network->domains[at].level; level--)
                spread[level]++;
            if (at == 0 || snug_bitset_has(&seen_domains, at))
                break;
            snug_bitset_add(&seen_domains, at);
        }
    }
    return SNUG_OK;
}
