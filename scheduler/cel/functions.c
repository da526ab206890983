/* The operators and functions whose arguments are all evaluated first. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "scheduler/cel/program.h"
#include "scheduler/cel/regex.h"
#include "scheduler/cel/version.h"

#define MAX_NUMBER_TEXT 64

#define FUNCTION(name) static cel_value name(const cel_value *in, cel_budget *budget SNUG_UNUSED)

static cel_value error(const char *cause)
{
    return cel_failure(CEL_ERROR, cause, snug_bytes_of(""));
}

static cel_value integer(snug_quantity value)
{
    const bool fits = value >= INT64_MIN && value <= INT64_MAX;
    return fits ? (cel_value){ CEL_INT, value } : error("integer overflow");
}

static cel_value string(const char *data, size_t length)
{
    return (cel_value){ CEL_STRING, .text = { data, length } };
}

static bool terminate(snug_bytes text, char copy[static MAX_NUMBER_TEXT])
{
    if (text.length >= MAX_NUMBER_TEXT)
        return false;
    memcpy(copy, text.data, text.length);
    copy[text.length] = '\0';
    return true;
}

/* Kubernetes keeps billionths and has no cap, so take only what thousandths hold exactly. */
static bool is_exact(const char *text, snug_quantity quantity)
{
    const char *point = strchr(text, '.');
    const size_t decimals = point ? strspn(point + 1, "0123456789") : 0;
    const snug_quantity cap = (snug_quantity)INT64_MAX * 1000;
    return strpbrk(text + 1, "nu-") == NULL && decimals <= (strchr(text, 'm') ? 0 : 3) &&
           quantity < cap && quantity > -cap;
}

cel_value cel_quantity(snug_bytes text)
{
    char copy[MAX_NUMBER_TEXT];
    cel_value value = { CEL_QUANTITY };
    snug_error ignored;
    if (!terminate(text, copy) || snug_quantity_parse(copy, &value.number, &ignored) != SNUG_OK ||
        !is_exact(copy, value.number))
        return cel_failure(CEL_UNCHECKED, "the quantity ", text);
    return value;
}

cel_value cel_version(snug_bytes text)
{
    if (!snug_semver_parse(text, &(snug_semver){ 0 }))
        return cel_failure(CEL_UNCHECKED, "the version ", text);
    return (cel_value){ CEL_VERSION, .text = text };
}

static snug_semver semver_of(const cel_value *value)
{
    snug_semver version;
    (void)snug_semver_parse(value->text, &version); /* cel_version has checked it */
    return version;
}

/* Of two values of one type. */
static int order(const cel_value *a, const cel_value *b)
{
    if (a->type == CEL_VERSION) {
        const snug_semver left = semver_of(a), right = semver_of(b);
        return snug_semver_compare(&left, &right);
    }
    if (a->type != CEL_STRING)
        return (a->number > b->number) - (a->number < b->number);
    const int by_length = (a->text.length > b->text.length) - (a->text.length < b->text.length);
    const int by_bytes = memcmp(a->text.data, b->text.data, (by_length < 0 ? a : b)->text.length);
    return by_bytes != 0 ? by_bytes : by_length;
}

/* Kubernetes' own types answer a mismatch in ways of their own. */
static bool is_builtin(cel_type type)
{
    return type != CEL_VERSION && type != CEL_QUANTITY;
}

static cel_value mixed_types(const char *function)
{
    return cel_failure(CEL_UNCHECKED, "mixed types in ", snug_bytes_of(function));
}

cel_value cel_equal(const cel_value *a, const cel_value *b)
{
    if (a->type == b->type)
        return cel_bool(order(a, b) == 0);
    return is_builtin(a->type) && is_builtin(b->type) ? cel_bool(false) : mixed_types("==");
}

#define EXPRESSION(name, value) \
    FUNCTION(name)              \
    {                           \
        return value;           \
    }

EXPRESSION(identity, in[0])
EXPRESSION(invert, cel_bool(!in[0].number))
EXPRESSION(less, cel_bool(order(&in[0], &in[1]) < 0))
EXPRESSION(at_most, cel_bool(order(&in[0], &in[1]) <= 0))
EXPRESSION(greater, cel_bool(order(&in[0], &in[1]) > 0))
EXPRESSION(at_least, cel_bool(order(&in[0], &in[1]) >= 0))
EXPRESSION(compare, integer(order(&in[0], &in[1])))
EXPRESSION(negate, integer(-in[0].number))
EXPRESSION(add, integer(in[0].number + in[1].number))
EXPRESSION(subtract, integer(in[0].number - in[1].number))
EXPRESSION(multiply, integer(in[0].number *in[1].number))
EXPRESSION(divide, in[1].number ? integer(in[0].number / in[1].number) : error("division by zero"))
EXPRESSION(to_quantity, cel_quantity(in[0].text))
EXPRESSION(to_version, cel_version(in[0].text))
EXPRESSION(major_of, integer(semver_of(in).numbers[0]))
EXPRESSION(minor_of, integer(semver_of(in).numbers[1]))
EXPRESSION(patch_of, integer(semver_of(in).numbers[2]))

FUNCTION(modulo)
{
    const cel_value quotient = divide(in, budget);
    return quotient.type == CEL_INT ? integer(in[0].number % in[1].number) : quotient;
}

static bool has_at(snug_bytes text, size_t offset, snug_bytes part)
{
    return part.length <= text.length && memcmp(text.data + offset, part.data, part.length) == 0;
}

EXPRESSION(starts_with, cel_bool(has_at(in[0].text, 0, in[1].text)))
EXPRESSION(ends_with,
           cel_bool(has_at(in[0].text, in[0].text.length - in[1].text.length, in[1].text)))

FUNCTION(contains)
{
    const snug_bytes text = in[0].text, part = in[1].text;
    return cel_bool(memmem(text.data, text.length, part.data, part.length) != NULL);
}

FUNCTION(matches)
{
    const snug_cel_answer answer = snug_regex_search(in[1].text, in[0].text, &budget->steps);
    if (answer == SNUG_CEL_UNCHECKED)
        return cel_failure(CEL_UNCHECKED, "the regular expression ", in[1].text);
    return cel_bool(answer == SNUG_CEL_TRUE);
}

/* CEL counts characters. The text's length for one that is past the end. */
static size_t offset_of(snug_bytes text, snug_quantity character)
{
    size_t at = 0;
    while (at < text.length && ((text.data[at] & 0xc0) == 0x80 || character-- > 0))
        at++;
    return at;
}

FUNCTION(size)
{
    int64_t characters = 0;
    for (size_t i = 0; i < in[0].text.length; i++)
        characters += (in[0].text.data[i] & 0xc0) != 0x80;
    return integer(characters);
}

FUNCTION(substring)
{
    const snug_quantity length = size(in, budget).number, start = in[1].number;
    const snug_quantity end = in[2].type == CEL_INT ? in[2].number : length;
    if (start < 0 || start > end || end > length)
        return error("substring out of range");
    const size_t from = offset_of(in[0].text, start);
    return string(in[0].text.data + from, offset_of(in[0].text, end) - from);
}

/* A new string of two parts, with each byte passed through `change` unless that is NULL. */
static cel_value join(cel_budget *budget, snug_bytes a, snug_bytes b, int (*change)(int))
{
    const size_t length = a.length + b.length;
    if (length > sizeof budget->room - budget->used)
        return cel_failure(CEL_UNCHECKED, "strings that are too long", snug_bytes_of(""));
    char *made = budget->room + budget->used;
    budget->used += length;
    memcpy(made, a.data, a.length);
    memcpy(made + a.length, b.data, b.length);
    for (size_t i = 0; change != NULL && i < length; i++) {
        if (isascii(made[i]))
            made[i] = (char)change(made[i]);
    }
    return string(made, length);
}

EXPRESSION(concatenate, join(budget, in[0].text, in[1].text, NULL))
EXPRESSION(lower, join(budget, in[0].text, snug_bytes_of(""), tolower))
EXPRESSION(upper, join(budget, in[0].text, snug_bytes_of(""), toupper))
EXPRESSION(spell_bool, in[0].number ? string("true", 4) : string("false", 5))

FUNCTION(spell_int)
{
    char digits[MAX_NUMBER_TEXT];
    snprintf(digits, sizeof digits, "%" PRId64, (int64_t)in[0].number);
    return join(budget, snug_bytes_of(digits), snug_bytes_of(""), NULL);
}

FUNCTION(parse_int)
{
    char copy[MAX_NUMBER_TEXT];
    int64_t value;
    if (!terminate(in[0].text, copy))
        return cel_failure(CEL_UNCHECKED, "the number ", in[0].text);
    if (!snug_parse_integer(copy, &value))
        return cel_failure(CEL_ERROR, "not an integer: ", in[0].text);
    return integer(value);
}

/* clang-format off */
#define ORDERING(name, call)                                \
    { name, CEL_BOOL, { CEL_INT, CEL_INT }, call },         \
    { name, CEL_BOOL, { CEL_STRING, CEL_STRING }, call },   \
    { name, CEL_BOOL, { CEL_BOOL, CEL_BOOL }, call }
#define COMPARING(name, result, call)                       \
    { name, result, { CEL_QUANTITY, CEL_QUANTITY }, call }, \
    { name, result, { CEL_VERSION, CEL_VERSION }, call }
/* clang-format on */

/* The overloads of a name stand together, and are all that Kubernetes has for these types. */
static const cel_function functions[] = {
    { "!", CEL_BOOL, { CEL_BOOL }, invert },
    ORDERING("<", less),
    ORDERING("<=", at_most),
    ORDERING(">", greater),
    ORDERING(">=", at_least),
    { "+", CEL_INT, { CEL_INT, CEL_INT }, add },
    { "+", CEL_STRING, { CEL_STRING, CEL_STRING }, concatenate },
    { "-", CEL_INT, { CEL_INT, CEL_INT }, subtract },
    { "-", CEL_INT, { CEL_INT }, negate },
    { "*", CEL_INT, { CEL_INT, CEL_INT }, multiply },
    { "/", CEL_INT, { CEL_INT, CEL_INT }, divide },
    { "%", CEL_INT, { CEL_INT, CEL_INT }, modulo },
    { "int", CEL_INT, { CEL_INT }, identity },
    { "int", CEL_INT, { CEL_STRING }, parse_int },
    { "string", CEL_STRING, { CEL_STRING }, identity },
    { "string", CEL_STRING, { CEL_INT }, spell_int },
    { "string", CEL_STRING, { CEL_BOOL }, spell_bool },
    { "size", CEL_INT, { CEL_STRING }, size },
    { ".size", CEL_INT, { CEL_STRING }, size },
    { ".contains", CEL_BOOL, { CEL_STRING, CEL_STRING }, contains },
    { ".startsWith", CEL_BOOL, { CEL_STRING, CEL_STRING }, starts_with },
    { ".endsWith", CEL_BOOL, { CEL_STRING, CEL_STRING }, ends_with },
    { "matches", CEL_BOOL, { CEL_STRING, CEL_STRING }, matches },
    { ".matches", CEL_BOOL, { CEL_STRING, CEL_STRING }, matches },
    { ".lowerAscii", CEL_STRING, { CEL_STRING }, lower },
    { ".upperAscii", CEL_STRING, { CEL_STRING }, upper },
    { ".substring", CEL_STRING, { CEL_STRING, CEL_INT }, substring },
    { ".substring", CEL_STRING, { CEL_STRING, CEL_INT, CEL_INT }, substring },
    { "quantity", CEL_QUANTITY, { CEL_STRING }, to_quantity },
    { "semver", CEL_VERSION, { CEL_STRING }, to_version },
    COMPARING(".isLessThan", CEL_BOOL, less),
    COMPARING(".isGreaterThan", CEL_BOOL, greater),
    COMPARING(".compareTo", CEL_INT, compare),
    { ".major", CEL_INT, { CEL_VERSION }, major_of },
    { ".minor", CEL_INT, { CEL_VERSION }, minor_of },
    { ".patch", CEL_INT, { CEL_VERSION }, patch_of },
    { "" },
};

const cel_function *cel_function_named(const char *name)
{
    for (const cel_function *function = functions; function->call != NULL; function++) {
        if (snug_equal(function->name, name))
            return function;
    }
    return NULL;
}

static bool takes(const cel_function *overload, const cel_type *types)
{
    for (size_t i = 0; i < CEL_MAX_ARGUMENTS; i++) {
        const cel_type wanted = overload->arguments[i];
        if (types[i] != wanted && (types[i] != CEL_ANY || wanted == CEL_NONE))
            return false;
    }
    return true;
}

cel_type cel_result_type(const cel_function *function, const cel_type *types)
{
    cel_type result = CEL_NONE;
    for (const cel_function *each = function; snug_equal(each->name, function->name); each++) {
        if (!takes(each, types))
            continue;
        if (result != CEL_NONE && result != each->result)
            return CEL_NONE;
        result = each->result;
    }
    return result;
}

cel_value cel_call(const cel_function *function, const cel_value *arguments, cel_budget *budget)
{
    cel_type types[CEL_MAX_ARGUMENTS];
    bool builtin = true;
    for (size_t i = 0; i < CEL_MAX_ARGUMENTS; i++) {
        types[i] = arguments[i].type;
        builtin &= is_builtin(types[i]);
    }
    for (const cel_function *each = function; snug_equal(each->name, function->name); each++) {
        if (takes(each, types))
            return each->call(arguments, budget);
    }
    const char *name = function->name + (function->name[0] == '.');
    return builtin ? cel_failure(CEL_ERROR, "no such overload: ", snug_bytes_of(name))
                   : mixed_types(name);
}
