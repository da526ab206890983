#include "scheduler/model/pod/gang_mark.h"

#include "scheduler/model/k8s/names.h"

static snug_result read_size(snug_scope *scope, const Snug__K8s__ObjectMeta *meta, const char *key,
                             snug_gang_mark *mark, uint32_t *size)
{
    const char *text = snug_meta_annotation(meta, key);
    int64_t number;
    if (text == NULL)
        return SNUG_OK;
    if (snug_parse_integer(text, &number) && number >= 1 && number <= SNUG_MAX_GANG_SIZE)
        *size = (uint32_t)number;
    else
        SNUG_KEEP(mark->malformed,
                  snug_arena_printf(scope->arena,
                                    "%s is \"%.40s\", expected a whole number from 1 to %d", key,
                                    text, SNUG_MAX_GANG_SIZE));
    return SNUG_OK;
}

snug_result snug_gang_mark_compile(snug_scope *scope, const Snug__K8s__Pod *message,
                                   const snug_gang_mark **result)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&message->base);
    const char *size = snug_meta_annotation(meta, SNUG_ANNOTATION_GANG_SIZE);
    const char *name = snug_meta_annotation(meta, SNUG_ANNOTATION_GANG), *kind = "gang";
    *result = NULL;
    if (name == NULL && meta->n_ownerreferences > 0) {
        name = meta->ownerreferences[0]->name;
        kind = meta->ownerreferences[0]->kind;
    }
    if (size == NULL || name == NULL || snug_equal(size, "1"))
        return SNUG_OK;
    snug_gang_mark *mark;
    SNUG_NEW(scope->arena, mark, 1);
    const char *text;
    SNUG_KEEP(text,
              snug_arena_printf(scope->arena, "%s %s/%s", kind, snug_namespace_of(meta), name));
    SNUG_TRY(snug_intern(scope, text, &mark->name));
    mark->group = mark->name;
    SNUG_TRY(read_size(scope, meta, SNUG_ANNOTATION_GANG_SIZE, mark, &mark->size));
    SNUG_TRY(read_size(scope, meta, SNUG_ANNOTATION_SEGMENT_SIZE, mark, &mark->rule.segment_size));
    const char *within = snug_meta_annotation(meta, SNUG_ANNOTATION_WITHIN);
    if (within != NULL)
        SNUG_TRY(
            snug_intern(scope, within,
                        mark->rule.segment_size ? &mark->rule.segment_within : &mark->rule.within));
    const char *index = snug_meta_label(meta, "batch.kubernetes.io/job-completion-index");
    int64_t number;
    mark->index = index && snug_parse_integer(index, &number) && number >= 0 && number <= INT32_MAX
                      ? (int32_t)number
                      : SNUG_NO_INDEX;
    *result = mark;
    return SNUG_OK;
}
