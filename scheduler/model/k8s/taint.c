#include "scheduler/model/k8s/taint.h"

const char *snug_effect_name(snug_effect effect)
{
    static const char *const names[] = {
        [SNUG_EFFECT_ANY] = "",
        [SNUG_EFFECT_NO_SCHEDULE] = "NoSchedule",
        [SNUG_EFFECT_PREFER_NO_SCHEDULE] = "PreferNoSchedule",
        [SNUG_EFFECT_NO_EXECUTE] = "NoExecute",
        [SNUG_EFFECT_UNKNOWN] = "unknown",
    };
    return names[effect];
}

static snug_effect effect_named(const char *name)
{
    snug_effect effect = SNUG_EFFECT_ANY;
    while (effect < SNUG_EFFECT_UNKNOWN && !snug_equal(name, snug_effect_name(effect)))
        effect++;
    return effect;
}

snug_result snug_taints_compile(snug_scope *scope, Snug__K8s__Taint *const *messages, size_t count,
                                snug_taints *taints)
{
    taints->count = count;
    SNUG_NEW(scope->arena, taints->items, count);
    for (size_t i = 0; i < count; i++) {
        SNUG_TRY(snug_intern(scope, messages[i]->key, &taints->items[i].key));
        SNUG_TRY(snug_intern(scope, messages[i]->value, &taints->items[i].value));
        taints->items[i].effect = effect_named(messages[i]->effect);
    }
    return SNUG_OK;
}

snug_result snug_tolerations_compile(snug_scope *scope, Snug__K8s__Toleration *const *messages,
                                     size_t count, snug_tolerations *tolerations)
{
    tolerations->count = count;
    SNUG_NEW(scope->arena, tolerations->items, count);
    for (size_t i = 0; i < count; i++) {
        const Snug__K8s__Toleration *message = messages[i];
        snug_toleration *toleration = &tolerations->items[i];
        toleration->effect = effect_named(message->effect);
        if (!snug_is_empty(message->key))
            SNUG_TRY(snug_intern(scope, message->key, &toleration->key));
        if (snug_is_empty(message->operator_) || snug_equal(message->operator_, "Equal"))
            SNUG_TRY(snug_intern(scope, message->value, &toleration->value));
    }
    return SNUG_OK;
}

bool snug_tolerates(snug_tolerations tolerations, const snug_taint *taint)
{
    for (size_t i = 0; i < tolerations.count; i++) {
        const snug_toleration *toleration = &tolerations.items[i];
        if ((toleration->key == NULL || toleration->key == taint->key) &&
            (toleration->value == NULL || toleration->value == taint->value) &&
            (toleration->effect == SNUG_EFFECT_ANY || toleration->effect == taint->effect))
            return true;
    }
    return false;
}

const snug_taint *snug_taints_forbidding(snug_taints taints, snug_tolerations tolerations)
{
    for (size_t i = 0; i < taints.count; i++) {
        const snug_taint *taint = &taints.items[i];
        const bool binding =
            taint->effect == SNUG_EFFECT_NO_SCHEDULE || taint->effect == SNUG_EFFECT_NO_EXECUTE;
        if (binding && !snug_tolerates(tolerations, taint))
            return taint;
    }
    return NULL;
}

bool snug_taints_discourage(snug_taints taints, snug_tolerations tolerations)
{
    for (size_t i = 0; i < taints.count; i++)
        if (taints.items[i].effect == SNUG_EFFECT_PREFER_NO_SCHEDULE &&
            !snug_tolerates(tolerations, &taints.items[i]))
            return true;
    return false;
}

void snug_taint_format(snug_text *out, const snug_taint *taint)
{
    snug_text_printf(out, "%s%s%s:%s", taint->key->text, taint->value->text[0] ? "=" : "",
                     taint->value->text, snug_effect_name(taint->effect));
}
