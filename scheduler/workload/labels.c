/* A workload's selector, and the labels and owner that its controller adds to each pod. */
#include "scheduler/admission/edit.h"
#include "scheduler/admission/syntax.h"
#include "scheduler/admission/validate.h"
#include "scheduler/codec/decode.h"
#include "scheduler/workload/reading.h"

static snug_result require_match(const snug_reading *reading,
                                 const Snug__K8s__LabelSelector *message, snug_error *error)
{
    const Snug__K8s__ObjectMeta *meta = reading->template.pod->metadata;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_scope scope = snug_scope_borrowing(&reading->workloads->shipped.symbols, &scratch);
    snug_selector selector;
    snug_labels labels;
    SNUG_TRY(snug_selector_compile(&scope, message, &selector));
    SNUG_TRY(snug_labels_compile(&scope, meta->labels, meta->n_labels, &labels));
    const snug_requirement *unmet = snug_selector_unmet(&selector, labels, NULL);
    if (unmet == NULL)
        return SNUG_OK;
    SNUG_SCOPED(snug_text_release) snug_text wanted = { 0 };
    snug_requirement_format(&wanted, unmet);
    SNUG_TRY(snug_text_result(&wanted));
    const char *found = snug_meta_label(meta, unmet->key->text);
    snug_error_set(error, "found %s%s%s%s, expected labels that match the selector's %s",
                   found ? "" : "no label ", unmet->key->text, found ? "=" : "", found ? found : "",
                   wanted.data);
    snug_error_within(error, "%s.metadata.labels", reading->template_path);
    return SNUG_ERR_INVALID;
}

static snug_result read_selector(snug_reading *reading, Snug__K8s__LabelSelector **selector,
                                 snug_error *error)
{
    const ProtobufCMessageDescriptor *descriptor = &snug__k8s__label_selector__descriptor;
    if (reading->kind->selector != SNUG_SELECTOR_PLAIN)
        return snug_read_message(reading, "spec.selector", descriptor, false, selector, error);
    snug_doc labels = *snug_part_find(reading, "selector");
    labels.key = "matchLabels";
    labels.next = NULL;
    const snug_doc wrapper = {
        .type = SNUG_DOC_MAP, .line = labels.line, .first = &labels, .count = 1
    };
    const snug_decode_options options = { .path = "spec.selector" };
    return snug_decode(&wrapper, descriptor, &options, reading->arena, selector, error);
}

snug_result snug_check_own_selector(snug_reading *reading, snug_error *error)
{
    if (reading->kind->selector == SNUG_SELECTOR_NONE)
        return SNUG_OK;
    const bool required = reading->kind->selector == SNUG_SELECTOR_REQUIRED &&
                          snug_equal(snug_doc_text(reading->document, "apiVersion"), "apps/v1");
    Snug__K8s__LabelSelector *selector = NULL;
    if (snug_part_find(reading, "selector") != NULL)
        SNUG_TRY(read_selector(reading, &selector, error));
    const bool empty =
        selector == NULL || selector->n_matchlabels + selector->n_matchexpressions == 0;
    SNUG_REQUIRE(!empty || !required, error, "spec.selector",
                 "found nothing, expected matchLabels that match the template's labels");
    if (empty)
        return SNUG_OK;
    SNUG_TRY_AT(snug_validate_selector(selector, error), error, "spec.selector");
    return require_match(reading, selector, error);
}

static void expand(const snug_reading *reading, const char *pattern, snug_text *out)
{
    while (*pattern != '\0') {
        size_t length = strcspn(pattern, "{");
        snug_text_append(out, pattern, length);
        pattern += length;
        if (snug_starts_with(pattern, "{name}"))
            snug_text_puts(out, reading->meta->name);
        else if (snug_starts_with(pattern, "{role}"))
            snug_text_puts(out, reading->role);
        else if (snug_starts_with(pattern, "{number}"))
            snug_text_printf(out, "%zu", reading->template.numbering.first);
        length = strcspn(pattern, "}");
        pattern += length + (pattern[length] != '\0');
    }
}

/* A label that the user wrote stays. So does a name too long for one: it is not snug's to refuse.
 */
static snug_result add_labels(snug_reading *reading, const snug_added_label *labels, size_t count)
{
    Snug__K8s__ObjectMeta *meta = reading->template.pod->metadata;
    snug_numbering *numbering = &reading->template.numbering;
    for (size_t i = 0; i < count && labels[i].key != NULL; i++) {
        SNUG_SCOPED(snug_text_release) snug_text value = { 0 };
        expand(reading, labels[i].value, &value);
        SNUG_TRY(snug_text_result(&value));
        const char *text = snug_text_bytes(&value).data;
        if (snug_meta_label(meta, labels[i].key) != NULL ||
            !snug_syntax_allows(SNUG_LABEL_VALUE, text))
            continue;
        SNUG_TRY(
            snug_set_string(reading->arena, &meta->labels, &meta->n_labels, labels[i].key, text));
        if (snug_ends_with(labels[i].value, "{number}"))
            SNUG_PUSH(reading->arena, numbering->labels, numbering->label_count, labels[i].key);
    }
    return SNUG_OK;
}

snug_result snug_add_controller_labels(snug_reading *reading)
{
    SNUG_TRY(add_labels(reading, reading->kind->labels, SNUG_COUNT(reading->kind->labels)));
    return add_labels(reading, reading->part->labels, SNUG_COUNT(reading->part->labels));
}

snug_result snug_add_owner(snug_reading *reading)
{
    const snug_workload_kind *kind = reading->kind;
    if (kind->owner.kind == NULL || (kind->gang != SNUG_GANG_NONE && reading->pods_each > 1))
        return SNUG_OK;
    SNUG_SCOPED(snug_text_release) snug_text name = { 0 };
    expand(reading, kind->owner.name, &name);
    Snug__K8s__OwnerReference *owner = NULL;
    SNUG_FILL(reading->arena, owner, snug__k8s__owner_reference__descriptor);
    owner->kind = (char *)kind->owner.kind;
    SNUG_KEEP(owner->name, snug_text_take(&name, reading->arena));
    Snug__K8s__ObjectMeta *meta = reading->template.pod->metadata;
    meta->n_ownerreferences = 0;
    SNUG_EXTEND(reading->arena, meta->ownerreferences, meta->n_ownerreferences, &owner, 1);
    return SNUG_OK;
}
