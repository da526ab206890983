/* Refuses what the API server would, among the fields that bear on scheduling. */
#pragma once

#include "scheduler/model/k8s/message.h"

/* An error's path starts below what was passed. */
snug_result snug_validate_metadata(const Snug__K8s__ObjectMeta *meta, snug_error *error);

/* `selector` may be NULL. */
snug_result snug_validate_selector(const Snug__K8s__LabelSelector *selector, snug_error *error);
