/* Lists one kind of object, and follows its changes. */
#pragma once

#include "scheduler/codec/document.h"
#include "server/kube/client.h"

typedef struct snug_kube_resource {
    const char *path;                             /* /api/v1/pods */
    const char *field_selector;                   /* may be NULL */
    const ProtobufCMessageDescriptor *descriptor; /* whose field 1 is an ObjectMeta */
    bool optional;   /* where the server has no such resource, it is an empty list */
    bool urgent;     /* a watch that stalls must be noticed within seconds */
    bool is_awaited; /* it heeds snug_watch_list_again at once, as an urgent one does */
} snug_kube_resource;

typedef struct snug_watch_event {
    bool deleted;
    ProtobufCMessage *object; /* lasts until the sink returns */
} snug_watch_event;

/* Called on one thread at a time, with objects already decoded. A failure makes it list again. */
typedef struct snug_watch_sink {
    void (*list_begins)(void *context); /* before the list is asked for; may be NULL */
    snug_result (*apply)(void *context, const snug_watch_event *events, size_t count);
    /* Whatever was not applied since list_begins no longer exists. May be NULL. */
    void (*list_ends)(void *context);
    void *context;
    /* A watch has heard from the server, and has told the sink all that it heard. May be NULL. */
    void (*is_current)(void *context);
} snug_watch_sink;

/* One consistent list, a page at a time, on the caller's thread. It does not wait out an outage. */
snug_result snug_kube_list(snug_kube *kube, const snug_kube_resource *resource,
                           const snug_watch_sink *sink, snug_error *error);

/* A resource of which snug has no schema. */
typedef struct snug_document_query {
    const char *group;          /* "" is the core group */
    const char *resource;       /* in the plural: deployments */
    const char *field_selector; /* may be NULL */
} snug_document_query;

/*
 * Visits the objects of every namespace, in the first version of the group that has the resource.
 * Where none has, there is nothing to visit. An item may lack its `kind`.
 */
snug_result snug_kube_each_document(snug_kube *kube, snug_document_query query,
                                    snug_doc_visitor visit, void *context, snug_error *error);

typedef struct snug_watch snug_watch;

/* Lists and watches on a thread of its own, through any outage. Both structs are copied. */
snug_result snug_watch_start(snug_kube *kube, const snug_kube_resource *resource,
                             const snug_watch_sink *sink, snug_watch **watch, snug_error *error);

/* The resourceVersion up to which the sink has been told everything; 0 before the first list. */
int64_t snug_watch_position(const snug_watch *watch);

/* Has a watch give up its stream and list again. A list that is under way serves. */
void snug_watch_list_again(snug_watch *watch);

/* The position of a watch that has missed nothing up to this moment. It waits for the server. */
snug_result snug_kube_current_version(snug_kube *kube, const char *path, int64_t *version,
                                      snug_error *error);

/* Returns promptly, once the sink will not be called again, and frees the watch. */
void snug_watch_stop(snug_watch *watch);
