/*
 * A kubelet that restarts admits its running pods again. Told of NUMA nodes by then, it would fail
 * one that it first admitted without being told, and that its Topology Manager does not like.
 */
#pragma once

#include "server/agent/agent.h"

/* Start it zeroed, and zero it again for each registration. */
typedef struct snug_readmission {
    int64_t give_up_at, ask_at;
    int64_t over_at; /* 0 until that is known */
} snug_readmission;

/* Whether the kubelet is through. Unless `may_ask`, it goes by what is known without a call. */
bool snug_readmission_is_over(snug_readmission *readmission, snug_agent *agent, bool may_ask);
