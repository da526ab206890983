#include "scheduler/admission/ignored.h"

#include "scheduler/base/text.h"
#include "scheduler/codec/spelling.h"
#include "scheduler/model/k8s/names.h"
#include "scheduler/model/pod/gang_kinds.h"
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

const char *const snug_users_annotations[] = { SNUG_ANNOTATION_REQUIRE,      SNUG_ANNOTATION_GANG,
                                               SNUG_ANNOTATION_GANG_SIZE,    SNUG_ANNOTATION_WITHIN,
                                               SNUG_ANNOTATION_SEGMENT_SIZE, NULL };

/*
 * The users' annotation that the key is or narrowly misses, or NULL. The chart's admission.yaml has
 * a pattern for the keys that are worth sending to snugd.
 */
static const char *annotation_meant(const char *key)
{
    /* Every key of every new pod comes here, and comparing spellings is slow. */
    if ((strcasestr(key, "snug") == NULL && strcasestr(key, "sched") == NULL) ||
        snug_starts_with(key, SNUG_KAI))
        return NULL;
    const char *meant =
        snug_closest_word(key, snug_users_annotations, SNUG_COUNT(snug_users_annotations) - 1);
    if (meant != NULL || !snug_starts_with(key, "snug"))
        return meant;
    for (const char *const *known = snug_users_annotations; *known != NULL; known++)
        if (strstr(key, strchr(*known, '/')) != NULL)
            meant = *known;
    return meant;
}

/* Leaves NULL for an annotation that has a use, or is somebody else's. */
static snug_result why_unread(const char *key, snug_arena *arena, const char **why)
{
    static const char *const written_by_snug[] = {
        SNUG_ANNOTATION_GPUS,     SNUG_ANNOTATION_HOLD,      SNUG_ANNOTATION_FENCE,
        SNUG_ANNOTATION_CHECKSUM, SNUG_ANNOTATION_GANG_PLAN, SNUG_ANNOTATION_GANG_COMMIT,
        SNUG_ANNOTATION_HELD
    };
    if (snug_is_among((char *const *)written_by_snug, SNUG_COUNT(written_by_snug), key))
        return SNUG_OK;
    const char *meant = annotation_meant(key);
    if (snug_equal(key, SNUG_RESOURCE_PERCENT))
        *why = "has no effect as an annotation; it belongs in a container's resources.limits";
    else if (meant ? !snug_equal(meant, key) : snug_starts_with(key, "snug.scheduler/"))
        SNUG_KEEP(*why,
                  snug_arena_printf(arena, "snug does not read this annotation; did you mean %s?",
                                    meant ? meant : SNUG_ANNOTATION_REQUIRE));
    return SNUG_OK;
}

snug_result snug_find_ignored_keys(const Snug__K8s__Pod *pod, snug_arena *arena,
                                   snug_ignored *ignored)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&pod->base);
    for (size_t i = 0; i < meta->n_annotations; i++) {
        const char *why = NULL;
        SNUG_TRY(why_unread(meta->annotations[i]->key, arena, &why));
        if (why != NULL)
            SNUG_TRY(add(ignored, arena, "annotations", meta->annotations[i]->key, why));
    }
    for (size_t i = 0; i < meta->n_labels; i++) {
        const char *meant = annotation_meant(meta->labels[i]->key);
        /* Beside the annotation, a label is there to be selected by. */
        if (meant != NULL && snug_meta_annotation(meta, meant) == NULL)
            SNUG_TRY(add(ignored, arena, "labels", meta->labels[i]->key,
                         "has no effect as a label; did you mean an annotation?"));
    }
    return SNUG_OK;
}

static snug_result why_unrouted(const char *named, const char *scheduler, snug_arena *arena,
                                const char **why)
{
    SNUG_KEEP(*why, snug_arena_printf(arena,
                                      "has no effect under %s; set schedulerName: %s, or name "
                                      "none in a namespace labelled " SNUG_LABEL_ROUTE "=enabled",
                                      named, scheduler));
    return SNUG_OK;
}

snug_result snug_find_gang_mistakes(const Snug__K8s__Pod *message, const char *scheduler,
                                    snug_arena *arena, snug_ignored *ignored)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&message->base);
    const snug_table no_symbols = { 0 };
    snug_scope scope = snug_scope_borrowing(&no_symbols, arena);
    snug_pod pod;
    snug_error unused = { 0 };
    const snug_result result = snug_pod_compile(&scope, message, &pod, &unused);
    if (result != SNUG_OK)
        return result == SNUG_ERR_NO_MEMORY ? result : SNUG_OK;
    const snug_gang_mark *mark = pod.gang;
    const char *key, *why;
    if (mark != NULL && mark->malformed != NULL && !mark->opts_out) {
        const size_t length = strcspn(mark->malformed, " ");
        SNUG_KEEP(key, snug_arena_copy(arena, mark->malformed, length));
        SNUG_KEEP(why, snug_arena_printf(arena, "%s; the pod will stay pending",
                                         mark->malformed + length + 1));
        return add(ignored, arena, "annotations", key, why);
    }
    if (mark == NULL && snug_meta_annotation(meta, SNUG_ANNOTATION_GANG_SIZE) == NULL &&
        snug_meta_annotation(meta, SNUG_ANNOTATION_WITHIN) != NULL)
        return add(ignored, arena, "annotations", SNUG_ANNOTATION_WITHIN,
                   "has no effect, because the pod is in no gang; add " SNUG_ANNOTATION_GANG_SIZE);
    if (mark == NULL || mark->opts_out || !(mark->size_is_own || mark->rule_is_own) ||
        pod.gpu.resource == NULL || scheduler == NULL || snug_equal(pod.scheduler->text, scheduler))
        return SNUG_OK;
    SNUG_TRY(why_unrouted(pod.scheduler->text, scheduler, arena, &why));
    return add(ignored, arena, "annotations",
               mark->size_is_own ? SNUG_ANNOTATION_GANG_SIZE : SNUG_ANNOTATION_WITHIN, why);
}

/* Several MIG slices or renamed time slices. */
static bool asks_for_slices(snug_amounts request)
{
    for (size_t i = SNUG_FIXED_SLOTS; i < request.count; i++)
        if (snug_starts_with(request.items[i].resource->text, "nvidia.com/") &&
            request.items[i].value > 1)
            return true;
    return false;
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
    if (pod->gpu.resource == NULL && !pod->uses_dra && asks_for_slices(pod->request))
        *why = "has no effect; snug places " SNUG_RESOURCE_NVIDIA " and " SNUG_RESOURCE_AMD
               ", not slices of a GPU";
    else if (!pod->uses_dra &&
             (pod->gpu.count == 0 || (pod->gpu.count == 1 && snug_gpu_ask_demand(&pod->gpu) == 0)))
        return SNUG_OK;
    else if (has_node && !was_scheduled(message))
        *why = "has no effect, because nodeName bypasses the scheduler; use a nodeSelector";
    else if (scheduler != NULL && !snug_equal(pod->scheduler->text, scheduler))
        SNUG_TRY(why_unrouted(pod->scheduler->text, scheduler, arena, why));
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
