#include "scheduler/gpu/best_effort.h"

#include "scheduler/base/table.h"
#include "scheduler/gpu/subsets.h"

enum {
    SETS = 1 << SNUG_MOST_SCORED_GPUS,
    /* A pod of many containers that needs more work than this is taken to be unsure. */
    MOST_WORK = 1 << 22,
};

uint16_t snug_pair_score(unsigned pcie_link, unsigned direct_nvlinks)
{
    /* From SYS, worth 10, to PIX, worth 50. */
    return (uint16_t)(10 * pcie_link + 100 * direct_nvlinks);
}

/* No board links more than four GPUs each to each, with equal bonds, without a switch. */
static bool looks_switched(const snug_topology *topology)
{
    for (unsigned a = 0; a < topology->count; a++)
        for (unsigned b = 0; b < a; b++)
            if (topology->link[a][b] != topology->link[1][0])
                return false;
    return topology->count > 4;
}

void snug_pair_scores_estimate(const snug_topology *topology, snug_pair_scores *scores)
{
    const bool switched = looks_switched(topology);
    *scores = (snug_pair_scores){ 0 };
    for (unsigned a = 0; a < topology->count && a < SNUG_MOST_SCORED_GPUS; a++) {
        for (unsigned b = 0; b < a; b++) {
            unsigned pcie = topology->link[a][b], nvlinks = 0;
            if (pcie >= SNUG_LINK_NV1) {
                nvlinks = switched ? 0 : pcie - SNUG_LINK_PIX;
                pcie = topology->numa_peers[a] & snug_gpu_bit(b) ? SNUG_LINK_NODE : SNUG_LINK_SYS;
            }
            scores->of[a][b] = scores->of[b][a] = snug_pair_score(pcie, nvlinks);
        }
    }
}

/* Of the best splits of some GPUs: their total, and the lowest score that their best set has. */
struct split {
    int32_t total, top;
};

struct forecast {
    const snug_topology *topology;
    const snug_pair_scores *scores;
    snug_gpu_mask free;
    snug_gpu_steps steps;
    snug_demand demand;

    bool is_sure; /* any set would do, so the first will */
    bool missed;
    snug_gpu_mask first;
    size_t work;
    uint64_t reached[SETS / 64]; /* what the pod may hold after some step */
    struct split splits[SETS];   /* for sets of `split_size`; a negative total is not known yet */
    unsigned split_size;
};

static int32_t score_of(struct forecast *forecast, snug_gpu_mask set)
{
    int32_t score = 0;
    forecast->work++;
    SNUG_EACH_GPU (a, set)
        SNUG_EACH_GPU (b, set & snug_gpu_first(a))
            score += forecast->scores->of[a][b];
    return score;
}

static struct split split_of(struct forecast *forecast, snug_gpu_mask gpus);

/* Improves on `best` with the splits that put the lowest GPU in a set of this size. */
static void try_sets(struct forecast *forecast, snug_gpu_mask gpus, unsigned size,
                     struct split *best)
{
    const snug_gpu_mask lowest = gpus & -gpus;
    SNUG_EACH_SUBSET (others, gpus & ~lowest, size - 1) {
        const int32_t score = score_of(forecast, lowest | others.current);
        struct split split = split_of(forecast, gpus & ~lowest & ~others.current);
        split.total += score;
        if (size == forecast->split_size && score > split.top)
            split.top = score;
        if (split.total > best->total || (split.total == best->total && split.top < best->top))
            *best = split;
    }
}

static struct split split_of(struct forecast *forecast, snug_gpu_mask gpus)
{
    if (gpus == 0 || forecast->split_size < 2)
        return (struct split){ 0 };
    struct split *known = &forecast->splits[gpus];
    if (known->total < 0) {
        const unsigned left_over = snug_gpu_count(gpus) % forecast->split_size;
        try_sets(forecast, gpus, forecast->split_size, known);
        if (left_over > 0)
            try_sets(forecast, gpus, left_over, known);
    }
    return *known;
}

static struct split split_by(struct forecast *forecast, snug_gpu_mask gpus, unsigned size)
{
    if (forecast->split_size != size && size > 1) {
        memset(forecast->splits, -1, (forecast->free + 1) * sizeof *forecast->splits);
        forecast->work += forecast->free / 64;
    }
    forecast->split_size = size;
    return split_of(forecast, gpus);
}

static bool is_settled(const struct forecast *forecast)
{
    return forecast->missed || (forecast->is_sure && forecast->first != 0);
}

static void follow(struct forecast *forecast, size_t step, snug_gpu_mask held);

/* Follows each set that the plugin may add to the GPUs which the container must reuse. */
static void follow_picks(struct forecast *forecast, size_t step, snug_gpu_mask held,
                         snug_gpu_mask reused)
{
    const unsigned size = forecast->steps.items[step].size, fresh = size - snug_gpu_count(reused);
    const snug_gpu_mask open = forecast->free & ~held;
    int32_t best = 0;
    SNUG_EACH_SUBSET (added, open, fresh) {
        const int32_t total = score_of(forecast, reused | added.current) +
                              split_by(forecast, open & ~added.current, size).total;
        best = total > best ? total : best;
    }
    SNUG_EACH_SUBSET (added, open, fresh) {
        const int32_t score = score_of(forecast, reused | added.current);
        const struct split rest = split_by(forecast, open & ~added.current, size);
        if (score + rest.total == best && (reused != 0 || score >= rest.top))
            follow(forecast, step + 1, held | added.current);
        if (is_settled(forecast))
            return;
    }
}

static void follow(struct forecast *forecast, size_t step, snug_gpu_mask held)
{
    if (forecast->reached[held / 64] >> held % 64 & 1)
        return;
    forecast->reached[held / 64] |= UINT64_C(1) << held % 64;
    if (step == forecast->steps.count) {
        forecast->first = forecast->first ? forecast->first : held;
        forecast->missed = !snug_gpu_meets(forecast->topology, held, forecast->demand);
        return;
    }
    forecast->missed = !forecast->is_sure && forecast->work > MOST_WORK;
    /* Which of the pod's GPUs are left to reuse is the kubelet's whim. */
    SNUG_EACH_SUBSET (reused, held, forecast->steps.items[step].reused)
        if (!is_settled(forecast))
            follow_picks(forecast, step, held, reused.current);
}

/* Out of line, because its tables take half a megabyte of stack. */
__attribute__((noinline)) static snug_gpu_mask
forecast_with(const snug_topology *topology, const snug_pair_scores *scores, snug_gpu_mask free,
              snug_gpu_steps steps, snug_demand demand, bool is_sure)
{
    struct forecast forecast;
    memset(&forecast, 0, offsetof(struct forecast, splits));
    forecast.topology = topology;
    forecast.scores = scores;
    forecast.free = free;
    forecast.steps = steps;
    forecast.demand = demand;
    forecast.is_sure = is_sure;
    forecast.split_size = 0;
    follow(&forecast, 0, 0);
    return forecast.missed ? 0 : forecast.first;
}

static snug_gpu_choice predict(const snug_topology *topology, const snug_pair_scores *scores,
                               snug_gpu_mask free, snug_gpu_steps steps, snug_demand demand)
{
    const unsigned count = snug_gpu_steps_total(steps);
    if (count == 0 || count > snug_gpu_count(free))
        return (snug_gpu_choice){ 0 };
    const bool is_sure = snug_gpu_any_set_meets(topology, free, count, demand);
    if (scores != NULL && free < SETS && count > 1)
        return snug_gpu_rate_for(
            topology, forecast_with(topology, scores, free, steps, demand, is_sure), demand);
    return snug_gpu_rate_for(topology, is_sure ? snug_gpu_lowest_few(free, count) : 0, demand);
}

snug_gpu_choice snug_best_effort_predict(snug_gpu_memo *memo, const snug_topology *topology,
                                         const snug_pair_scores *scores, snug_gpu_mask free,
                                         snug_gpu_steps steps, snug_demand demand)
{
    if (memo == NULL || steps.count == 0)
        return predict(topology, scores, free, steps, demand);
    const uint64_t steps_hash = snug_table_hash(steps.items, steps.count * sizeof *steps.items);
    const uint64_t fingerprint =
        topology->fingerprint ^ (scores ? scores->fingerprint : 0) ^ steps_hash << 32;
    /* Beyond every ask of snug_gpu_choose. */
    const uint32_t ask = 1U << 16 | demand << 8 | steps.items[0].size;
    snug_gpu_choice *choice;
    if (!snug_gpu_memo_find(memo, fingerprint, free, ask, &choice))
        *choice = predict(topology, scores, free, steps, demand);
    return *choice;
}
