/* Cluster Autoscaler's expander. */
#pragma once

#include "grpc/expander.pb-c.h"
#include "server/service/service.h"

/* A failure leaves the autoscaler with all its options; an empty response, from 1.32, with none. */
snug_result snug_best_options(snug_service *service, const Grpcplugin__BestOptionsRequest *request,
                              const atomic_bool *cancelled, snug_arena *arena,
                              Grpcplugin__BestOptionsResponse *response, snug_error *error);
