#include "scheduler/simulate/replay.h"

#include <math.h>

#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/cluster/workload_mix.h"
#include "scheduler/simulate/baseline.h"

const char *const snug_packing_policy_names[] = { "snug", "fgd", "bestfit", "spread", NULL };

static int64_t percent_installed(const snug_machine *machine)
{
    const snug_gpu_ask all = { .count = machine->gpus.resource
                                            ? machine->allocatable.items[machine->gpus.slot].value
                                            : 0 };
    return snug_gpu_demand(&all);
}

snug_gpu_totals snug_gpu_totals_of(const snug_cluster *cluster)
{
    snug_gpu_totals totals = { 0 };
    SNUG_EACH_BIT (id, &cluster->columns.known) {
        const snug_node *node = cluster->nodes[id];
        const int64_t capacity = percent_installed(node->machine);
        int64_t held = 0;
        for (size_t i = 0; i < node->assignments.count; i++)
            held += snug_gpu_demand(&node->assignments.items[i]->pod->gpu);
        totals.capacity += capacity;
        /* A pod keeps a GPU that fails under it, which is no longer part of the capacity. */
        totals.allocated += held < capacity ? held : capacity;
    }
    return totals;
}

struct run {
    const snug_replay *replay;
    snug_outcome *outcome;
    snug_arena arena;
    snug_gpu_memo *memo;
    const char **booked; /* the keys of the pods that were placed */
    size_t booked_count;

    snug_gpu_totals totals;
    int64_t arrived;
    size_t records; /* in the last point of the curve */

    /* For the baselines. */
    size_t *precedence; /* by node id; the lower wins a tie */
    snug_largest largest;
    snug_fgd *fgd;
};

static void end_run(struct run *run)
{
    for (size_t i = 0; i < run->booked_count; i++)
        snug_ledger_forget(run->replay->cluster, run->booked[i]);
    snug_workload_mix_forget_unwatched_pods(run->replay->cluster);
    snug_arena_release(&run->arena);
}

static snug_result prepare_policy(struct run *run, snug_rng *rng)
{
    snug_cluster *cluster = run->replay->cluster;
    SNUG_NEW(&run->arena, run->memo, 1);
    SNUG_TRY(snug_shuffle(rng, cluster->node_count, &run->arena, &run->precedence));
    SNUG_EACH_BIT (id, &cluster->columns.known) {
        const snug_machine *machine = cluster->nodes[id]->machine;
        if (machine->allocatable.items[SNUG_SLOT_CPU].value > run->largest.cpu)
            run->largest.cpu = machine->allocatable.items[SNUG_SLOT_CPU].value;
        if (percent_installed(machine) > run->largest.percent)
            run->largest.percent = percent_installed(machine);
    }
    if (run->replay->policy != SNUG_POLICY_FGD)
        return SNUG_OK;
    return snug_fgd_prepare(cluster, run->replay->list, &run->arena, &run->fgd);
}

static snug_baseline_score score_node(const struct run *run, size_t index, const snug_node *node,
                                      const snug_pod *pod)
{
    if (run->replay->policy == SNUG_POLICY_FGD)
        return snug_fgd_score(run->fgd, index, node, pod);
    return run->replay->policy == SNUG_POLICY_BEST_FIT
               ? snug_score_best_fit(run->largest, node, pod)
               : snug_score_spread(node, pod);
}

static snug_placement highest_scoring(const struct run *run, size_t index, const snug_fit *fit,
                                      const snug_bitset *nodes)
{
    snug_placement best = { 0 };
    int best_score = 0;
    SNUG_EACH_BIT (id, nodes) {
        const snug_node *node = fit->cycle.view->nodes[id];
        const snug_baseline_score scored = score_node(run, index, node, &fit->cycle.incoming->pod);
        if (best.node == NULL || scored.score > best_score ||
            (scored.score == best_score && run->precedence[id] < run->precedence[best.node->id])) {
            best = (snug_placement){ node, .choice.gpus = scored.gpus };
            best_score = scored.score;
        }
    }
    return best;
}

/* Every rule, as when the kubelets have caught up. The fit lives in the arena. */
static snug_result prepare(const snug_replay *replay, const Snug__K8s__Pod *pod, bool heeds_links,
                           snug_gpu_memo *memo, snug_arena *arena, snug_fit **fit,
                           snug_error *error)
{
    struct {
        snug_scope scope;
        snug_view view;
        snug_incoming_pod incoming;
    } * kept;
    SNUG_NEW(arena, kept, 1);
    kept->scope = snug_scope_borrowing(&replay->cluster->symbols, arena);
    kept->view = snug_view_of(replay->cluster, arena);
    kept->view.shipped = replay->shipped;
    SNUG_TRY(snug_incoming_pod_compile(&kept->scope, pod, &kept->incoming, error));
    if (!heeds_links)
        kept->incoming.pod.gpu.demand = 0;
    const snug_fit_options options = { .memo = memo, .looks_ahead = true };
    return snug_fit_prepare(&kept->view, &kept->incoming, &kept->scope, options, fit);
}

/* Leaves the placement without a node if the pod fits none. */
static snug_result choose(const struct run *run, size_t index, const Snug__K8s__Pod *pod,
                          snug_arena *arena, snug_placement *placement, snug_error *error)
{
    const bool is_snug = run->replay->policy == SNUG_POLICY_SNUG;
    snug_fit *fit;
    snug_bitset nodes;
    SNUG_TRY(prepare(run->replay, pod, is_snug, run->memo, arena, &fit, error));
    SNUG_TRY(snug_view_all(fit->cycle.view, &nodes));
    if (is_snug)
        return snug_place_best(fit, &nodes, NULL, placement);
    SNUG_TRY(snug_fit_narrow(fit, &nodes, NULL));
    *placement = highest_scoring(run, index, fit, &nodes);
    return SNUG_OK;
}

static snug_result book(struct run *run, const Snug__K8s__Pod *pod, snug_placement placement,
                        snug_error *error)
{
    const snug_booking booking = { placement.node->machine->name->text, SNUG_ASSIGNMENT_BOUND,
                                   placement.choice.gpus };
    SNUG_PUSH(&run->arena, run->booked, run->booked_count, pod->metadata->uid);
    if (run->fgd != NULL)
        snug_fgd_forget(run->fgd, placement.node->id);
    return snug_ledger_book(run->replay->cluster, pod, booking, error);
}

static double percentage(const struct run *run, int64_t amount)
{
    return 100 * (double)amount / (double)run->totals.capacity;
}

/* A point that no pod falls on keeps what was allocated before. */
static void record(struct run *run)
{
    snug_outcome *outcome = run->outcome;
    const double before = outcome->allocated;
    outcome->arrived = percentage(run, run->arrived);
    outcome->allocated = percentage(run, run->totals.allocated);
    const size_t point = (size_t)lround(outcome->arrived);
    for (; outcome->curve_count <= point && outcome->curve_count <= SNUG_MOST_LOAD;
         run->records = 0)
        outcome->curve[outcome->curve_count++] = before;
    if (point <= SNUG_MOST_LOAD)
        outcome->curve[point] +=
            (outcome->allocated - outcome->curve[point]) / (double)++run->records;
}

static void count_links(snug_outcome *outcome, const snug_gpu_ask *ask, snug_placement placement)
{
    if (ask->count == 0 || snug_gpu_ask_demand(ask) == 0)
        return;
    outcome->link_demands++;
    outcome->link_demands_met +=
        placement.choice.gpus != 0 &&
        snug_gpu_meets(placement.node->machine->gpus.topology, placement.choice.gpus, ask->demand);
}

static snug_result arrive(struct run *run, size_t index, snug_replay_step arrival,
                          snug_error *error)
{
    const snug_listed_pod *listed = &run->replay->list.items[index];
    /* The list can be drawn from twice, so each arrival is a pod of its own. */
    Snug__K8s__ObjectMeta meta = *snug_meta(&listed->message->base);
    SNUG_KEEP(meta.uid, snug_arena_printf(&run->arena, "simulated-%zu", run->outcome->pods++));
    Snug__K8s__Pod pod = *listed->message;
    pod.metadata = &meta;

    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    SNUG_TRY(choose(run, index, &pod, &scratch, &arrival.placement, error));
    if (run->replay->on_arrival != NULL)
        run->replay->on_arrival(run->replay->context, &arrival);
    const snug_placement placement = arrival.placement;
    count_links(run->outcome, &listed->ask, placement);
    run->arrived += listed->demand;
    if (placement.node == NULL) {
        run->outcome->refused++;
        SNUG_TRY(snug_ledger_count_unwatched_pod(run->replay->cluster, &pod, error));
    } else {
        run->totals.allocated += placement.node->machine->gpus.resource ? listed->demand : 0;
        SNUG_TRY(book(run, &pod, placement, error));
    }
    record(run);
    return SNUG_OK;
}

snug_result snug_replay_run(const snug_replay *replay, snug_outcome *outcome, snug_error *error)
{
    SNUG_SCOPED(end_run)
    struct run run = { replay, outcome, .totals = snug_gpu_totals_of(replay->cluster) };
    if (run.totals.capacity == 0)
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "no node has a GPU, so there is nothing to pack");
    run.arrived = run.totals.allocated;
    *outcome = (snug_outcome){ .allocated = percentage(&run, run.totals.allocated) };
    record(&run);

    snug_rng rng = { replay->seed };
    snug_arrivals arrivals = { .count = replay->list.count }; /* without items: as listed */
    const int64_t demand = run.totals.capacity * replay->load / 100 - run.arrived;
    SNUG_REQUIRE(replay->load == 0 || demand > 0, error, "--load",
                 "the cluster's own pods hold %.1f%% of its GPUs already", outcome->allocated);
    if (replay->load > 0)
        SNUG_TRY(snug_arrivals_draw(replay->list, demand, &rng, &run.arena, &arrivals, error));
    SNUG_TRY(prepare_policy(&run, &rng));
    for (size_t i = 0; i < arrivals.count; i++)
        SNUG_TRY(arrive(&run, arrivals.items ? arrivals.items[i] : i,
                        (snug_replay_step){ i, arrivals.count }, error));
    return SNUG_OK;
}

struct unschedulable {
    const snug_replay *replay;
    snug_gpu_memo *memo;
    size_t count;
    snug_text *first;
};

/* Whether the pods that come or go could change it. */
static bool could_pass(snug_reason reason)
{
    return snug_reason_yields_to_eviction(reason) || reason == SNUG_POD_AFFINITY;
}

/* A node with GPUs says the most, and of those the one that got furthest through the rules. */
static unsigned interest_of(const snug_node *node, snug_rejection why)
{
    return snug_reasons[why.reason].progress +
           (node->machine->gpus.resource != NULL ? UINT16_MAX : 0U);
}

static snug_result examine(struct unschedulable *found, const Snug__K8s__Pod *pod,
                           snug_error *error)
{
    const snug_replay *replay = found->replay;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_fit *fit;
    SNUG_TRY(prepare(replay, pod, true, found->memo, &arena, &fit, error));

    const snug_node *closest = NULL;
    snug_rejection closest_why = SNUG_NO_REJECTION;
    SNUG_EACH_BIT (id, &replay->cluster->columns.known) {
        const snug_node *node = replay->cluster->nodes[id];
        snug_rejection why;
        SNUG_TRY(snug_fit_check(fit, node, &why));
        if (why.reason == SNUG_FITS || could_pass(why.reason))
            return SNUG_OK;
        if (closest == NULL || interest_of(node, why) > interest_of(closest, closest_why)) {
            closest = node;
            closest_why = why;
        }
    }
    if (closest == NULL || found->count++ > 0)
        return SNUG_OK;
    snug_text_printf(found->first, "for %s, ", fit->cycle.incoming->pod.name);
    snug_fit_describe(fit, closest, closest_why, SNUG_WORDING_GROUPED, found->first);
    return snug_text_result(found->first);
}

snug_result snug_warn_of_unschedulable(const snug_replay *replay, snug_arena *arena,
                                       snug_notes *warnings, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    SNUG_SCOPED(snug_text_release) snug_text first = { 0 };
    struct unschedulable found = { replay, .first = &first };
    SNUG_NEW(&scratch, found.memo, 1);
    for (size_t i = 0; i < replay->list.count; i++)
        SNUG_TRY(examine(&found, replay->list.items[i].message, error));
    if (found.count == 0)
        return SNUG_OK;
    return snug_notes_add(warnings, arena,
                          "snug would refuse %zu of the listed pods even on empty nodes; %s",
                          found.count, first.data);
}
