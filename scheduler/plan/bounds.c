#include "scheduler/plan/bounds.h"

#include "scheduler/pool/draft.h"

snug_anchor snug_anchor_at_host(const snug_attempt *attempt, snug_anchor rule, size_t host)
{
    const snug_host *at = &attempt->hosts[host];
    return (snug_anchor){ rule.label, rule.network, snug_attempt_node(attempt, host)->machine,
                          at->offer, at->arrival && at->arrival->state != SNUG_NODE_STARTING };
}

snug_anchor snug_anchor_at_offer(snug_anchor rule, const snug_plan_offer *offer)
{
    return (snug_anchor){ rule.label, rule.network, offer->node.machine, offer };
}

static snug_symbol value_of(const snug_anchor *anchor, snug_symbol label)
{
    /* A planned host has a name of its own, and its offer only a stand-in. */
    const bool is_named = anchor->offer != NULL && anchor->machine != anchor->offer->node.machine &&
                          snug_equal(label->text, SNUG_LABEL_HOSTNAME);
    if (anchor->offer != NULL && !is_named && !snug_launch_settles(anchor->offer->launch, label))
        return NULL;
    return anchor->machine ? snug_labels_get(anchor->machine->labels, label) : NULL;
}

bool snug_anchor_has_domain(const snug_anchor *anchor)
{
    return value_of(anchor, anchor->label) != NULL;
}

/* A node that is not up yet lacks the network's labels, so of the wider ones only its zone tells.
 */
bool snug_anchor_covers(const snug_problem *problem, const snug_anchor *anchor,
                        const snug_anchor *other)
{
    snug_symbol value = value_of(anchor, anchor->label);
    if (value == NULL || value != value_of(other, anchor->label))
        return false;
    const snug_network *network = anchor->network;
    const int own = snug_network_level(network, anchor->label->text);
    const bool both_run = anchor->is_running && other->is_running;
    for (int level = 0; level < own; level++) {
        snug_symbol wider = network->levels[level];
        if ((both_run || wider == problem->zone_key) &&
            value_of(anchor, wider) != value_of(other, wider))
            return false;
    }
    return true;
}

static bool admits(const snug_problem *problem, const snug_bounds *bounds, snug_anchor node)
{
    return (bounds->gang.label == NULL || snug_anchor_covers(problem, &bounds->gang, &node)) &&
           (bounds->segment.label == NULL || snug_anchor_covers(problem, &bounds->segment, &node));
}

bool snug_bounds_admit_host(const snug_attempt *attempt, const snug_bounds *bounds, size_t host)
{
    if (bounds == NULL)
        return true;
    const snug_plan_offer *offer = attempt->hosts[host].offer;
    if (offer != NULL && bounds->has_zone && offer->zone != bounds->zone)
        return false;
    return admits(attempt->problem, bounds, snug_anchor_at_host(attempt, (snug_anchor){ 0 }, host));
}

bool snug_bounds_admit_offer(const snug_problem *problem, const snug_bounds *bounds,
                             const snug_plan_offer *offer)
{
    return bounds == NULL ||
           ((!bounds->has_zone || offer->zone == bounds->zone) &&
            admits(problem, bounds, snug_anchor_at_offer((snug_anchor){ 0 }, offer)));
}
