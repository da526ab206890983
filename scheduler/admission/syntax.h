/* The forms that Kubernetes gives to names, label keys and label values. */
#pragma once

#include "scheduler/model/k8s/message.h"

typedef enum snug_syntax {
    SNUG_DNS_LABEL,
    SNUG_DNS_SUBDOMAIN,
    SNUG_LABEL_KEY,
    SNUG_LABEL_VALUE,
} snug_syntax;

bool snug_syntax_allows(snug_syntax syntax, const char *text);

/* These errors have no path of their own. */
snug_result snug_check_syntax(snug_syntax syntax, const char *text, snug_error *error);

/* The text must be one of the words, which end in NULL. An empty word allows an absent value. */
snug_result snug_check_word(const char *text, const char *const *words, snug_error *error);

#define SNUG_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* An error's path starts with the key. */
snug_result snug_check_labels(Snug__K8s__StringEntry *const *labels, size_t count,
                              snug_error *error);
