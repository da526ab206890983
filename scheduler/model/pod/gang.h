/* Pods that belong to one job, which dies with any of them. */
#pragma once

#include "scheduler/base/symbol.h"
#include "scheduler/model/k8s/message.h"

/* The gang's name, such as "JobSet ml/train", by the marks its controller leaves; or NULL. */
snug_result snug_gang_compile(snug_scope *scope, const Snug__K8s__ObjectMeta *meta,
                              snug_symbol *gang);
