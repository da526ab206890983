/* Gathers one HTTP request from bytes as they come, within the limits. */
#pragma once

#include <http_parser.h>

#include "scheduler/base/text.h"
#include "server/transport/call_memory.h"

typedef struct snug_http_request {
    http_parser parser;
    snug_account *account; /* pays for the body */
    snug_text target;
    snug_text authorization; /* the value of the first such header */
    char *body;
    size_t length, capacity;
    size_t declared; /* by Content-Length; 0 without one */
    struct {
        char text[24]; /* the start of "name:value", to know the headers that matter */
        size_t length;
        bool in_value, is_authorization;
    } header;
    bool has_head, is_complete, keeps_alive;
    bool awaits_leave; /* to send its body: Expect: 100-continue */
    /* Not 0 once the request cannot be read; no other can then follow on the connection. */
    enum http_status refusal;
    char cause[160];
} snug_http_request;

void snug_http_request_begin(snug_http_request *request, snug_account *account);

/* Takes bytes up to the end of the request, or up to its refusal, and says how many. */
size_t snug_http_request_feed(snug_http_request *request, snug_bytes bytes);

/* Of a complete request, without the query. */
const char *snug_http_request_path(snug_http_request *request);

/* The account is left for its owner to settle. */
void snug_http_request_release(snug_http_request *request);
