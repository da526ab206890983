/* What the compiler, the evaluator and the functions share. */
#pragma once

#include "scheduler/cel/cel.h"
#include "scheduler/codec/quantity.h"

#define CEL_MAX_LENGTH 10240 /* as in Kubernetes */
#define CEL_MAX_DEPTH 32
#define CEL_MAX_STEPS 10000
#define CEL_MAX_ARGUMENTS 3

typedef enum cel_type {
    CEL_NONE,
    CEL_BOOL,
    CEL_INT,
    CEL_STRING,
    CEL_VERSION,
    CEL_QUANTITY,
    CEL_ANY, /* only of a node: an attribute's type is known once there is a device */
    CEL_LIST,
    CEL_DEVICE,
    CEL_ATTRIBUTE_DOMAINS, /* device.attributes */
    CEL_CAPACITY_DOMAINS,
    CEL_ATTRIBUTES, /* device.attributes[domain] */
    CEL_CAPACITIES,
    CEL_ERROR, /* only of a value, like the next */
    CEL_UNCHECKED,
} cel_type;

typedef struct cel_value {
    cel_type type;
    snug_quantity number; /* a bool, an int or a quantity */
    snug_bytes text;      /* a string, a version, a domain, or what `cause` is about */
    const char *cause;    /* of an error, or of being unchecked */
    const struct cel_node *items;
} cel_value;

/* What one evaluation may still use. */
typedef struct cel_budget {
    int64_t steps;
    size_t used;
    char room[2048]; /* for the strings that it makes */
} cel_budget;

/* One overload. A method's receiver is its first argument. */
typedef struct cel_function {
    const char *name; /* a method's starts with a dot */
    cel_type result, arguments[CEL_MAX_ARGUMENTS];
    cel_value (*call)(const cel_value *arguments, cel_budget *budget);
} cel_function;

typedef enum cel_operation {
    CEL_CONSTANT,
    CEL_VARIABLE,
    CEL_DRIVER,
    CEL_SHAREABLE,
    CEL_INDEX,    /* map, key */
    CEL_INDEX_OR, /* map, key, default */
    CEL_IN,       /* key, map or list */
    CEL_EQUAL,
    CEL_NOT_EQUAL,
    CEL_AND, /* any number of operands */
    CEL_OR,
    CEL_CONDITIONAL,
    CEL_BIND, /* value, body */
    CEL_ALL,  /* list, body */
    CEL_EXISTS,
    CEL_CALL,
} cel_operation;

typedef struct cel_node {
    cel_operation operation;
    cel_type type, item_type;
    bool is_selection; /* an index that is written with a dot */
    unsigned height;
    unsigned variable; /* how many others were bound since */
    struct cel_node *operands, *next;
    const cel_function *function; /* the first overload of its name */
    cel_value constant;
} cel_node;

struct snug_cel_program {
    const cel_node *root;
    const char *unsupported;
};

static inline bool cel_is(snug_bytes text, const char *word)
{
    return strlen(word) == text.length && memcmp(text.data, word, text.length) == 0;
}

/* How much of a user's text goes into a message. */
static inline int cel_shown(snug_bytes text)
{
    return (int)snug_utf8_prefix(text.data, text.length < 64 ? text.length : 64);
}

static inline cel_value cel_bool(bool value)
{
    return (cel_value){ CEL_BOOL, value };
}

static inline cel_value cel_failure(cel_type type, const char *cause, snug_bytes subject)
{
    return (cel_value){ type, .text = subject, .cause = cause };
}

/* NULL for a name outside the subset. */
const cel_function *cel_function_named(const char *name);

/* The type of a call, given CEL_MAX_ARGUMENTS types. CEL_NONE unless that is certain. */
cel_type cel_result_type(const cel_function *function, const cel_type *types);

cel_value cel_call(const cel_function *function, const cel_value *arguments, cel_budget *budget);
cel_value cel_equal(const cel_value *a, const cel_value *b);
cel_value cel_quantity(snug_bytes text);
cel_value cel_version(snug_bytes text);
