#include "scheduler/simulate/timeline.h"

#include <utlist.h>

#include "scheduler/defrag/defrag.h"
#include "scheduler/model/cluster/ledger.h"
#include "scheduler/place/gang_request.h"
#include "scheduler/simulate/baseline.h"
#include "scheduler/simulate/job_baseline.h"

const char *const snug_job_policy_names[] = { "snug", "bestfit", "rackfit", "spread", NULL };

struct job {
    snug_entry entry; /* while it runs, under the name of its first pod */
    const snug_traced_job *traced;
    struct queue *queue;
    const Snug__K8s__Pod **pods; /* from its arrival to its end */
    size_t pod_count;
    snug_arena arena;
    int64_t ends, rests_until;
    struct job *prev, *next; /* in its queue, or among the running jobs */
};

/* The waiting jobs of one size. They are alike, so if the oldest does not fit, none does. */
struct queue {
    int64_t gpus;
    snug_job_shape shape;
    bool can_ever_run;
    bool is_blocked, moves_are_in_vain; /* both until a job ends */
    struct job *waiting;
    struct queue *next;
};

struct run {
    const snug_timeline *timeline;
    snug_cluster *cluster;
    snug_job_outcome *outcome;
    int64_t epoch; /* the cluster's time, at which the trace begins */
    int64_t now;   /* in the trace's seconds */
    snug_arena arena;
    snug_gpu_memo *memo;
    snug_job_baseline baseline;
    struct job *jobs; /* as in the trace */
    size_t arrived;
    struct queue *queues;
    struct job *running; /* the first to end comes first */
    snug_table movable;
};

/* The cluster as one attempt to place a job sees it. It lasts until a pod is booked. */
struct attempt {
    snug_arena arena;
    snug_scope scope;
    snug_transaction transaction;
    snug_incoming_pod first; /* of the job's pods */
    snug_tracked_fit tracked;
};

static void end_attempt(struct attempt *attempt)
{
    snug_arena_release(&attempt->arena);
}

static snug_result begin_attempt(const struct run *run, const Snug__K8s__Pod *pod,
                                 struct attempt *attempt, snug_error *error)
{
    attempt->scope = snug_scope_borrowing(&run->cluster->symbols, &attempt->arena);
    attempt->transaction = snug_transaction_on(snug_view_of(run->cluster, &attempt->arena),
                                               &attempt->scope, run->memo);
    attempt->tracked.incoming = &attempt->first;
    return snug_incoming_pod_compile(&attempt->scope, pod, &attempt->first, error);
}

static snug_booking booking_on(const snug_node *node, snug_gpu_mask gpus)
{
    return (snug_booking){ node->machine->name->text, SNUG_ASSIGNMENT_BOUND, gpus };
}

static const char *name_of(const struct job *job)
{
    return job->pods[0]->metadata->name;
}

/* A pod can be moved only if it says where it runs, and that a controller would replace it. */
static snug_result book_as(const struct run *run, const struct job *job, size_t rank,
                           snug_booking booking, snug_error *error)
{
    if (run->timeline->moves == NULL)
        return snug_ledger_book(run->cluster, job->pods[rank], booking, error);
    Snug__K8s__OwnerReference owner = SNUG__K8S__OWNER_REFERENCE__INIT, *owners = &owner;
    owner.kind = "Job";
    owner.name = (char *)name_of(job);
    owner.controller = true;
    Snug__K8s__ObjectMeta meta = *job->pods[rank]->metadata;
    meta.ownerreferences = &owners;
    meta.n_ownerreferences = 1;
    Snug__K8s__PodSpec spec = *job->pods[rank]->spec;
    spec.nodename = (char *)booking.node;
    Snug__K8s__Time now = SNUG__K8S__TIME__INIT;
    now.seconds = run->cluster->now;
    Snug__K8s__PodStatus status = SNUG__K8S__POD_STATUS__INIT;
    status.starttime = &now;
    Snug__K8s__Pod pod = SNUG__K8S__POD__INIT;
    pod.metadata = &meta;
    pod.spec = &spec;
    pod.status = &status;
    return snug_ledger_book(run->cluster, &pod, booking, error);
}

static snug_result book(const struct run *run, const struct job *job, size_t rank,
                        snug_placement placement, snug_error *error)
{
    return book_as(run, job, rank, booking_on(placement.node, placement.choice.gpus), error);
}

/* Each of the next three books all the job's pods, or none. */

static snug_result place_lone_pod(const struct run *run, const struct job *job,
                                  struct attempt *attempt, bool *placed, snug_error *error)
{
    const snug_view *view = &attempt->transaction.view;
    snug_bitset avoided, nodes;
    SNUG_TRY(snug_nodes_to_avoid(view, &attempt->scope, run->cluster->now, &avoided));
    snug_fit *fit;
    SNUG_TRY(snug_transaction_fit(&attempt->transaction, &attempt->tracked, &fit));
    fit->cycle.avoided = &avoided;
    snug_placement best;
    SNUG_TRY(snug_view_all(view, &nodes));
    SNUG_TRY(snug_place_best(fit, &nodes, NULL, &best));
    *placed = best.node != NULL;
    return *placed ? book(run, job, 0, best, error) : SNUG_OK;
}

static snug_result make_request(const struct job *job, struct attempt *attempt,
                                snug_gang_request *request, snug_error *error)
{
    snug_gang gang;
    SNUG_TRY(snug_gang_of(&attempt->transaction.view, &attempt->scope, &attempt->first.pod,
                          job->pods[0], &gang));
    SNUG_REQUIRE(gang.status == SNUG_GANG_COMPLETE, error, "--within", "%s", gang.problem);
    return snug_gang_request_of(&gang, &attempt->scope, request, error);
}

static snug_result place_gang(const struct run *run, const struct job *job, struct attempt *attempt,
                              bool *placed, snug_error *error)
{
    snug_gang_request request;
    snug_gang_result result;
    SNUG_TRY(make_request(job, attempt, &request, error));
    SNUG_TRY(snug_place_gang(&attempt->transaction, &request, &result));
    *placed = result.verdict == SNUG_GANG_FITS;
    for (size_t i = 0; *placed && i < job->pod_count; i++)
        SNUG_TRY(book(run, job, i, result.placements[i], error));
    return SNUG_OK;
}

/* The nodes on which the baseline would put a job whose first pod is the attempt's. */
static snug_result baseline_nodes(const struct run *run, snug_job_shape shape,
                                  struct attempt *attempt, snug_bitset *nodes)
{
    snug_fit *fit;
    SNUG_TRY(snug_transaction_fit(&attempt->transaction, &attempt->tracked, &fit));
    SNUG_TRY(snug_view_all(&attempt->transaction.view, nodes));
    SNUG_TRY(snug_fit_narrow(fit, nodes, NULL));
    return snug_job_baseline_narrow(&run->baseline, shape.pods, shape.gpus_each, &attempt->arena,
                                    nodes);
}

static snug_result place_by_baseline(const struct run *run, const struct job *job,
                                     struct attempt *attempt, bool *placed, snug_error *error)
{
    const snug_gpu_ask ask = attempt->first.pod.gpu;
    snug_bitset nodes;
    SNUG_TRY(baseline_nodes(run, job->queue->shape, attempt, &nodes));
    *placed = snug_bitset_count(&nodes) > 0;
    for (size_t i = 0; *placed && i < job->pod_count; i++) {
        const snug_node *node = snug_job_baseline_node(&run->baseline, ask.count, &nodes);
        const snug_placement placement = { node, .choice.gpus = snug_lowest_gpus(node, &ask) };
        SNUG_TRY(book(run, job, i, placement, error));
    }
    return SNUG_OK;
}

static snug_result place(const struct run *run, const struct job *job, bool *placed,
                         snug_error *error)
{
    SNUG_SCOPED(end_attempt) struct attempt attempt = { 0 };
    SNUG_TRY(begin_attempt(run, job->pods[0], &attempt, error));
    if (run->timeline->policy != SNUG_JOBS_SNUG)
        return place_by_baseline(run, job, &attempt, placed, error);
    return job->pod_count > 1 ? place_gang(run, job, &attempt, placed, error)
                              : place_lone_pod(run, job, &attempt, placed, error);
}

static int ends_later(const struct job *a, const struct job *b)
{
    return (a->ends > b->ends) - (a->ends < b->ends);
}

static snug_result start(struct run *run, struct job *job)
{
    DL_DELETE(job->queue->waiting, job);
    job->ends = run->now + job->traced->duration;
    DL_INSERT_INORDER(run->running, job, ends_later);

    const int64_t waited = run->now - job->traced->submitted;
    snug_waits *waits =
        job->traced->gpus > SNUG_LARGE_JOB_GPUS ? &run->outcome->large : &run->outcome->other;
    waits->count++;
    waits->sum += (double)waited;
    waits->longest = waited > waits->longest ? waited : waits->longest;
    return snug_table_add(&run->movable, &job->entry, name_of(job), strlen(name_of(job)));
}

static struct job *oldest_that_may_fit(const struct run *run)
{
    struct job *oldest = NULL;
    for (const struct queue *queue = run->queues; queue != NULL; queue = queue->next)
        if (!queue->is_blocked && queue->waiting && (oldest == NULL || queue->waiting < oldest))
            oldest = queue->waiting;
    return oldest;
}

static snug_result start_those_that_fit(struct run *run, snug_error *error)
{
    for (struct job *job; (job = oldest_that_may_fit(run)) != NULL;) {
        bool placed;
        SNUG_TRY(place(run, job, &placed, error));
        job->queue->is_blocked = !placed;
        if (placed)
            SNUG_TRY(start(run, job));
    }
    return SNUG_OK;
}

static void delete_pods(const struct run *run, struct job *job)
{
    for (size_t i = 0; i < job->pod_count; i++)
        snug_ledger_forget(run->cluster, job->pods[i]->metadata->uid);
    job->pod_count = 0;
    snug_arena_release(&job->arena);
}

static void unblock_queues(const struct run *run)
{
    for (struct queue *queue = run->queues; queue != NULL; queue = queue->next)
        queue->is_blocked = queue->moves_are_in_vain = false;
}

static void finish(struct run *run, struct job *job)
{
    DL_DELETE(run->running, job);
    snug_table_remove(&run->movable, &job->entry);
    delete_pods(run, job);
    unblock_queues(run);
}

/* NULL for a pod that the cluster began with. */
static struct job *job_of(const struct run *run, const snug_pod *pod)
{
    const char *name = snug_mobility_job(&pod->mobility);
    return name ? snug_table_find(&run->movable, name, strlen(name)) : NULL;
}

static bool may_move(void *context, const snug_pod *pod)
{
    const struct run *run = context;
    const struct job *job = job_of(run, pod);
    return job != NULL && run->now >= job->rests_until;
}

static void restart(struct run *run, struct job *job)
{
    DL_DELETE(run->running, job);
    job->ends += run->timeline->restart_seconds;
    job->rests_until = run->now + run->timeline->moves->cool_down;
    DL_INSERT_INORDER(run->running, job, ends_later);
    run->outcome->restarts++;
    run->outcome->restarted_gpus += job->traced->gpus;
}

/* All leave before any arrives, since one may take another's GPUs. */
static snug_result make_moves(struct run *run, struct attempt *attempt, const snug_move *moves,
                              size_t count, snug_error *error)
{
    struct arrival {
        struct job *job;
        size_t rank;
        snug_booking booking;
    } * arrivals;
    SNUG_NEW(&attempt->arena, arrivals, count);
    for (size_t i = 0; i < count; i++) {
        struct arrival *each = &arrivals[i];
        each->job = job_of(run, moves[i].from->pod);
        while (!snug_equal(each->job->pods[each->rank]->metadata->uid, moves[i].from->pod->key))
            each->rank++;
        each->booking =
            booking_on(attempt->transaction.view.nodes[moves[i].to->node], moves[i].to->gpus);
    }
    for (const struct arrival *each = arrivals; each < arrivals + count; each++)
        snug_ledger_forget(run->cluster, each->job->pods[each->rank]->metadata->uid);
    for (const struct arrival *each = arrivals; each < arrivals + count; each++) {
        SNUG_TRY(book_as(run, each->job, each->rank, each->booking, error));
        if (each->rank == 0)
            restart(run, each->job);
    }
    return SNUG_OK;
}

static snug_result start_by_moves(struct run *run, struct job *job, snug_error *error)
{
    SNUG_SCOPED(end_attempt) struct attempt attempt = { 0 };
    snug_gang_request request;
    snug_defrag *defrag;
    snug_defrag_outcome outcome;
    snug_move *moves;
    size_t count;
    SNUG_TRY(begin_attempt(run, job->pods[0], &attempt, error));
    SNUG_TRY(make_request(job, &attempt, &request, error));
    SNUG_TRY(snug_defrag_begin(
        &attempt.transaction, (snug_move_policy){ .may_move = may_move, .context = run }, &defrag));
    SNUG_TRY(snug_defrag_start(defrag, &request, true, &outcome));
    SNUG_TRY(snug_defrag_moves(defrag, &moves, &count));
    job->queue->moves_are_in_vain =
        outcome.verdict != SNUG_DEFRAG_MET || count > run->timeline->moves->most_pods;
    if (job->queue->moves_are_in_vain)
        return SNUG_OK;
    SNUG_TRY(make_moves(run, &attempt, moves, count, error));
    for (size_t i = 0; i < job->pod_count; i++)
        SNUG_TRY(book(run, job, i, outcome.placements[i], error));
    SNUG_TRY(start(run, job));
    unblock_queues(run);
    return start_those_that_fit(run, error);
}

/* The oldest for which moves have yet to be looked for, and when it will have waited enough. */
static struct job *next_to_move_for(const struct run *run, int64_t *when)
{
    struct job *oldest = NULL;
    for (const struct queue *queue = run->queues; queue != NULL; queue = queue->next)
        if (run->timeline->moves != NULL && !queue->moves_are_in_vain && queue->waiting &&
            (oldest == NULL || queue->waiting < oldest))
            oldest = queue->waiting;
    *when = oldest ? oldest->traced->submitted + run->timeline->moves->after : INT64_MAX;
    return oldest;
}

static void leave_out(snug_job_outcome *outcome, int64_t gpus)
{
    if (outcome->left_out++ == 0 || gpus < outcome->smallest_left_out)
        outcome->smallest_left_out = gpus;
}

/* Its pods are pending from now on, and so count in the workload mix as they do for snugd. */
static snug_result arrive(struct run *run, struct job *job, snug_error *error)
{
    if (job->queue == NULL || !job->queue->can_ever_run) {
        leave_out(run->outcome, job->traced->gpus);
        return SNUG_OK;
    }
    snug_job_shape shape = job->queue->shape;
    shape.created = run->cluster->now;
    SNUG_NEW(&job->arena, job->pods, shape.pods);
    while (job->pod_count < shape.pods) {
        const Snug__K8s__Pod **pod = &job->pods[job->pod_count];
        SNUG_TRY(snug_trace_job_pod(job->traced, shape, job->pod_count, &job->arena, pod, error));
        SNUG_TRY(snug_ledger_observe(run->cluster, *pod, error));
        job->pod_count++;
    }
    DL_APPEND(job->queue->waiting, job);
    return SNUG_OK;
}

static int64_t next_arrival(const struct run *run)
{
    const snug_job_trace *trace = &run->timeline->jobs;
    return run->arrived < trace->count ? trace->items[run->arrived].submitted : INT64_MAX;
}

static snug_result take_next_moment(struct run *run, snug_error *error)
{
    int64_t moves_at;
    next_to_move_for(run, &moves_at);
    run->now = next_arrival(run) < moves_at ? next_arrival(run) : moves_at;
    if (run->running != NULL && run->running->ends < run->now)
        run->now = run->running->ends;
    /* Not snug_cluster_set_time, under which the agents' reports would expire. */
    run->cluster->now = run->epoch + run->now;
    while (run->running != NULL && run->running->ends == run->now)
        finish(run, run->running);
    while (next_arrival(run) == run->now)
        SNUG_TRY(arrive(run, &run->jobs[run->arrived++], error));
    SNUG_TRY(start_those_that_fit(run, error));
    for (struct job *job; (job = next_to_move_for(run, &moves_at)) != NULL && moves_at <= run->now;)
        SNUG_TRY(start_by_moves(run, job, error));
    return SNUG_OK;
}

/* The GPUs of the node in a rack that has the most, which is the size of a gang's pods. */
static const snug_amount *largest_gpus(const struct run *run)
{
    const snug_amount *largest = NULL;
    SNUG_EACH_BIT (id, &run->cluster->columns.known) {
        const snug_machine *machine = run->cluster->nodes[id]->machine;
        const snug_amount *gpus = &machine->allocatable.items[machine->gpus.slot];
        if (machine->gpus.resource != NULL && snug_label_column_get(run->baseline.racks, id) != 0 &&
            (largest == NULL || gpus->value > largest->value))
            largest = gpus;
    }
    return largest;
}

static int64_t divide_up(int64_t amount, int64_t by)
{
    return (amount + by - 1) / by;
}

/* Before any job runs. It leaves a job that is too large for a gang without a queue. */
static snug_result assign_queue(struct run *run, const snug_amount *largest, struct job *job,
                                snug_error *error)
{
    const int64_t gpus = job->traced->gpus, pods = divide_up(gpus, largest->value);
    LL_SEARCH_SCALAR(run->queues, job->queue, gpus, gpus);
    if (job->queue != NULL || pods > SNUG_MAX_GANG_SIZE)
        return SNUG_OK;
    const snug_job_shape shape = { largest->resource->text, run->timeline->within, (size_t)pods,
                                   divide_up(gpus, pods) };
    SNUG_SCOPED(end_attempt) struct attempt attempt = { 0 };
    const Snug__K8s__Pod *pod;
    snug_bitset nodes;
    SNUG_TRY(snug_trace_job_pod(job->traced, shape, 0, &attempt.arena, &pod, error));
    SNUG_TRY(begin_attempt(run, pod, &attempt, error));
    SNUG_TRY(baseline_nodes(run, shape, &attempt, &nodes));
    SNUG_NEW(&run->arena, job->queue, 1);
    *job->queue = (struct queue){ gpus, shape, .can_ever_run = snug_bitset_count(&nodes) > 0 };
    LL_PREPEND(run->queues, job->queue);
    return SNUG_OK;
}

static snug_result prepare_baseline(struct run *run)
{
    const snug_timeline *timeline = run->timeline;
    snug_scope scope = snug_scope_borrowing(&run->cluster->symbols, &run->arena);
    snug_symbol label;
    SNUG_TRY(snug_intern(&scope, timeline->within, &label));
    const snug_label_column *racks = snug_label_column_find(&run->cluster->columns.labels, label);
    snug_rng rng = { timeline->seed };
    size_t *precedence;
    SNUG_TRY(snug_shuffle(&rng, run->cluster->node_count + snug_label_column_range(racks),
                          &run->arena, &precedence));
    run->baseline =
        (snug_job_baseline){ run->cluster, racks, precedence,
                             .spreads = timeline->policy == SNUG_JOBS_SPREAD,
                             .picks_rack_first = timeline->policy == SNUG_JOBS_RACK_FIT };
    return SNUG_OK;
}

static snug_result prepare(struct run *run, snug_error *error)
{
    const snug_job_trace *trace = &run->timeline->jobs;
    run->movable.arena = &run->arena;
    SNUG_NEW(&run->arena, run->memo, 1);
    SNUG_NEW(&run->arena, run->jobs, trace->count);
    SNUG_TRY(prepare_baseline(run));
    const snug_amount *largest = largest_gpus(run);
    SNUG_REQUIRE(largest != NULL, error, "--within", "no node with GPUs has the label %s",
                 run->timeline->within);
    run->outcome->racks = snug_label_column_range(run->baseline.racks) - 1;
    for (size_t i = 0; i < trace->count; i++) {
        run->jobs[i].traced = &trace->items[i];
        SNUG_TRY(assign_queue(run, largest, &run->jobs[i], error));
    }
    return SNUG_OK;
}

static void end_run(struct run *run)
{
    for (size_t i = 0; i < run->arrived; i++)
        delete_pods(run, &run->jobs[i]);
    run->cluster->now = run->epoch;
    snug_arena_release(&run->arena);
}

snug_result snug_timeline_run(const snug_timeline *timeline, snug_job_outcome *outcome,
                              snug_error *error)
{
    *outcome = (snug_job_outcome){ 0 };
    SNUG_SCOPED(end_run)
    struct run run = { timeline, timeline->cluster, outcome, timeline->cluster->now };
    SNUG_TRY(prepare(&run, error));
    while (run.arrived < timeline->jobs.count || run.running != NULL) {
        SNUG_TRY(take_next_moment(&run, error));
        if (timeline->on_progress != NULL)
            timeline->on_progress(timeline->context, run.arrived);
    }
    for (const struct queue *queue = run.queues; queue != NULL; queue = queue->next)
        for (const struct job *job = queue->waiting; job != NULL; job = job->next)
            leave_out(outcome, queue->gpus);
    return SNUG_OK;
}
