/*
 * Which pods are alike. Replicas differ in names, in labels such as their index, and in volumes
 * such as their token's, so only what some rule reads is compared.
 */
#include "scheduler/codec/wire.h"
#include "scheduler/model/objects.h"
#include "scheduler/plan/problem.h"

/* An entry of label_keys or domain_keys. */
struct key {
    snug_entry entry;
    snug_symbol symbol;
};

static snug_result note(snug_problem *problem, snug_table *keys, const char *text)
{
    if (snug_table_find(keys, text, strlen(text)) != NULL)
        return SNUG_OK;
    struct key *key;
    SNUG_NEW(&problem->arena, key, 1);
    SNUG_TRY(snug_intern(&problem->scope, text, &key->symbol));
    return snug_table_add(keys, &key->entry, key->symbol->text, strlen(text));
}

static snug_result note_selector(snug_problem *problem, const Snug__K8s__LabelSelector *selector,
                                 const char *topology_key)
{
    for (size_t i = 0; selector != NULL && i < selector->n_matchlabels; i++)
        SNUG_TRY(note(problem, &problem->label_keys, selector->matchlabels[i]->key));
    for (size_t i = 0; selector != NULL && i < selector->n_matchexpressions; i++)
        SNUG_TRY(note(problem, &problem->label_keys, selector->matchexpressions[i]->key));
    return note(problem, &problem->domain_keys, topology_key);
}

static snug_result note_affinity(snug_problem *problem, const Snug__K8s__PodAffinity *affinity)
{
    for (size_t i = 0; affinity && i < affinity->n_requiredduringschedulingignoredduringexecution;
         i++) {
        const Snug__K8s__PodAffinityTerm *term =
            affinity->requiredduringschedulingignoredduringexecution[i];
        SNUG_TRY(note_selector(problem, term->labelselector, term->topologykey));
    }
    return SNUG_OK;
}

static snug_result note_spec(snug_problem *problem, const Snug__K8s__PodSpec *spec)
{
    for (size_t i = 0; i < spec->n_topologyspreadconstraints; i++) {
        const Snug__K8s__TopologySpreadConstraint *spread = spec->topologyspreadconstraints[i];
        if (!snug_equal(spread->whenunsatisfiable, "DoNotSchedule"))
            continue;
        SNUG_TRY(note_selector(problem, spread->labelselector, spread->topologykey));
        for (size_t k = 0; k < spread->n_matchlabelkeys; k++)
            SNUG_TRY(note(problem, &problem->label_keys, spread->matchlabelkeys[k]));
    }
    if (spec->affinity == NULL)
        return SNUG_OK;
    SNUG_TRY(note_affinity(problem, spec->affinity->podaffinity));
    return note_affinity(problem, spec->affinity->podantiaffinity);
}

static snug_result note_term(void *context, const snug_claim *claim, const snug_pod_term *term)
{
    (void)claim;
    snug_problem *problem = context;
    for (size_t i = 0; i < term->selector.count; i++)
        SNUG_TRY(note(problem, &problem->label_keys, term->selector.requirements[i].key->text));
    return note(problem, &problem->domain_keys, term->topology_key->text);
}

static snug_result note_repeller(snug_problem *problem, const snug_pod *pod)
{
    for (size_t i = 0; i < pod->anti_affinity.count; i++)
        SNUG_TRY(note_term(problem, NULL, &pod->anti_affinity.items[i]));
    return SNUG_OK;
}

snug_result snug_problem_note_terms(snug_problem *problem)
{
    for (size_t i = 0; i < problem->workloads.count; i++)
        SNUG_TRY(note_spec(problem, snug_pod_spec(problem->workloads.templates[i].pod)));
    for (size_t i = 0; i < problem->daemon_set_count; i++)
        SNUG_TRY(note_repeller(problem, &problem->daemon_sets[i].candidate.pod));
    /* Nominees are not in the index. */
    const snug_cluster *cluster = problem->cluster;
    for (size_t id = 0; id < cluster->node_count; id++)
        for (size_t i = 0; cluster->nodes[id] && i < cluster->nodes[id]->nominees.count; i++)
            SNUG_TRY(note_repeller(problem, cluster->nodes[id]->nominees.items[i]->pod));
    return snug_pod_index_terms(&cluster->pods, (snug_pod_visitor){ note_term, problem });
}

bool snug_problem_same_domains(const snug_problem *problem, const snug_machine *a,
                               const snug_machine *b)
{
    SNUG_EACH_ENTRY (const struct key, key, &problem->domain_keys)
        if (key->symbol != problem->hostname_key &&
            snug_labels_get(a->labels, key->symbol) != snug_labels_get(b->labels, key->symbol))
            return false;
    return true;
}

/* With its NUL, so that two lists of words cannot run together into the same bytes. */
static void put_word(snug_text *out, const char *word)
{
    snug_text_append(out, word ? word : "", word ? strlen(word) + 1 : 1);
}

static void put_number(snug_text *out, int64_t number)
{
    snug_text_append(out, &number, sizeof number);
}

static void put_pod(const snug_problem *problem, const snug_pod *pod, snug_text *out)
{
    put_word(out, pod->namespace_name->text);
    put_word(out, pod->gpu.bad_demand);
    put_number(out, pod->gpu.demand);
    put_number(out, pod->priority);
    put_number(out, (int64_t)pod->gpu.steps.count);
    for (size_t i = 0; i < pod->gpu.steps.count; i++)
        put_number(out, pod->gpu.steps.items[i].size << 8 | pod->gpu.steps.items[i].reused);
    put_number(out, (int64_t)pod->request.count);
    for (size_t i = 0; i < pod->request.count; i++) {
        put_word(out, pod->request.items[i].resource->text);
        put_number(out, pod->request.items[i].value);
    }
    put_number(out, (int64_t)pod->port_count);
    for (size_t i = 0; i < pod->port_count; i++) {
        put_number(out, pod->ports[i].number);
        put_word(out, pod->ports[i].protocol->text);
        put_word(out, pod->ports[i].address ? pod->ports[i].address->text : NULL);
    }
    for (size_t i = 0; i < pod->labels.count; i++) {
        const snug_label label = pod->labels.items[i];
        if (snug_table_find(&problem->label_keys, label.key->text, strlen(label.key->text))) {
            put_word(out, label.key->text);
            put_word(out, label.value->text);
        }
    }
    put_word(out, NULL);
}

/* Only a bound claim narrows where a pod can go. */
static void put_claims(const snug_problem *problem, const Snug__K8s__PodSpec *spec,
                       const char *namespace_name, snug_text *out)
{
    for (size_t i = 0; i < spec->n_volumes; i++) {
        const Snug__K8s__VolumeSource *source = spec->volumes[i]->volumesource;
        if (source == NULL || source->persistentvolumeclaim == NULL)
            continue;
        const char *name = source->persistentvolumeclaim->claimname;
        const Snug__K8s__PersistentVolumeClaim *claim =
            snug_objects_message(problem->cluster, SNUG_KIND_VOLUME_CLAIM, namespace_name, name);
        if (claim == NULL)
            claim = snug_objects_message(&problem->workloads.shipped, SNUG_KIND_VOLUME_CLAIM,
                                         namespace_name, name);
        if (claim != NULL && claim->spec != NULL && !snug_is_empty(claim->spec->volumename))
            put_word(out, name);
    }
    put_word(out, NULL);
}

/* The ranking tells images apart only by the nodes that have them. */
static snug_result put_image(snug_problem *problem, const Snug__K8s__PodSpec *spec, snug_text *out)
{
    const snug_bitset *pulled;
    SNUG_TRY(
        snug_image_index_find(&problem->cluster->columns.images, spec, &problem->scope, &pulled));
    put_number(out, (int64_t)(intptr_t)pulled);
    return SNUG_OK;
}

static snug_result put_constraints(const Snug__K8s__PodSpec *spec, snug_text *out)
{
    Snug__K8s__PodSpec read = SNUG__K8S__POD_SPEC__INIT;
    read.nodename = spec->nodename;
    read.affinity = spec->affinity;
    read.preemptionpolicy = spec->preemptionpolicy;
    read.nodeselector = spec->nodeselector;
    read.n_nodeselector = spec->n_nodeselector;
    read.tolerations = spec->tolerations;
    read.n_tolerations = spec->n_tolerations;
    read.topologyspreadconstraints = spec->topologyspreadconstraints;
    read.n_topologyspreadconstraints = spec->n_topologyspreadconstraints;
    read.schedulinggates = spec->schedulinggates;
    read.n_schedulinggates = spec->n_schedulinggates;
    read.resourceclaims = spec->resourceclaims;
    read.n_resourceclaims = spec->n_resourceclaims;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_bytes packed;
    SNUG_TRY(snug_pack(&read.base, &scratch, &packed));
    snug_text_append(out, packed.data, packed.length);
    return snug_text_result(out);
}

static snug_result add_shape(snug_problem *problem, const Snug__K8s__Pod *message, snug_bytes key,
                             snug_shape **result, snug_error *error)
{
    snug_shape *shape;
    Snug__K8s__Pod *kept;
    char *kept_key;
    SNUG_NEW(&problem->arena, shape, 1);
    SNUG_KEEP(kept_key, snug_arena_copy(&problem->arena, key.data, key.length));
    SNUG_TRY(snug_message_copy(&message->base, &problem->arena, &kept));
    SNUG_TRY(snug_candidate_compile(&problem->scope, kept, &shape->candidate, error));
    /* It stands for many pods now, so it is no one's claim and in no one gang. */
    shape->candidate.pod.key = "";
    shape->candidate.pod.gang = NULL;
    shape->index = problem->shape_count;
    SNUG_PUSH(&problem->arena, problem->shapes, problem->shape_count, shape);
    *result = shape;
    return snug_table_add(&problem->known_shapes, &shape->entry, kept_key, key.length);
}

snug_result snug_problem_shape_of(snug_problem *problem, const Snug__K8s__Pod *message,
                                  const snug_pod *pod, snug_shape **shape, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text key = { 0 };
    put_pod(problem, pod, &key);
    put_claims(problem, snug_pod_spec(message), pod->namespace_name->text, &key);
    if (pod->gpu.resource != NULL)
        SNUG_TRY(put_image(problem, snug_pod_spec(message), &key));
    SNUG_TRY(put_constraints(snug_pod_spec(message), &key));
    *shape = snug_table_find(&problem->known_shapes, key.data, key.length);
    return *shape ? SNUG_OK : add_shape(problem, message, snug_text_bytes(&key), shape, error);
}
