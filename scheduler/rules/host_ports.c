/* Two pods cannot listen on one port of a node. The subject of a rejection is the port. */
#include "scheduler/rules/rule.h"

static snug_result prepare(snug_cycle *cycle, void **state)
{
    if (cycle->incoming->pod.port_count > 0)
        *state = cycle;
    return SNUG_OK;
}

static snug_rejection check(const void *state, const snug_node *node)
{
    const snug_pod *pod = &((const snug_cycle *)state)->incoming->pod;
    for (size_t c = 0; c < node->assignments.count; c++) {
        const snug_pod *other = node->assignments.items[c]->pod;
        for (size_t i = 0; other->port_count > 0 && i < pod->port_count; i++)
            if (snug_pod_listens_on(other, &pod->ports[i]))
                return (snug_rejection){ SNUG_HOST_PORT, .subject = &pod->ports[i],
                                         .other = other };
    }
    return SNUG_NO_REJECTION;
}

static int64_t relief(const void *state SNUG_UNUSED, snug_rejection why,
                      const snug_assignment *assignment)
{
    return snug_pod_listens_on(assignment->pod, why.subject);
}

static void describe(const snug_cycle *cycle SNUG_UNUSED, const snug_node *node SNUG_UNUSED,
                     snug_rejection why, snug_wording wording, snug_text *out)
{
    const snug_host_port *port = why.subject;
    if (wording == SNUG_WORDING_GROUPED)
        snug_text_printf(out, "node(s) had host port %d/%s taken", port->number,
                         port->protocol->text);
    else
        snug_text_printf(out, "needs host port %d/%s, which %s/%s holds", port->number,
                         port->protocol->text, why.other->namespace_name->text, why.other->name);
}

const snug_rule snug_rule_host_ports = {
    .prepare = prepare, .check = check, .relief = relief, .describe = describe
};
