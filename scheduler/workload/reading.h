/* Reading one workload. Private to this folder. Paths start at the top of the document. */
#pragma once

#include "scheduler/codec/limits.h"
#include "scheduler/workload/kinds.h"
#include "scheduler/workload/workload.h"

typedef struct snug_reading {
    snug_workloads *workloads;
    snug_arena *arena;
    const char *file;
    const snug_doc *document;
    const snug_workload_kind *kind;
    Snug__K8s__ObjectMeta *meta; /* the workload's own */
    snug_allowance allowance;    /* for all of the workloads, from the start of their arena */

    /* The part being read. */
    const snug_part *part;
    const char *at, *template_path;
    const char *role; /* "" where the kind has only one part */
    size_t replicas;  /* each with `pods_each` pods */
    size_t pods_each;
    snug_template template;
} snug_reading;

/* Adds a template for each part of the reading's workload. */
snug_result snug_read_workload(snug_reading *reading, snug_error *error);

/* NULL when memory runs out. Either may be "". */
const char *snug_join_path(snug_arena *arena, const char *path, const char *rest);

/* The value below the part, or NULL. */
const snug_doc *snug_part_find(const snug_reading *reading, const char *path);

/* Reads a whole number below the part, and leaves `*number` as it is where there is none. */
snug_result snug_part_number(const snug_reading *reading, const char *path, int64_t least,
                             int64_t *number, snug_error *error);

/*
 * Decodes the value at a path and warns of its stray keys. Where `inlined`, the message's fields
 * stand among others that snug does not know.
 */
snug_result snug_read_message(snug_reading *reading, const char *path,
                              const ProtobufCMessageDescriptor *descriptor, bool inlined,
                              void *message, snug_error *error);

/* Records where a part of the pod came from. */
snug_result snug_note_source(snug_reading *reading, const char *pod_path, const char *path);

snug_result snug_warn(const snug_reading *reading, const char *path, const char *format, ...)
    SNUG_PRINTF(3, 4);

/* Warns of whatever in the part was surely meant to bear on scheduling, and will not. */
snug_result snug_warn_of_near_misses(snug_reading *reading);

/* Adds the labels, the owner and the affinity that the kind's controller would. */
snug_result snug_add_as_controller(snug_reading *reading, snug_error *error);

/* Gives the pod a last volume, of that name, from a PersistentVolumeClaim. */
snug_result snug_add_claim(snug_reading *reading, const char *name, const char *claim);
