#include "scheduler/model/pod/gang_mark.h"

#include <ctype.h>

#include "scheduler/model/k8s/names.h"
#include "scheduler/model/pod/gang_kinds.h"
#include "scheduler/model/pod/mobility.h"

enum {
    LONGEST_NAME = 253,
    LONGEST_LABEL_KEY = 317,
    LONGEST_EXCERPT = 40
};

struct reading {
    snug_scope *scope;
    const Snug__K8s__Pod *pod;
    const Snug__K8s__ObjectMeta *meta;
    const Snug__K8s__OwnerReference *controller; /* may be NULL */
    snug_gang_mark *mark;
};

static const Snug__K8s__OwnerReference *owner_of(const Snug__K8s__ObjectMeta *meta)
{
    const Snug__K8s__OwnerReference *controller = snug_controller_of(meta);
    return controller || meta->n_ownerreferences == 0 ? controller : meta->ownerreferences[0];
}

static const char *value(const struct reading *reading, const char *key)
{
    return snug_gang_value(reading->pod, key);
}

static const char *annotation(const struct reading *reading, const char *key)
{
    return snug_meta_annotation(reading->meta, key);
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static const char *role_of(const struct reading *reading, const snug_gang_kind *kind)
{
    const char *role = value(reading, kind->roles[0]);
    return role ? role : value(reading, kind->roles[1]);
}

static int clipped(const char *text, size_t most)
{
    return (int)snug_utf8_prefix(text, strnlen(text, most));
}

static snug_result intern_text(const struct reading *reading, const snug_text *text,
                               snug_symbol *symbol)
{
    SNUG_TRY(snug_text_result(text));
    return snug_intern(reading->scope, text->data, symbol);
}

/* `group` may be NULL. */
static snug_result make_name(const struct reading *reading, const char *kind, const char *name,
                             const char *group, snug_symbol *symbol)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_printf(&text, "%s %s/", kind, snug_namespace_of(reading->meta));
    snug_text_put_printable(&text, (snug_bytes){ name, (size_t)clipped(name, LONGEST_NAME) });
    if (group != NULL) {
        snug_text_puts(&text, " group ");
        snug_text_put_printable(&text, (snug_bytes){ group, (size_t)clipped(group, LONGEST_NAME) });
    }
    return intern_text(reading, &text, symbol);
}

static snug_result name_by_kind(const struct reading *reading, const snug_gang_kind *kind,
                                snug_symbol *name)
{
    return make_name(reading, kind->kind, value(reading, kind->name), value(reading, kind->group),
                     name);
}

static snug_result refuse(const struct reading *reading, const char *key, const char *found,
                          const char *expected)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    const size_t shown = (size_t)clipped(found, LONGEST_EXCERPT);
    snug_text_printf(&text, "%s is \"", key);
    snug_text_put_printable(&text, (snug_bytes){ found, shown });
    snug_text_printf(&text, "%s\", expected %s", found[shown] ? "..." : "", expected);
    if (reading->mark->malformed == NULL)
        SNUG_KEEP(reading->mark->malformed, snug_text_take(&text, reading->scope->arena));
    return SNUG_OK;
}

/* These two leave the result as it is where `text` is NULL or wrong. */
static snug_result read_size(const struct reading *reading, const char *key, const char *text,
                             uint32_t *size)
{
    _Static_assert(SNUG_MAX_GANG_SIZE == 4096, "the message names it");
    int64_t number;
    if (text == NULL)
        return SNUG_OK;
    if (!snug_parse_integer(text, &number) || number < 1 || number > SNUG_MAX_GANG_SIZE)
        return refuse(reading, key, text, "a whole number from 1 to 4096");
    *size = (uint32_t)number;
    return SNUG_OK;
}

static snug_result read_level(const struct reading *reading, const char *key, snug_symbol *level)
{
    const char *text = annotation(reading, key);
    if (text == NULL)
        return SNUG_OK;
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("-_./", text[length])))
        length++;
    if (length == 0 || length > LONGEST_LABEL_KEY || text[length] != '\0')
        return refuse(reading, key, text, "the key of a node label");
    return snug_intern(reading->scope, text, level);
}

static snug_result read_own_rule(const struct reading *reading, snug_domain_rule *rule)
{
    const char *size = annotation(reading, SNUG_ANNOTATION_SEGMENT_SIZE);
    SNUG_TRY(read_size(reading, SNUG_ANNOTATION_SEGMENT_SIZE, size, &rule->segment_size));
    SNUG_TRY(
        read_level(reading, SNUG_ANNOTATION_WITHIN, size ? &rule->segment_within : &rule->within));
    if (size != NULL && rule->segment_within == NULL)
        return refuse(reading, SNUG_ANNOTATION_SEGMENT_SIZE, size,
                      SNUG_ANNOTATION_WITHIN " beside it");
    return SNUG_OK;
}

static snug_result read_others_rule(const struct reading *reading, snug_domain_rule *rule)
{
    static const struct {
        const char *within, *preferred, *segment_within, *segment_size;
    } systems[] = {
        { SNUG_KUEUE "podset-required-topology", SNUG_KUEUE "podset-preferred-topology",
          SNUG_KUEUE "podset-slice-required-topology", SNUG_KUEUE "podset-slice-size" },
        { SNUG_KAI "topology-required-placement", SNUG_KAI "topology-preferred-placement",
          SNUG_KAI "segment-topology-required-placement", SNUG_KAI "segment-size" },
    };
    for (size_t i = 0; i < SNUG_COUNT(systems); i++) {
        SNUG_TRY(read_level(reading, systems[i].within, &rule->within));
        SNUG_TRY(read_level(reading, systems[i].preferred, &rule->preferred));
        SNUG_TRY(read_level(reading, systems[i].segment_within, &rule->segment_within));
        if (rule->segment_within != NULL)
            SNUG_TRY(read_size(reading, systems[i].segment_size,
                               annotation(reading, systems[i].segment_size), &rule->segment_size));
    }
    return SNUG_OK;
}

static snug_result read_rule(const struct reading *reading)
{
    snug_gang_mark *mark = reading->mark;
    SNUG_TRY(read_own_rule(reading, &mark->rule));
    mark->rule_is_own = mark->rule.within != NULL || mark->rule.segment_within != NULL;
    /* Kueue's rules hold for each role apart, and it has turned them into node selectors. */
    if (mark->rule_is_own || mark->is_admitted)
        return SNUG_OK;
    if (mark->leader_first)
        SNUG_TRY(read_level(reading, mark->kind->exclusive, &mark->rule.within));
    return read_others_rule(reading, &mark->rule);
}

static int32_t index_at(const struct reading *reading, const char *key)
{
    const char *text = value(reading, key);
    int64_t number;
    return text && snug_parse_integer(text, &number) && number >= 0 && number <= INT32_MAX
               ? (int32_t)number
               : SNUG_NO_INDEX;
}

/* `kind` may be NULL, and need not be the one that names the gang. */
static snug_result read_position(const struct reading *reading, const snug_gang_kind *kind)
{
    const char *const indexes[] = { kind ? kind->index : NULL, SNUG_COMPLETION_INDEX,
                                    "apps.kubernetes.io/pod-index" };
    const Snug__K8s__OwnerReference *controller = reading->controller;
    snug_gang_mark *mark = reading->mark;
    mark->job_index = index_at(reading, kind ? kind->job_index : NULL);
    mark->index = SNUG_NO_INDEX;
    for (size_t i = 0; i < SNUG_COUNT(indexes) && mark->index == SNUG_NO_INDEX; i++)
        mark->index = index_at(reading, indexes[i]);
    if (controller != NULL && snug_equal(controller->kind, "Job")) {
        SNUG_TRY(snug_intern(reading->scope, controller->name, &mark->job));
        SNUG_TRY(snug_intern(reading->scope, controller->uid, &mark->job_uid));
    }
    const char *role = kind ? role_of(reading, kind) : NULL;
    if (role == NULL && controller != NULL && (kind == NULL || kind->index == NULL))
        role = controller->name;
    return role ? snug_intern(reading->scope, role, &mark->role) : SNUG_OK;
}

/* Whether the pattern, one of the kind's `controllers`, describes the pod's. */
static bool is_controller(const struct reading *reading, const snug_gang_kind *kind,
                          const char *pattern)
{
    const size_t length = strcspn(pattern, " ");
    const char *name = reading->controller->name;
    if (strlen(reading->controller->kind) != length ||
        strncmp(reading->controller->kind, pattern, length) != 0)
        return false;
    for (pattern += length + 1; *pattern != '\0'; pattern++) {
        if (*pattern != '{') {
            if (*name++ != *pattern)
                return false;
            continue;
        }
        const char *part = snug_starts_with(pattern, "{name}")    ? value(reading, kind->name)
                           : snug_starts_with(pattern, "{group}") ? value(reading, kind->group)
                           : snug_starts_with(pattern, "{role}")  ? role_of(reading, kind)
                                                                  : value(reading, kind->job_index);
        if (part == NULL || !snug_starts_with(name, part))
            return false;
        name += strlen(part);
        pattern += strcspn(pattern, "}");
    }
    return *name == '\0';
}

/* A pod that only carries a job's labels, and belongs to something else, is not of its gang. */
static bool makes_gang(const struct reading *reading, const snug_gang_kind *kind)
{
    const char *unless = value(reading, kind->unless);
    if (unless != NULL && snug_equal(unless, "true"))
        return false;
    if (reading->controller == NULL || kind->controllers[0] == NULL)
        return true;
    for (size_t i = 0; i < SNUG_COUNT(kind->controllers) && kind->controllers[i] != NULL; i++)
        if (is_controller(reading, kind, kind->controllers[i]))
            return true;
    return false;
}

static snug_result identify_by_kind(const struct reading *reading, const snug_gang_kind *kind)
{
    snug_gang_mark *mark = reading->mark;
    mark->kind = kind;
    mark->leader_first = value(reading, kind->exclusive) != NULL &&
                         value(reading, "alpha." SNUG_JOBSET "node-selector") == NULL;
    SNUG_TRY(snug_intern(reading->scope, value(reading, kind->name), &mark->source));
    if (mark->leader_first && kind->job_index != NULL) { /* each Job has a leader of its own */
        SNUG_SCOPED(snug_text_release) snug_text job = { 0 };
        snug_text_printf(&job, "%s-%s", or_empty(role_of(reading, kind)),
                         or_empty(value(reading, kind->job_index)));
        SNUG_TRY(snug_text_result(&job));
        SNUG_TRY(make_name(reading, kind->kind, mark->source->text, job.data, &mark->name));
    } else {
        SNUG_TRY(name_by_kind(reading, kind, &mark->name));
    }
    if (!mark->size_is_own)
        SNUG_TRY(read_size(reading, kind->size, value(reading, kind->size), &mark->size));
    /* What a pod's author cannot choose comes first, so that no name can imitate it. */
    SNUG_SCOPED(snug_text_release) snug_text group = { 0 };
    snug_text_printf(&group, "%s,%s,%s,%s,%s",
                     kind->controllers[0] && mark->is_controlled ? "controlled" : "", kind->name,
                     mark->name->text, or_empty(value(reading, kind->generations[0])),
                     or_empty(value(reading, kind->generations[1])));
    return intern_text(reading, &group, &mark->group);
}

static snug_result identify_by_name(const struct reading *reading, const char *name)
{
    snug_gang_mark *mark = reading->mark;
    if (*name == '\0' || strlen(name) > LONGEST_NAME)
        SNUG_TRY(refuse(reading, SNUG_ANNOTATION_GANG, name, "a name of 1 to 253 characters"));
    SNUG_TRY(make_name(reading, "gang", name, NULL, &mark->name));
    mark->group = mark->name;
    return SNUG_OK;
}

static snug_result identify_by_controller(const struct reading *reading, const char *size)
{
    const Snug__K8s__OwnerReference *controller = reading->controller;
    snug_gang_mark *mark = reading->mark;
    if (controller == NULL)
        SNUG_TRY(refuse(reading, SNUG_ANNOTATION_GANG_SIZE, size,
                        SNUG_ANNOTATION_GANG " beside it, as the pod has no controller"));
    SNUG_TRY(make_name(reading, controller ? controller->kind : "Pod",
                       controller ? controller->name : reading->meta->name, NULL, &mark->name));
    if (controller != NULL)
        SNUG_TRY(snug_intern(reading->scope, controller->name, &mark->source));
    SNUG_SCOPED(snug_text_release) snug_text group = { 0 };
    snug_text_printf(&group, "of %s,%s", mark->name->text, controller ? controller->uid : "");
    return intern_text(reading, &group, &mark->group);
}

/* `first` is the first kind whose marks the pod has, or NULL. */
static snug_result read_mark(struct reading *reading, const snug_gang_kind *first)
{
    const char *name = annotation(reading, SNUG_ANNOTATION_GANG);
    const char *size = annotation(reading, SNUG_ANNOTATION_GANG_SIZE);
    const bool opts_out = size != NULL && snug_equal(size, "1");
    const snug_gang_kind *kind = name ? NULL : first;
    while (kind != NULL && !makes_gang(reading, kind))
        kind = snug_gang_kind_of(reading->pod, kind);
    if (kind == NULL && (opts_out || (name == NULL && size == NULL)))
        return SNUG_OK;
    SNUG_NEW(reading->scope->arena, reading->mark, 1);
    *reading->mark = (snug_gang_mark){
        .size_is_own = size != NULL,
        .opts_out = opts_out,
        .is_controlled = reading->controller != NULL,
        .is_admitted = value(reading, SNUG_KUEUE "podset") || value(reading, SNUG_KUEUE "workload"),
        .created = snug_seconds(reading->meta->creationtimestamp),
    };
    SNUG_TRY(read_size(reading, SNUG_ANNOTATION_GANG_SIZE, size, &reading->mark->size));
    SNUG_TRY(kind   ? identify_by_kind(reading, kind)
             : name ? identify_by_name(reading, name)
                    : identify_by_controller(reading, size));
    const char *scheduling_group = value(reading, ".podGroupName");
    if (scheduling_group != NULL)
        SNUG_TRY(snug_intern(reading->scope, scheduling_group, &reading->mark->scheduling_group));
    const char *plan = annotation(reading, SNUG_ANNOTATION_GANG_PLAN);
    if (plan != NULL && !snug_is_empty(snug_pod_spec(reading->pod)->nodename))
        SNUG_KEEP(reading->mark->plan, snug_arena_strdup(reading->scope->arena, plan));
    SNUG_TRY(read_position(reading, kind ? kind : first));
    return read_rule(reading);
}

snug_result snug_gang_mark_compile(snug_scope *scope, const Snug__K8s__Pod *message,
                                   const snug_gang_mark **mark, snug_symbol *job)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&message->base);
    struct reading reading = { scope, message, meta, owner_of(meta) };
    const snug_gang_kind *first = snug_gang_kind_of(message, NULL);
    if (!snug_starts_with(meta->uid, SNUG_SUPPOSED_KEY))
        SNUG_TRY(read_mark(&reading, first));
    *mark = reading.mark;
    *job = reading.mark ? reading.mark->name : NULL;
    if (first != NULL)
        return name_by_kind(&reading, first, job);
    if (reading.controller != NULL && snug_equal(reading.controller->kind, "PyTorchJob"))
        return make_name(&reading, "PyTorchJob", reading.controller->name, NULL, job);
    return SNUG_OK;
}
