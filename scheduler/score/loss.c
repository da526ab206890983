#include "scheduler/score/loss.h"

#include "scheduler/model/ledger.h"

/*
 * A class's room on a node is a blend of three counts of its pods: by the sum of the GPUs that it
 * could use; by how its size divides each of those; and by that, or cpu or memory if they run out
 * first. The last two have equal parts.
 */
#define PART_BY_SUM 0.5
#define PART_BY_DIVISION 0.25

/* Pods are counted in fixed point, so that equal changes to unequal nodes tie exactly. */
enum {
    ONE_POD = 1 << 12
};

static float pods_fed_by_one(snug_sum total, int64_t pods)
{
    /* Rounding must not leave a node that has just enough a hair short. */
    const double generous = ONE_POD * (1 + 1e-6);
    return (float)(total > 0 ? generous * (double)pods / (double)total : generous * INT16_MAX);
}

static struct snug_bench_weights *open_bench(snug_mix *mix, size_t bench)
{
    for (size_t i = 0; i < mix->bench_count; i++)
        if (mix->weights[i].bench == bench)
            return &mix->weights[i];
    mix->weights[mix->bench_count] = (struct snug_bench_weights){ .bench = bench };
    return &mix->weights[mix->bench_count++];
}

static void weigh_class(snug_mix *mix, const snug_pod_class *class, snug_tally own, int64_t supply)
{
    if (own.class == NULL || own.class->fingerprint != class->fingerprint)
        own = (snug_tally){ 0 };
    const int64_t pods = class->pods - (own.class != NULL);
    if (pods == 0 || supply == 0)
        return;
    const double weight = (double)pods / (double)supply;
    const int64_t size =
        class->ask.percent ? class->ask.percent : SNUG_WHOLE_GPU * class->ask.count;

    struct snug_bench_weights *weights = open_bench(mix, (size_t) class->seat / SNUG_BENCH_SEATS);
    const size_t at = (size_t) class->seat % SNUG_BENCH_SEATS;
    weights->per_cpu[at] = pods_fed_by_one(class->cpu - own.cpu, pods);
    weights->per_byte[at] = pods_fed_by_one(class->memory - own.memory, pods);
    weights->percent[at] = (float)(weight * PART_BY_SUM / (double)size);
    weights->pods[at] = (float)(weight * PART_BY_DIVISION / ONE_POD);
    mix->pod_worth[class->seat] = (float)weight;
    if (class->ask.count > 1)
        mix->several |= snug_gpu_bit((unsigned)class->seat);
    if (class->ask.demand != 0) {
        weights->demands[at] = -1;
        mix->demanding |= snug_gpu_bit((unsigned)class->seat);
    }
}

/* Adds what the pod's own claim keeps from each class. Short of memory, it adds nothing. */
static void release_own(const snug_question *question, int64_t supply[SNUG_SEATS])
{
    const snug_view *view = question->view;
    const snug_claim *own = question->own;
    if (own == NULL || own->state == SNUG_CLAIM_NOMINATED || own->pod->gpu.resource == NULL)
        return;
    const snug_stocks *stocks = &view->census->stocks;
    const snug_stock *held = &stocks->by_node[own->node];
    snug_node *node;
    if (held->open == 0 ||
        snug_node_copy(view->nodes[own->node], question->scope->arena, &node) != SNUG_OK)
        return;
    snug_node_remove(node, own);
    snug_stock freed;
    snug_stock_of(stocks, node, &freed);
    snug_supply_replace(supply, held, &freed);
}

void snug_mix_weigh(const snug_question *question, snug_mix *mix)
{
    const snug_cluster *cluster = question->view->cluster;
    const snug_census *census = question->view->census;
    mix->stocks = census ? &census->stocks : NULL;
    mix->demanding = mix->several = 0;
    mix->bench_count = 0;
    if (census == NULL)
        return;
    const snug_tally own = snug_ledger_tally(cluster, question->candidate->pod.key);
    int64_t supply[SNUG_SEATS];
    memcpy(supply, census->stocks.supply, sizeof supply);
    release_own(question, supply);
    for (size_t i = 0; i < census->usual_count; i++)
        weigh_class(mix, census->classes[i], own, supply[census->classes[i]->seat]);
}

/* The loops over a bench have no branches, and are left rolled, so that they become vector code. */
#define EACH_SEAT(at) _Pragma("GCC unroll 1") for (size_t at = 0; (at) < SNUG_BENCH_SEATS; (at)++)

/* A class that demands links can lose no less than if every GPU that stays free were linked. */
static inline int16_t left_of(int16_t before, int16_t change, int16_t whole_after, int16_t demands)
{
    const int16_t if_linked = (int16_t)(before < whole_after ? before : whole_after);
    return (int16_t)((if_linked & demands) | ((before + change) & ~demands));
}

/* The rows of the tables that a cut moves between. */
struct change {
    const snug_uses *was, *is, *from, *to;
};

static struct change change_of(const snug_stocks *stocks, const snug_stock *stock,
                               const snug_cut *cut)
{
    const unsigned whole = snug_stock_whole(stock);
    return (struct change){ &stocks->of_whole[whole],
                            &stocks->of_whole[whole > cut->whole ? whole - cut->whole : 0],
                            &stocks->of_remainder[cut->from], &stocks->of_remainder[cut->to] };
}

/* Where a class does not accept the machine, this goes below zero, which counts as zero. */
static inline void apply(struct change change, const struct snug_bench_weights *weights,
                         const snug_stock *stock, snug_bench *restrict after)
{
    const size_t bench = weights->bench;
    const snug_bench *before = &stock->uses.benches[bench];
    const snug_bench *was = &change.was->benches[bench], *is = &change.is->benches[bench];
    const snug_bench *from = &change.from->benches[bench], *to = &change.to->benches[bench];
    EACH_SEAT (at) {
        const int percent =
            is->percent[at] - was->percent[at] + to->percent[at] - from->percent[at];
        const int pods = is->pods[at] - was->pods[at] + to->pods[at] - from->pods[at];
        after->percent[at] =
            left_of(before->percent[at], (int16_t)percent, is->percent[at], weights->demands[at]);
        after->pods[at] =
            left_of(before->pods[at], (int16_t)pods, is->pods[at], weights->demands[at]);
    }
}

struct feed {
    float cpu, memory;
};

/* One more than there is, so that a class that asks for none is fed where there is none. */
static struct feed feed_of(int64_t cpu, int64_t memory)
{
    return (struct feed){ (float)(cpu > 0 ? cpu : 0) + 1, (float)(memory > 0 ? memory : 0) + 1 };
}

struct room {
    int32_t percent;
    int32_t pods; /* by division plus by what feeds them, in fixed point */
};

static inline float least(float a, float b)
{
    return a < b ? a : b;
}

static inline struct room room_of(const struct snug_bench_weights *weights, const snug_bench *uses,
                                  size_t at, struct feed feed)
{
    const int32_t by_division = uses->pods[at] * ONE_POD;
    const int32_t fed =
        (int32_t)least((float)by_division,
                       least(feed.cpu * weights->per_cpu[at], feed.memory * weights->per_byte[at]));
    const int32_t if_one_fits = -(fed >= ONE_POD);
    return (struct room){ uses->percent[at] & if_one_fits, (by_division + fed) & if_one_fits };
}

/* The loss so far, seat by seat of a bench. */
struct reckoning {
    struct feed before, after;
    float lost[SNUG_BENCH_SEATS];
};

/*
 * Whole nodes and islands are kept for large pods, be there any at the moment or not. On a used
 * node, a placement can at worst cost each class of several GPUs one pod more than its size says.
 * Charging a split for all of those makes it dearer than any such placement.
 */
static float cost_of_split(const snug_mix *mix, const snug_stock *stock, snug_split split)
{
    const int64_t gpus = split == SNUG_SPLITS_NODE ? snug_stock_whole(stock)
                                                   : snug_gpu_count(stock->machine->gpus.all);
    float cost = 0;
    SNUG_EACH_GPU (seat, split != SNUG_SPLITS_NOTHING ? mix->several & stock->open : 0) {
        const snug_gpu_ask *ask = &mix->stocks->seats[seat]->ask;
        const snug_bench *uses = &stock->uses.benches[seat / SNUG_BENCH_SEATS];
        if (ask->demand != 0 ? uses->pods[seat % SNUG_BENCH_SEATS] > 0 : ask->count <= gpus)
            cost += mix->pod_worth[seat];
    }
    return cost;
}

static inline struct reckoning begin_reckoning(const snug_mix *mix, const snug_stock *stock,
                                               const snug_cut *cut)
{
    return (struct reckoning){ feed_of(stock->cpu, stock->memory),
                               feed_of(stock->cpu - cut->cpu, stock->memory - cut->memory),
                               { cost_of_split(mix, stock, cut->split) } };
}

static inline void reckon(struct reckoning *restrict reckoning,
                          const struct snug_bench_weights *weights, const snug_stock *stock,
                          const snug_bench *after)
{
    const snug_bench *before = &stock->uses.benches[weights->bench];
    EACH_SEAT (at) {
        const struct room was = room_of(weights, before, at, reckoning->before);
        const struct room is = room_of(weights, after, at, reckoning->after);
        reckoning->lost[at] += weights->percent[at] * (float)(was.percent - is.percent) +
                               weights->pods[at] * (float)(was.pods - is.pods);
    }
}

static inline uint32_t total_of(const struct reckoning *reckoning, const snug_cut *cut)
{
    const float *lost = reckoning->lost;
    const float loss =
        ((lost[0] + lost[4]) + (lost[2] + lost[6])) + ((lost[1] + lost[5]) + (lost[3] + lost[7]));
    /* Floats that are not negative are ordered as their bits are. The last ones are noise. */
    uint32_t bits;
    memcpy(&bits, &loss, sizeof bits);
    return (bits >> (31 - SNUG_LOSS_BITS)) + cut->split * SNUG_SPLIT_MARGIN;
}

uint32_t snug_least_loss(const snug_mix *mix, const snug_stock *stock, const snug_cut *cut,
                         uint32_t enough)
{
    uint32_t loss = cut->split * SNUG_SPLIT_MARGIN;
    if (stock->open == 0)
        return loss;
    const struct change change = change_of(mix->stocks, stock, cut);
    struct reckoning reckoning = begin_reckoning(mix, stock, cut);
    for (size_t i = 0; i < mix->bench_count && loss < enough; i++) {
        snug_bench after;
        apply(change, &mix->weights[i], stock, &after);
        reckon(&reckoning, &mix->weights[i], stock, &after);
        loss = total_of(&reckoning, cut);
    }
    return loss;
}

uint32_t snug_loss(const snug_mix *mix, const snug_stock *stock, const snug_cut *cut,
                   const snug_node *node, snug_gpu_mask taken)
{
    const snug_seats demanding = mix->demanding & stock->open;
    if (demanding == 0 || taken == 0)
        return snug_least_loss(mix, stock, cut, UINT32_MAX);
    const struct change change = change_of(mix->stocks, stock, cut);
    snug_uses after;
    for (size_t i = 0; i < mix->bench_count; i++)
        apply(change, &mix->weights[i], stock, &after.benches[mix->weights[i].bench]);
    snug_uses_limit_by_links(mix->stocks, demanding, node->machine->gpus.topology,
                             snug_node_free_gpus(node) & ~taken, &after);
    struct reckoning reckoning = begin_reckoning(mix, stock, cut);
    for (size_t i = 0; i < mix->bench_count; i++)
        reckon(&reckoning, &mix->weights[i], stock, &after.benches[mix->weights[i].bench]);
    return total_of(&reckoning, cut);
}

static int64_t enough_to_feed(int64_t so_far, int16_t pods, float fed_by_one)
{
    /* The margin is far above what the floats of room_of() can be off by. */
    const double amount = 1.0001 * pods * ONE_POD / fed_by_one;
    const int64_t needed = amount < (double)INT64_MAX ? (int64_t)amount : INT64_MAX;
    return needed > so_far ? needed : so_far;
}

snug_plenty snug_plenty_for(const snug_mix *mix, const snug_stock *stock)
{
    snug_plenty plenty = { 0 };
    for (size_t i = 0; i < mix->bench_count; i++) {
        const struct snug_bench_weights *weights = &mix->weights[i];
        const int16_t *pods = stock->uses.benches[weights->bench].pods;
        EACH_SEAT (at) {
            if (weights->per_cpu[at] == 0)
                continue;
            plenty.cpu = enough_to_feed(plenty.cpu, pods[at], weights->per_cpu[at]);
            plenty.memory = enough_to_feed(plenty.memory, pods[at], weights->per_byte[at]);
        }
    }
    return plenty;
}
