#include "server/transport/http_request.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "server/transport/port.h"

/* What a callback tells the parser. */
enum {
    GO_ON = 0,
    GIVE_UP = -1
};

static int refuse(snug_http_request *request, enum http_status status, const snug_error *error)
{
    request->refusal = status;
    snprintf(request->cause, sizeof request->cause, "%.*s", (int)sizeof request->cause - 1,
             error->message);
    return GIVE_UP;
}

static int refuse_size(snug_http_request *request)
{
    snug_error error;
    snug_error_set(&error, "the request's body is over the limit of %d MiB",
                   SNUG_LARGEST_REQUEST / SNUG_MIB);
    return refuse(request, HTTP_STATUS_PAYLOAD_TOO_LARGE, &error);
}

static int refuse_memory(snug_http_request *request)
{
    snug_error error;
    const bool for_good = snug_account_explain(request->account, &error) == SNUG_ERR_LIMIT;
    return refuse(request,
                  for_good ? HTTP_STATUS_PAYLOAD_TOO_LARGE : HTTP_STATUS_SERVICE_UNAVAILABLE,
                  &error);
}

static int on_target(http_parser *parser, const char *bytes, size_t length)
{
    snug_http_request *request = parser->data;
    snug_text_append(&request->target, bytes, length);
    return request->target.failed ? refuse_memory(request) : GO_ON;
}

static void add_to_header(snug_http_request *request, const char *bytes, size_t length)
{
    const size_t room = sizeof request->header.text - 1 - request->header.length;
    memcpy(request->header.text + request->header.length, bytes, length < room ? length : room);
    request->header.length += length < room ? length : room;
}

static bool header_is(snug_http_request *request, const char *text)
{
    request->header.text[request->header.length] = '\0';
    return strcasecmp(request->header.text, text) == 0;
}

static void end_header(snug_http_request *request)
{
    if (!request->has_head && header_is(request, "expect:100-continue"))
        request->awaits_leave = request->parser.http_minor > 0;
    request->header.length = 0;
    request->header.in_value = false;
}

static int on_name(http_parser *parser, const char *bytes, size_t length)
{
    snug_http_request *request = parser->data;
    if (request->header.in_value)
        end_header(request);
    add_to_header(request, bytes, length);
    return GO_ON;
}

static int on_value(http_parser *parser, const char *bytes, size_t length)
{
    snug_http_request *request = parser->data;
    if (!request->header.in_value) {
        add_to_header(request, ":", 1);
        request->header.is_authorization = !request->has_head &&
                                           request->authorization.length == 0 &&
                                           header_is(request, "authorization:");
    }
    request->header.in_value = true;
    add_to_header(request, bytes, length);
    if (request->header.is_authorization)
        snug_text_append(&request->authorization, bytes, length);
    return request->authorization.failed ? refuse_memory(request) : GO_ON;
}

static int on_head(http_parser *parser)
{
    snug_http_request *request = parser->data;
    end_header(request);
    request->has_head = true;
    parser->upgrade = false; /* an offer of HTTP/2 is passed over */
    if ((parser->flags & F_CONTENTLENGTH) == 0)
        return GO_ON;
    if (parser->content_length > SNUG_LARGEST_REQUEST)
        return refuse_size(request);
    request->declared = parser->content_length;
    return snug_account_could_draw(request->account, request->declared) ? GO_ON
                                                                        : refuse_memory(request);
}

/* Room follows what has come and not what was declared, so that a promise costs nothing. */
static bool make_room(snug_http_request *request, size_t needed)
{
    const size_t most = request->declared > 0 ? request->declared : SNUG_LARGEST_REQUEST;
    const size_t capacity = 2 * needed < most ? 2 * needed : most;
    if (!snug_account_draw(request->account, capacity - request->capacity))
        return false;
    char *body = realloc(request->body, capacity);
    if (body == NULL)
        return false;
    request->body = body;
    request->capacity = capacity;
    return true;
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
    snug_http_request *request = parser->data;
    const size_t needed = request->length + length;
    if (needed > SNUG_LARGEST_REQUEST)
        return refuse_size(request);
    if (needed > request->capacity && !make_room(request, needed))
        return refuse_memory(request);
    memcpy(request->body + request->length, bytes, length);
    request->length = needed;
    return GO_ON;
}

static int on_end(http_parser *parser)
{
    snug_http_request *request = parser->data;
    request->is_complete = true;
    request->keeps_alive = http_should_keep_alive(parser);
    http_parser_pause(parser, true);
    return GO_ON;
}

static const http_parser_settings callbacks = {
    .on_url = on_target,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_head,
    .on_body = on_body,
    .on_message_complete = on_end,
};

static void limit_headers(void)
{
    http_parser_set_max_header_size(SNUG_LARGEST_HEADERS);
}

void snug_http_request_begin(snug_http_request *request, snug_account *account)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, limit_headers);
    *request = (snug_http_request){ .account = account };
    http_parser_init(&request->parser, HTTP_REQUEST);
    request->parser.data = request;
}

static void refuse_syntax(snug_http_request *request, enum http_errno fault, snug_bytes bytes)
{
    const bool overflows = fault == HPE_HEADER_OVERFLOW;
    snug_error error;
    if (overflows)
        snug_error_set(&error, "the request's headers are over the limit of %d KiB",
                       SNUG_LARGEST_HEADERS / 1024);
    else if (fault == HPE_INVALID_METHOD && bytes.data[0] == '\x16')
        snug_error_set(&error, "the client speaks TLS, but snugd has no --tls-cert");
    else
        snug_error_set(&error, "this is not HTTP/1.1: %s", http_errno_description(fault));
    refuse(request,
           overflows ? HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE : HTTP_STATUS_BAD_REQUEST,
           &error);
}

size_t snug_http_request_feed(snug_http_request *request, snug_bytes bytes)
{
    const size_t taken =
        http_parser_execute(&request->parser, &callbacks, bytes.data, bytes.length);
    const enum http_errno fault = HTTP_PARSER_ERRNO(&request->parser);
    if (fault != HPE_OK && !request->is_complete && request->refusal == 0)
        refuse_syntax(request, fault, bytes);
    return taken;
}

const char *snug_http_request_path(snug_http_request *request)
{
    struct http_parser_url url;
    http_parser_url_init(&url);
    if (http_parser_parse_url(request->target.data, request->target.length, false, &url) != 0 ||
        url.field_data[UF_PATH].len == 0)
        return "/";
    char *path = request->target.data + url.field_data[UF_PATH].off;
    path[url.field_data[UF_PATH].len] = '\0';
    return path;
}

void snug_http_request_release(snug_http_request *request)
{
    snug_text_release(&request->target);
    snug_text_release(&request->authorization);
    free(request->body);
    request->body = NULL;
}
