#include "scheduler/model/stock.h"

#include "scheduler/gpu/search.h"
#include "scheduler/model/node.h"

#define EACH_SEAT SNUG_EACH_GPU

/* What one class could use. */
struct use {
    int percent, pods;
};

static struct use use_at(const snug_uses *uses, unsigned seat)
{
    const snug_bench *bench = &uses->benches[seat / SNUG_BENCH_SEATS];
    return (struct use){ bench->percent[seat % SNUG_BENCH_SEATS],
                         bench->pods[seat % SNUG_BENCH_SEATS] };
}

static void set_use(snug_uses *uses, unsigned seat, struct use use)
{
    snug_bench *bench = &uses->benches[seat / SNUG_BENCH_SEATS];
    bench->percent[seat % SNUG_BENCH_SEATS] = (int16_t)use.percent;
    bench->pods[seat % SNUG_BENCH_SEATS] = (int16_t)use.pods;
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

/* The sizes of the groups of two or more free GPUs within which the demand can be met. */
static size_t find_islands(const snug_topology *topology, snug_gpu_mask free, snug_demand demand,
                           unsigned sizes[SNUG_MAX_GPUS])
{
    size_t count = 0;
    for (free &= snug_gpu_first(topology ? topology->count : 0); (free & (free - 1)) != 0;) {
        const snug_gpu_mask island = snug_gpu_domain(topology, free, snug_gpu_lowest(free), demand);
        if ((island & (island - 1)) != 0)
            sizes[count++] = snug_gpu_count(island);
        free &= ~island;
    }
    return count;
}

void snug_uses_limit_by_links(const snug_stocks *stocks, snug_seats seats,
                              const snug_topology *topology, snug_gpu_mask free, snug_uses *uses)
{
    for (snug_demand demand = 1; demand < SNUG_DEMANDS; demand++) {
        if ((seats & stocks->demanding[demand]) == 0)
            continue;
        unsigned sizes[SNUG_MAX_GPUS];
        const size_t islands = find_islands(topology, free, demand, sizes);
        EACH_SEAT (seat, seats & stocks->demanding[demand]) {
            struct use linked = { 0 };
            for (size_t i = 0; i < islands; i++)
                linked = sum_of(linked, use_at(&stocks->of_whole[sizes[i]], seat));
            set_use(uses, seat, least_of(use_at(uses, seat), linked));
        }
    }
}

/* Works out the uses of these classes, all of which accept the machine. */
static void count_uses(const snug_stocks *stocks, const snug_node *node, snug_seats seats,
                       snug_stock *stock)
{
    const snug_gpu_mask shared = node->shared & snug_node_working_gpus(node);
    EACH_SEAT (seat, seats) {
        struct use use = use_at(&stocks->of_whole[snug_stock_whole(stock)], seat);
        SNUG_EACH_GPU (gpu, shared)
            use = sum_of(use,
                         use_at(&stocks->of_remainder[SNUG_WHOLE_GPU - node->percent[gpu]], seat));
        set_use(&stock->uses, seat, use);
    }
    snug_uses_limit_by_links(stocks, seats, node->machine->gpus.topology, snug_node_free_gpus(node),
                             &stock->uses);
}

static snug_seats open_to(const snug_stocks *stocks, const snug_node *node)
{
    if (node->id < stocks->capacity && stocks->by_node[node->id].machine == node->machine)
        return stocks->by_node[node->id].open;
    snug_seats open = 0;
    EACH_SEAT (seat, stocks->taken)
        if (snug_pod_class_accepts(stocks->seats[seat], node->machine))
            open |= snug_gpu_bit(seat);
    return open;
}

void snug_stock_of(const snug_stocks *stocks, const snug_node *node, snug_stock *stock)
{
    const int64_t whole = snug_node_gpu_room(node);
    *stock = (snug_stock){
        .machine = node->machine,
        .open = stocks ? open_to(stocks, node) : 0,
        .cpu = snug_node_room(node, SNUG_SLOT_CPU),
        .memory = snug_node_room(node, SNUG_SLOT_MEMORY),
        .whole = whole < INT32_MAX ? (int32_t)whole : INT32_MAX,
        .remainder = (int16_t)snug_share_remainder(node),
        .has_gpus = node->machine->gpus.resource != NULL || snug_node_uses_dra(node),
        .is_unused = node->machine->gpus.all != 0 && node->taken == 0,
    };
    if (stock->open != 0)
        count_uses(stocks, node, stock->open, stock);
}

snug_result snug_stocks_reserve(snug_stocks *stocks, size_t capacity)
{
    if (capacity <= stocks->capacity)
        return SNUG_OK;
    snug_stock *by_node;
    SNUG_KEEP(by_node, realloc(stocks->by_node, capacity * sizeof *by_node));
    memset(by_node + stocks->capacity, 0, (capacity - stocks->capacity) * sizeof *by_node);
    stocks->by_node = by_node;
    uint32_t *shape;
    SNUG_KEEP(shape, realloc(stocks->shape, capacity * sizeof *shape));
    memset(shape + stocks->capacity, 0, (capacity - stocks->capacity) * sizeof *shape);
    stocks->shape = shape;
    stocks->capacity = capacity;
    return SNUG_OK;
}

void snug_stocks_release(snug_stocks *stocks)
{
    free(stocks->by_node);
    free(stocks->shape);
}

static bool are_of_one_shape(const snug_stock *a, const snug_stock *b)
{
    return a->open == b->open && a->whole == b->whole && a->remainder == b->remainder &&
           a->has_gpus == b->has_gpus && a->is_unused == b->is_unused &&
           memcmp(&a->uses, &b->uses, sizeof a->uses) == 0;
}

static void find_shape(snug_stocks *stocks, size_t id)
{
    const snug_stock *stock = &stocks->by_node[id];
    const struct {
        uint64_t words[4];
        snug_uses uses;
    } key = { { stock->open, (uint64_t)stock->whole, (uint64_t)stock->remainder, stock->is_unused },
              stock->uses };
    const uint32_t old = stocks->shape[id];
    stocks->shape[id] =
        stock->has_gpus ? snug_dictionary_hold(&stocks->shapes, &key, sizeof key) : 0;
    snug_dictionary_drop(&stocks->shapes, old);
}

snug_result snug_stocks_copy(const snug_stocks *stocks, snug_arena *arena, snug_stocks *copy)
{
    *copy = *stocks;
    copy->shapes = (snug_dictionary){ .by_key.arena = arena };
    SNUG_NEW(arena, copy->by_node, stocks->capacity);
    SNUG_NEW(arena, copy->shape, stocks->capacity);
    for (size_t id = 0; id < stocks->capacity; id++) {
        copy->by_node[id] = stocks->by_node[id];
        find_shape(copy, id);
    }
    return SNUG_OK;
}

void snug_supply_replace(int64_t supply[SNUG_SEATS], const snug_stock *old, const snug_stock *fresh)
{
    EACH_SEAT (seat, old->open | fresh->open)
        supply[seat] += use_at(&fresh->uses, seat).percent - use_at(&old->uses, seat).percent;
}

void snug_stocks_update(snug_stocks *stocks, const snug_node *node)
{
    snug_stock *kept = &stocks->by_node[node->id], fresh = { 0 };
    if (node->machine != NULL)
        snug_stock_of(stocks, node, &fresh);
    snug_supply_replace(stocks->supply, kept, &fresh);
    const bool keeps_shape = are_of_one_shape(kept, &fresh);
    *kept = fresh;
    if (!keeps_shape)
        find_shape(stocks, node->id);
}

static void fill_tables(snug_stocks *stocks, unsigned seat, const snug_gpu_ask *ask)
{
    const int each = ask->percent != 0 ? ask->percent : SNUG_WHOLE_GPU;
    for (int whole = 0; whole <= SNUG_MAX_GPUS; whole++) {
        const int pods = (int)(whole / ask->count) * (SNUG_WHOLE_GPU / each);
        set_use(&stocks->of_whole[whole], seat,
                (struct use){ pods > 0 ? whole * SNUG_WHOLE_GPU : 0, pods });
    }
    for (int left = 0; left < SNUG_WHOLE_GPU; left++)
        set_use(&stocks->of_remainder[left], seat,
                (struct use){ left >= each ? left : 0, left / each });
}

void snug_stocks_seat(snug_stocks *stocks, snug_pod_class *class, unsigned seat,
                      snug_node *const *nodes, size_t node_count)
{
    const snug_seats bit = snug_gpu_bit(seat);
    if (stocks->seats[seat] != NULL) {
        stocks->seats[seat]->seat = SNUG_NO_SEAT;
        stocks->demanding[stocks->seats[seat]->ask.demand] &= ~bit;
    }
    stocks->seats[seat] = class;
    class->seat = (int)seat;
    stocks->taken |= bit;
    stocks->demanding[class->ask.demand] |= bit;
    fill_tables(stocks, seat, &class->ask);

    stocks->supply[seat] = 0;
    for (size_t id = 0; id < node_count; id++) {
        snug_stock *stock = &stocks->by_node[id];
        stock->open &= ~bit;
        set_use(&stock->uses, seat, (struct use){ 0 });
        if (!stock->has_gpus)
            continue;
        if (snug_pod_class_accepts(class, nodes[id]->machine)) {
            stock->open |= bit;
            count_uses(stocks, nodes[id], bit, stock);
            stocks->supply[seat] += use_at(&stock->uses, seat).percent;
        }
        find_shape(stocks, id);
    }
}
