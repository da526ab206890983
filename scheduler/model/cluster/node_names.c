#include "scheduler/model/cluster/node_names.h"

#include <stdlib.h>

#include "scheduler/model/node/node.h"

struct snug_name_slot {
    const char *name; /* NULL in an empty slot */
    uint32_t hash, id;
};

static uint64_t mix(uint64_t state, uint64_t word)
{
    state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return state ^ state >> 32;
}

static uint32_t hash_of(const char *name)
{
    const size_t length = strlen(name);
    uint64_t state = length, word = 0;
    for (size_t at = 0; at + sizeof word < length; at += sizeof word) {
        memcpy(&word, name + at, sizeof word);
        state = mix(state, word);
    }
    if (length >= sizeof word)
        memcpy(&word, name + length - sizeof word, sizeof word);
    else
        memcpy(&word, name, length);
    return (uint32_t)mix(mix(state, word), 0);
}

/* From `at` on, the first slot that is empty or has this hash. */
static size_t probe(const snug_node_names *index, uint32_t hash, size_t at)
{
    const size_t mask = index->capacity - 1;
    at &= mask;
    while (index->slots[at].name != NULL && index->slots[at].hash != hash)
        at = (at + 1) & mask;
    return at;
}

/* From `at` on, the slot with this name, or the empty one where it would go. */
static size_t slot_for(const snug_node_names *index, const char *name, uint32_t hash, size_t at)
{
    at = probe(index, hash, at);
    while (index->slots[at].name != NULL && !snug_equal(index->slots[at].name, name))
        at = probe(index, hash, at + 1);
    return at;
}

static void place(snug_node_names *index, struct snug_name_slot slot)
{
    index->slots[slot_for(index, slot.name, slot.hash, slot.hash)] = slot;
}

snug_result snug_node_names_add(snug_node_names *index, const char *name, uint32_t id)
{
    if (2 * (index->count + 1) > index->capacity) {
        snug_node_names grown = { NULL, index->count, index->capacity ? 2 * index->capacity : 16 };
        SNUG_KEEP(grown.slots, calloc(grown.capacity, sizeof *grown.slots));
        for (size_t at = 0; at < index->capacity; at++)
            if (index->slots[at].name != NULL)
                place(&grown, index->slots[at]);
        free(index->slots);
        *index = grown;
    }
    place(index, (struct snug_name_slot){ name, hash_of(name), id });
    index->count++;
    return SNUG_OK;
}

void snug_node_names_remove(snug_node_names *index, const char *name)
{
    const size_t mask = index->capacity - 1;
    const uint32_t hash = hash_of(name);
    size_t at = slot_for(index, name, hash, hash);
    index->slots[at].name = NULL;
    index->count--;
    /* The names behind it may have probed past it. */
    while (index->slots[at = (at + 1) & mask].name != NULL) {
        const struct snug_name_slot moved = index->slots[at];
        index->slots[at].name = NULL;
        place(index, moved);
    }
}

/* Each step starts the loads that the next one needs, so that their cache misses overlap. */
void snug_node_names_find(const snug_node_names *index, const char *const *names, size_t count,
                          uint32_t *ids)
{
    enum {
        BATCH = 32
    };
    for (size_t i = 0; index->count == 0 && i < count; i++)
        ids[i] = SNUG_NO_NODE;
    for (size_t first = 0; index->count > 0 && first < count; first += BATCH) {
        const size_t size = count - first < BATCH ? count - first : BATCH;
        uint32_t hashes[BATCH];
        size_t starts[BATCH];
        for (size_t i = 0; i < size; i++) {
            hashes[i] = hash_of(names[first + i]);
            __builtin_prefetch(&index->slots[hashes[i] & (index->capacity - 1)]);
        }
        for (size_t i = 0; i < size; i++) {
            starts[i] = probe(index, hashes[i], hashes[i]);
            __builtin_prefetch(index->slots[starts[i]].name);
        }
        for (size_t i = 0; i < size; i++) {
            const struct snug_name_slot *slot =
                &index->slots[slot_for(index, names[first + i], hashes[i], starts[i])];
            ids[first + i] = slot->name ? slot->id : SNUG_NO_NODE;
        }
    }
}
