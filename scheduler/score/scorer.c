#include "scheduler/score/scorer.h"

#include "scheduler/model/node/device_search.h"
#include "scheduler/model/node/handout.h"
#include "scheduler/model/node/node.h"

/* A GPU is starved when less than this part of its even share of cpu or memory is left for it. */
#define LEAST_SHARE 0.5

/* Each breaks the ties of the one above, and less is better. */
struct merits {
    unsigned exposure; /* see penalties.h */
    int64_t grade;     /* tiers below the best; for a pod without GPUs, 1 on a node with some */
    bool discouraged;  /* by a PreferNoSchedule taint */
    unsigned nic;      /* how far the GPUs are from one, for a pod that prefers it near */
    bool blind;        /* snug cannot see the GPUs, so seeing no loss means nothing */
    uint32_t loss;
    int64_t stranded; /* by rule of thumb, which is all there is until some pods are usual */
    int64_t left;     /* the percent that stays free on the node */
    int64_t slack;    /* in the weakest link, or on a share's GPU */
    bool lacks_image;
};

enum {
    GRADE_BITS = 2,
    NIC_BITS = 2,
    STRANDED_BITS = 7,
    LEFT_BITS = 15,
    SLACK_BITS = 8,
    BELOW_LOSS = STRANDED_BITS + LEFT_BITS + SLACK_BITS + 1,
    BELOW_GRADE = 2 + NIC_BITS + SNUG_LOSS_BITS + BELOW_LOSS,
    MOST_LOSS = (1 << SNUG_LOSS_BITS) - 1,
    /* About 0.5%. More would strand GPUs, and keeps domains no better. */
    LOSS_OF_A_WHOLE_DOMAIN = SNUG_SPLIT_MARGIN / 4,
    NO_LINK = UINT8_MAX, /* the slack of a GPU by itself */
};

/* For a share on a node that has no room for it. */
#define NO_PLACE ((uint64_t)SNUG_TIER_NVLINK << BELOW_GRADE)

static uint64_t then_by(uint64_t rank, unsigned bits, int64_t value)
{
    const int64_t largest = (INT64_C(1) << bits) - 1;
    return rank << bits | (uint64_t)(value < 0 ? 0 : value > largest ? largest : value);
}

static inline uint64_t rank_of(struct merits merits)
{
    uint64_t rank = then_by(merits.exposure, GRADE_BITS, merits.grade);
    rank = then_by(rank, 1, merits.discouraged);
    rank = then_by(rank, NIC_BITS, merits.nic);
    rank = then_by(rank, 1, merits.blind);
    rank = then_by(rank, SNUG_LOSS_BITS, merits.loss);
    rank = then_by(rank, STRANDED_BITS, merits.stranded);
    rank = then_by(rank, LEFT_BITS, merits.left);
    rank = then_by(rank, SLACK_BITS, merits.slack);
    return then_by(rank, 1, merits.lacks_image);
}

uint64_t snug_rank_penalty(unsigned exposure, bool lacks_image)
{
    return rank_of((struct merits){ .exposure = exposure, .lacks_image = lacks_image });
}

unsigned snug_rank_grade(uint64_t rank)
{
    return (unsigned)(rank >> BELOW_GRADE);
}

unsigned snug_rank_suitability(uint64_t rank)
{
    return (unsigned)(rank >> (BELOW_LOSS + SNUG_LOSS_BITS));
}

uint32_t snug_rank_loss(uint64_t rank)
{
    return (uint32_t)(rank >> BELOW_LOSS) & MOST_LOSS;
}

void snug_scorer_init(snug_scorer *scorer, const snug_cycle *cycle)
{
    scorer->cycle = cycle;
    scorer->pod = &cycle->incoming->pod;
    snug_mix_weigh(cycle, &scorer->mix);
    scorer->minds_domains = scorer->pod->gpu.resource != NULL && scorer->mix.usable_table != NULL &&
                            scorer->mix.usable_table->nodes_in_domains > 0;
}

/* Large gangs need many unused nodes in one domain, so such a domain loses a near tie. */
static uint32_t loss_of_domain(const snug_scorer *scorer, size_t id)
{
    const snug_usable_table *table = scorer->mix.usable_table;
    if (!scorer->minds_domains || id >= table->capacity)
        return 0;
    return (uint32_t)((uint64_t)table->domain_uses[table->domain[id]].wholeness *
                      LOSS_OF_A_WHOLE_DOMAIN / SNUG_ALL_UNUSED);
}

uint64_t snug_domain_penalty(const snug_scorer *scorer, size_t id)
{
    return (uint64_t)loss_of_domain(scorer, id) << BELOW_LOSS;
}

/* How many of `free` GPUs would be starved with so much cpu and memory left. */
static int64_t starved(const snug_machine *machine, int64_t free, int64_t cpu, int64_t memory)
{
    const snug_amount *allocatable = machine->allocatable.items;
    const double gpus = (double)allocatable[machine->gpus.slot].value;
    const int64_t room[] = { [SNUG_SLOT_CPU] = cpu, [SNUG_SLOT_MEMORY] = memory };
    int64_t fed = free;
    for (size_t slot = 0; slot < SNUG_COUNT(room); slot++) {
        const double least = LEAST_SHARE * (double)allocatable[slot].value;
        if (least > 0 && (double)room[slot] * gpus < least * (double)fed)
            fed = room[slot] > 0 ? (int64_t)((double)room[slot] * gpus / least) : 0;
    }
    return free - fed;
}

static int64_t newly_starved(const snug_usable *usable, const snug_deduction *deduction)
{
    if (usable->whole <= (int64_t)deduction->whole)
        return 0;
    const int64_t before = starved(usable->machine, usable->whole, usable->cpu, usable->memory);
    const int64_t after = starved(usable->machine, usable->whole - (int64_t)deduction->whole,
                                  usable->cpu - deduction->cpu, usable->memory - deduction->memory);
    return after > before ? after - before : 0;
}

/* What remains of the free NVLink islands that the set is cut from. */
static unsigned cut_off(const snug_node *node, snug_gpu_mask gpus)
{
    const snug_topology *topology = node->machine->gpus.topology;
    if (topology == NULL)
        return 0;
    snug_gpu_mask islands = 0;
    for (snug_gpu_mask rest = gpus; rest != 0; rest &= ~islands)
        islands |= snug_topology_island(topology, snug_node_free_gpus(node), snug_gpu_lowest(rest));
    return snug_gpu_count(islands & ~gpus);
}

static bool splits_island(const snug_node *node, snug_gpu_mask gpus)
{
    const snug_topology *topology = node->machine->gpus.topology;
    while (topology != NULL && gpus != 0) {
        const snug_gpu_mask island =
            snug_topology_island(topology, snug_node_working_gpus(node), snug_gpu_lowest(gpus));
        if ((island & node->taken) == 0 && (island & ~gpus) != 0)
            return true;
        gpus &= ~island;
    }
    return false;
}

/* The cut of a pod whose GPUs, if it wants any, are free until it comes. */
static snug_deduction deduction_of_free(const snug_pod *pod, const snug_usable *usable)
{
    const bool splits = usable->is_unused && pod->gpu.count > 0 && pod->gpu.count < usable->whole;
    return (snug_deduction){
        .split = splits ? SNUG_SPLITS_NODE : SNUG_SPLITS_NOTHING,
        .cpu = pod->request.items[SNUG_SLOT_CPU].value,
        .memory = pod->request.items[SNUG_SLOT_MEMORY].value,
        .whole = pod->gpu.count < INT32_MAX ? (unsigned)pod->gpu.count : INT32_MAX,
        .to = pod->gpu.percent != 0 ? SNUG_WHOLE_GPU - pod->gpu.percent : 0,
    };
}

static snug_deduction deduction_of_shared(const snug_pod *pod, const snug_node *node,
                                          const snug_usable *usable, unsigned gpu)
{
    snug_deduction deduction = deduction_of_free(pod, usable);
    deduction.whole = 0;
    deduction.from = SNUG_WHOLE_GPU - node->percent[gpu];
    deduction.to = deduction.from - pod->gpu.percent;
    return deduction;
}

/* The merits that no choice of GPUs can better. */
static struct merits best_case(const snug_pod *pod, const snug_usable *usable)
{
    const int64_t taken = pod->gpu.percent != 0
                              ? pod->gpu.percent
                              : (int64_t)SNUG_WHOLE_GPU * deduction_of_free(pod, usable).whole;
    return (struct merits){
        .grade = pod->gpu.resource == NULL,
        .left = (int64_t)SNUG_WHOLE_GPU * usable->whole + usable->remainder - taken,
    };
}

snug_gpu_choice snug_choose_whole(const snug_cycle *cycle, const snug_node *met)
{
    const snug_gpu_ask *ask = &cycle->incoming->pod.gpu;
    const snug_machine_gpus *gpus = &met->machine->gpus;
    if (cycle->claims != NULL && gpus->by_dra)
        return snug_devices_choose(cycle->claims, met, cycle->memo);
    if (snug_machine_places(met->machine, ask) && ask->count <= snug_gpu_count(gpus->all))
        return snug_handout(cycle->memo, met, ask, snug_node_free_gpus(met));
    return (snug_gpu_choice){ .tier = ask->count == 1 ? SNUG_TIER_NVLINK : SNUG_TIER_ANY,
                              .nic = ask->wants_nic ? SNUG_NIC_FAR : 0 };
}

static snug_gpu_mask share_options(const snug_scorer *scorer, const snug_node *node)
{
    return snug_handout_share_options(scorer->cycle->memo, node, &scorer->pod->gpu,
                                      snug_share_places(node, scorer->pod->gpu.percent));
}

/* The merits that follow from the node's GPUs alone. */
static struct merits merits_of_gpus(const snug_pod *pod, const snug_node *node,
                                    const snug_usable *usable, snug_gpu_choice choice)
{
    struct merits merits = best_case(pod, usable);
    merits.nic = choice.nic;
    if (pod->gpu.percent != 0) {
        const unsigned taken = snug_node_percent_taken(node, snug_gpu_lowest(choice.gpus));
        /* Nobody can have the GPU whole any more. */
        merits.stranded = taken == 0 ? 1 + cut_off(node, choice.gpus) : 0;
        merits.slack = (int64_t)SNUG_WHOLE_GPU - taken - pod->gpu.percent;
    } else if (pod->gpu.resource != NULL) {
        merits.grade = SNUG_TIER_NVLINK - choice.tier;
        merits.blind = node->machine->gpus.resource != pod->gpu.resource;
        merits.stranded = cut_off(node, choice.gpus);
        merits.slack = NO_LINK - choice.weakest;
    }
    return merits;
}

static snug_placement place_on(const snug_scorer *scorer, const snug_node *node,
                               const snug_usable *usable, snug_gpu_choice choice)
{
    const snug_pod *pod = scorer->pod;
    const bool joins = pod->gpu.percent != 0 && (choice.gpus & node->shared) != 0;
    snug_deduction deduction =
        joins ? deduction_of_shared(pod, node, usable, snug_gpu_lowest(choice.gpus))
              : deduction_of_free(pod, usable);
    if (deduction.split == SNUG_SPLITS_NOTHING && splits_island(node, choice.gpus))
        deduction.split = SNUG_SPLITS_ISLAND;
    struct merits merits = merits_of_gpus(pod, node, usable, choice);
    merits.discouraged =
        pod->gpu.resource != NULL &&
        snug_taints_discourage(node->machine->taints, scorer->cycle->incoming->tolerations);
    merits.loss = snug_loss(&scorer->mix, usable, &deduction, node, joins ? 0 : choice.gpus) +
                  loss_of_domain(scorer, node->id);
    merits.stranded += newly_starved(usable, &deduction);
    return (snug_placement){ node, choice, rank_of(merits) };
}

static snug_gpu_choice alone(const snug_gpu_ask *ask, const snug_node *node, unsigned gpu)
{
    if (ask->wants_nic)
        return snug_gpu_rate_for(node->machine->gpus.topology, snug_gpu_bit(gpu), SNUG_PREFER_NIC);
    return (snug_gpu_choice){ snug_gpu_bit(gpu), SNUG_TIER_NVLINK };
}

snug_placement snug_scorer_place(const snug_scorer *scorer, const snug_node *met,
                                 const snug_usable *usable)
{
    const snug_gpu_ask *ask = &scorer->pod->gpu;
    /* Nodes without GPUs tie, which leaves the choice among them to kube-scheduler. */
    if (ask->resource == NULL)
        return usable->has_gpus ? place_on(scorer, met, usable, (snug_gpu_choice){ 0 })
                                : (snug_placement){ met };
    if (ask->percent == 0)
        return place_on(scorer, met, usable, snug_choose_whole(scorer->cycle, met));
    snug_placement best = { met, { .tier = SNUG_TIER_NVLINK }, NO_PLACE };
    const snug_gpu_mask options = share_options(scorer, met);
    SNUG_EACH_GPU (gpu, options) {
        const snug_placement each = place_on(scorer, met, usable, alone(ask, met, gpu));
        best = each.rank < best.rank ? each : best;
    }
    return best;
}

uint64_t snug_may_reach_grade(const snug_scorer *scorer, size_t word, uint64_t among,
                              unsigned grade)
{
    static const snug_demand by_grade[] = { SNUG_DEMAND_NVLINK, SNUG_DEMAND_PCIE_SWITCH,
                                            SNUG_DEMAND_NUMA };
    const snug_columns *columns = &scorer->cycle->view->cluster->columns;
    const int64_t count = scorer->pod->gpu.count;
    if (count < 2 || count > SNUG_MAX_GPUS || grade >= SNUG_COUNT(by_grade) || among == 0)
        return among;
    uint64_t reaching = 0;
    for (unsigned better = 0; better <= grade; better++)
        reaching |= snug_columns_with_set(columns, word, by_grade[better], count);
    return among & reaching;
}

bool snug_may_join_a_gpu(const snug_scorer *scorer, const snug_usable *usable)
{
    return scorer->pod->gpu.percent != 0 && usable->remainder >= scorer->pod->gpu.percent;
}

uint64_t snug_floor_of_usable(const snug_scorer *scorer, const snug_usable *usable)
{
    const snug_gpu_ask *ask = &scorer->pod->gpu;
    struct merits merits = best_case(scorer->pod, usable);
    const uint8_t strongest = scorer->cycle->view->cluster->columns.strongest_link;
    if (ask->resource != NULL && ask->percent == 0)
        merits.slack = ask->count > 1 ? NO_LINK - strongest : NO_LINK;
    return usable->has_gpus ? rank_of(merits) : 0;
}

uint64_t snug_floor_of_gpus(const snug_scorer *scorer, const snug_node *met,
                            const snug_usable *usable)
{
    const snug_pod *pod = scorer->pod;
    if (pod->gpu.resource == NULL)
        return snug_floor_of_usable(scorer, usable);
    if (pod->gpu.percent == 0)
        return rank_of(merits_of_gpus(pod, met, usable, snug_choose_whole(scorer->cycle, met)));
    uint64_t least = NO_PLACE;
    const snug_gpu_mask options = share_options(scorer, met);
    SNUG_EACH_GPU (gpu, options) {
        const uint64_t each = rank_of(merits_of_gpus(pod, met, usable, alone(&pod->gpu, met, gpu)));
        least = each < least ? each : least;
    }
    return least;
}

static uint32_t least_loss(const snug_scorer *scorer, const snug_node *node,
                           const snug_usable *usable, uint32_t enough)
{
    const snug_pod *pod = scorer->pod;
    snug_deduction deduction = deduction_of_free(pod, usable);
    if (!snug_may_join_a_gpu(scorer, usable))
        return snug_least_loss(&scorer->mix, usable, &deduction, enough);
    uint32_t least =
        usable->whole > 0 ? snug_least_loss(&scorer->mix, usable, &deduction, enough) : enough;
    const snug_gpu_mask holders = snug_share_holders(node, node->shared, pod->gpu.percent);
    SNUG_EACH_GPU (gpu, holders & snug_node_working_gpus(node)) {
        deduction = deduction_of_shared(pod, node, usable, gpu);
        const uint32_t loss = snug_least_loss(&scorer->mix, usable, &deduction, least);
        least = loss < least ? loss : least;
    }
    return least;
}

uint64_t snug_floor_of_loss(const snug_scorer *scorer, const snug_node *met,
                            const snug_usable *usable, uint64_t enough)
{
    const uint64_t units = (enough >> BELOW_LOSS) + 1;
    return (uint64_t)least_loss(scorer, met, usable,
                                units < MOST_LOSS ? (uint32_t)units : MOST_LOSS)
           << BELOW_LOSS;
}
