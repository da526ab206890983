/*
 * kube-scheduler may see a preemption's victims leave before snugd does. snugd then refuses the
 * node, kube-scheduler finds nobody left to evict and drops the nomination, and the next pod takes
 * the freed GPUs. Events come in order, so snugd has caught up by the time it sees the drop.
 */
#pragma once

#include "server/service/service.h"

/*
 * Under the write lock, before this report of a pod is applied. If it drops a nomination for a
 * node where the pod now fits, reserves the pod's room there until its next attempt.
 */
snug_result snug_keep_room_of_lost_nomination(snug_cluster *cluster, const Snug__K8s__Pod *report);
