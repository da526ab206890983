/*
 * A snug_service beside a fake API server and a fake clock. Time passes, and the watch brings news,
 * only when the test says so. Criterion forks for each test, so there is one of each.
 */
#pragma once

#include <criterion/criterion.h>

#include "server/service/extender.h"
#include "server/service/upkeep.h"

/* Set the members that matter, and pass it to add_pod. Its name is also its UID. */
typedef struct fake_pod {
    const char *name;
    int gpus, priority;
    bool needs_nvlink;
    const char *node, *annotated_gpus, *hold, *nominated;  /* each may be NULL */
    int64_t deleted_at;                                    /* in Unix seconds; 0 if it is not */
    const char *gang, *gang_size, *within, *plan, *commit; /* annotations; each may be NULL */
    bool has_succeeded; /* which the watch reports as its deletion */
    bool is_gone, is_unschedulable;
    bool has_claim;                      /* see fake_claims.h */
    const char *owner;                   /* a ReplicaSet; may be NULL */
    const char *movable, *moves, *moved; /* annotations; each may be NULL */
    int64_t created;                     /* in Unix seconds; under --defrag, add_pod sets it */
    struct {
        const char *status, *message;
        int64_t since;
    } moving; /* the condition, if it has a status */
    int version, watched_version;
} fake_pod;

extern snug_service service;

/* For TestSuite. The service has --evict and --shortlist 1, and leads without replicas. */
void start_fake_cluster(void);
void stop_fake_cluster(void);

/* Four GPUs. NVLink joins 0 with 1, and 2 with 3. Its label "rack" is its first letter. snugd sees
 * it at once. */
void add_node(const char *name);

/* These change the API server only. */
fake_pod *add_pod(fake_pod pod);
fake_pod *add_holder(const char *name, const char *node, const char *gpu, int priority);
void touch(fake_pod *pod);
int next_version(void);
void remove_pod(fake_pod *pod);

/* The watch brings every change so far. */
void catch_up(void);

/* Whether pass_time() catches up on every tick, as it does at first. */
void set_watch_running(bool is_running);

/* Runs a leader's loops for this long, in ticks of 50 ms. */
void pass_time(int64_t ms);

/* Only moves the clock, as for a process that is frozen. */
void freeze_for(int64_t ms);

/* Called at each snug_sleep_ms, after the clock has moved. May be NULL. */
void on_sleep(void (*hook)(void));

/*
 * A call to the API server is named by a verb and its pod: "get p", "bind p", "fence p", "hold p",
 * "unhold p", "try-evict p", "evict p", "unnominate p", "record p" and "mark p". The others are
 * "list", "get lease" and "put lease".
 */
enum {
    NO_REPLY = 0,
    ALWAYS = -1
};

/* Replaces any earlier fault of that call. 0 times ends it. */
void refuse(const char *call, int status, int times);

/* The call takes effect once, but no reply comes. */
void lose_reply(const char *call);

/* Runs once, just before the server handles that call. */
void before(const char *call, void (*hook)(void));

/* The calls since this was last asked, joined by ", ". It waits for the workers first. */
const char *take_calls(void);

/* The same for Events, each as "Reason pod". */
const char *take_events(void);

#define EXPECT_TEXT(got, want)                                                    \
    do {                                                                          \
        const char *got_ = (got);                                                 \
        cr_assert(snug_equal(got_, want), "got \"%s\", want \"%s\"", got_, want); \
    } while (0)

/* kube-scheduler's verbs, for one node. */
bool passes(const fake_pod *pod, const char *node);

/* The first node that passes, of those between the spaces, or else the words of the first refusal.
 */
const char *filter_among(const fake_pod *pod, const char *nodes);

/* The plugin's: "go", "wait", or else the error. */
const char *reserve(const fake_pod *pod, const char *node);

/* The GPUs, such as "0,1", or else the error. */
const char *bind_pod(const fake_pod *pod, const char *node);

/* The two halves of that. A hook may call the first. */
void start_bind(const fake_pod *pod, const char *node, const char **result);
void finish_work(void);

/* The victims' names, each followed by a space. */
const char *preempt(const fake_pod *pod, const char *node);

/* Those that no pod holds, has reserved or is being bound to, on all nodes. */
int free_gpus(void);

/* Makes the service one of several replicas, with a Lease of 8 seconds that it has just taken. */
void become_replica(void);

/* Another replica writes this holder into the Lease. "" releases it. */
void set_lease_holder(const char *holder);

/* One read or renewal of the Lease. */
void poll_lease(void);

/* The mover forgets its attempt, and the ledger its stand-ins, as after a restart. */
void restart_mover(void);

/* Takes over in the term that the service holds. A list always catches the watch up. */
void take_over(void);
int relists(void);
