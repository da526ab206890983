#include "scheduler/model/cluster/usable.h"

#include "scheduler/base/bitset.h"
#include "scheduler/gpu/choice.h"

/* What one class could use. */
struct use {
    int percent, pods;
};

static struct use use_at(const snug_uses *uses, unsigned lane)
{
    const snug_vector *vector = &uses->vectors[lane / SNUG_VECTOR_LANES];
    return (struct use){ vector->percent[lane % SNUG_VECTOR_LANES],
                         vector->pods[lane % SNUG_VECTOR_LANES] };
}

static void set_use(snug_uses *uses, unsigned lane, struct use use)
{
    snug_vector *vector = &uses->vectors[lane / SNUG_VECTOR_LANES];
    vector->percent[lane % SNUG_VECTOR_LANES] = (int16_t)use.percent;
    vector->pods[lane % SNUG_VECTOR_LANES] = (int16_t)use.pods;
}

static struct use sum_of(struct use a, struct use b)
{
    return (struct use){ a.percent + b.percent, a.pods + b.pods };
}

static struct use least_of(struct use a, struct use b)
{
    return (struct use){ a.percent < b.percent ? a.percent : b.percent,
                         a.pods < b.pods ? a.pods : b.pods };
}

/* The sizes of the groups of free GPUs within which the demand can be met. */
static size_t find_islands(const snug_topology *topology, snug_gpu_mask free, snug_demand demand,
                           unsigned sizes[SNUG_MAX_GPUS])
{
    size_t count = 0;
    free = snug_gpu_eligible(topology, free, demand);
    for (free &= snug_gpu_first(topology ? topology->count : 0); free != 0;) {
        const snug_gpu_mask island = snug_gpu_domain(topology, free, snug_gpu_lowest(free), demand);
        if ((island & (island - 1)) != 0 || (demand & SNUG_DEMAND_NIC))
            sizes[count++] = snug_gpu_count(island);
        free &= ~island;
    }
    return count;
}

void snug_uses_limit_by_links(const snug_usable_table *usable_table, snug_lanes lanes,
                              const snug_topology *topology, snug_gpu_mask free, snug_uses *uses)
{
    for (snug_demand demand = 1; demand < SNUG_DEMANDS; demand++) {
        if ((lanes & usable_table->demanding[demand]) == 0)
            continue;
        unsigned sizes[SNUG_MAX_GPUS];
        const size_t islands = find_islands(topology, free, demand, sizes);
        SNUG_EACH_BIT_OF (lane, lanes & usable_table->demanding[demand]) {
            struct use linked = { 0 };
            for (size_t i = 0; i < islands; i++)
                linked = sum_of(linked, use_at(&usable_table->of_whole[sizes[i]], lane));
            set_use(uses, lane, least_of(use_at(uses, lane), linked));
        }
    }
}

/* Works out the uses of these classes, all of which accept the machine. */
static void count_uses(const snug_usable_table *usable_table, const snug_node *node,
                       snug_lanes lanes, snug_usable *usable)
{
    const snug_gpu_mask shared = node->shared & snug_node_working_gpus(node);
    SNUG_EACH_BIT_OF (lane, lanes) {
        struct use use = use_at(&usable_table->of_whole[snug_usable_whole(usable)], lane);
        SNUG_EACH_GPU (gpu, shared)
            use =
                sum_of(use, use_at(&usable_table->of_remainder[SNUG_WHOLE_GPU - node->percent[gpu]],
                                   lane));
        set_use(&usable->uses, lane, use);
    }
    snug_uses_limit_by_links(usable_table, lanes, node->machine->gpus.topology,
                             snug_node_free_gpus(node), &usable->uses);
}

static snug_lanes open_to(const snug_usable_table *usable_table, const snug_node *node)
{
    if (node->id < usable_table->capacity &&
        usable_table->by_node[node->id].machine == node->machine)
        return usable_table->by_node[node->id].open;
    snug_lanes open = 0;
    SNUG_EACH_BIT_OF (lane, usable_table->taken)
        if (snug_pod_class_accepts(usable_table->lanes[lane], node->machine))
            open |= snug_gpu_bit(lane);
    return open;
}

void snug_usable_of(const snug_usable_table *usable_table, const snug_node *node,
                    snug_usable *usable)
{
    const int64_t whole = snug_node_gpu_room(node);
    *usable = (snug_usable){
        .machine = node->machine,
        .open = usable_table ? open_to(usable_table, node) : 0,
        .cpu = snug_node_room(node, SNUG_SLOT_CPU),
        .memory = snug_node_room(node, SNUG_SLOT_MEMORY),
        .whole = whole < INT32_MAX ? (int32_t)whole : INT32_MAX,
        .remainder = (int16_t)snug_share_remainder(node),
        .has_gpus = node->machine->gpus.resource != NULL || snug_node_uses_dra(node),
        .is_unused = node->machine->gpus.all != 0 && node->taken == 0,
    };
    if (usable->open != 0)
        count_uses(usable_table, node, usable->open, usable);
}

snug_result snug_usable_table_reserve(snug_usable_table *usable_table, size_t capacity)
{
    if (capacity <= usable_table->capacity)
        return SNUG_OK;
    const size_t old = usable_table->capacity;
    SNUG_TRY(snug_heap_grow(&usable_table->by_node, old, capacity, sizeof(snug_usable)));
    SNUG_TRY(snug_heap_grow(&usable_table->signature, old, capacity, sizeof(uint32_t)));
    SNUG_TRY(snug_heap_grow(&usable_table->domain, old, capacity, sizeof(uint32_t)));
    SNUG_TRY(snug_heap_grow(&usable_table->domain_uses, old ? old + 1 : 0, capacity + 1,
                            sizeof(snug_domain_use)));
    usable_table->capacity = capacity;
    return SNUG_OK;
}

void snug_usable_table_release(snug_usable_table *usable_table)
{
    free(usable_table->by_node);
    free(usable_table->signature);
    free(usable_table->domain);
    free(usable_table->domain_uses);
}

static bool are_of_one_signature(const snug_usable *a, const snug_usable *b)
{
    return a->open == b->open && a->whole == b->whole && a->remainder == b->remainder &&
           a->has_gpus == b->has_gpus && a->is_unused == b->is_unused &&
           memcmp(&a->uses, &b->uses, sizeof a->uses) == 0;
}

static void find_signature(snug_usable_table *usable_table, size_t id)
{
    const snug_usable *usable = &usable_table->by_node[id];
    const struct {
        uint64_t words[4];
        snug_uses uses;
    } key = { { usable->open, (uint64_t)usable->whole, (uint64_t)usable->remainder,
                usable->is_unused },
              usable->uses };
    const uint32_t old = usable_table->signature[id];
    usable_table->signature[id] =
        usable->has_gpus ? snug_dictionary_hold(&usable_table->signatures, &key, sizeof key) : 0;
    snug_dictionary_drop(&usable_table->signatures, old);
}

/* Hashing is slow, and nodes that were `alike` before mostly still are, so one answers for many. */
static void find_signatures(snug_usable_table *usable_table, const uint32_t *alike, size_t count)
{
    enum {
        MEMO_BITS = 10
    };
    uint32_t first_like[1 << MEMO_BITS] = { 0 };
    uint32_t *signature = usable_table->signature;
    for (size_t id = 0; id < count; id++) {
        const snug_usable *usable = &usable_table->by_node[id];
        const uint64_t key = (usable->open * 31 + alike[id]) * UINT64_C(0x9e3779b97f4a7c15);
        uint32_t *other = &first_like[key >> (64 - MEMO_BITS)];
        if (*other < id && are_of_one_signature(usable, &usable_table->by_node[*other])) {
            snug_dictionary_hold_again(&usable_table->signatures, signature[*other]);
            snug_dictionary_drop(&usable_table->signatures, signature[id]);
            signature[id] = signature[*other];
        } else {
            find_signature(usable_table, id);
            *other = (uint32_t)id;
        }
    }
}

snug_result snug_usable_table_copy(const snug_usable_table *usable_table, snug_arena *arena,
                                   snug_usable_table *copy)
{
    *copy = *usable_table;
    copy->signatures = (snug_dictionary){ .by_key.arena = arena };
    SNUG_KEEP(copy->by_node, snug_arena_take(arena, copy->capacity * sizeof *copy->by_node));
    SNUG_NEW(arena, copy->signature, usable_table->capacity);
    for (size_t id = 0; id < usable_table->capacity; id++)
        copy->by_node[id] = usable_table->by_node[id];
    SNUG_NEW(arena, copy->domain_uses, usable_table->domains.count + 1);
    for (size_t number = 0; number < usable_table->domains.count; number++)
        copy->domain_uses[number] = usable_table->domain_uses[number];
    find_signatures(copy, usable_table->signature, copy->capacity);
    return SNUG_OK;
}

void snug_supply_replace(int64_t supply[SNUG_LANES], const snug_usable *old,
                         const snug_usable *fresh)
{
    SNUG_EACH_BIT_OF (lane, old->open | fresh->open)
        supply[lane] += use_at(&fresh->uses, lane).percent - use_at(&old->uses, lane).percent;
}

/* Counts the node's usable capacity, as it is kept, into its domain (+1) or out of it (-1). */
static void count_in_domain(snug_usable_table *usable_table, uint32_t id, int sign)
{
    const snug_usable *usable = &usable_table->by_node[id];
    if (usable_table->domain[id] == 0 || !usable->has_gpus)
        return;
    snug_domain_use *use = &usable_table->domain_uses[usable_table->domain[id]];
    usable_table->nodes_in_domains += (uint32_t)sign;
    use->nodes += (uint32_t)sign;
    use->unused += usable->is_unused ? (uint32_t)sign : 0;
    use->wholeness =
        use->nodes ? (uint32_t)((uint64_t)SNUG_ALL_UNUSED * use->unused / use->nodes) : 0;
}

void snug_usable_table_replace_machine(snug_usable_table *usable_table, uint32_t id,
                                       uint64_t domain_key)
{
    usable_table->by_node[id].machine = NULL;
    count_in_domain(usable_table, id, -1);
    snug_dictionary_drop(&usable_table->domains, usable_table->domain[id]);
    usable_table->domain[id] =
        domain_key ? snug_dictionary_hold(&usable_table->domains, &domain_key, sizeof domain_key)
                   : 0;
    count_in_domain(usable_table, id, +1);
}

void snug_usable_table_update(snug_usable_table *usable_table, const snug_node *node)
{
    snug_usable *kept = &usable_table->by_node[node->id], fresh = { 0 };
    if (node->machine != NULL)
        snug_usable_of(usable_table, node, &fresh);
    snug_supply_replace(usable_table->supply, kept, &fresh);
    const bool keeps_signature = are_of_one_signature(kept, &fresh);
    count_in_domain(usable_table, node->id, -1);
    *kept = fresh;
    count_in_domain(usable_table, node->id, +1);
    if (!keeps_signature)
        find_signature(usable_table, node->id);
}

static void fill_tables(snug_usable_table *usable_table, unsigned lane, const snug_gpu_ask *ask)
{
    const int each = (int)snug_gpu_ask_percent(ask);
    for (int whole = 0; whole <= SNUG_MAX_GPUS; whole++) {
        const int pods = (int)(whole / ask->count) * (SNUG_WHOLE_GPU / each);
        set_use(&usable_table->of_whole[whole], lane,
                (struct use){ pods > 0 ? whole * SNUG_WHOLE_GPU : 0, pods });
    }
    for (int left = 0; left < SNUG_WHOLE_GPU; left++)
        set_use(&usable_table->of_remainder[left], lane,
                (struct use){ left >= each ? left : 0, left / each });
}

void snug_usable_table_give_lane(snug_usable_table *usable_table, snug_pod_class *class,
                                 unsigned lane, snug_node *const *nodes, size_t node_count)
{
    const snug_lanes bit = snug_gpu_bit(lane);
    if (usable_table->lanes[lane] != NULL) {
        usable_table->lanes[lane]->lane = SNUG_NO_LANE;
        usable_table->demanding[usable_table->lanes[lane]->ask.demand] &= ~bit;
    }
    usable_table->lanes[lane] = class;
    class->lane = (int)lane;
    usable_table->taken |= bit;
    usable_table->demanding[class->ask.demand] |= bit;
    fill_tables(usable_table, lane, &class->ask);

    usable_table->supply[lane] = 0;
    for (size_t id = 0; id < node_count; id++) {
        snug_usable *usable = &usable_table->by_node[id];
        usable->open &= ~bit;
        set_use(&usable->uses, lane, (struct use){ 0 });
        if (usable->has_gpus && snug_pod_class_accepts(class, nodes[id]->machine)) {
            usable->open |= bit;
            count_uses(usable_table, nodes[id], bit, usable);
            usable_table->supply[lane] += use_at(&usable->uses, lane).percent;
        }
    }
    find_signatures(usable_table, usable_table->signature, node_count);
}
