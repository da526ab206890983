#include "server/service/expander.h"
#include "server/snugd/handlers.h"

snug_result snug_api_best_options(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Grpcplugin__BestOptionsRequest *request;
    SNUG_TRY(snug_endpoint_read(endpoint, call, &grpcplugin__best_options_request__descriptor,
                                &request, error));
    Grpcplugin__BestOptionsResponse response = GRPCPLUGIN__BEST_OPTIONS_RESPONSE__INIT;
    SNUG_TRY(snug_best_options(endpoint->service, request, &call->cancelled, &call->arena,
                               &response, error));
    return snug_endpoint_reply(endpoint, call, &response.base);
}
