/* DRA for the fake cluster. Its calls are "get-claim p", "clear p" and "allocate p". */
#pragma once

#include "tests/unit/service/fake_cluster.h"

/* A claim for GPUs, named after its pod. */
typedef struct fake_claim {
    fake_pod *pod;
    int gpus;
    char devices[8]; /* a digit for each GPU that is allocated */
    bool is_reserved, lacks_finalizer;
    int version, watched_version;
} fake_claim;

/* As add_node, but with the GPUs in a ResourceSlice. From then on snugd follows claims. */
void add_dra_node(const char *name);

/* A pod with a claim in place of its `gpus`. snugd sees both at once. */
fake_claim *add_claimant(fake_pod pod);

/* What kube-scheduler does before a bind, and after one that failed. */
void allocate(fake_claim *claim, const char *devices);
void unreserve(fake_claim *claim);

/* A running watch shows each change while a bind waits for it. A list restarts it. */
void set_claim_watch_running(bool is_running);
void catch_up_on_claims(void);

/* For the fake API server. `patch` is NULL for a GET. */
int serve_claim(const char *name, const snug_doc *patch, snug_arena *arena, const char **reply);
