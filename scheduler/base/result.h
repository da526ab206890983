/* How a function reports that it could not answer. A node that does not fit is an answer. */
#pragma once

#include <stdint.h>

/* Only Clang lets a type demand a check, so clang-tidy is what enforces it. */
#ifdef __clang__
#define SNUG_MUST_USE __attribute__((warn_unused_result))
#else
#define SNUG_MUST_USE
#endif

#define SNUG_PRINTF(format_at, arguments_at) \
    __attribute__((format(printf, format_at, arguments_at)))

/* Calls `release(&variable)` when the variable goes out of scope. */
#define SNUG_SCOPED(release) __attribute__((cleanup(release)))

/* Follows a parameter that a callback is given and does not need. */
#define SNUG_UNUSED __attribute__((unused))

#define SNUG_COUNT(array) (sizeof(array) / sizeof *(array))

typedef enum SNUG_MUST_USE snug_result {
    SNUG_OK,
    SNUG_ERR_NO_MEMORY,
    SNUG_ERR_INVALID,         /* the input is wrong */
    SNUG_ERR_LIMIT,           /* the input is too large or too deep */
    SNUG_ERR_NOT_FOUND,       /* the input names something that does not exist */
    SNUG_ERR_DENIED,          /* the caller, or snug itself, lacks permission */
    SNUG_ERR_UNAVAILABLE,     /* trying again later may work */
    SNUG_ERR_SYSTEM,          /* the operating system or a library refused */
    SNUG_ERR_UNAUTHENTICATED, /* the caller has not shown who it is */
} snug_result;

/*
 * The cause of a failure, for a person. Start it as { 0 }. The failing function writes the
 * message, and each caller adds what it knows of the place while the failure travels up.
 */
typedef struct snug_error {
    char file[256];
    uint32_t line;  /* from 1; 0 when unknown */
    char path[256]; /* such as spec.tolerations[0].value */
    char message[512];
} snug_error;

/* Room for any formatted snug_error. */
typedef struct snug_error_text {
    char text[sizeof(snug_error) + 32];
} snug_error_text;

/* Starts the error afresh with this message. */
void snug_error_set(snug_error *error, const char *format, ...) SNUG_PRINTF(2, 3);

/* Puts a field in front of the error's path. */
void snug_error_within(snug_error *error, const char *format, ...) SNUG_PRINTF(2, 3);

/* Names the file, unless the error already has one. */
void snug_error_in_file(snug_error *error, const char *file);

/* "file:line: path: message", less whatever is unknown. Returns `out->text`. */
const char *snug_error_format(snug_result result, const snug_error *error, snug_error_text *out);

/* An expression: `return SNUG_FAIL(error, SNUG_ERR_INVALID, "found %s", text);` */
#define SNUG_FAIL(error, result, ...) (snug_error_set(error, __VA_ARGS__), (snug_result)(result))

#define SNUG_ENSURE(condition, result) \
    do {                               \
        if (!(condition))              \
            return (result);           \
    } while (0)

#define SNUG_TRY(call)                     \
    do {                                   \
        const snug_result tried_ = (call); \
        if (tried_ != SNUG_OK)             \
            return tried_;                 \
    } while (0)

/* SNUG_TRY for a call that reads one field; the rest is that field's name, printf-style. */
#define SNUG_TRY_AT(call, error, ...)              \
    do {                                           \
        const snug_result tried_ = (call);         \
        if (tried_ != SNUG_OK) {                   \
            snug_error_within(error, __VA_ARGS__); \
            return tried_;                         \
        }                                          \
    } while (0)

/* Fails with SNUG_ERR_INVALID at `field` unless the condition holds. */
#define SNUG_REQUIRE(condition, error, field, ...) \
    do {                                           \
        if (!(condition)) {                        \
            snug_error_set(error, __VA_ARGS__);    \
            snug_error_within(error, "%s", field); \
            return SNUG_ERR_INVALID;               \
        }                                          \
    } while (0)
