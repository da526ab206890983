#include "scheduler/admission/selector_text.h"

#include "scheduler/admission/syntax.h"

enum {
    LONGEST = 8192
};

struct parser {
    snug_arena *arena;
    const char *at;
    snug_error *error;
};

static bool take(struct parser *parser, const char *sign)
{
    parser->at += strspn(parser->at, " \t");
    const bool is_there = snug_starts_with(parser->at, sign);
    parser->at += is_there ? strlen(sign) : 0;
    return is_there;
}

static snug_result expected(const struct parser *parser, const char *what)
{
    return *parser->at
               ? SNUG_FAIL(parser->error, SNUG_ERR_INVALID, "found \"%s\", expected %s", parser->at,
                           what)
               : SNUG_FAIL(parser->error, SNUG_ERR_INVALID, "it ends where %s is expected", what);
}

static snug_result take_word(struct parser *parser, snug_syntax syntax, char **word)
{
    parser->at += strspn(parser->at, " \t");
    const size_t length = strcspn(parser->at, " \t,()=!<>");
    SNUG_KEEP(*word, snug_arena_copy(parser->arena, parser->at, length));
    parser->at += length;
    return snug_check_syntax(syntax, *word, parser->error);
}

static snug_result take_value(struct parser *parser, Snug__K8s__Requirement *requirement)
{
    char *value;
    SNUG_TRY(take_word(parser, SNUG_LABEL_VALUE, &value));
    SNUG_PUSH(parser->arena, requirement->values, requirement->n_values, value);
    return SNUG_OK;
}

static snug_result take_requirement(struct parser *parser, Snug__K8s__Requirement *requirement)
{
    static const struct {
        const char *sign;
        char *name;
        bool takes_list;
    } operators[] = {
        { "==", "In" }, { "=", "In" },        { "!=", "NotIn" },         { ">", "Gt" },
        { "<", "Lt" },  { "in", "In", true }, { "notin", "NotIn", true }
    };
    const bool is_negated = take(parser, "!");
    SNUG_TRY(take_word(parser, SNUG_LABEL_KEY, &requirement->key));
    requirement->operator_ = is_negated ? "DoesNotExist" : "Exists";
    for (size_t i = 0; i < SNUG_COUNT(operators) && !is_negated; i++) {
        if (!take(parser, operators[i].sign))
            continue;
        requirement->operator_ = operators[i].name;
        if (!operators[i].takes_list)
            return take_value(parser, requirement);
        if (!take(parser, "("))
            return expected(parser, "a list such as (a,b)");
        do
            SNUG_TRY(take_value(parser, requirement));
        while (take(parser, ","));
        return take(parser, ")") ? SNUG_OK : expected(parser, "a comma or )");
    }
    return SNUG_OK;
}

snug_result snug_selector_parse(snug_scope *scope, const char *text, snug_selector *selector,
                                snug_error *error)
{
    *selector = (snug_selector){ 0 };
    if (snug_is_empty(text))
        return SNUG_OK;
    if (strlen(text) > LONGEST)
        return SNUG_FAIL(error, SNUG_ERR_LIMIT, "it is longer than %d characters", LONGEST);
    struct parser parser = { scope->arena, text, error };
    do {
        Snug__K8s__Requirement requirement = SNUG__K8S__REQUIREMENT__INIT;
        SNUG_TRY(take_requirement(&parser, &requirement));
        SNUG_TRY(snug_selector_add(scope, selector, &requirement));
        if (requirement.n_values > 0 &&
            selector->requirements[selector->count - 1].op == SNUG_OP_NEVER)
            return SNUG_FAIL(error, SNUG_ERR_INVALID,
                             "%s is compared with %s, which is no whole number", requirement.key,
                             requirement.values[0]);
    } while (take(&parser, ","));
    return *parser.at == '\0' ? SNUG_OK : expected(&parser, "a comma, =, !=, in or notin");
}
