#include "scheduler/admission/ignored.h"

#include "scheduler/base/text.h"
#include "scheduler/codec/spelling.h"
#include "scheduler/model/k8s/names.h"
#include "scheduler/model/pod/pod.h"

static snug_result add(snug_ignored *ignored, snug_arena *arena, const char *map, const char *key,
                       const char *why)
{
    if (ignored->count == SNUG_MOST_IGNORED)
        return SNUG_OK;
    SNUG_KEEP(ignored->items[ignored->count].path,
              snug_arena_printf(arena, "metadata.%s[%s]", map, key));
    ignored->items[ignored->count++].why = why;
    return SNUG_OK;
}

/* The chart's admission.yaml has a pattern for the keys that are worth sending to snugd. */
static bool means_require(const char *key)
{
    static const char *const require = SNUG_ANNOTATION_REQUIRE;
    return snug_closest_word(key, &require, 1) != NULL ||
           (snug_starts_with(key, "snug") && strstr(key, "/require") != NULL);
}

/* NULL for an annotation that has a use, or is somebody else's. */
static const char *why_unread(const char *key)
{
    static const char *const known[] = { SNUG_ANNOTATION_REQUIRE, SNUG_ANNOTATION_GPUS,
                                         SNUG_ANNOTATION_HOLD, SNUG_ANNOTATION_FENCE,
                                         SNUG_ANNOTATION_CHECKSUM };
    for (size_t i = 0; i < SNUG_COUNT(known); i++)
        if (snug_equal(key, known[i]))
            return NULL;
    if (snug_equal(key, SNUG_RESOURCE_PERCENT))
        return "has no effect as an annotation; it belongs in a container's resources.limits";
    if (snug_starts_with(key, "snug.scheduler/") || means_require(key))
        return "snug does not read this annotation; did you mean " SNUG_ANNOTATION_REQUIRE "?";
    return NULL;
}

snug_result snug_find_ignored_keys(const Snug__K8s__Pod *pod, snug_arena *arena,
                                   snug_ignored *ignored)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&pod->base);
    for (size_t i = 0; i < meta->n_annotations; i++) {
        const char *why = why_unread(meta->annotations[i]->key);
        if (why != NULL)
            SNUG_TRY(add(ignored, arena, "annotations", meta->annotations[i]->key, why));
    }
    /* Beside the annotation, a label is there to be selected by. */
    if (snug_meta_annotation(meta, SNUG_ANNOTATION_REQUIRE) != NULL)
        return SNUG_OK;
    for (size_t i = 0; i < meta->n_labels; i++)
        if (means_require(meta->labels[i]->key))
            SNUG_TRY(add(ignored, arena, "labels", meta->labels[i]->key,
                         "has no effect as a label; did you mean an annotation?"));
    return SNUG_OK;
}

/* DRA claims, or several MIG slices or renamed time slices. */
static bool asks_for_other_devices(const Snug__K8s__PodSpec *spec, snug_amounts request)
{
    for (size_t i = SNUG_FIXED_SLOTS; i < request.count; i++)
        if (snug_starts_with(request.items[i].resource->text, "nvidia.com/") &&
            request.items[i].value > 1)
            return true;
    return spec->n_resourceclaims > 0;
}

/* A Binding sets this condition. A pod that is created on its node does not have it yet. */
static bool was_scheduled(const Snug__K8s__Pod *pod)
{
    const Snug__K8s__PodStatus *status = snug_pod_status(pod);
    return snug_condition(status->conditions, status->n_conditions, "PodScheduled") != NULL;
}

static snug_result why_unheard(const Snug__K8s__Pod *message, const snug_pod *pod,
                               const char *scheduler, snug_arena *arena, const char **why)
{
    const Snug__K8s__PodSpec *spec = snug_pod_spec(message);
    const bool has_node = !snug_is_empty(spec->nodename);
    *why = NULL;
    if (pod->gpu.resource == NULL && asks_for_other_devices(spec, pod->request))
        *why = "has no effect; snug places " SNUG_RESOURCE_NVIDIA " and " SNUG_RESOURCE_AMD
               ", not DRA claims or slices of a GPU";
    else if (pod->gpu.count == 0 || (pod->gpu.count == 1 && snug_gpu_ask_demand(&pod->gpu) == 0))
        return SNUG_OK;
    else if (has_node && !was_scheduled(message))
        *why = "has no effect, because nodeName bypasses the scheduler; use a nodeSelector";
    else if (scheduler != NULL && !snug_equal(pod->scheduler->text, scheduler))
        SNUG_KEEP(*why,
                  snug_arena_printf(arena,
                                    "has no effect under %s; set schedulerName: %s, or name "
                                    "none in a namespace labelled " SNUG_LABEL_ROUTE "=enabled",
                                    pod->scheduler->text, scheduler));
    else if (has_node)
        SNUG_KEEP(*why, snug_arena_printf(arena,
                                          "had no effect, because %s bound the pod without snug; "
                                          "set schedulerName to a scheduler that calls snugd",
                                          pod->scheduler->text));
    return SNUG_OK;
}

snug_result snug_find_ignored_demand(const Snug__K8s__Pod *pod, const char *scheduler,
                                     snug_arena *arena, snug_ignored *ignored)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&pod->base);
    const bool was_bound_by_snug = !snug_is_empty(snug_pod_spec(pod)->nodename) &&
                                   was_scheduled(pod) &&
                                   snug_meta_annotation(meta, SNUG_ANNOTATION_GPUS) != NULL;
    if (snug_meta_annotation(meta, SNUG_ANNOTATION_REQUIRE) == NULL || was_bound_by_snug)
        return SNUG_OK;
    const snug_table no_symbols = { 0 };
    snug_scope scope = snug_scope_borrowing(&no_symbols, arena);
    snug_pod compiled;
    snug_error unused = { 0 };
    const snug_result result = snug_pod_compile(&scope, pod, &compiled, &unused);
    /* A quantity that cannot be read is for the API server to refuse. */
    if (result != SNUG_OK)
        return result == SNUG_ERR_NO_MEMORY ? result : SNUG_OK;
    if (compiled.gpu.demand == 0 && compiled.gpu.bad_demand == NULL)
        return SNUG_OK;
    const char *why;
    SNUG_TRY(why_unheard(pod, &compiled, scheduler, arena, &why));
    return why ? add(ignored, arena, "annotations", SNUG_ANNOTATION_REQUIRE, why) : SNUG_OK;
}

const char *snug_ignored_message(const snug_ignored *ignored, size_t index, snug_arena *arena)
{
    const char *line =
        snug_arena_printf(arena, "%s: %s", ignored->items[index].path, ignored->items[index].why);
    return line ? snug_printable(arena, line) : NULL;
}
