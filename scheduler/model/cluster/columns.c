#include "scheduler/model/cluster/columns.h"

#include <stdlib.h>

#include "scheduler/model/node/handout.h"

snug_result snug_columns_reserve(snug_columns *columns, size_t capacity)
{
    const size_t old = columns->known.size;
    if (capacity <= old)
        return SNUG_OK;
    const size_t old_words = old ? old / 64 + 1 : 0, words = capacity / 64 + 1;
    snug_bitset *const sets[] = { &columns->known,  &columns->nominated, &columns->tainted,
                                  &columns->amd,    &columns->stateless, &columns->exact,
                                  &columns->aligned };
    for (size_t i = 0; i < SNUG_COUNT(sets); i++)
        SNUG_TRY(snug_heap_grow(&sets[i]->words, old_words, words, sizeof(uint64_t)));
    for (snug_demand demand = 0; demand <= SNUG_LINK_DEMANDS; demand++)
        SNUG_TRY(snug_heap_grow(&columns->largest_set[demand], old_words, words, 64));
    for (size_t slot = 0; slot < SNUG_FIXED_SLOTS; slot++)
        SNUG_TRY(snug_heap_grow(&columns->room[slot], old_words, words, 64 * sizeof(snug_rough)));
    SNUG_TRY(snug_heap_grow(&columns->machine_type, old, capacity, sizeof *columns->machine_type));
    SNUG_TRY(snug_heap_grow(&columns->gpu_kind, old, capacity, sizeof *columns->gpu_kind));
    SNUG_TRY(snug_heap_grow(&columns->gpu_state, old, capacity, sizeof *columns->gpu_state));
    for (size_t i = 0; i < SNUG_COUNT(sets); i++)
        sets[i]->size = capacity;
    return SNUG_OK;
}

/* Keys are made of whole words, since a struct's padding would make equal ones differ. */
static void append_words(snug_text *key, uint64_t first, uint64_t second)
{
    snug_text_append(key, (uint64_t[]){ first, second }, 2 * sizeof first);
}

static uintptr_t layout_of(const snug_machine *machine)
{
    return machine->devices ? (uintptr_t)machine->devices->layout : 0;
}

static uint32_t hold_machine_type(snug_columns *columns, const snug_machine *machine)
{
    SNUG_SCOPED(snug_text_release) snug_text key = { 0 };
    append_words(&key, (uintptr_t)machine->gpus.topology, machine->gpus.all);
    append_words(&key, machine->gpus.source, machine->runs_dra_driver);
    append_words(&key, layout_of(machine), machine->gpus.by_dra);
    append_words(&key, machine->cordoned, machine->taints.count);
    for (size_t i = 0; i < machine->taints.count; i++) {
        const snug_taint *taint = &machine->taints.items[i];
        append_words(&key, (uintptr_t)taint->key, (uintptr_t)taint->value);
        append_words(&key, taint->effect, 0);
    }
    for (size_t slot = 0; slot < machine->allocatable.count; slot++) {
        const snug_amount *amount = &machine->allocatable.items[slot];
        append_words(&key, (uintptr_t)amount->resource, (uint64_t)amount->value);
    }
    return key.failed ? 0 : snug_dictionary_hold(&columns->machine_types, key.data, key.length);
}

static void drop_row(snug_columns *columns, snug_machine_row row)
{
    snug_dictionary_drop(&columns->machine_types, row.machine_type);
    for (size_t i = 0; i < row.cell_count; i++)
        snug_label_cell_drop(&columns->labels, row.cells[i]);
}

static void note_links(snug_columns *columns, const snug_topology *topology)
{
    for (size_t a = 0; topology != NULL && a < topology->count; a++)
        for (size_t b = 0; b < topology->count; b++)
            if (topology->link[a][b] > columns->strongest_link)
                columns->strongest_link = topology->link[a][b];
}

snug_result snug_columns_hold(snug_columns *columns, const snug_machine *machine, uint32_t id,
                              snug_arena *arena, snug_machine_row *row)
{
    *row = (snug_machine_row){ 0 };
    note_links(columns, machine->gpus.topology);
    SNUG_NEW(arena, row->cells, machine->labels.count);
    row->machine_type = hold_machine_type(columns, machine);
    SNUG_ENSURE(row->machine_type != 0, SNUG_ERR_NO_MEMORY);
    for (; row->cell_count < machine->labels.count; row->cell_count++) {
        if (snug_label_cell_hold(&columns->labels, machine->labels.items[row->cell_count], id,
                                 &row->cells[row->cell_count]) != SNUG_OK) {
            drop_row(columns, *row);
            return SNUG_ERR_NO_MEMORY;
        }
    }
    row->images = machine->images;
    const snug_result result = snug_image_index_hold(&columns->images, row->images, id);
    if (result != SNUG_OK)
        drop_row(columns, *row);
    return result;
}

void snug_columns_replace(snug_columns *columns, uint32_t id, snug_machine_row *row,
                          snug_machine_row fresh)
{
    for (size_t i = 0; i < row->cell_count; i++)
        snug_label_cell_write(row->cells[i].column, id, 0);
    for (size_t i = 0; i < fresh.cell_count; i++)
        snug_label_cell_write(fresh.cells[i].column, id, fresh.cells[i].value);
    snug_image_index_replace(&columns->images, id, row->images, fresh.images);
    drop_row(columns, *row);
    *row = fresh;
    columns->machine_type[id] = fresh.machine_type;
}

/* Whether the GPU rules would read more of the node than its totals. */
static bool assignments_matter(const snug_node *node)
{
    if (node->reservations > 0 || node->nominees.count > 0 || snug_node_lacks_plugin(node))
        return true;
    const snug_topology_manager *manager = snug_node_topology_manager(node);
    if (manager != NULL && manager->nodes[0].cpus > 0)
        return true;
    const bool order_matters = manager != NULL || snug_node_is(node, SNUG_AGENT_ENFORCE);
    for (size_t i = 0; order_matters && i < node->assignments.count; i++)
        if (snug_awaits_admission(node->assignments.items[i]) ||
            (manager != NULL && node->assignments.items[i]->pod->terminating))
            return true;
    return false;
}

/* Beside NVIDIA's GPUs, AMD's are only counted, in a slot that the state leaves out. */
static bool has_second_vendor(const snug_machine *machine)
{
    for (size_t slot = SNUG_FIXED_SLOTS; slot < machine->allocatable.count; slot++)
        if (slot != machine->gpus.slot && snug_is_amd(machine->allocatable.items[slot].resource))
            return true;
    return false;
}

static uint32_t hold_gpu_kind(snug_columns *columns, const snug_node *node)
{
    const snug_machine *machine = node->machine;
    const snug_machine_gpus *gpus = &machine->gpus;
    if (gpus->resource != NULL && has_second_vendor(machine))
        return 0;
    const uint64_t key[] = {
        (uintptr_t)gpus->resource,
        (uintptr_t)gpus->topology,
        layout_of(machine),
        gpus->source,
        gpus->all,
        (gpus->problem != NULL) + 2U * gpus->is_unjoined,
        gpus->resource ? (uint64_t)machine->allocatable.items[gpus->slot].value : 0,
        gpus->share_slot ? (uint64_t)machine->allocatable.items[gpus->share_slot].value : 0,
        snug_node_uses_dra(node),
        snug_node_working_gpus(node),
    };
    return snug_dictionary_hold(&columns->gpu_kinds, key, sizeof key);
}

static uint32_t hold_gpu_state(snug_columns *columns, const snug_node *node)
{
    const snug_machine_gpus *gpus = &node->machine->gpus;
    if (columns->gpu_kind[node->id] == 0 || assignments_matter(node))
        return 0;
    struct {
        uint64_t words[8];
        uint8_t rest[sizeof(snug_device_set) + SNUG_MAX_GPUS];
    } key = { {
        columns->gpu_kind[node->id],
        gpus->resource ? (uint64_t)snug_node_room(node, gpus->slot) : 0,
        gpus->share_slot ? (uint64_t)snug_node_room(node, gpus->share_slot) : 0,
        node->taken,
        node->shared,
        node->report && !node->agent_is_gone ? node->report->mode + 1U : 0,
        (uintptr_t)(node->report ? node->report->scores : NULL),
        (uintptr_t)snug_node_topology_manager(node),
    } };
    size_t length = node->devices ? sizeof node->devices->used : 0;
    if (node->devices != NULL)
        memcpy(key.rest, &node->devices->used, length);
    SNUG_EACH_GPU (gpu, node->shared)
        key.rest[length++] = node->percent[gpu];
    return snug_dictionary_hold(&columns->gpu_states, &key, sizeof key.words + length);
}

static void put_bit(snug_bitset *set, size_t id, bool member)
{
    (member ? snug_bitset_add : snug_bitset_remove)(set, id);
}

static void measure_sets(snug_columns *columns, const snug_node *node)
{
    const snug_topology *topology = node->machine->gpus.topology;
    const bool is_counted = columns->gpu_kind[node->id] != 0 &&
                            (node->machine->gpus.by_dra || !snug_node_uses_dra(node));
    const int64_t room = is_counted ? snug_node_gpu_room(node) : SNUG_ANY_SIZE;
    for (snug_demand demand = 0; demand <= SNUG_LINK_DEMANDS; demand++) {
        int64_t size = room < SNUG_ANY_SIZE ? room : SNUG_ANY_SIZE;
        if (is_counted && demand != 0 && size > 1) {
            const int64_t linked =
                topology ? snug_gpu_largest(topology, snug_node_free_gpus(node), demand) : 1;
            size = linked < size ? linked : size;
        }
        columns->largest_set[demand][node->id] = (uint8_t)size;
    }
    /* NVIDIA's device plugin, the Topology Manager or a DeviceClass may pass a good set over. */
    put_bit(&columns->exact, node->id,
            room < SNUG_ANY_SIZE && !node->machine->gpus.by_dra &&
                !snug_node_withholds_gpus(node) && !snug_node_is(node, SNUG_AGENT_OBSERVE) &&
                snug_node_topology_manager(node) == NULL);
}

void snug_columns_update(snug_columns *columns, const snug_node *node)
{
    const uint32_t id = node->id;
    const uint32_t old_kind = columns->gpu_kind[id], old_state = columns->gpu_state[id];
    put_bit(&columns->known, id, node->machine != NULL);
    put_bit(&columns->nominated, id, node->nominees.count > 0);
    columns->gpu_kind[id] = node->machine ? hold_gpu_kind(columns, node) : 0;
    columns->gpu_state[id] = node->machine ? hold_gpu_state(columns, node) : 0;
    snug_dictionary_drop(&columns->gpu_states, old_state);
    snug_dictionary_drop(&columns->gpu_kinds, old_kind);
    if (node->machine == NULL)
        return;
    put_bit(&columns->tainted, id, node->machine->cordoned || node->machine->taints.count > 0);
    put_bit(&columns->amd, id, snug_is_amd(node->machine->gpus.resource));
    put_bit(&columns->aligned, id, snug_node_topology_manager(node) != NULL);
    put_bit(&columns->stateless, id, columns->gpu_state[id] == 0);
    if (columns->gpu_state[id] == 0 || columns->gpu_state[id] != old_state)
        measure_sets(columns, node);
    for (size_t slot = 0; slot < SNUG_FIXED_SLOTS; slot++)
        columns->room[slot][id] = snug_roughly(snug_node_room(node, slot));
}

uint64_t snug_columns_with_set(const snug_columns *columns, size_t word, snug_demand demand,
                               int64_t size)
{
    const uint8_t least = size < SNUG_ANY_SIZE ? (uint8_t)size : SNUG_ANY_SIZE;
    const uint8_t *largest = columns->largest_set[demand & SNUG_LINK_DEMANDS] + 64 * word;
    uint8_t has_set[64];
    for (size_t bit = 0; bit < 64; bit++)
        has_set[bit] = largest[bit] >= least;
    return snug_word_of_flags(has_set);
}

uint64_t snug_columns_with_room(const snug_columns *columns, size_t word, snug_rough_room above)
{
    uint8_t has_room[64];
    for (size_t bit = 0, id = 64 * word; bit < 64; bit++, id++)
        has_room[bit] = (columns->room[SNUG_SLOT_CPU][id] > above.of[SNUG_SLOT_CPU]) &
                        (columns->room[SNUG_SLOT_MEMORY][id] > above.of[SNUG_SLOT_MEMORY]) &
                        (columns->room[SNUG_SLOT_PODS][id] > above.of[SNUG_SLOT_PODS]);
    return snug_word_of_flags(has_room);
}

void snug_columns_release(snug_columns *columns)
{
    free(columns->known.words);
    free(columns->nominated.words);
    free(columns->tainted.words);
    free(columns->amd.words);
    free(columns->aligned.words);
    free(columns->stateless.words);
    free(columns->exact.words);
    for (snug_demand demand = 0; demand <= SNUG_LINK_DEMANDS; demand++)
        free(columns->largest_set[demand]);
    free(columns->machine_type);
    free(columns->gpu_kind);
    free(columns->gpu_state);
    for (size_t slot = 0; slot < SNUG_FIXED_SLOTS; slot++)
        free(columns->room[slot]);
}
