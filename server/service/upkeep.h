/* What snugd does between calls: all but the survey only as the leader, each on one thread. */
#pragma once

#include "server/service/mirror.h"

/*
 * Before its first bind, a leader learns what its predecessors did and stops what they still might.
 * This waits for the watch to catch up, fences every pending GPU pod and every pod that is due to
 * be evicted, and enters those that turn out bound in the ledger. Then snugd leads in that term.
 * It gives up soon after the term ends or `stopping` is set.
 */
void snug_take_over(snug_service *service, snug_watch_handle pods, snug_term term,
                    const atomic_bool *stopping);

/*
 * kube-scheduler retries a refused pod on an event that it sees, or else after five minutes. It
 * cannot see snugd catch up or a reservation expire. So this fences the pods that would now pass.
 * It also forgets the pods that have been bound, or not filtered for long.
 */
void snug_wake_pods(snug_service *service);

enum {
    SNUG_EVICTOR_TICK_MS = 50 /* the pause between ticks */
};

/* Start it as { service }. */
typedef struct snug_evictor {
    snug_service *service;
} snug_evictor;

/* Begins, advances and ends eviction attempts. Without --evict none begins, and holds run out. */
void snug_evictor_tick(snug_evictor *evictor);

/* For a follower, whose timers must not run on while the leader advances the attempts. */
void snug_evictor_reset(snug_evictor *evictor);

/*
 * kube-scheduler does not preempt again for a pod while a victim is terminating on its nominated
 * node, and does not ask snugd either. So when such a victim is stuck, this clears the nomination.
 * It does nothing before `*next_check`, which starts at 0 and which it moves on.
 */
void snug_clear_stuck_nominations(snug_service *service, int64_t *next_check);

/* Start it as { service }. */
typedef struct snug_claim_upkeep {
    snug_service *service;
    int64_t next_release, next_search;
} snug_claim_upkeep;

/*
 * Clears the allocations that failed binds leave behind, which would pin their pods and keep the
 * devices from others. It also requests evictions for the pods that lack devices: kube-scheduler
 * neither preempts for those nor asks snugd about them.
 */
void snug_claim_upkeep_tick(snug_claim_upkeep *upkeep);

/* Start it as { service }. */
typedef struct snug_allocation_check {
    snug_service *service;
    struct snug_mismatches *last;
    uint64_t changes; /* of the cluster, when those were found */
    int64_t next_at;
    bool must_repeat;
} snug_allocation_check;

/*
 * Compares the GPUs that the nodes' agents saw with what each pod was promised and demands. It
 * posts an Event for a missed demand, and corrects a wrong annotation.
 */
void snug_allocation_check_tick(snug_allocation_check *check);

void snug_allocation_check_release(snug_allocation_check *check);

/*
 * Works out the figures of an audit for /metrics. That visits every pod and fills every node, so it
 * is done after a scrape and not during one, on a snapshot. Start it as { service, stopping }.
 */
typedef struct snug_surveyor {
    snug_service *service;
    const atomic_bool *stopping;
    int64_t rests_until;
} snug_surveyor;

/* Makes a survey if a scrape has asked for one, and the last has been paid for. */
void snug_surveyor_tick(snug_surveyor *surveyor);
