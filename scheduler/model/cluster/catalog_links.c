#include "scheduler/model/cluster/catalog_links.h"

#include <strings.h>

#include "scheduler/model/cluster/node_table.h"
#include "snug/v1/provisioning.pb-c.h"

/* A word stands for the printout of a machine with that link between every two GPUs. */
snug_result snug_links_printout(snug_scope *scope, const char *links, unsigned gpus,
                                snug_symbol *printout)
{
    if (snug_links_are_printout(links))
        return snug_intern(scope, links, printout);
    if (snug_is_empty(links) || gpus < 2)
        return SNUG_OK;
    const char *link = snug_equal(links, "nvlink") ? "\tNV1" : "\tSYS";
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    for (unsigned gpu = 0; gpu < gpus; gpu++)
        snug_text_printf(&text, "\tGPU%u", gpu);
    for (unsigned gpu = 0; gpu < gpus; gpu++) {
        snug_text_printf(&text, "\nGPU%u", gpu);
        for (unsigned peer = 0; peer < gpus; peer++)
            snug_text_puts(&text, peer == gpu ? "\t X " : link);
    }
    snug_text_puts(&text, "\n");
    SNUG_TRY(snug_text_result(&text));
    return snug_intern(scope, text.data, printout);
}

struct stated {
    const char *links;
    unsigned gpus; /* 0 where a Catalog only overrides a built-in type */
};

/* What a later Catalog sets overrides an earlier one's. */
static struct stated stated_for(const snug_cluster *cluster, const snug_machine *machine)
{
    struct stated stated = { "" };
    for (size_t i = 0; i < cluster->definitions.count && machine->printout == NULL; i++) {
        const Snug__V1__Catalog *file = (const void *)cluster->definitions.items[i];
        if (file->base.descriptor != &snug__v1__catalog__descriptor)
            continue;
        const char *name = snug_machine_type(machine);
        for (size_t t = 0; t < file->n_instance_types; t++) {
            const Snug__V1__InstanceType *type = file->instance_types[t];
            if (strcasecmp(type->name, name) != 0)
                continue;
            stated.links = snug_is_empty(type->links) ? stated.links : type->links;
            stated.gpus = type->has_gpus ? type->gpus : stated.gpus;
        }
    }
    return stated;
}

bool snug_catalog_has_links_for(const snug_cluster *cluster, const snug_machine *machine)
{
    return !snug_is_empty(stated_for(cluster, machine).links);
}

snug_result snug_catalog_give_links(const snug_cluster *cluster, snug_scope *scope,
                                    snug_machine *machine)
{
    const struct stated stated = stated_for(cluster, machine);
    if (snug_is_empty(stated.links) || machine->gpus.source == SNUG_SOURCE_SLICED)
        return SNUG_OK;
    const unsigned installed = snug_gpu_count(machine->gpus.all);
    SNUG_TRY(snug_links_printout(scope, stated.links, stated.gpus ? stated.gpus : installed,
                                 &machine->printout));
    if (machine->printout == NULL || installed == 0)
        return SNUG_OK;
    machine->gpus.topology = NULL;
    machine->gpus.source = SNUG_SOURCE_NONE;
    SNUG_TRY(snug_machine_find_links(scope, machine, installed, &machine->gpus));
    /* Like a profile, a word says nothing of NUMA nodes or PCIe switches. */
    if (machine->gpus.topology != NULL && !snug_links_are_printout(stated.links))
        machine->gpus.source = SNUG_SOURCE_PROFILE;
    return SNUG_OK;
}

snug_result snug_catalog_update_nodes(snug_cluster *cluster)
{
    for (size_t id = 0; id < cluster->node_count; id++)
        if (cluster->nodes[id] != NULL && cluster->nodes[id]->machine != NULL)
            SNUG_TRY(snug_node_table_update_devices(cluster, cluster->nodes[id]));
    return SNUG_OK;
}
