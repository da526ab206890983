/*
 * Parses, and checks types at least as strictly as Kubernetes, so that a selector which the API
 * server would refuse is never given an answer. Functions return NULL once the parser has given up.
 */
#include <ctype.h>
#include <stdio.h>

#include "scheduler/cel/program.h"
#include "scheduler/cel/regex.h"

struct variable {
    snug_bytes name;
    cel_type type, item_type;
    const struct variable *outer;
};

struct parser {
    snug_arena *arena;
    const char *at;
    const struct variable *variables;
    unsigned depth;
    bool out_of_memory;
    char unsupported[160];
};

static cel_node *expression(struct parser *parser);

static cel_node *give_up(struct parser *parser, const char *cause, snug_bytes subject)
{
    if (parser->unsupported[0] == '\0')
        snprintf(parser->unsupported, sizeof parser->unsupported,
                 subject.length ? "%s \"%.*s\"" : "%s", cause, cel_shown(subject), subject.data);
    return NULL;
}

static cel_node *unexpected(struct parser *parser)
{
    const snug_bytes rest = { parser->at, strnlen(parser->at, 20) };
    return give_up(parser, rest.length ? "the syntax at" : "an unfinished expression", rest);
}

static cel_node *wrong_types(struct parser *parser, const char *operation)
{
    return give_up(parser, "these operands of", snug_bytes_of(operation + (operation[0] == '.')));
}

static cel_node *too_deep(struct parser *parser)
{
    return give_up(parser, "nesting deeper than 32 levels", snug_bytes_of(""));
}

/* Tokens */

static char peek(struct parser *parser)
{
    for (;;) {
        parser->at += strspn(parser->at, " \t\r\n\f");
        if (!snug_starts_with(parser->at, "//"))
            return *parser->at;
        parser->at += strcspn(parser->at, "\n");
    }
}

static bool is_in_name(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

static bool accept(struct parser *parser, const char *token)
{
    const size_t length = strlen(token);
    if (peek(parser) != token[0] || strncmp(parser->at, token, length) != 0 ||
        (is_in_name(token[length - 1]) && is_in_name(parser->at[length])))
        return false;
    parser->at += length;
    return true;
}

static bool expect(struct parser *parser, const char *token)
{
    return accept(parser, token) || unexpected(parser);
}

static bool is_one_of(snug_bytes name, const char *words)
{
    for (const char *word = words; *word != '\0'; word += strcspn(word, " ") + 1) {
        if (strncmp(word, name.data, name.length) == 0 && word[name.length] == ' ')
            return true;
    }
    return false;
}

static bool identifier(struct parser *parser, snug_bytes *name)
{
    const bool is_number = isdigit((unsigned char)peek(parser));
    *name = (snug_bytes){ parser->at, 0 };
    while (is_in_name(name->data[name->length]))
        name->length++;
    if (is_number || name->length == 0 || is_one_of(*name, "true false null in "))
        return unexpected(parser);
    parser->at += name->length;
    return true;
}

/* Nodes */

static void *allocate(struct parser *parser, size_t size)
{
    void *room = snug_arena_alloc(parser->arena, 1, size);
    parser->out_of_memory |= room == NULL;
    return room;
}

/* The operands are linked already. */
static cel_node *make(struct parser *parser, cel_operation operation, cel_type type,
                      cel_node *operands)
{
    cel_node *node = allocate(parser, sizeof *node);
    if (node == NULL)
        return NULL;
    *node = (cel_node){ operation, type, .operands = operands };
    for (const cel_node *each = operands; each != NULL; each = each->next)
        node->height = each->height < node->height ? node->height : each->height + 1;
    return node->height < CEL_MAX_DEPTH ? node : too_deep(parser);
}

static cel_node *pair(cel_node *first, cel_node *second)
{
    first->next = second;
    return first;
}

static cel_node *constant(struct parser *parser, cel_value value)
{
    /* The text may be in the expression, or in the room of a call that was made early. */
    char *text = allocate(parser, value.text.length + 1);
    cel_node *node = text ? make(parser, CEL_CONSTANT, value.type, NULL) : NULL;
    if (node == NULL)
        return NULL;
    if (value.text.length > 0)
        memcpy(text, value.text.data, value.text.length);
    node->constant = value;
    node->constant.text.data = text;
    return node;
}

static bool is_scalar(cel_type type)
{
    return type <= CEL_ANY;
}

static bool may_be(cel_type type, cel_type wanted)
{
    return is_scalar(type) && is_scalar(wanted) &&
           (type == wanted || type == CEL_ANY || wanted == CEL_ANY);
}

static bool is_map(cel_type type)
{
    return type >= CEL_ATTRIBUTE_DOMAINS && type <= CEL_CAPACITIES;
}

static bool is_domain(cel_type type)
{
    return type == CEL_ATTRIBUTES || type == CEL_CAPACITIES;
}

static cel_node *call(struct parser *parser, const char *name, cel_node *arguments)
{
    const cel_function *function = cel_function_named(name);
    if (function == NULL)
        return give_up(parser, "the function", snug_bytes_of(name + (name[0] == '.')));
    cel_type types[CEL_MAX_ARGUMENTS] = { 0 };
    cel_value known[CEL_MAX_ARGUMENTS] = { 0 };
    bool is_constant = true;
    const cel_node *rest = arguments;
    for (size_t i = 0; i < CEL_MAX_ARGUMENTS && rest != NULL; i++, rest = rest->next) {
        types[i] = rest->type;
        known[i] = rest->constant;
        is_constant &= rest->operation == CEL_CONSTANT;
    }
    const cel_type type = rest ? CEL_NONE : cel_result_type(function, types);
    if (type == CEL_NONE)
        return wrong_types(parser, name);

    cel_budget budget = { CEL_MAX_STEPS };
    if (snug_ends_with(name, "matches") && known[1].type == CEL_STRING &&
        snug_regex_search(known[1].text, snug_bytes_of(""), &budget.steps) == SNUG_CEL_UNCHECKED)
        return give_up(parser, "the regular expression", known[1].text);
    if (is_constant) {
        const cel_value value = cel_call(function, known, &budget);
        return value.type == type ? constant(parser, value) : wrong_types(parser, name);
    }
    cel_node *node = make(parser, CEL_CALL, type, arguments);
    if (node != NULL)
        node->function = function;
    return node;
}

static cel_node *index_of(struct parser *parser, cel_node *map, cel_node *key)
{
    static const cel_type entries[CEL_CAPACITIES + 1] = {
        [CEL_ATTRIBUTE_DOMAINS] = CEL_ATTRIBUTES,
        [CEL_CAPACITY_DOMAINS] = CEL_CAPACITIES,
        [CEL_ATTRIBUTES] = CEL_ANY,
        [CEL_CAPACITIES] = CEL_QUANTITY,
    };
    if (key == NULL)
        return NULL;
    if (!is_map(map->type) || !may_be(key->type, CEL_STRING))
        return wrong_types(parser, "[]");
    return make(parser, CEL_INDEX, entries[map->type], pair(map, key));
}

static cel_node *key_of(struct parser *parser, snug_bytes name)
{
    return constant(parser, (cel_value){ CEL_STRING, .text = name });
}

/* The grammar, from the tightest binding to the loosest */

static cel_node *number(struct parser *parser)
{
    snug_quantity value = 0;
    const char *end = parser->at;
    for (; isdigit((unsigned char)*end) && value <= INT64_MAX; end++)
        value = value * 10 + (*end - '0');
    if (value > INT64_MAX || is_in_name(*end) || *end == '.')
        return unexpected(parser);
    parser->at = end;
    return constant(parser, (cel_value){ CEL_INT, value });
}

static cel_node *string(struct parser *parser, bool is_raw)
{
    static const char escapes[] = "\\'\"nrt", escaped[] = "\\'\"\n\r\t";
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    const char *at = parser->at + is_raw, quote = *at++;
    for (; *at != quote; at++) {
        const bool is_escape = *at == '\\' && !is_raw;
        const char *escape = is_escape && at[1] != '\0' ? strchr(escapes, *++at) : NULL;
        if (is_escape ? escape == NULL : strchr("\r\n", *at) != NULL)
            return unexpected(parser);
        snug_text_append(&text, escape ? &escaped[escape - escapes] : at, 1);
    }
    parser->at = at + 1;
    parser->out_of_memory |= text.failed;
    return key_of(parser, snug_text_bytes(&text));
}

/* One or more expressions and the closing token. */
static cel_node *sequence(struct parser *parser, const char *closing)
{
    cel_node *first = expression(parser), *last = first;
    while (last != NULL && accept(parser, ",") && !(closing[0] == ']' && peek(parser) == ']'))
        last = last->next = expression(parser);
    return last != NULL && expect(parser, closing) ? first : NULL;
}

static cel_node *list(struct parser *parser)
{
    const cel_node *items = sequence(parser, "]");
    for (const cel_node *item = items; item != NULL; item = item->next) {
        if (item->operation != CEL_CONSTANT || item->type != items->type || !is_scalar(item->type))
            return give_up(parser, "a list that is not of constants of one type",
                           snug_bytes_of(""));
    }
    cel_node *node = items ? constant(parser, (cel_value){ CEL_LIST, .items = items }) : NULL;
    if (node != NULL)
        node->item_type = items->type;
    return node;
}

static bool declare(struct parser *parser, struct variable *variable)
{
    static const char reserved[] = "as break const continue else for function if import let loop "
                                   "package namespace return var void while device cel sets ";
    if (!identifier(parser, &variable->name))
        return false;
    if (is_one_of(variable->name, reserved) || variable->name.data[0] == '_')
        return give_up(parser, "a variable named", variable->name);
    return expect(parser, ",");
}

/* The last argument of a macro, and its parenthesis. */
static cel_node *body_with(struct parser *parser, struct variable *variable)
{
    variable->outer = parser->variables;
    parser->variables = variable;
    cel_node *body = expression(parser);
    parser->variables = variable->outer;
    return body != NULL && expect(parser, ")") ? body : NULL;
}

static cel_node *bind(struct parser *parser)
{
    struct variable variable;
    if (!expect(parser, ".") || !expect(parser, "bind") || !expect(parser, "(") ||
        !declare(parser, &variable))
        return NULL;
    cel_node *value = expression(parser);
    if (value == NULL || !expect(parser, ","))
        return NULL;
    variable.type = value->type;
    variable.item_type = value->item_type;
    cel_node *body = body_with(parser, &variable);
    if (body != NULL && !is_scalar(body->type))
        return wrong_types(parser, "cel.bind");
    return body ? make(parser, CEL_BIND, body->type, pair(value, body)) : NULL;
}

static cel_node *quantifier(struct parser *parser, cel_operation operation, cel_node *items)
{
    struct variable variable = { .type = items->item_type };
    if (items->type != CEL_LIST)
        return wrong_types(parser, operation == CEL_ALL ? "all" : "exists");
    cel_node *body = declare(parser, &variable) ? body_with(parser, &variable) : NULL;
    if (body != NULL && body->type != CEL_BOOL)
        return wrong_types(parser, operation == CEL_ALL ? "all" : "exists");
    return body ? make(parser, operation, CEL_BOOL, pair(items, body)) : NULL;
}

/* has(domain.name) is "name" in domain. */
static cel_node *has(struct parser *parser)
{
    cel_node *field = expression(parser);
    if (field == NULL || !expect(parser, ")"))
        return NULL;
    if (field->operation != CEL_INDEX || !field->is_selection || !is_domain(field->operands->type))
        return wrong_types(parser, "has");
    cel_node *domain = field->operands, *key = domain->next;
    return make(parser, CEL_IN, CEL_BOOL, pair(key, pair(domain, NULL)));
}

/* After the opening parenthesis. The receiver is NULL for a function that is no method. */
static cel_node *named_call(struct parser *parser, cel_node *receiver, snug_bytes name)
{
    char spelled[80];
    snprintf(spelled, sizeof spelled, "%s%.*s", receiver ? "." : "", cel_shown(name), name.data);
    if (snug_equal(spelled, "has"))
        return has(parser);
    if (receiver != NULL && is_one_of(name, "all exists "))
        return quantifier(parser, cel_is(name, "all") ? CEL_ALL : CEL_EXISTS, receiver);
    if (cel_function_named(spelled) == NULL || accept(parser, ")"))
        return call(parser, spelled, receiver);
    cel_node *arguments = sequence(parser, ")");
    return arguments ? call(parser, spelled, receiver ? pair(receiver, arguments) : arguments)
                     : NULL;
}

static cel_node *named(struct parser *parser)
{
    snug_bytes name;
    if (!identifier(parser, &name))
        return NULL;
    if (accept(parser, "("))
        return named_call(parser, NULL, name);
    if (cel_is(name, "cel"))
        return bind(parser);
    if (cel_is(name, "device"))
        return constant(parser, (cel_value){ CEL_DEVICE });
    unsigned since = 0;
    for (const struct variable *each = parser->variables; each; each = each->outer, since++) {
        if (each->name.length != name.length ||
            memcmp(each->name.data, name.data, name.length) != 0)
            continue;
        cel_node *node = make(parser, CEL_VARIABLE, each->type, NULL);
        if (node != NULL) {
            node->item_type = each->item_type;
            node->variable = since;
        }
        return node;
    }
    return give_up(parser, "the name", name);
}

static cel_node *primary(struct parser *parser)
{
    const char first = peek(parser);
    if (isdigit((unsigned char)first))
        return number(parser);
    const bool is_raw = first == 'r' || first == 'R';
    if (parser->at[is_raw] == '"' || parser->at[is_raw] == '\'')
        return string(parser, is_raw);
    if (accept(parser, "true") || accept(parser, "false"))
        return constant(parser, cel_bool(first == 't'));
    if (accept(parser, "["))
        return list(parser);
    if (!accept(parser, "("))
        return named(parser);
    cel_node *inner = expression(parser);
    return inner != NULL && expect(parser, ")") ? inner : NULL;
}

static cel_node *device_field(struct parser *parser, snug_bytes name)
{
    if (cel_is(name, "driver"))
        return make(parser, CEL_DRIVER, CEL_STRING, NULL);
    if (cel_is(name, "allowMultipleAllocations"))
        return make(parser, CEL_SHAREABLE, CEL_BOOL, NULL);
    if (cel_is(name, "attributes"))
        return constant(parser, (cel_value){ CEL_ATTRIBUTE_DOMAINS });
    if (cel_is(name, "capacity"))
        return constant(parser, (cel_value){ CEL_CAPACITY_DOMAINS });
    return give_up(parser, "the field", name);
}

/* domain.?name.orValue(default), after the question mark. */
static cel_node *optional_field(struct parser *parser, cel_node *domain)
{
    snug_bytes name;
    if (!identifier(parser, &name) || !expect(parser, ".") || !expect(parser, "orValue") ||
        !expect(parser, "("))
        return NULL;
    cel_node *key = key_of(parser, name), *otherwise = key ? expression(parser) : NULL;
    if (otherwise == NULL || !expect(parser, ")"))
        return NULL;
    const cel_type type = domain->type == CEL_CAPACITIES ? CEL_QUANTITY : CEL_ANY;
    if (!is_domain(domain->type) || !may_be(otherwise->type, type))
        return wrong_types(parser, "orValue");
    return make(parser, CEL_INDEX_OR, type, pair(domain, pair(key, otherwise)));
}

/* What follows a dot. */
static cel_node *selection(struct parser *parser, cel_node *object)
{
    snug_bytes name;
    if (accept(parser, "?"))
        return optional_field(parser, object);
    if (!identifier(parser, &name))
        return NULL;
    if (accept(parser, "("))
        return named_call(parser, object, name);
    if (object->type == CEL_DEVICE)
        return device_field(parser, name);
    if (!is_map(object->type))
        return give_up(parser, "the field", name);
    cel_node *node = index_of(parser, object, key_of(parser, name));
    if (node != NULL)
        node->is_selection = true;
    return node;
}

static cel_node *member(struct parser *parser)
{
    cel_node *node = primary(parser);
    while (node != NULL) {
        if (accept(parser, ".")) {
            node = selection(parser, node);
        } else if (accept(parser, "[")) {
            cel_node *key = expression(parser);
            node = key != NULL && expect(parser, "]") ? index_of(parser, node, key) : NULL;
        } else {
            break;
        }
    }
    return node;
}

static cel_node *unary(struct parser *parser)
{
    const char *sign = accept(parser, "!") ? "!" : accept(parser, "-") ? "-" : NULL;
    cel_node *operand = member(parser);
    return operand != NULL && sign != NULL ? call(parser, sign, operand) : operand;
}

static cel_node *combine(struct parser *parser, const char *sign, cel_node *left, cel_node *right)
{
    if (snug_equal(sign, "in")) {
        const cel_type item = is_map(right->type) ? CEL_STRING : right->item_type;
        if (item == CEL_NONE || !may_be(left->type, item))
            return wrong_types(parser, sign);
        return make(parser, CEL_IN, CEL_BOOL, pair(left, right));
    }
    if (!snug_equal(sign, "==") && !snug_equal(sign, "!="))
        return call(parser, sign, pair(left, right));
    if (!may_be(left->type, right->type))
        return wrong_types(parser, sign);
    return make(parser, sign[0] == '=' ? CEL_EQUAL : CEL_NOT_EQUAL, CEL_BOOL, pair(left, right));
}

static cel_node *binary(struct parser *parser, size_t level)
{
    static const char *const levels[][8] = {
        { "==", "!=", "<=", ">=", "<", ">", "in" },
        { "+", "-" },
        { "*", "/", "%" },
    };
    if (level == SNUG_COUNT(levels))
        return unary(parser);
    cel_node *left = binary(parser, level + 1);
    for (const char *const *sign = levels[level]; left != NULL && *sign != NULL;) {
        if (!accept(parser, *sign)) {
            sign++;
            continue;
        }
        cel_node *right = binary(parser, level + 1);
        left = right ? combine(parser, *sign, left, right) : NULL;
        sign = levels[level];
    }
    return left;
}

/* A chain of || or of && is one node, so its length is no depth. */
static cel_node *logical(struct parser *parser, cel_operation operation)
{
    const char *sign = operation == CEL_OR ? "||" : "&&";
    cel_node *first = NULL, **last = &first;
    do {
        *last = operation == CEL_OR ? logical(parser, CEL_AND) : binary(parser, 0);
        if (*last == NULL)
            return NULL;
        last = &(*last)->next;
    } while (accept(parser, sign));
    if (first->next == NULL)
        return first;
    for (const cel_node *each = first; each != NULL; each = each->next) {
        if (!may_be(each->type, CEL_BOOL))
            return wrong_types(parser, sign);
    }
    return make(parser, operation, CEL_BOOL, first);
}

static cel_node *conditional(struct parser *parser)
{
    cel_node *condition = logical(parser, CEL_OR);
    if (condition == NULL || !accept(parser, "?"))
        return condition;
    cel_node *then = logical(parser, CEL_OR);
    cel_node *otherwise = then != NULL && expect(parser, ":") ? expression(parser) : NULL;
    if (otherwise == NULL)
        return NULL;
    if (!may_be(condition->type, CEL_BOOL) || !may_be(then->type, otherwise->type))
        return wrong_types(parser, "?:");
    const cel_type type = then->type == otherwise->type ? then->type : CEL_ANY;
    return make(parser, CEL_CONDITIONAL, type, pair(condition, pair(then, otherwise)));
}

static cel_node *expression(struct parser *parser)
{
    cel_node *node = ++parser->depth <= CEL_MAX_DEPTH ? conditional(parser) : too_deep(parser);
    parser->depth--;
    return node;
}

static const cel_node *selector(struct parser *parser)
{
    const size_t length = strnlen(parser->at, CEL_MAX_LENGTH + 1);
    if (length > CEL_MAX_LENGTH)
        return give_up(parser, "an expression longer than 10 KiB", snug_bytes_of(""));
    if (snug_utf8_prefix(parser->at, length) < length)
        return give_up(parser, "text that is not UTF-8", snug_bytes_of(""));
    const cel_node *root = expression(parser);
    if (root != NULL && peek(parser) != '\0')
        return unexpected(parser);
    if (root != NULL && !may_be(root->type, CEL_BOOL))
        return give_up(parser, "a result that is no bool", snug_bytes_of(""));
    return root;
}

snug_result snug_cel_compile(snug_arena *arena, const char *expression,
                             const snug_cel_program **program)
{
    snug_cel_program *made;
    SNUG_NEW(arena, made, 1);
    const snug_arena mark = *arena;
    struct parser parser = { arena, expression };
    made->root = selector(&parser);
    SNUG_ENSURE(!parser.out_of_memory, SNUG_ERR_NO_MEMORY);
    if (made->root == NULL) {
        snug_arena_rewind(arena, mark);
        SNUG_KEEP(made->unsupported, snug_arena_strdup(arena, parser.unsupported));
    }
    *program = made;
    return SNUG_OK;
}

const char *snug_cel_unsupported(const snug_cel_program *program)
{
    return program->unsupported;
}
