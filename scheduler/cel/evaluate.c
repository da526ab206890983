#include "scheduler/cel/program.h"

struct variable {
    cel_value value;
    const struct variable *outer;
};

struct evaluation {
    const snug_cel_device *device;
    const struct variable *variables;
    cel_budget budget;
};

static cel_value evaluate(struct evaluation *run, const cel_node *node);

static bool has_failed(const cel_value *value)
{
    return value->type == CEL_ERROR || value->type == CEL_UNCHECKED;
}

static cel_value unchecked(const char *cause)
{
    return cel_failure(CEL_UNCHECKED, cause, snug_bytes_of(""));
}

static cel_value as_bool(cel_value value)
{
    if (value.type == CEL_BOOL || has_failed(&value))
        return value;
    return cel_failure(CEL_ERROR, "found another type, expected a bool", snug_bytes_of(""));
}

/* The field's name within the domain, or NULL. A name without a domain has the driver's. */
static const char *name_in(const snug_cel_device *device, const snug_cel_field *field,
                           bool is_capacity, snug_bytes domain)
{
    if ((field->kind == SNUG_CEL_QUANTITY) != is_capacity)
        return NULL;
    const char *slash = strchr(field->name, '/');
    if (slash == NULL)
        return cel_is(domain, device->driver) ? field->name : NULL;
    const bool same = (size_t)(slash - field->name) == domain.length &&
                      memcmp(field->name, domain.data, domain.length) == 0;
    return same ? slash + 1 : NULL;
}

static cel_value value_of(const snug_cel_field *field)
{
    switch (field->kind) {
    case SNUG_CEL_INT:
        return (cel_value){ CEL_INT, field->integer };
    case SNUG_CEL_BOOL:
        return cel_bool(field->integer != 0);
    case SNUG_CEL_STRING:
        return (cel_value){ CEL_STRING, .text = snug_bytes_of(field->text) };
    case SNUG_CEL_VERSION:
        return cel_version(snug_bytes_of(field->text));
    case SNUG_CEL_QUANTITY:
        return cel_quantity(snug_bytes_of(field->text));
    default:
        return cel_failure(CEL_UNCHECKED, "the type of ", snug_bytes_of(field->name));
    }
}

static bool is_of_domains(const cel_value *map)
{
    return map->type == CEL_ATTRIBUTE_DOMAINS || map->type == CEL_CAPACITY_DOMAINS;
}

/* How many fields the key stands for: those of a domain, or those of one name in a domain. */
static size_t find(struct evaluation *run, const cel_value *map, snug_bytes key,
                   const snug_cel_field **found)
{
    const snug_cel_device *device = run->device;
    const bool is_capacity = map->type == CEL_CAPACITIES || map->type == CEL_CAPACITY_DOMAINS;
    size_t count = 0;
    for (size_t i = 0; i < device->field_count; i++) {
        const snug_cel_field *field = &device->fields[i];
        const char *name =
            name_in(device, field, is_capacity, is_of_domains(map) ? key : map->text);
        if (name != NULL && (is_of_domains(map) || cel_is(key, name))) {
            *found = field;
            count++;
        }
    }
    run->budget.steps -= (int64_t)(device->field_count / 8);
    return count;
}

static cel_value look_up(struct evaluation *run, const cel_value *map, const cel_value *key,
                         const cel_node *otherwise)
{
    if (key->type != CEL_STRING)
        return unchecked("a key that is no string");
    if (is_of_domains(map)) { /* a domain that the device lacks is empty */
        const cel_type type = map->type == CEL_CAPACITY_DOMAINS ? CEL_CAPACITIES : CEL_ATTRIBUTES;
        return (cel_value){ type, .text = key->text };
    }
    const snug_cel_field *field;
    const size_t count = find(run, map, key->text, &field);
    if (count == 0 && otherwise != NULL)
        return evaluate(run, otherwise);
    if (count == 0)
        return cel_failure(CEL_ERROR, "no such key: ", key->text);
    return count == 1 ? value_of(field) : cel_failure(CEL_UNCHECKED, "two values of ", key->text);
}

static cel_value is_in(struct evaluation *run, const cel_value *key, const cel_value *container)
{
    if (container->type != CEL_LIST) {
        if (key->type != CEL_STRING)
            return unchecked("a key that is no string");
        return cel_bool(find(run, container, key->text, &(const snug_cel_field *){ 0 }) > 0);
    }
    cel_value found = cel_bool(false);
    for (const cel_node *item = container->items; item != NULL; item = item->next) {
        run->budget.steps--;
        found = cel_equal(key, &item->constant);
        if (found.type != CEL_BOOL || found.number)
            break;
    }
    return found;
}

static cel_value with_variable(struct evaluation *run, cel_value value, const cel_node *body)
{
    const struct variable variable = { value, run->variables };
    run->variables = &variable;
    const cel_value result = evaluate(run, body);
    run->variables = variable.outer;
    return result;
}

/*
 * &&, ||, all and exists: an operand that is `decisive` decides, even after one that was an error.
 * With a body, that is evaluated for each operand.
 */
static cel_value fold(struct evaluation *run, const cel_node *operands, const cel_node *body,
                      bool decisive)
{
    cel_value result = cel_bool(!decisive);
    for (const cel_node *each = operands; each != NULL; each = each->next) {
        const cel_value value =
            as_bool(body ? with_variable(run, each->constant, body) : evaluate(run, each));
        if (value.type == CEL_UNCHECKED || (value.type == CEL_BOOL && value.number == decisive))
            return value;
        if (result.type != CEL_ERROR)
            result = value;
    }
    return result;
}

/* An operation that fails if one of its operands does. */
static cel_value strict(struct evaluation *run, const cel_node *node)
{
    cel_value in[CEL_MAX_ARGUMENTS] = { 0 };
    const size_t count = node->operation == CEL_CALL ? CEL_MAX_ARGUMENTS : 2;
    const cel_node *rest = node->operands;
    const cel_value *error = NULL;
    for (size_t i = 0; i < count && rest != NULL; i++, rest = rest->next) {
        in[i] = evaluate(run, rest);
        if (in[i].type == CEL_UNCHECKED)
            return in[i];
        if (in[i].type == CEL_ERROR && error == NULL)
            error = &in[i];
        run->budget.steps -= (int64_t)(in[i].text.length / 64);
    }
    if (error != NULL)
        return *error;
    if (node->operation == CEL_CALL)
        return cel_call(node->function, in, &run->budget);
    if (node->operation == CEL_IN)
        return is_in(run, &in[0], &in[1]);
    if (node->operation == CEL_INDEX || node->operation == CEL_INDEX_OR)
        return look_up(run, &in[0], &in[1], rest);
    const cel_value equal = cel_equal(&in[0], &in[1]);
    return node->operation == CEL_EQUAL || has_failed(&equal) ? equal : cel_bool(!equal.number);
}

static cel_value evaluate(struct evaluation *run, const cel_node *node)
{
    if (--run->budget.steps < 0)
        return unchecked("a selector that takes too many steps");
    const cel_node *first = node->operands;
    const struct variable *variable = run->variables;
    cel_value value;
    switch (node->operation) {
    case CEL_CONSTANT:
        return node->constant;
    case CEL_VARIABLE:
        for (unsigned i = 0; variable != NULL; i++, variable = variable->outer) {
            if (i == node->variable)
                return variable->value;
        }
        return unchecked("an unknown variable");
    case CEL_DRIVER:
        return (cel_value){ CEL_STRING, .text = snug_bytes_of(run->device->driver) };
    case CEL_SHAREABLE:
        return cel_bool(run->device->allow_multiple_allocations);
    case CEL_AND:
    case CEL_OR:
        return fold(run, first, NULL, node->operation == CEL_OR);
    case CEL_CONDITIONAL:
        value = as_bool(evaluate(run, first));
        if (has_failed(&value))
            return value;
        return evaluate(run, value.number ? first->next : first->next->next);
    case CEL_BIND:
        return with_variable(run, evaluate(run, first), first->next);
    case CEL_ALL:
    case CEL_EXISTS:
        value = evaluate(run, first);
        if (has_failed(&value))
            return value;
        return fold(run, value.items, first->next, node->operation == CEL_EXISTS);
    default:
        return strict(run, node);
    }
}

snug_cel_answer snug_cel_evaluate(const snug_cel_program *program, const snug_cel_device *device,
                                  snug_error *why)
{
    struct evaluation run; /* not zeroed, for the sake of its room */
    run.device = device;
    run.variables = NULL;
    run.budget.steps = CEL_MAX_STEPS;
    run.budget.used = 0;
    const cel_value value =
        program->root ? as_bool(evaluate(&run, program->root)) : unchecked(program->unsupported);
    if (value.type == CEL_BOOL)
        return value.number ? SNUG_CEL_TRUE : SNUG_CEL_FALSE;
    if (why != NULL)
        snug_error_set(why, "%s%.*s", value.cause, cel_shown(value.text), value.text.data);
    return value.type == CEL_ERROR ? SNUG_CEL_ERROR : SNUG_CEL_UNCHECKED;
}
