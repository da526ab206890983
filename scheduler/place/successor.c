#include "scheduler/place/successor.h"

#include "scheduler/codec/wire.h"

#define KEY_PREFIX "successor/"

static snug_result describe(snug_arena *arena, const snug_pod *pod, Snug__K8s__ObjectMeta **result)
{
    Snug__K8s__ObjectMeta *meta;
    SNUG_KEEP(meta, snug_message_new(&snug__k8s__object_meta__descriptor, arena));
    SNUG_KEEP(meta->uid, snug_arena_printf(arena, KEY_PREFIX "%s", pod->key));
    meta->name = (char *)pod->name;
    meta->namespace_ = (char *)pod->namespace_name->text;
    for (size_t i = 0; i < pod->labels.count; i++) {
        Snug__K8s__StringEntry *label;
        SNUG_KEEP(label, snug_message_new(&snug__k8s__string_entry__descriptor, arena));
        label->key = (char *)pod->labels.items[i].key->text;
        label->value = (char *)pod->labels.items[i].value->text;
        SNUG_PUSH(arena, meta->labels, meta->n_labels, label);
    }
    *result = meta;
    return SNUG_OK;
}

snug_result snug_successor_of(snug_scope *scope, const snug_pod *pod,
                              const snug_incoming_pod **successor)
{
    snug_error unused = { 0 };
    Snug__K8s__Pod *message;
    SNUG_KEEP(message, snug_message_new(&snug__k8s__pod__descriptor, scope->arena));
    SNUG_TRY(describe(scope->arena, pod, &message->metadata));
    snug_symbol constraints = pod->mobility.constraints;
    if (constraints != NULL)
        SNUG_TRY(snug_unpack((snug_bytes){ constraints->text, snug_symbol_length(constraints) },
                             &snug__k8s__pod_spec__descriptor, scope->arena, &message->spec,
                             &unused));

    snug_incoming_pod *incoming;
    SNUG_NEW(scope->arena, incoming, 1);
    SNUG_TRY(snug_incoming_pod_compile(scope, message, incoming, &unused));
    /* The message has no containers, so what they ask for comes from the old pod. */
    incoming->pod = *pod;
    incoming->pod.key = message->metadata->uid;
    incoming->pod.terminating = false;
    *successor = incoming;
    return SNUG_OK;
}

const char *snug_predecessor_key(const snug_pod *pod)
{
    return snug_starts_with(pod->key, KEY_PREFIX) ? pod->key + strlen(KEY_PREFIX) : NULL;
}
