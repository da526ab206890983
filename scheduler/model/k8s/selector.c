#include "scheduler/model/k8s/selector.h"

#include <inttypes.h>

static snug_operator operator_named(const char *name)
{
    static const char *const names[] = {
        [SNUG_OP_IN] = "In",         [SNUG_OP_NOT_IN] = "NotIn",
        [SNUG_OP_EXISTS] = "Exists", [SNUG_OP_DOES_NOT_EXIST] = "DoesNotExist",
        [SNUG_OP_GREATER] = "Gt",    [SNUG_OP_LESS] = "Lt",
    };
    for (size_t op = 0; op < SNUG_COUNT(names); op++)
        if (snug_equal(name, names[op]))
            return (snug_operator)op;
    return SNUG_OP_NEVER;
}

static bool lists(const snug_requirement *requirement, snug_symbol value)
{
    for (size_t i = 0; i < requirement->value_count; i++)
        if (requirement->values[i] == value)
            return true;
    return false;
}

snug_result snug_selector_add(snug_scope *scope, snug_selector *selector,
                              const Snug__K8s__Requirement *message)
{
    snug_requirement requirement = { .op = operator_named(message->operator_) };
    SNUG_TRY(snug_intern(scope, message->key, &requirement.key));
    SNUG_NEW(scope->arena, requirement.values, message->n_values);
    for (size_t i = 0; i < message->n_values; i++) {
        snug_symbol value;
        SNUG_TRY(snug_intern(scope, message->values[i], &value));
        if (!lists(&requirement, value))
            requirement.values[requirement.value_count++] = value;
    }
    const bool compares = requirement.op == SNUG_OP_GREATER || requirement.op == SNUG_OP_LESS;
    if (compares &&
        (message->n_values != 1 || !snug_parse_integer(message->values[0], &requirement.bound)))
        requirement.op = SNUG_OP_NEVER;
    SNUG_PUSH(scope->arena, selector->requirements, selector->count, requirement);
    return SNUG_OK;
}

snug_result snug_selector_require(snug_scope *scope, snug_selector *selector, const char *key,
                                  const char *value)
{
    snug_requirement requirement = { .op = SNUG_OP_IN, .value_count = 1 };
    SNUG_TRY(snug_intern(scope, key, &requirement.key));
    SNUG_NEW(scope->arena, requirement.values, 1);
    SNUG_TRY(snug_intern(scope, value, &requirement.values[0]));
    SNUG_PUSH(scope->arena, selector->requirements, selector->count, requirement);
    return SNUG_OK;
}

snug_result snug_selector_compile(snug_scope *scope, const Snug__K8s__LabelSelector *message,
                                  snug_selector *selector)
{
    *selector = (snug_selector){ .matches_nothing = message == NULL };
    if (message == NULL)
        return SNUG_OK;
    for (size_t i = 0; i < message->n_matchlabels; i++)
        SNUG_TRY(snug_selector_require(scope, selector, message->matchlabels[i]->key,
                                       message->matchlabels[i]->value));
    for (size_t i = 0; i < message->n_matchexpressions; i++)
        SNUG_TRY(snug_selector_add(scope, selector, message->matchexpressions[i]));
    return SNUG_OK;
}

snug_result snug_node_terms_compile(snug_scope *scope, const Snug__K8s__NodeSelector *message,
                                    snug_node_terms *terms)
{
    terms->count = message->n_nodeselectorterms;
    SNUG_NEW(scope->arena, terms->terms, terms->count);
    for (size_t t = 0; t < terms->count; t++) {
        const Snug__K8s__NodeSelectorTerm *term = message->nodeselectorterms[t];
        snug_selector *selector = &terms->terms[t];
        for (size_t i = 0; i < term->n_matchexpressions; i++)
            SNUG_TRY(snug_selector_add(scope, selector, term->matchexpressions[i]));
        for (size_t i = 0; i < term->n_matchfields; i++) {
            SNUG_TRY(snug_selector_add(scope, selector, term->matchfields[i]));
            selector->requirements[selector->count - 1].on_name = true;
        }
        /* Unlike an empty label selector. */
        selector->matches_nothing = selector->count == 0;
    }
    return SNUG_OK;
}

bool snug_requirement_holds(const snug_requirement *requirement, snug_symbol value)
{
    int64_t number;
    switch (requirement->op) {
    case SNUG_OP_IN:
        return lists(requirement, value);
    case SNUG_OP_NOT_IN:
        return !lists(requirement, value);
    case SNUG_OP_EXISTS:
        return value != NULL;
    case SNUG_OP_DOES_NOT_EXIST:
        return value == NULL;
    case SNUG_OP_GREATER:
        return value && snug_parse_integer(value->text, &number) && number > requirement->bound;
    case SNUG_OP_LESS:
        return value && snug_parse_integer(value->text, &number) && number < requirement->bound;
    case SNUG_OP_NEVER:
        break;
    }
    return false;
}

const snug_requirement *snug_selector_unmet(const snug_selector *selector, snug_labels labels,
                                            snug_symbol name)
{
    for (size_t i = 0; i < selector->count; i++) {
        const snug_requirement *requirement = &selector->requirements[i];
        snug_symbol value = requirement->on_name ? name : snug_labels_get(labels, requirement->key);
        if (!snug_requirement_holds(requirement, value))
            return requirement;
    }
    return NULL;
}

bool snug_selector_matches(const snug_selector *selector, snug_labels labels)
{
    return !selector->matches_nothing && snug_selector_unmet(selector, labels, NULL) == NULL;
}

bool snug_node_terms_match(const snug_node_terms *terms, snug_labels labels, snug_symbol name)
{
    for (size_t i = 0; i < terms->count; i++)
        if (!terms->terms[i].matches_nothing &&
            !snug_selector_unmet(&terms->terms[i], labels, name))
            return true;
    return false;
}

static void format_values(snug_text *out, const snug_requirement *requirement)
{
    const bool negated = requirement->op == SNUG_OP_NOT_IN;
    if (requirement->value_count == 1) {
        snug_text_printf(out, "%s%s", negated ? "!=" : "=", requirement->values[0]->text);
        return;
    }
    snug_text_puts(out, negated ? " notin (" : " in (");
    for (size_t i = 0; i < requirement->value_count; i++)
        snug_text_printf(out, "%s%s", i ? "," : "", requirement->values[i]->text);
    snug_text_puts(out, ")");
}

void snug_requirement_format(snug_text *out, const snug_requirement *requirement)
{
    const snug_operator op = requirement->op;
    snug_text_printf(out, "%s%s", op == SNUG_OP_DOES_NOT_EXIST ? "!" : "", requirement->key->text);
    if (op == SNUG_OP_IN || op == SNUG_OP_NOT_IN)
        format_values(out, requirement);
    else if (op == SNUG_OP_GREATER || op == SNUG_OP_LESS)
        snug_text_printf(out, "%s%" PRId64, op == SNUG_OP_LESS ? "<" : ">", requirement->bound);
    else if (op == SNUG_OP_NEVER)
        snug_text_puts(out, " (malformed, so it matches nothing)");
}

void snug_selector_format(snug_text *out, const snug_selector *selector)
{
    if (selector->matches_nothing || selector->count == 0) {
        snug_text_puts(out, selector->matches_nothing ? "(nothing)" : "(anything)");
        return;
    }
    for (size_t i = 0; i < selector->count; i++) {
        snug_text_puts(out, i ? "," : "");
        snug_requirement_format(out, &selector->requirements[i]);
    }
}
