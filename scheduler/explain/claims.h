/* What explain and the list of nodes say of DRA's claims and devices. */
#pragma once

#include "scheduler/explain/state.h"

/* Puts the requests of the pod's claims before its others. */
snug_result snug_explain_claim_requests(const snug_evaluation *eval);

/* For a pod that fits nowhere: its gang is not called too large if the pod was never judged. */
void snug_explain_unjudged_gang(const snug_evaluation *eval);

/* Each as "driver/device". The grants may be NULL. */
snug_result snug_report_grants(const snug_grants *grants, snug_arena *arena, char ***devices,
                               size_t *count);

/* The node's devices by driver, and what is amiss with them. */
snug_result snug_report_devices(const snug_node *node, snug_arena *arena,
                                Snug__V1__NodeGpus *report);
