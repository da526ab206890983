#include "scheduler/score/ranking.h"
#include "server/service/extender.h"

snug_result snug_prioritize(snug_service *service, const snug_caller *caller,
                            const Snug__V1__PrioritizeRequest *request, snug_offer offer,
                            snug_arena *arena, Snug__V1__PrioritizeResponse *response,
                            snug_error *error)
{
    snug_inquiry inquiry = { service, caller, arena };
    SNUG_TRY(snug_inquiry_read(&inquiry, request->pod, request->manifest, error));
    SNUG_READ_LOCK(service, cluster);
    SNUG_TRY(snug_inquiry_prepare(&inquiry, cluster, offer, error));
    SNUG_TRY(snug_fit_narrow(inquiry.fit, &inquiry.nodes, NULL));
    uint8_t *by_id;
    SNUG_NEW(arena, by_id, inquiry.nodes.size);
    SNUG_TRY(snug_score(inquiry.fit, &inquiry.nodes, by_id));

    Snug__V1__NodeScore *scores;
    response->n_scores = inquiry.offer.count;
    SNUG_NEW(arena, scores, response->n_scores);
    SNUG_NEW(arena, response->scores, response->n_scores);
    for (size_t i = 0; i < response->n_scores; i++) {
        snug__v1__node_score__init(&scores[i]);
        scores[i].node = inquiry.offer.names[i];
        scores[i].score = inquiry.ids[i] == SNUG_NO_NODE ? 0 : by_id[inquiry.ids[i]];
        response->scores[i] = &scores[i];
    }
    return SNUG_OK;
}
