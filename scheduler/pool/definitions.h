/* The pools and catalogs that a cluster's files and custom resources define. */
#pragma once

#include "scheduler/codec/document.h"
#include "scheduler/pool/draft.h"

/* Keeps the document in the cluster if it is such a definition, and says whether it was. */
snug_result snug_definitions_load(snug_cluster *cluster, const snug_doc *doc, bool *taken,
                                  snug_error *error);

/* Drafts every pool: the API server's, then the files'. One that makes no sense is a warning. */
snug_result snug_definitions_draft(snug_pool_reader *reader);
