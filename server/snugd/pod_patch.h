/* The webhook's changes to a new pod, as the operations of a JSON Patch with commas between. */
#pragma once

#include "scheduler/base/text.h"
#include "scheduler/codec/document.h"
#include "scheduler/pool/hints.h"

void snug_patch_scheduler(snug_text *patch, const char *scheduler);

/* It adds only what the pod does not say yet, since the webhook may be called twice for one pod. */
void snug_patch_hints(snug_text *patch, const snug_doc *pod, const snug_hints *hints);
