#include "server/agent/inventory.h"

#include <stdio.h>

#include "scheduler/gpu/lines.h"

#define UUID_OPENS " (UUID: "

void snug_inventory_clear(snug_inventory *inventory, const char *source)
{
    memset(inventory, 0, sizeof *inventory);
    inventory->source = source;
    for (unsigned gpu = 0; gpu < SNUG_MAX_GPUS; gpu++)
        inventory->devices[gpu].numa_node = inventory->devices[gpu].minor = -1;
}

snug_result snug_inventory_take_printout(snug_inventory *inventory, snug_bytes printout,
                                         snug_error *error)
{
    if (printout.length >= sizeof inventory->printout)
        return SNUG_FAIL(error, SNUG_ERR_LIMIT, "the printout is longer than %zu KiB",
                         sizeof inventory->printout / 1024);
    memset(inventory->printout, 0, sizeof inventory->printout);
    memcpy(inventory->printout, printout.data, printout.length);
    return snug_topology_parse(snug_bytes_of(inventory->printout), &inventory->topology, error);
}

/* "GPU 0: NVIDIA A100 (UUID: GPU-5d5b...)", and below it "MIG 1g.5gb Device 0: (UUID: MIG-...)". */
static void take_line(snug_inventory *inventory, snug_lines line, snug_gpu_mask *above)
{
    const snug_bytes first = snug_lines_word(&line);
    const int gpu = snug_word_number(snug_lines_word(&line), "", ":");
    const char *name = line.line.data, *end = name + line.line.length;
    const char *opening = memmem(name, line.line.length, UUID_OPENS, strlen(UUID_OPENS));
    const char *closing = opening ? memchr(opening, ')', (size_t)(end - opening)) : NULL;
    if (closing == NULL)
        return;
    inventory->mig |= snug_word_is(first, "MIG") ? *above : 0;
    if (!snug_word_is(first, "GPU") || gpu < 0 || gpu >= (int)inventory->topology.count)
        return;
    *above = snug_gpu_bit((unsigned)gpu);
    snug_device *device = &inventory->devices[gpu];
    const char *uuid = opening + strlen(UUID_OPENS);
    name += name < opening && *name == ' ';
    snprintf(device->name, sizeof device->name, "%.*s", (int)(opening - name), name);
    snprintf(device->uuid, sizeof device->uuid, "%.*s", (int)(closing - uuid), uuid);
}

void snug_inventory_take_listing(snug_inventory *inventory, const char *listing)
{
    snug_gpu_mask above = 0;
    for (snug_lines lines = { .rest = snug_bytes_of(listing) }; snug_lines_next(&lines);)
        take_line(inventory, lines, &above);
}

void snug_inventory_format(snug_text *out, const snug_inventory *inventory)
{
    snug_text_puts(out, inventory->printout);
    snug_text_puts(out, snug_ends_with(inventory->printout, "\n") ? "\n" : "\n\n");
    const bool is_listed = strstr(inventory->printout, UUID_OPENS) != NULL;
    SNUG_EACH_GPU (gpu, is_listed ? 0 : snug_inventory_identified(inventory))
        snug_text_printf(out, "GPU %u: %s" UUID_OPENS "%s)\n", gpu, inventory->devices[gpu].name,
                         inventory->devices[gpu].uuid);
    snug_text_printf(out, "Read from %s.", inventory->source);
    if (inventory->mig != 0)
        snug_text_puts(out, " MIG is on.");
    if (inventory->failed != 0) {
        snug_text_puts(out, " Failed: ");
        snug_gpu_mask_format(out, inventory->failed);
    }
    snug_text_puts(out, "\n");
}

snug_gpu_mask snug_inventory_identified(const snug_inventory *inventory)
{
    snug_gpu_mask identified = 0;
    for (unsigned gpu = 0; gpu < inventory->topology.count; gpu++)
        identified |= snug_is_empty(inventory->devices[gpu].uuid) ? 0 : snug_gpu_bit(gpu);
    return identified;
}

static snug_gpu_mask find(const snug_inventory *inventory, const char *uuid)
{
    for (unsigned gpu = 0; gpu < inventory->topology.count && !snug_is_empty(uuid); gpu++)
        if (snug_equal(inventory->devices[gpu].uuid, uuid))
            return snug_gpu_bit(gpu);
    return 0;
}

snug_gpu_mask snug_inventory_find(const snug_inventory *inventory, char *const *uuids, size_t count)
{
    snug_gpu_mask found = 0;
    for (size_t i = 0; i < count; i++)
        found |= find(inventory, uuids[i]);
    return found;
}

void snug_inventory_update(snug_inventory *known, const snug_inventory *fresh)
{
    snug_gpu_mask present = 0, working = 0, mig = 0;
    bool has_strangers = false;
    SNUG_EACH_GPU (gpu, snug_inventory_identified(fresh)) {
        const snug_gpu_mask same = find(known, fresh->devices[gpu].uuid);
        has_strangers |= same == 0;
        present |= same;
        mig |= fresh->mig & snug_gpu_bit(gpu) ? same : 0;
        working |= fresh->failed & snug_gpu_bit(gpu) ? 0 : same;
    }
    if (has_strangers || present == snug_inventory_identified(known)) {
        *known = *fresh;
        return;
    }
    known->failed = snug_gpu_first(known->topology.count) & ~working;
    known->mig = mig;
}

char *snug_percent_id(const snug_device *gpu, unsigned number, snug_arena *arena)
{
    return snug_arena_printf(arena, "%s#%02u", gpu->uuid, number);
}

unsigned snug_percent_gpu(const snug_inventory *inventory, const char *id)
{
    const size_t length = strcspn(id, "#");
    for (unsigned gpu = 0; length > 0 && id[length] == '#' && gpu < inventory->topology.count;
         gpu++) {
        const char *uuid = inventory->devices[gpu].uuid;
        if (strncmp(uuid, id, length) == 0 && uuid[length] == '\0')
            return gpu;
    }
    return SNUG_MAX_GPUS;
}

void snug_percents_add(snug_percents *percents, const snug_inventory *inventory, char *const *ids,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const unsigned gpu = snug_percent_gpu(inventory, ids[i]);
        if (gpu == SNUG_MAX_GPUS)
            continue;
        percents->gpus |= snug_gpu_bit(gpu);
        percents->total++;
        percents->on[gpu]++;
    }
}
