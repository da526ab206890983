#include "scheduler/model/cluster/objects.h"

#include <stdio.h>

#include "scheduler/codec/wire.h"
#include "scheduler/model/cluster/dra_objects.h"
#include "scheduler/model/cluster/gang_source.h"
#include "scheduler/model/cluster/snapshot.h"

/* Kubernetes allows 63 bytes for a namespace and 253 for a name. */
typedef struct object_key {
    char text[512];
} object_key;

static snug_bytes key_of(snug_kind kind, const char *namespace_name, const char *name,
                         object_key *key)
{
    if (!snug_kinds[kind].namespaced)
        return snug_bytes_of(name);
    snprintf(key->text, sizeof key->text, "%s/%s", namespace_name, name);
    return snug_bytes_of(key->text);
}

static snug_object *find(const snug_cluster *cluster, snug_kind kind, const char *namespace_name,
                         const char *name)
{
    object_key buffer;
    const snug_bytes key = key_of(kind, namespace_name, name, &buffer);
    return snug_table_find(&cluster->tables[kind], key.data, key.length);
}

const snug_object *snug_objects_find(const snug_cluster *cluster, snug_kind kind,
                                     const char *namespace_name, const char *name)
{
    return find(cluster, kind, namespace_name, name);
}

const void *snug_objects_message(const snug_cluster *cluster, snug_kind kind,
                                 const char *namespace_name, const char *name)
{
    const snug_object *object = find(cluster, kind, namespace_name, name);
    return object ? object->message : NULL;
}

static void drop(snug_cluster *cluster, snug_kind kind, snug_object *object,
                 const snug_object *successor)
{
    snug_snapshots_note_removal(cluster, kind, &object->entry);
    snug_table_remove(&cluster->tables[kind], &object->entry);
    snug_dra_object_unlink(cluster, kind, object, successor);
    snug_storage *storage = object->storage;
    snug_storage_free(&storage);
}

static snug_result enter(snug_cluster *cluster, snug_kind kind, snug_object *object, snug_bytes key)
{
    const char *kept_key;
    SNUG_KEEP(kept_key, snug_arena_copy(&object->storage->arena, key.data, key.length));
    SNUG_TRY(snug_dra_object_link(cluster, kind, object));
    const snug_result result =
        snug_table_add(&cluster->tables[kind], &object->entry, kept_key, key.length);
    if (result != SNUG_OK)
        snug_dra_object_unlink(cluster, kind, object, NULL);
    return result;
}

snug_result snug_objects_put(snug_cluster *cluster, snug_kind kind, const ProtobufCMessage *object)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(object);
    SNUG_SCOPED(snug_storage_free) snug_storage *storage = snug_storage_new(&cluster->symbols);
    SNUG_ENSURE(storage != NULL, SNUG_ERR_NO_MEMORY);
    snug_object *stored;
    SNUG_NEW(&storage->arena, stored, 1);
    *stored = (snug_object){ .storage = storage, .listing = cluster->listing[kind] };
    if (snug_kind_is_gang_source(kind)) {
        SNUG_TRY(snug_gang_source_compile(kind, object, &storage->arena, &stored->gang_source));
    } else {
        SNUG_TRY(snug_message_copy(object, &storage->arena, &stored->message));
        SNUG_TRY(
            snug_labels_compile(&storage->scope, meta->labels, meta->n_labels, &stored->labels));
    }

    snug_object *old = find(cluster, kind, snug_namespace_of(meta), meta->name);
    object_key key;
    SNUG_TRY(enter(cluster, kind, stored, key_of(kind, snug_namespace_of(meta), meta->name, &key)));
    storage = NULL;
    if (old != NULL)
        drop(cluster, kind, old, stored);
    return snug_dra_object_apply(cluster, kind, stored);
}

void snug_objects_remove(snug_cluster *cluster, snug_kind kind, const Snug__K8s__ObjectMeta *meta)
{
    snug_object *object = find(cluster, kind, snug_namespace_of(meta), meta->name);
    if (object != NULL)
        drop(cluster, kind, object, NULL);
}

void snug_objects_sweep(snug_cluster *cluster, snug_kind kind)
{
    SNUG_EACH_ENTRY (snug_object, object, &cluster->tables[kind])
        if (object->listing != cluster->listing[kind])
            drop(cluster, kind, object, NULL);
}
