/* How many of a template's pods would fit, were they placed one after another. */
#include <inttypes.h>
#include <stdlib.h>

#include "scheduler/explain/state.h"
#include "scheduler/model/objects.h"
#include "scheduler/place/allocator.h"

/* Bounds on the memory and the time of one count. */
enum {
    MOST_PLACED = 50000,
    MOST_CHECKS = 5000000,
    FULL_COUNTS_PER_REQUEST = 10,  /* all of a request's counts together may cost so many such */
    CHECKS_PER_PREPARATION = 1000, /* what preparing the rules is charged */
    CHECKS_PER_NODE_PREPARED = 10,
};

struct count {
    snug_evaluation *eval;
    const snug_template *template; /* the verdict's, or an earlier part of its workload */
    Snug__V1__Replicas *replicas;
    snug_view view;
    uint32_t *order; /* of the nodes that may take one */
    size_t node_count, checks;
};

/* Labels that a controller gives values of its own. */
static bool is_generated(const snug_template *template, const char *key)
{
    return snug_ends_with(key, "-hash") || snug_ends_with(key, "-uid") ||
           snug_ends_with(key, "-index") || snug_ends_with(key, "/pod-name") ||
           snug_template_numbers(template, key);
}

/* A LeaderWorkerSet's pods are named by number alone, so a label has to tell their role. */
static bool has_role_of(const snug_pod *model, const snug_pod *pod)
{
    for (size_t i = 0; i < model->labels.count; i++) {
        const snug_label label = model->labels.items[i];
        snug_symbol index = snug_labels_get(pod->labels, label.key);
        if (index != NULL && snug_equal(label.key->text, SNUG_LABEL_WORKER_INDEX))
            return snug_equal(index->text, "0") == snug_equal(label.value->text, "0");
    }
    return snug_starts_with(pod->name, model->name) && pod->name[strlen(model->name)] == '-';
}

/* Whether a placed pod was made from the template, of which `model` is the compiled pod. */
static bool is_sibling(const snug_template *template, const snug_pod *model, const snug_pod *pod)
{
    if (pod->namespace_name != model->namespace_name || pod->terminating ||
        !has_role_of(model, pod))
        return false;
    for (size_t i = 0; i < model->labels.count; i++) {
        const snug_label label = model->labels.items[i];
        if (snug_labels_get(pod->labels, label.key) != label.value &&
            !is_generated(template, label.key->text))
            return false;
    }
    return true;
}

static size_t siblings_on(const snug_template *template, const snug_pod *model,
                          const snug_node *node)
{
    size_t count = 0;
    for (size_t i = 0; i < node->claims.count; i++)
        count += is_sibling(template, model, node->claims.items[i]->pod);
    return count;
}

static bool gets_a_daemon(const snug_evaluation *eval, const snug_node *node)
{
    return snug_refusal_of(&eval->refusals, node->id).reason != SNUG_NODE_NAME &&
           snug_candidate_selects(&eval->candidate, node->machine) &&
           !snug_taints_forbidding(node->machine->taints, eval->candidate.tolerations);
}

/*
 * Nodes are visited in turn. In order of name, a pod that spreads over zones would be refused by
 * the whole rest of each zone; scattered, a node that can take it is never far off. The best node
 * leads, since it settles where pods that are drawn to each other go.
 */
static void scatter(uint32_t *order, size_t count, const snug_node *best)
{
    uint64_t state = count;
    for (size_t i = count; i > 1; i--) {
        state = state * UINT64_C(6364136223846793005) + 1;
        const size_t other = (state >> 33) % i;
        const uint32_t id = order[other];
        order[other] = order[i - 1];
        order[i - 1] = id;
    }
    for (size_t i = 0; best != NULL && i < count; i++) {
        if (order[i] == best->id) {
            order[i] = order[0];
            order[0] = best->id;
        }
    }
}

static snug_result count_running(struct count *count, const snug_pod *model, const snug_node *best)
{
    const snug_evaluation *eval = count->eval;
    const snug_node_list nodes = eval->state->nodes;
    const bool per_node = count->template->per_node;
    count->replicas->wanted = per_node ? 0 : count->template->replicas;
    count->node_count = 0;
    SNUG_NEW(count->view.arena, count->order, nodes.count);
    for (size_t i = 0; i < nodes.count; i++) {
        const snug_node *node = nodes.items[i];
        if (per_node && !gets_a_daemon(eval, node))
            continue;
        const size_t siblings = siblings_on(count->template, model, node);
        count->replicas->wanted += per_node;
        count->replicas->running += per_node ? siblings > 0 : siblings;
        if (!per_node || siblings == 0)
            count->order[count->node_count++] = node->id;
    }
    count->checks += nodes.count;
    scatter(count->order, count->node_count, best);
    return SNUG_OK;
}

static snug_result place_one(struct count *count, snug_fit *fit, const snug_node *node)
{
    snug_placement placement;
    snug_pod *pod;
    const snug_claim *claim;
    SNUG_TRY(snug_place(fit, node, &placement));
    SNUG_NEW(count->view.arena, pod, 1);
    *pod = fit->question.candidate->pod;
    SNUG_TRY(snug_view_add_pod(&count->view, pod, node->id, placement.choice.gpus, &claim));
    count->replicas->fitting++;
    count->eval->state->placed++;
    return snug_fit_adjust(fit, claim, +1);
}

static bool is_spent(const struct count *count)
{
    const snug_explain_state *state = count->eval->state;
    return count->checks >= MOST_CHECKS ||
           state->checks + count->checks >= (size_t)FULL_COUNTS_PER_REQUEST * MOST_CHECKS ||
           state->placed >= (size_t)FULL_COUNTS_PER_REQUEST * MOST_PLACED;
}

static bool must_stop(struct count *count)
{
    count->replicas->at_least = is_spent(count) || count->replicas->fitting >= MOST_PLACED;
    return count->replicas->at_least;
}

/* Places up to `wanted` pods like this one: one on each node, round after round. */
static snug_result place_alike(struct count *count, const Snug__K8s__Pod *message, uint64_t wanted)
{
    snug_evaluation *eval = count->eval;
    snug_candidate candidate;
    snug_fit *fit;
    snug_error error;
    SNUG_TRY(snug_candidate_compile(&eval->scope, message, &candidate, &error));
    SNUG_TRY(snug_fit_prepare(&count->view, &candidate, &eval->scope,
                              (snug_fit_options){ .memo = eval->state->memo, .looks_ahead = true },
                              &fit));
    size_t left = count->node_count;
    uint32_t *open;
    SNUG_NEW(count->view.arena, open, left);
    memcpy(open, count->order, left * sizeof *open);
    count->checks += CHECKS_PER_PREPARATION + CHECKS_PER_NODE_PREPARED * left;

    const uint64_t *placed = &count->replicas->fitting, goal = *placed + wanted;
    for (uint64_t before = UINT64_MAX; *placed != before;) {
        before = *placed;
        size_t kept = 0;
        for (size_t i = 0; i < left && *placed < goal && !must_stop(count); i++) {
            snug_refusal why;
            count->checks++;
            SNUG_TRY(snug_fit_check(fit, count->view.nodes[open[i]], &why));
            if (why.reason == SNUG_FITS)
                SNUG_TRY(place_one(count, fit, count->view.nodes[open[i]]));
            /* Only a skew can be evened out by more pods elsewhere. */
            if (why.reason == SNUG_FITS ? !count->template->per_node : why.reason == SNUG_SPREAD)
                open[kept++] = open[i];
        }
        left = kept;
    }
    return SNUG_OK;
}

static bool has_its_claims(const struct count *count, const Snug__K8s__Pod *replica)
{
    if (count->template->numbering.claims == 0)
        return false;
    const Snug__K8s__Volume *last = replica->spec->volumes[replica->spec->n_volumes - 1];
    return snug_objects_find(count->view.cluster, SNUG_KIND_VOLUME_CLAIM,
                             snug_namespace_of(snug_meta(&replica->base)),
                             last->volumesource->persistentvolumeclaim->claimname) != NULL;
}

static bool selects_by(const Snug__K8s__LabelSelector *selector, const char *key)
{
    for (size_t i = 0; selector != NULL && i < selector->n_matchexpressions; i++)
        if (snug_equal(selector->matchexpressions[i]->key, key))
            return true;
    return false;
}

static bool has_term_on(const Snug__K8s__PodAffinity *affinity, const char *key)
{
    for (size_t i = 0; affinity && i < affinity->n_requiredduringschedulingignoredduringexecution;
         i++)
        if (selects_by(affinity->requiredduringschedulingignoredduringexecution[i]->labelselector,
                       key))
            return true;
    return false;
}

static bool is_placed_by(const Snug__K8s__PodSpec *spec, const char *key)
{
    for (size_t i = 0; i < spec->n_topologyspreadconstraints; i++)
        if (selects_by(spec->topologyspreadconstraints[i]->labelselector, key))
            return true;
    return spec->affinity != NULL && (has_term_on(spec->affinity->podaffinity, key) ||
                                      has_term_on(spec->affinity->podantiaffinity, key));
}

/* As when each group of a LeaderWorkerSet keeps to a rack of its own. */
static bool is_placed_by_number(const snug_template *template)
{
    for (size_t i = 0; i < template->numbering.label_count; i++)
        if (is_placed_by(template->pod->spec, template->numbering.labels[i]))
            return true;
    return false;
}

/* Replicas are alike unless their number, or a volume that they had before, sets them apart. */
static snug_result place_missing(struct count *count)
{
    const snug_template *template = count->template;
    const uint64_t wanted = count->replicas->wanted;
    uint64_t index = count->replicas->running;
    while (index < wanted && !must_stop(count)) {
        const Snug__K8s__Pod *replica;
        SNUG_TRY(snug_template_replica(template, index, count->view.arena, &replica));
        uint64_t alike = wanted - index;
        if (is_placed_by_number(template) || has_its_claims(count, replica))
            alike = template->numbering.run - index % template->numbering.run;
        SNUG_TRY(place_alike(count, replica, alike));
        index += alike;
    }
    return SNUG_OK;
}

/* A master and its workers need room at once. Each earlier part starts where its verdict says. */
static snug_result place_earlier_parts(struct count *count, bool *any)
{
    snug_evaluation *eval = count->eval;
    const snug_explain_state *state = eval->state;
    const snug_template *own = eval->template, *part = own;
    while (part > state->workloads.templates && part[-1].origin.document == own->origin.document)
        part--;
    Snug__V1__PodVerdict *const *verdicts = state->response->pods + state->response->n_pods - 1;
    for (; part < own && !is_spent(count); part++) {
        const Snug__V1__Placement *placement = verdicts[part - own]->placement;
        if (placement == NULL)
            continue;
        snug_candidate candidate;
        snug_error error;
        count->template = part;
        SNUG_REPLY(eval->scope.arena, count->replicas, replicas);
        SNUG_TRY(snug_candidate_compile(&eval->scope, part->pod, &candidate, &error));
        SNUG_TRY(
            count_running(count, &candidate.pod, snug_view_find(&count->view, placement->node)));
        SNUG_TRY(place_missing(count));
        *any |= count->replicas->fitting > 0;
    }
    return SNUG_OK;
}

static snug_result warn(snug_evaluation *eval, const Snug__V1__Replicas *replicas,
                        bool beside_others)
{
    const uint64_t total = replicas->running + replicas->fitting;
    const char *noun = eval->template->per_node ? "pods, one for each node," : "replicas";
    if (replicas->running > 0)
        SNUG_TRY(SNUG_WARN(eval,
                           "%" PRIu64 " of its pods already %s, and %s counted as taking room: the "
                           "verdict is for one more",
                           replicas->running, replicas->running == 1 ? "runs" : "run",
                           replicas->running == 1 ? "is" : "are"));
    if (replicas->at_least)
        return SNUG_WARN(
            eval, "at least %" PRIu64 " of %" PRIu64 " %s would fit; snug counted no further",
            total, replicas->wanted, noun);
    /* That none fits is the verdict itself. */
    if (total >= replicas->wanted || (total == 0 && eval->best.node == NULL))
        return SNUG_OK;
    return SNUG_WARN(eval, "only %" PRIu64 " of %" PRIu64 " %s would fit%s%s", total,
                     replicas->wanted, noun,
                     beside_others ? " beside the workload's other pods" : "",
                     eval->template->gang.name ? ", and the job needs its pods together" : "");
}

snug_result snug_explain_replicas(snug_evaluation *eval)
{
    snug_explain_state *state = eval->state;
    struct count count = {
        .eval = eval,
        .view = snug_workloads_view(&state->workloads, state->cluster, eval->scope.arena),
    };
    bool beside_others = false;
    SNUG_TRY(place_earlier_parts(&count, &beside_others));
    count.template = eval->template;
    SNUG_REPLY(state->arena, count.replicas, replicas);
    eval->verdict->replicas = count.replicas;
    SNUG_TRY(count_running(&count, &eval->candidate.pod, eval->best.node));
    SNUG_TRY(place_missing(&count));
    state->checks += count.checks;
    return warn(eval, count.replicas, beside_others);
}
