/* The paged list that snug_kube_list and a watch both begin with. */
#pragma once

#include "server/kube/connection.h"
#include "server/kube/watch.h"

typedef struct snug_listing {
    snug_kube *kube;
    snug_kube_connection *connection; /* NULL for the shared connection */
    const snug_kube_resource *resource;
    const snug_watch_sink *sink;
    snug_text version; /* to watch from, after a success */
    int status;        /* of the last reply */
} snug_listing;

/* Calls list_ends only if the list was whole. */
snug_result snug_listing_run(snug_listing *listing, snug_error *error);

/* After a failure: whether it is an optional resource that snug may go without. */
bool snug_listing_is_absent(const snug_listing *listing);

/* Tells the sink that nothing exists. */
void snug_listing_empty(const snug_listing *listing);

/* The resource's path and selector, ending in '?' or '&'. */
void snug_resource_query(snug_text *out, const snug_kube_resource *resource);

/* Words a failed "list" or "watch", naming the permission after a 403. */
snug_result snug_resource_failure(const snug_kube_resource *resource, const char *verb,
                                  const snug_kube_reply *reply, snug_error *error);
