#include "scheduler/model/machine/images.h"

#include <stdlib.h>

#include "scheduler/base/text.h"

/* Below this, kube-scheduler's ImageLocality gives no score either. */
#define LEAST_BYTES (INT64_C(23) << 20)

struct indexed_image {
    snug_entry entry;
    snug_node_image image;
    snug_bitset nodes;
    size_t holders;
};

/*
 * A runtime reports full names and a pod may use a short one, so both lose the registry and the
 * "library/" that stands for no organisation. A digest is a whole name by itself.
 */
static snug_result intern_name(snug_scope *scope, const char *name, snug_symbol *symbol)
{
    const char *digest = strchr(name, '@');
    if (digest != NULL)
        return snug_intern(scope, digest, symbol);
    const size_t first = strcspn(name, "/");
    if (name[first] == '/' && (strcspn(name, ".:") < first || snug_starts_with(name, "localhost/")))
        name += first + 1;
    if (snug_starts_with(name, "library/"))
        name += strlen("library/");
    if (strchr(name, ':') != NULL)
        return snug_intern(scope, name, symbol);
    SNUG_SCOPED(snug_text_release) snug_text tagged = { 0 };
    snug_text_printf(&tagged, "%s:latest", name);
    SNUG_TRY(snug_text_result(&tagged));
    return snug_intern(scope, tagged.data, symbol);
}

snug_result snug_node_images_compile(snug_scope *scope, const Snug__K8s__NodeStatus *status,
                                     snug_node_images *images)
{
    *images = (snug_node_images){ 0 };
    for (size_t i = 0; i < status->n_images; i++) {
        const Snug__K8s__ContainerImage *message = status->images[i];
        for (size_t n = 0; message->sizebytes >= LEAST_BYTES && n < message->n_names; n++) {
            snug_node_image image = { .bytes = message->sizebytes };
            SNUG_TRY(intern_name(scope, message->names[n], &image.name));
            SNUG_PUSH(scope->arena, images->items, images->count, image);
        }
    }
    return SNUG_OK;
}

static struct indexed_image *find(const snug_table *index, snug_symbol name)
{
    return snug_table_find(index, &name, sizeof name);
}

static void drop(snug_table *index, struct indexed_image *indexed)
{
    if (--indexed->holders > 0)
        return;
    snug_table_remove(index, &indexed->entry);
    free(indexed->nodes.words);
    free(indexed);
}

static void drop_all(snug_table *index, snug_node_images images)
{
    for (size_t i = 0; i < images.count; i++)
        drop(index, find(index, images.items[i].name));
}

static snug_result make_room_for(snug_bitset *nodes, uint32_t node)
{
    if (node < nodes->size)
        return SNUG_OK;
    const size_t had = nodes->words ? nodes->size / 64 + 1 : 0, size = node | 63;
    SNUG_TRY(snug_heap_grow(&nodes->words, had, size / 64 + 2, sizeof *nodes->words));
    nodes->size = size + 1;
    return SNUG_OK;
}

static snug_result hold(snug_table *index, snug_node_image image, uint32_t node)
{
    struct indexed_image *indexed = find(index, image.name);
    if (indexed == NULL) {
        SNUG_KEEP(indexed, calloc(1, sizeof *indexed));
        indexed->image = image;
        if (snug_table_add(index, &indexed->entry, &indexed->image.name, sizeof image.name) !=
            SNUG_OK) {
            free(indexed);
            return SNUG_ERR_NO_MEMORY;
        }
    }
    indexed->holders++;
    const snug_result result = make_room_for(&indexed->nodes, node);
    if (result != SNUG_OK)
        drop(index, indexed);
    return result;
}

snug_result snug_image_index_hold(snug_table *index, snug_node_images images, uint32_t node)
{
    for (size_t held = 0; held < images.count; held++) {
        if (hold(index, images.items[held], node) == SNUG_OK)
            continue;
        drop_all(index, (snug_node_images){ images.items, held });
        return SNUG_ERR_NO_MEMORY;
    }
    return SNUG_OK;
}

void snug_image_index_replace(snug_table *index, uint32_t node, snug_node_images old,
                              snug_node_images fresh)
{
    for (size_t i = 0; i < old.count; i++)
        snug_bitset_remove(&find(index, old.items[i].name)->nodes, node);
    for (size_t i = 0; i < fresh.count; i++)
        snug_bitset_add(&find(index, fresh.items[i].name)->nodes, node);
    drop_all(index, old);
}

snug_result snug_image_index_find(const snug_table *index, const Snug__K8s__PodSpec *spec,
                                  snug_scope *scope, const snug_bitset **nodes)
{
    const struct indexed_image *largest = NULL;
    const size_t count = index->first ? spec->n_containers + spec->n_initcontainers : 0;
    for (size_t i = 0; i < count; i++) {
        const Snug__K8s__Container *container = i < spec->n_containers
                                                    ? spec->containers[i]
                                                    : spec->initcontainers[i - spec->n_containers];
        snug_symbol name;
        SNUG_TRY(intern_name(scope, container->image, &name));
        const struct indexed_image *each = find(index, name);
        if (each != NULL && (largest == NULL || each->image.bytes > largest->image.bytes))
            largest = each;
    }
    *nodes = largest ? &largest->nodes : NULL;
    return SNUG_OK;
}
