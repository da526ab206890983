/* What a pod takes from its PriorityClass and its RuntimeClass. */
#include "scheduler/admission/containers.h"
#include "scheduler/admission/edit.h"
#include "scheduler/admission/steps.h"
#include "scheduler/codec/spelling.h"

#define DEFAULT_POLICY "PreemptLowerPriority"

/* Every cluster has these, so a file need not define them. */
static const struct {
    const char *name;
    int32_t value;
} built_in[] = {
    { "system-cluster-critical", 2000000000 },
    { "system-node-critical", 2000001000 },
};

/* A cluster without any class of the kind may be a partial dump, or one that hides them. */
static snug_result excuse_absence(const snug_admission *admission, snug_kind kind, const char *name,
                                  const char *assumed, snug_error *error)
{
    const char *kind_name = snug_kinds[kind].name;
    if (admission->cluster->tables[kind].first == NULL)
        return snug_notes_add(admission->assumptions, admission->arena,
                              "%s %s was not found, nor any other: assumed that it exists and %s",
                              kind_name, name, assumed);
    snug_messages all;
    SNUG_TRY(snug_admission_list(admission, kind, &all));
    snug_spelling search = { .word = name };
    for (size_t i = 0; i < all.count; i++)
        snug_spelling_consider(&search, snug_meta(all.items[i])->name);
    return SNUG_FAIL(error, SNUG_ERR_INVALID,
                     "found \"%s\", expected the name of a %s in the cluster%s%s", name, kind_name,
                     search.closest ? ", such as " : "", search.closest ? search.closest : "");
}

/* Of several defaults, the API server takes the lowest. */
static snug_result find_default(const snug_admission *admission,
                                const Snug__K8s__PriorityClass **lowest)
{
    snug_messages all;
    SNUG_TRY(snug_admission_list(admission, SNUG_KIND_PRIORITY_CLASS, &all));
    for (size_t i = 0; i < all.count; i++) {
        const Snug__K8s__PriorityClass *class = (const Snug__K8s__PriorityClass *)all.items[i];
        if (class->globaldefault && (*lowest == NULL || class->value < (*lowest)->value))
            *lowest = class;
    }
    return SNUG_OK;
}

static snug_result set_priority(const snug_admission *admission, Snug__K8s__PodSpec *spec,
                                int32_t value, const char *policy, snug_error *error)
{
    policy = snug_is_empty(policy) ? DEFAULT_POLICY : policy;
    SNUG_REQUIRE(!spec->has_priority || spec->priority == value, error, "priority",
                 "found %d, expected none or %d: a pod takes its priority from its PriorityClass",
                 spec->priority, value);
    SNUG_REQUIRE(snug_is_empty(spec->preemptionpolicy) ||
                     snug_equal(spec->preemptionpolicy, policy),
                 error, "preemptionPolicy",
                 "found \"%s\", expected none or %s: a pod takes it from its PriorityClass",
                 spec->preemptionpolicy, policy);
    spec->priority = value;
    spec->has_priority = true;
    SNUG_KEEP(spec->preemptionpolicy, snug_arena_strdup(admission->arena, policy));
    return SNUG_OK;
}

snug_result snug_admit_priority(const snug_admission *admission, Snug__K8s__Pod *pod,
                                snug_error *error)
{
    Snug__K8s__PodSpec *spec = pod->spec;
    const char *name = spec->priorityclassname;
    for (size_t i = 0; i < SNUG_COUNT(built_in); i++)
        if (snug_equal(built_in[i].name, name))
            return set_priority(admission, spec, built_in[i].value, "", error);

    const Snug__K8s__PriorityClass *class =
        snug_admission_find(admission, SNUG_KIND_PRIORITY_CLASS, NULL, name);
    if (class != NULL)
        return set_priority(admission, spec, class->value, class->preemptionpolicy, error);
    if (!snug_is_empty(name)) {
        const char *assumed =
            spec->has_priority ? "gives the pod's stated priority" : "gives priority 0";
        SNUG_TRY_AT(excuse_absence(admission, SNUG_KIND_PRIORITY_CLASS, name, assumed, error),
                    error, "priorityClassName");
        spec->has_priority = true;
        return SNUG_OK;
    }
    /* Beside files, stating these is the way to ask "what if" without writing a class. */
    const bool stated = spec->has_priority || !snug_is_empty(spec->preemptionpolicy);
    if (stated && !snug_admission_has_listed(admission, SNUG_KIND_PRIORITY_CLASS)) {
        spec->has_priority = true;
        return snug_notes_add(admission->assumptions, admission->arena,
                              "priority and preemptionPolicy are taken as written; an API server "
                              "accepts only those of the pod's PriorityClass");
    }
    SNUG_TRY(find_default(admission, &class));
    return set_priority(admission, spec, class ? class->value : 0,
                        class ? class->preemptionpolicy : "", error);
}

static bool states_overhead(const Snug__K8s__PodSpec *spec, const Snug__K8s__Overhead *overhead)
{
    for (size_t i = 0; i < spec->n_overhead; i++) {
        const char *key = spec->overhead[i]->key;
        const snug_stated fixed =
            snug_stated_from(snug_map_quantity(overhead->podfixed, overhead->n_podfixed, key));
        if (!fixed.present ||
            fixed.value != snug_stated_from(snug_map_quantity(&spec->overhead[i], 1, key)).value)
            return false;
    }
    return spec->n_overhead == overhead->n_podfixed;
}

snug_result snug_admit_overhead(const snug_admission *admission, Snug__K8s__Pod *pod,
                                snug_error *error)
{
    static const Snug__K8s__Overhead none = SNUG__K8S__OVERHEAD__INIT;
    Snug__K8s__PodSpec *spec = pod->spec;
    const char *name = spec->runtimeclassname;
    const Snug__K8s__RuntimeClass *class =
        snug_admission_find(admission, SNUG_KIND_RUNTIME_CLASS, NULL, name);
    if (class == NULL && !snug_is_empty(name))
        SNUG_TRY_AT(excuse_absence(admission, SNUG_KIND_RUNTIME_CLASS, name,
                                   "adds no overhead, node selector or toleration", error),
                    error, "runtimeClassName");
    if (class == NULL && !snug_admission_has_listed(admission, SNUG_KIND_RUNTIME_CLASS))
        return SNUG_OK;
    const Snug__K8s__Overhead *overhead = class && class->overhead ? class->overhead : &none;
    SNUG_REQUIRE(spec->n_overhead == 0 || states_overhead(spec, overhead), error, "overhead",
                 "found one that the pod's RuntimeClass does not define, expected none");
    return snug_default_quantities(admission->arena, &spec->overhead, &spec->n_overhead,
                                   overhead->podfixed, overhead->n_podfixed);
}

snug_result snug_admission_confine(const snug_admission *admission, Snug__K8s__PodSpec *spec,
                                   const Snug__K8s__Scheduling *scheduling, const char *kind,
                                   const char *name, snug_error *error)
{
    if (scheduling == NULL)
        return SNUG_OK;
    for (size_t i = 0; i < scheduling->n_nodeselector; i++) {
        const Snug__K8s__StringEntry *label = scheduling->nodeselector[i];
        const char *own = snug_map_string(spec->nodeselector, spec->n_nodeselector, label->key);
        if (own != NULL && !snug_equal(own, label->value)) {
            snug_error_set(error, "found \"%s\", expected \"%s\", which %s %s selects", own,
                           label->value, kind, name);
            snug_error_within(error, "nodeSelector[%s]", label->key);
            return SNUG_ERR_INVALID;
        }
        SNUG_TRY(snug_set_string(admission->arena, &spec->nodeselector, &spec->n_nodeselector,
                                 label->key, label->value));
    }
    return snug_add_tolerations(admission->arena, spec, scheduling->tolerations,
                                scheduling->n_tolerations);
}

snug_result snug_admit_runtime_class(const snug_admission *admission, Snug__K8s__Pod *pod,
                                     snug_error *error)
{
    SNUG_TRY(snug_admit_overhead(admission, pod, error));
    const char *name = pod->spec->runtimeclassname;
    const Snug__K8s__RuntimeClass *class =
        snug_admission_find(admission, SNUG_KIND_RUNTIME_CLASS, NULL, name);
    return snug_admission_confine(admission, pod->spec, class ? class->scheduling : NULL,
                                  "RuntimeClass", name, error);
}
