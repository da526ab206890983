#include "server/agent/surveyor.h"

#include "server/agent/agent.h"
#include "server/agent/discovery.h"
#include "server/system/clock.h"

enum {
    WAITING_INTERVAL = 5, /* seconds, while the driver may still be installing */
    LEAST_PATIENCE = 10,  /* seconds, with a reading that has not ended */
};

static bool is_same(const snug_inventory *a, const snug_inventory *b)
{
    return snug_equal(a->printout, b->printout) && a->failed == b->failed && a->mig == b->mig &&
           memcmp(&a->scores, &b->scores, sizeof a->scores) == 0 &&
           memcmp(a->devices, b->devices, sizeof a->devices) == 0;
}

static void adopt(snug_agent *agent, const snug_inventory *found)
{
    pthread_mutex_lock(&agent->lock);
    const bool is_news = found->topology.count != 0 && !is_same(found, &agent->inventory);
    if (is_news)
        agent->inventory = *found;
    pthread_mutex_unlock(&agent->lock);
    if (!is_news)
        return;
    agent->inventory_edition++;
    agent->changes++;
    SNUG_SCOPED(snug_text_release) snug_text failed = { 0 };
    snug_gpu_mask_format(&failed, found->failed);
    SNUG_LOG(INFO, "found GPUs", { "count", .number = found->topology.count },
             { "source", found->source }, { "failed", snug_text_bytes(&failed).data });
}

void snug_survey(void *argument)
{
    snug_agent *agent = argument;
    SNUG_SCOPED(snug_discovery_release) snug_discovery discovery = { agent->config, agent->stop };
    snug_trouble file = { "reading --topology" };
    unsigned interval;
    do {
        snug_inventory found;
        snug_error error = { 0 };
        agent->reading_since = snug_monotonic_ms();
        const snug_result result = snug_discover(&discovery, &found, &error);
        agent->reading_since = 0;
        snug_trouble_note(&file, result, &error);
        if (discovery.silences == 1)
            SNUG_LOG(WARNING, "waiting for a GPU driver",
                     { "tried", snug_text_bytes(&discovery.attempts).data });
        if (result == SNUG_OK)
            adopt(agent, &found);
        interval = agent->config->interval;
        if (discovery.driver.topology.count == 0 && interval > WAITING_INTERVAL)
            interval = WAITING_INTERVAL;
    } while (snug_agent_pause(agent, 1000 * (int64_t)interval));
}

void snug_survey_check(snug_agent *agent)
{
    const int64_t three_turns = 3 * (int64_t)agent->config->interval;
    const int64_t patience = three_turns > LEAST_PATIENCE ? three_turns : LEAST_PATIENCE;
    pthread_mutex_lock(&agent->lock);
    const int64_t since = agent->reading_since;
    const snug_gpu_mask all = snug_gpu_first(agent->inventory.topology.count);
    const bool gives_up = since != 0 && snug_monotonic_ms() - since > 1000 * patience &&
                          agent->inventory.failed != all;
    if (gives_up)
        agent->inventory.failed = all;
    pthread_mutex_unlock(&agent->lock);
    if (!gives_up)
        return;
    agent->inventory_edition++;
    agent->changes++;
    SNUG_LOG(WARNING, "the driver does not answer, so every GPU counts as failed", { 0 });
}
