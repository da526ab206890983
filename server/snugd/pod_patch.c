#include "server/snugd/pod_patch.h"

#include "scheduler/codec/encode.h"
#include "scheduler/pool/draft.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define TERMS_PATH "/spec/affinity/nodeAffinity/" REQUIRED "/nodeSelectorTerms"

/* The caller writes the rest of the path, and the value. On a member that exists, "add" replaces.
 */
static void begin_add(snug_text *patch, const char *path)
{
    snug_text_printf(patch, "%s{\"op\":\"add\",\"path\":\"%s", patch->length ? "," : "", path);
}

static void add(snug_text *patch, const char *path, const char *json)
{
    begin_add(patch, path);
    snug_text_printf(patch, "\",\"value\":%s}", json);
}

void snug_patch_scheduler(snug_text *patch, const char *scheduler)
{
    begin_add(patch, "/spec/schedulerName\",\"value\":");
    snug_json_string(patch, scheduler);
    snug_text_puts(patch, "}");
}

static bool is_empty(const snug_doc *doc)
{
    return doc == NULL || doc->first == NULL;
}

static bool has_text(const snug_doc *list, const char *text)
{
    SNUG_EACH_CHILD (item, list)
        if (item->text != NULL && snug_equal(item->text, text))
            return true;
    return false;
}

static bool keeps_off(const snug_doc *expressions, snug_notes types)
{
    SNUG_EACH_CHILD (each, expressions) {
        bool all = snug_equal(snug_doc_text(each, "key"), SNUG_LABEL_TYPE) &&
                   snug_equal(snug_doc_text(each, "operator"), "NotIn");
        for (size_t i = 0; all && i < types.count; i++)
            all = has_text(snug_doc_find(each, "values"), types.items[i]);
        if (all)
            return true;
    }
    return false;
}

static void add_to_term(snug_text *patch, size_t term, bool is_first, snug_notes types)
{
    begin_add(patch, TERMS_PATH);
    snug_text_printf(patch, "/%zu/matchExpressions%s", term,
                     is_first ? "\",\"value\":[" : "/-\",\"value\":");
    snug_text_puts(patch, "{\"key\":\"" SNUG_LABEL_TYPE "\",\"operator\":\"NotIn\",\"values\":[");
    for (size_t i = 0; i < types.count; i++) {
        snug_text_puts(patch, i > 0 ? "," : "");
        snug_json_string(patch, types.items[i]);
    }
    snug_text_puts(patch, is_first ? "]}]}" : "]}}");
}

/* Terms are alternatives, so each gets the requirement. An empty one matches nothing, and stays. */
static void keep_off_types(snug_text *patch, const snug_doc *pod, snug_notes types)
{
    const snug_doc *affinity = snug_doc_find(pod, "spec.affinity");
    const snug_doc *required = snug_doc_find(pod, "spec.affinity.nodeAffinity." REQUIRED);
    if (is_empty(affinity))
        add(patch, "/spec/affinity", "{}");
    if (is_empty(snug_doc_find(pod, "spec.affinity.nodeAffinity")))
        add(patch, "/spec/affinity/nodeAffinity", "{}");
    if (is_empty(required)) {
        add(patch, "/spec/affinity/nodeAffinity/" REQUIRED, "{\"nodeSelectorTerms\":[{}]}");
        add_to_term(patch, 0, true, types);
        return;
    }
    size_t index = 0;
    const snug_doc *terms = snug_doc_find(required, "nodeSelectorTerms");
    SNUG_EACH_CHILD (term, terms) {
        const snug_doc *expressions = snug_doc_find(term, "matchExpressions");
        const bool matches_nothing =
            is_empty(expressions) && is_empty(snug_doc_find(term, "matchFields"));
        if (!matches_nothing && !keeps_off(expressions, types))
            add_to_term(patch, index, is_empty(expressions), types);
        index++;
    }
}

static void forbid_scale_down(snug_text *patch, const snug_doc *pod)
{
    const snug_doc *annotations = snug_doc_find(pod, "metadata.annotations");
    SNUG_EACH_CHILD (each, annotations)
        if (each->key != NULL && snug_equal(each->key, SNUG_ANNOTATION_SAFE_TO_EVICT))
            return;
    if (is_empty(annotations))
        add(patch, "/metadata/annotations", "{}");
    add(patch, "/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict",
        "\"false\"");
    add(patch, "/metadata/annotations/snug.scheduler~1held", "\"true\"");
}

void snug_patch_hints(snug_text *patch, const snug_doc *pod, const snug_hints *hints)
{
    if (hints->unsuited_types.count > 0)
        keep_off_types(patch, pod, hints->unsuited_types);
    if (hints->must_stay)
        forbid_scale_down(patch, pod);
}
