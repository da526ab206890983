/*
 * Which pods are of one type, what packing needs to know of each type, and their order. Replicas
 * differ in names, in labels such as their index, and in volumes such as their token's, so only
 * what some rule reads is compared.
 */
#include <stdlib.h>

#include "scheduler/codec/wire.h"
#include "scheduler/model/cluster/objects.h"
#include "scheduler/plan/problem.h"
#include "scheduler/rules/domains.h"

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

static snug_result note_term(void *context, const snug_assignment *assignment SNUG_UNUSED,
                             const snug_pod_term *term)
{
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
        SNUG_TRY(note_repeller(problem, &problem->daemon_sets[i].incoming.pod));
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

bool snug_pod_type_same_domains(const snug_pod_type *type, const snug_node *a, const snug_node *b)
{
    for (size_t i = 0; i < type->key_count; i++)
        if (snug_labels_get(a->machine->labels, type->keys[i]) !=
            snug_labels_get(b->machine->labels, type->keys[i]))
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
static void put_volume_claims(const snug_problem *problem, const Snug__K8s__PodSpec *spec,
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

static snug_result add_type(snug_problem *problem, const Snug__K8s__Pod *message, snug_bytes key,
                            snug_pod_type **result, snug_error *error)
{
    snug_pod_type *type;
    Snug__K8s__Pod *kept;
    char *kept_key;
    SNUG_NEW(&problem->arena, type, 1);
    SNUG_KEEP(kept_key, snug_arena_copy(&problem->arena, key.data, key.length));
    SNUG_TRY(snug_message_copy(&message->base, &problem->arena, &kept));
    SNUG_TRY(snug_incoming_pod_compile(&problem->scope, kept, &type->incoming, error));
    /* It stands for many pods now, so it is no one's assignment and in no one gang. */
    type->incoming.pod.key = "";
    type->incoming.pod.job = NULL;
    type->incoming.pod.gang = NULL;
    type->index = problem->type_count;
    SNUG_PUSH(&problem->arena, problem->types, problem->type_count, type);
    *result = type;
    return snug_table_add(&problem->known_types, &type->entry, kept_key, key.length);
}

snug_result snug_problem_type_of(snug_problem *problem, const Snug__K8s__Pod *message,
                                 const snug_pod *pod, snug_pod_type **type, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text key = { 0 };
    put_pod(problem, pod, &key);
    put_volume_claims(problem, snug_pod_spec(message), pod->namespace_name->text, &key);
    if (pod->gpu.resource != NULL)
        SNUG_TRY(put_image(problem, snug_pod_spec(message), &key));
    SNUG_TRY(put_constraints(snug_pod_spec(message), &key));
    *type = snug_table_find(&problem->known_types, key.data, key.length);
    return *type ? SNUG_OK : add_type(problem, message, snug_text_bytes(&key), type, error);
}

static bool repels(const snug_problem *problem, const snug_pod *pod, const snug_pod *other)
{
    for (size_t i = 0; i < pod->anti_affinity.count; i++)
        if (snug_term_matches(&problem->view, &pod->anti_affinity.items[i], other))
            return true;
    return false;
}

bool snug_pod_types_conflict(const snug_problem *problem, const snug_pod_type *a,
                             const snug_pod_type *b)
{
    const snug_pod *one = &a->incoming.pod, *other = &b->incoming.pod;
    return snug_pods_share_port(one, other) || repels(problem, one, other) ||
           repels(problem, other, one);
}

snug_result snug_symbols_add(snug_arena *arena, snug_symbol **list, size_t *count,
                             snug_symbol symbol)
{
    for (size_t i = 0; i < *count; i++)
        if ((*list)[i] == symbol)
            return SNUG_OK;
    SNUG_PUSH(arena, *list, *count, symbol);
    return SNUG_OK;
}

static snug_result read_spread(snug_problem *problem, snug_pod_type *type,
                               const Snug__K8s__TopologySpreadConstraint *spread)
{
    if (!snug_equal(spread->whenunsatisfiable, "DoNotSchedule"))
        return SNUG_OK;
    type->spreads = true;
    snug_symbol key;
    snug_selector selector;
    SNUG_TRY(snug_intern(&problem->scope, spread->topologykey, &key));
    if (key != problem->hostname_key)
        return snug_symbols_add(&problem->arena, &type->keys, &type->key_count, key);
    SNUG_TRY(snug_selector_compile(&problem->scope, spread->labelselector, &selector));
    if (selector.count > 0 && snug_selector_matches(&selector, type->incoming.pod.labels) &&
        spread->maxskew > 0 && (size_t)spread->maxskew < type->per_node)
        type->per_node = (size_t)spread->maxskew;
    return SNUG_OK;
}

static snug_result read_terms(snug_problem *problem, snug_pod_type *type)
{
    const snug_pod *pod = &type->incoming.pod;
    const Snug__K8s__PodSpec *spec = snug_pod_spec(type->incoming.message);
    type->per_node = snug_pod_types_conflict(problem, type, type) ? 1 : SIZE_MAX;
    for (size_t i = 0; i < spec->n_topologyspreadconstraints; i++)
        SNUG_TRY(read_spread(problem, type, spec->topologyspreadconstraints[i]));
    SNUG_TRY(snug_pod_terms_compile(&problem->scope,
                                    spec->affinity ? spec->affinity->podaffinity : NULL,
                                    pod->namespace_name, &type->affinity));
    for (size_t i = 0; i < type->affinity.count; i++) {
        snug_symbol key = type->affinity.items[i].topology_key;
        if (key == problem->hostname_key)
            type->colocates = true;
        else
            SNUG_TRY(snug_symbols_add(&problem->arena, &type->keys, &type->key_count, key));
    }
    type->has_pod_rules = type->spreads || type->affinity.count > 0 || pod->anti_affinity.count > 0;
    return SNUG_OK;
}

static snug_result measure(snug_problem *problem)
{
    for (size_t s = 0; s < problem->type_count; s++) {
        const snug_amounts request = problem->types[s]->incoming.pod.request;
        for (size_t i = 0; i < request.count; i++)
            SNUG_TRY(snug_symbols_add(&problem->arena, &problem->resources,
                                      &problem->resource_count, request.items[i].resource));
    }
    snug_dictionary levels = { .by_key.arena = &problem->arena };
    for (size_t s = 0; s < problem->type_count; s++) {
        snug_pod_type *type = problem->types[s];
        SNUG_NEW(&problem->arena, type->need, problem->resource_count);
        SNUG_NEW(&problem->arena, type->levels, problem->resource_count);
        for (size_t r = 0; r < problem->resource_count; r++) {
            const snug_amount need = { problem->resources[r],
                                       snug_amounts_get(type->incoming.pod.request,
                                                        problem->resources[r]) };
            type->need[r] = need.value;
            const uint32_t number = snug_dictionary_hold(&levels, &need, sizeof need);
            SNUG_ENSURE(number != 0, SNUG_ERR_NO_MEMORY);
            type->levels[r] = number - 1;
        }
    }
    problem->level_count = snug_table_count(&levels.by_key);
    SNUG_NEW(&problem->arena, problem->short_of, problem->level_count);
    return SNUG_OK;
}

/* Near what clouds charge for each, which makes it a fair measure of size. */
static double size_of(const snug_pod *pod)
{
    return (double)pod->request.items[SNUG_SLOT_CPU].value / 1000 +
           (double)pod->request.items[SNUG_SLOT_MEMORY].value / (8.0 * (1 << 30));
}

static int narrowness(const snug_pod_type *type)
{
    const snug_incoming_pod *incoming = &type->incoming;
    return 4 * (incoming->pod.gpu.demand != 0) +
           2 * (incoming->node_selector.count > 0 || incoming->node_affinity != NULL) +
           type->has_pod_rules;
}

#define MORE_FIRST(a, b)               \
    do {                               \
        if ((a) != (b))                \
            return (a) > (b) ? -1 : 1; \
    } while (0)

static int hardest_first(const void *first, const void *second)
{
    const snug_pod_type *a = *(snug_pod_type *const *)first, *b = *(snug_pod_type *const *)second;
    const snug_pod *one = &a->incoming.pod, *other = &b->incoming.pod;
    MORE_FIRST(one->priority, other->priority);
    MORE_FIRST(a->affinity.count == 0, b->affinity.count == 0);
    MORE_FIRST(one->gpu.count, other->gpu.count);
    MORE_FIRST(one->gpu.percent == 0, other->gpu.percent == 0);
    MORE_FIRST(one->gpu.percent, other->gpu.percent);
    MORE_FIRST(narrowness(a), narrowness(b));
    MORE_FIRST(size_of(one), size_of(other));
    MORE_FIRST(b->index, a->index);
    return 0;
}

static int by_type(const void *first, const void *second)
{
    const snug_pending_pod *a = *(snug_pending_pod *const *)first;
    const snug_pending_pod *b = *(snug_pending_pod *const *)second;
    MORE_FIRST(b->type->index, a->type->index);
    MORE_FIRST(b->index, a->index);
    return 0;
}

static int by_first_pod(const void *first, const void *second)
{
    return by_type((*(snug_pending_gang *const *)first)->pods.items,
                   (*(snug_pending_gang *const *)second)->pods.items);
}

snug_result snug_problem_order_pod_types(snug_problem *problem)
{
    if (problem->type_count == 0)
        return SNUG_OK;
    for (size_t i = 0; i < problem->type_count; i++) {
        SNUG_TRY(read_terms(problem, problem->types[i]));
        problem->links_matter |= problem->types[i]->incoming.pod.gpu.demand != 0;
        problem->shares_matter |= problem->types[i]->incoming.pod.gpu.percent != 0;
    }
    for (size_t i = 0; i < problem->daemon_set_count; i++)
        problem->shares_matter |= problem->daemon_sets[i].incoming.pod.gpu.percent != 0;
    qsort(problem->types, problem->type_count, sizeof *problem->types, hardest_first);
    for (size_t i = 0; i < problem->type_count; i++)
        problem->types[i]->index = i;
    for (size_t i = 0; i < problem->gang_count; i++) {
        snug_pending_pods *pods = &problem->gangs[i]->pods;
        qsort(pods->items, pods->count, sizeof *pods->items, by_type);
    }
    if (problem->gangs != NULL)
        qsort(problem->gangs, problem->gang_count, sizeof *problem->gangs, by_first_pod);
    return measure(problem);
}
