/*
 * One record for each gang that is being scheduled, with its state machine. What must survive a
 * restart is in the members' annotations: their holds, and the commit of gang_commit.h.
 */
#pragma once

#include "server/service/gang_commit.h"
#include "server/service/gangs.h"

typedef enum snug_gang_phase {
    SNUG_PHASE_WAITING,    /* it has no plan, and holds nothing for its pending members */
    SNUG_PHASE_PREEMPTING, /* its members have holds, and their victims are being evicted */
    SNUG_PHASE_RESERVED,   /* filter steers each member to its room, and binds are parked */
    SNUG_PHASE_COMMITTING, /* the first Binding is on its way, alone */
    SNUG_PHASE_BINDING,    /* each bind goes ahead as it comes */
    SNUG_PHASE_REPLANNING, /* its plan is void; the room and the parked binds await the next */
} snug_gang_phase;

typedef enum snug_gang_event {
    SNUG_GANG_HELD_BACK, /* it is incomplete, paused, or does not fit */
    SNUG_GANG_CHOSE_VICTIMS,
    SNUG_GANG_PLANNED,
    SNUG_GANG_ARRIVED, /* every planned member's bind has, or as many as can be parked */
    SNUG_GANG_COMMITTED,
    SNUG_GANG_BOUND,
    SNUG_GANG_PLAN_FAILED,
} snug_gang_event;

/* How far a member has come under the current plan. */
typedef enum snug_member_step {
    SNUG_STEP_UNPLANNED,
    SNUG_STEP_PLANNED,
    SNUG_STEP_OBJECTED, /* the scheduler will not have its node, even when reminded */
    SNUG_STEP_ASSUMED,  /* a plugin has reserved it, and holds it in Permit */
    SNUG_STEP_ARRIVED,  /* its bind has come; this stands even if it was not kept waiting */
    SNUG_STEP_BOUND,
    SNUG_STEP_COUNT
} snug_member_step;

/* Every member that snugd places, bound ones too. */
typedef struct snug_tracked_member {
    snug_entry entry;
    struct snug_tracked_gang *gang;
    struct snug_tracked_member *prev, *next;
    snug_member_step step;     /* changed only by snug_member_move */
    snug_member_step furthest; /* under this plan; only a step beyond it is progress */
    uint32_t node;             /* planned, unless it is UNPLANNED */
    snug_member_bind *parked;  /* or NULL */
    uint64_t seen_in;          /* the gang's `updates` when it last was a member */
    uint64_t told;             /* the gang's `problems` when it was last refused */
    int64_t unwatched_until;   /* for a pod that a filter brought first; 0 once the watch has */
    bool is_bound;             /* for certain */
    bool is_asked;             /* a scheduler has asked about it */
    bool is_refused;           /* so the scheduler will not ask again unless it is woken */
    bool must_wake;
    bool is_absent;     /* the last plan timed out without it, and it has not asked since */
    bool has_objected;  /* to one of the gang's `excluded` nodes */
    bool needs_sibling; /* by pod affinity */
    bool is_dismissed;  /* a plugin holds it in Permit under a plan that has failed */
    char key[];
} snug_tracked_member;

/* Room for a member that does not exist: a nominee in the ledger, which expires by itself. */
typedef struct snug_kept_room {
    struct snug_kept_room *next;
    char key[];
} snug_kept_room;

/* Times are in monotonic milliseconds. Sets of nodes are on the heap, and may be empty. */
typedef struct snug_tracked_gang {
    snug_entry entry;
    snug_gang_phase phase; /* changed only by snug_gang_apply */
    snug_tracked_member *members;
    size_t steps[SNUG_STEP_COUNT]; /* how many members are at each */
    uint64_t updates;

    /* As the cluster last showed it. */
    char *name;
    snug_gang_status status;
    uint32_t size;
    int32_t priority;
    int64_t created; /* in Unix seconds */
    size_t pending;  /* members without a node, surplus ones too */
    bool has_holds;  /* some of those have */

    /* Why it waits. */
    char *problem;
    uint64_t problems; /* how often that has changed */
    uint64_t retold;   /* its value when no member's refusal was out of date */
    int64_t problem_since, retold_at;

    /* When to plan. */
    bool is_asked;      /* by a scheduler; until then it may be another's */
    bool is_due;        /* at once, since a scheduler waits for the answer */
    bool is_awaited;    /* no filter has yet waited for that in vain */
    uint64_t judged_at; /* else when the cluster's `changes` differ from this */
    int64_t judge_by;   /* or at this time */
    unsigned conflicts; /* searches in a row whose result the live cluster refused */
    int64_t paused_until;
    unsigned pauses; /* each is twice as long as the last */

    /* What the scheduler has said of nodes. */
    snug_bitset offered; /* it would use these, if need be after a preemption */
    bool is_offered_all;
    snug_bitset excluded;
    int64_t excluded_until;

    /* The plan. */
    snug_bitset nodes; /* of the last plan or preemption, which are tried first if it must go on */
    int64_t progress_at;
    bool is_reminded;              /* the members that lag have been woken since then */
    bool commits_early;            /* those that lag cannot come before the others are bound */
    bool is_start;                 /* no member but a leader had been placed */
    bool is_first_plan;            /* nor a leader */
    bool is_spread;                /* over more domains than an empty cluster would need */
    const snug_member_bind *first; /* while COMMITTING */
    bool has_wakes;
    int64_t wake_after;

    /* From the first Binding until the gang has been whole. */
    struct snug_open_commit {
        bool is_open;
        char id[SNUG_COMMIT_ID_SIZE];
        size_t unbound;
        int64_t roll_back_at;
    } commit;
    int64_t partial_since; /* 0 unless some members that it needs are bound, and others not */

    unsigned preemption_steps; /* in this attempt */
    int64_t evict_after;       /* after a write that failed */
    int64_t preempt_after;     /* after an attempt that was given up */
    snug_kept_room *kept;
    char key[];
} snug_tracked_gang;

typedef struct snug_tracked_gangs {
    /* Held for a whole tick. Only its holder removes a gang, so it may keep pointers to them. */
    pthread_mutex_t upkeep_lock;
    snug_snapshots snapshots; /* its own, so that no plan waits for a person's question */
    uint64_t followed; /* the sum of the cluster's `changes` and `now` when all were followed */
    int64_t follow_after, rejudge_after; /* in nanoseconds */
    int64_t steer_after;

    snug_bitset left_to_gangs; /* a tick changes it under the cluster's lock */

    pthread_mutex_t lock; /* guards the rest; take the cluster's first, if at all */
    pthread_cond_t has_work, decided;
    bool is_signalled, has_thread, is_stopped;
    snug_table by_key, members;
    size_t parked, wakes_in_flight;
    const struct snug_gang_eviction *eviction; /* the one that is under way, or NULL */
} snug_tracked_gangs;

/* Declares `name` and holds its lock, which the functions below need, to the end of the scope. */
#define SNUG_GANGS_LOCK(service, name) \
    SNUG_SCOPED(snug_gangs_unlock)     \
    SNUG_UNUSED snug_tracked_gangs *const name = snug_gangs_lock(service)

snug_tracked_gangs *snug_gangs_lock(snug_service *service);
void snug_gangs_unlock(snug_tracked_gangs *const *gangs);

/* Ends the pause between ticks. */
void snug_gangs_signal(snug_tracked_gangs *gangs);

/* These give NULL when there is none. */
snug_tracked_gang *snug_find_gang(const snug_tracked_gangs *gangs, const char *key);
snug_tracked_member *snug_find_member(const snug_tracked_gangs *gangs, const char *key);

/* Finds or adds the gang, takes over what the cluster shows of it, and adds its new members. */
snug_result snug_track_gang(snug_tracked_gangs *gangs, const snug_gang *model,
                            snug_tracked_gang **gang);

/* Finds the pod's record, and works out its gang only if it is new. NULL for a lone pod. */
snug_result snug_meet_member(snug_tracked_gangs *gangs, const snug_view *view, snug_scope *scope,
                             const snug_pod *pod, const Snug__K8s__Pod *message,
                             snug_tracked_member **member);

/* What the cluster shows of a tracked gang. Its key is NULL if no member is left there. */
snug_result snug_model_of(const snug_tracked_gang *gang, const snug_view *view, snug_scope *scope,
                          snug_gang *model);

/* These give up what the ledger has for them. */
void snug_drop_member(snug_tracked_gangs *gangs, snug_cluster *cluster,
                      snug_tracked_member *member);
void snug_drop_gang(snug_tracked_gangs *gangs, snug_cluster *cluster, snug_tracked_gang *gang);
void snug_release_members(snug_cluster *cluster, snug_tracked_gang *gang);

/* False, and no change, if the event cannot happen in the gang's phase. */
bool snug_gang_apply(snug_tracked_gangs *gangs, snug_tracked_gang *gang, snug_gang_event event);

static inline bool snug_gang_has_plan(const snug_tracked_gang *gang)
{
    return gang->phase >= SNUG_PHASE_RESERVED && gang->phase <= SNUG_PHASE_BINDING;
}

/* Voids the plan, if there is one, and has the gang planned again. */
void snug_fail_plan(snug_service *service, snug_tracked_gang *gang, snug_counter cause);

/* Keeps a gang from being planned for this long, and for twice as long each further time. */
void snug_pause_gang(snug_tracked_gang *gang, int64_t ms);

void snug_member_move(snug_tracked_member *member, snug_member_step step);

/* For a bind that succeeded and for the watch's report, in whichever order they come. */
void snug_member_is_bound(snug_service *service, snug_tracked_member *member);

void snug_resume_bind(snug_tracked_gangs *gangs, snug_tracked_member *member);

/* Without memory, the old one stays. */
void snug_set_problem(snug_tracked_gang *gang, const char *problem);

const char *snug_why_unplanned(const snug_tracked_gang *gang);

/* Keeps the gang's next plans off a node that would not take this member. */
snug_result snug_exclude_node(snug_tracked_member *member, size_t node);

/* `unbound` is how many of the plan's members are. */
snug_result snug_open_commit(snug_service *service, snug_tracked_gang *gang, const char *plan,
                             size_t unbound);
void snug_close_commit(snug_tracked_gang *gang);

/* Sets of nodes on the heap. Start one as { 0 }. */
snug_result snug_node_set_add(snug_bitset *set, size_t id);
void snug_node_set_clear(snug_bitset *set);

/* The steps of a tick. Hold no lock but `upkeep_lock`. */

/* gang_members.c: it may drop the gang. */
snug_result snug_follow_gang(snug_service *service, snug_tracked_gang *gang);

/* gang_deadlines.c: it also sets the gauges, which a follower leaves at zero. */
void snug_keep_gang_deadlines(snug_service *service, bool leads);

/* gang_waker.c */
void snug_wake_members(snug_service *service);

/* gang_planner.c: holds a gang back, reserves its room, or preempts for it. */
snug_result snug_decide_gang(snug_service *service, snug_tracked_gang *gang, uint64_t changes,
                             const atomic_bool *stopping, snug_error *error);

/* gang_room.c */

snug_result snug_keep_room(snug_cluster *cluster, snug_tracked_gang *gang,
                           const Snug__K8s__Pod *stand_in, const char *node, unsigned seconds);

/* Frees the room of all supposed members. */
void snug_free_supposed_room(snug_cluster *cluster, snug_tracked_gang *gang);

/* Frees the room of one lost member on that node, if there is any. */
void snug_free_lost_room(snug_cluster *cluster, snug_tracked_gang *gang, uint32_t node);

/* Leaves room for at most so many members, and forgets what has expired. */
void snug_trim_kept_room(snug_cluster *cluster, snug_tracked_gang *gang, size_t most);
