#include "scheduler/model/cluster/pod_class.h"

/* Order matters within a chain of these, and not in a sum of them. */
static uint64_t chain(uint64_t hash, uint64_t value)
{
    hash = (hash + value + 1) * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    return hash ^ hash >> 31;
}

static uint64_t chain_text(uint64_t hash, const char *text)
{
    return chain(hash, snug_is_empty(text) ? 0 : snug_table_hash(text, strlen(text)));
}

static uint64_t hash_requirements(Snug__K8s__Requirement *const *requirements, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        const Snug__K8s__Requirement *each = requirements[i];
        uint64_t values = 0;
        for (size_t v = 0; v < each->n_values; v++)
            if (v == 0 || !snug_equal(each->values[v], each->values[v - 1]))
                values += chain_text(0, each->values[v]);
        sum += chain_text(chain_text(values, each->key), each->operator_);
    }
    return sum;
}

static uint64_t hash_affinity(const Snug__K8s__Affinity *affinity)
{
    if (affinity == NULL || affinity->nodeaffinity == NULL)
        return 0;
    const Snug__K8s__NodeSelector *required =
        affinity->nodeaffinity->requiredduringschedulingignoredduringexecution;
    uint64_t sum = required != NULL;
    for (size_t i = 0; required != NULL && i < required->n_nodeselectorterms; i++) {
        const Snug__K8s__NodeSelectorTerm *term = required->nodeselectorterms[i];
        sum += chain(chain(0, hash_requirements(term->matchexpressions, term->n_matchexpressions)),
                     hash_requirements(term->matchfields, term->n_matchfields));
    }
    return sum;
}

/* Nearly every stored pod has these, and a pod in a file need not. */
static bool is_default(const Snug__K8s__Toleration *toleration)
{
    return snug_equal(toleration->effect, "NoExecute") &&
           (snug_equal(toleration->key, "node.kubernetes.io/not-ready") ||
            snug_equal(toleration->key, "node.kubernetes.io/unreachable"));
}

static uint64_t hash_tolerations(const Snug__K8s__PodSpec *spec)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < spec->n_tolerations; i++) {
        const Snug__K8s__Toleration *each = spec->tolerations[i];
        const uint64_t any_value = snug_equal(each->operator_, "Exists");
        if (!is_default(each))
            sum +=
                chain_text(chain_text(chain_text(any_value, each->key), each->value), each->effect);
    }
    return sum;
}

/* The mix counts what demands leave of whole GPUs only. */
static snug_demand demand_of(const snug_gpu_ask *ask)
{
    return ask->percent == 0 ? snug_gpu_ask_demand(ask) : 0;
}

uint64_t snug_pod_class_fingerprint(const Snug__K8s__PodSpec *spec, const snug_gpu_ask *ask)
{
    uint64_t selector = 0;
    for (size_t i = 0; i < spec->n_nodeselector; i++)
        selector +=
            chain_text(chain_text(0, spec->nodeselector[i]->key), spec->nodeselector[i]->value);
    const uint64_t parts[] = { (uint64_t)ask->count,
                               ask->percent + 256U * ask->by_claim,
                               demand_of(ask),
                               selector,
                               hash_affinity(spec->affinity),
                               hash_tolerations(spec) };
    uint64_t hash = chain_text(0, ask->resource->text);
    for (size_t i = 0; i < SNUG_COUNT(parts); i++)
        hash = chain(hash, parts[i]);
    return hash;
}

static snug_result compile_terms(snug_scope *scope, const Snug__K8s__PodSpec *spec,
                                 snug_incoming_pod *terms)
{
    Snug__K8s__Affinity affinity = SNUG__K8S__AFFINITY__INIT;
    affinity.nodeaffinity = spec->affinity ? spec->affinity->nodeaffinity : NULL;
    Snug__K8s__PodSpec bare = SNUG__K8S__POD_SPEC__INIT;
    bare.affinity = &affinity;
    bare.nodeselector = spec->nodeselector;
    bare.n_nodeselector = spec->n_nodeselector;
    SNUG_NEW(scope->arena, bare.tolerations, spec->n_tolerations);
    for (size_t i = 0; i < spec->n_tolerations; i++)
        if (!is_default(spec->tolerations[i]))
            bare.tolerations[bare.n_tolerations++] = spec->tolerations[i];
    Snug__K8s__Pod pod = SNUG__K8S__POD__INIT;
    pod.spec = &bare;
    snug_error unused;
    const snug_result result = snug_incoming_pod_compile(scope, &pod, terms, &unused);
    terms->message = NULL;
    return result;
}

snug_pod_class *snug_pod_class_new(snug_table *symbols, const Snug__K8s__PodSpec *spec,
                                   const snug_gpu_ask *ask)
{
    SNUG_SCOPED(snug_storage_free) snug_storage *storage = snug_storage_new(symbols);
    snug_pod_class *class = storage ? snug_arena_alloc(&storage->arena, 1, sizeof *class) : NULL;
    if (class == NULL)
        return NULL;
    class->fingerprint = snug_pod_class_fingerprint(spec, ask);
    class->ask = (snug_gpu_ask){ .count = ask->count,
                                 .percent = ask->percent,
                                 .by_claim = ask->by_claim,
                                 .demand = demand_of(ask) };
    class->lane = SNUG_NO_LANE;
    if (snug_intern(&storage->scope, ask->resource->text, &class->ask.resource) != SNUG_OK ||
        compile_terms(&storage->scope, spec, &class->terms) != SNUG_OK)
        return NULL;
    snug_storage_swap(&class->storage, &storage);
    return class;
}

snug_pod_class snug_pod_class_of(const snug_incoming_pod *incoming)
{
    const snug_gpu_ask *ask = &incoming->pod.gpu;
    return (snug_pod_class){
        .fingerprint = snug_pod_class_fingerprint(snug_pod_spec(incoming->message), ask),
        .ask = { ask->resource, ask->count, ask->percent, .by_claim = ask->by_claim,
                 .demand = demand_of(ask) },
        .terms = *incoming,
        .lane = SNUG_NO_LANE,
    };
}

snug_pod_class *snug_pod_class_share(snug_table *symbols, const snug_pod_class *original)
{
    SNUG_SCOPED(snug_storage_free)
    snug_storage *storage = snug_storage_new_sharing(original->storage, symbols);
    snug_pod_class *class = storage ? snug_arena_alloc(&storage->arena, 1, sizeof *class) : NULL;
    if (class == NULL)
        return NULL;
    *class = (snug_pod_class){ .fingerprint = original->fingerprint,
                               .ask = original->ask,
                               .terms = original->terms,
                               .lane = SNUG_NO_LANE };
    snug_storage_swap(&class->storage, &storage);
    return class;
}

void snug_pod_class_free(snug_pod_class *class)
{
    snug_storage *storage = class->storage;
    snug_storage_free(&storage);
}

bool snug_pod_class_accepts(const snug_pod_class *class, const snug_machine *machine)
{
    const bool offers = class->ask.percent != 0 ? machine->gpus.share_slot != 0
                                                : machine->gpus.resource == class->ask.resource;
    return offers && (!class->ask.by_claim || machine->gpus.by_dra) && !machine->cordoned &&
           snug_taints_forbidding(machine->taints, class->terms.tolerations) == NULL &&
           snug_incoming_pod_selects(&class->terms, machine);
}
