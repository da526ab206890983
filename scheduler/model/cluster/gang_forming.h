/* From the pods that share a mark's `group` to their gangs. Private to gang.c. */
#pragma once

#include "scheduler/model/cluster/gang.h"
#include "scheduler/model/cluster/gang_source.h"

typedef struct snug_candidate {
    snug_member member;
    const snug_gang_role *role; /* NULL unless the source has it */
    bool is_loose;              /* it has turned out to be placed by itself */
    bool is_taken;              /* by a gang that has been formed */
} snug_candidate;

typedef struct snug_gang_group {
    const snug_view *view;
    snug_scope *scope;
    const snug_gang_source *source; /* may be NULL */
    snug_candidate *candidates;
    size_t count;
} snug_gang_group;

/* An empty group for this pod and its like. */
snug_gang_group snug_gang_group_open(const snug_view *view, snug_scope *scope, const snug_pod *pod);

snug_result snug_gang_group_add(snug_gang_group *group, snug_member member);

/* Whether the pod is placed by itself, whoever else is in its group. */
bool snug_gang_group_leaves_alone(const snug_gang_group *group, const snug_gang_mark *mark);

/* The gang of one of the candidates, whose members it marks as taken. */
snug_result snug_gang_form(snug_gang_group *group, snug_candidate *candidate, snug_gang *gang);

snug_result snug_gang_form_alone(snug_arena *arena, snug_member member, snug_gang *gang);
