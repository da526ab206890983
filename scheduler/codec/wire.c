#include "scheduler/codec/wire.h"

#include "scheduler/codec/schema.h"

/* protobuf-c fails alike for want of memory and on bad bytes, so its allocator tells them apart. */
struct memory {
    snug_arena *arena;
    snug_allowance allowance;
    snug_result failure;
};

static void *allocate(void *context, size_t size)
{
    struct memory *memory = context;
    if (!snug_allowance_covers(memory->allowance, memory->arena, size)) {
        memory->failure = SNUG_ERR_LIMIT;
        return NULL;
    }
    void *room = snug_arena_take(memory->arena, size);
    if (room == NULL)
        memory->failure = SNUG_ERR_NO_MEMORY;
    return room;
}

static void leave_to_arena(void *context SNUG_UNUSED, void *pointer SNUG_UNUSED)
{
}

/* There is no field 0. protobuf-c keeps one whose tag is padded, and cannot read its own copy. */
static bool has_field_zero(const ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->n_unknown_fields; i++)
        if (message->unknown_fields[i].tag == 0)
            return true;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const snug_submessages children =
            snug_schema_submessages(message, &message->descriptor->fields[i]);
        for (size_t at = 0; at < children.count; at++)
            if (has_field_zero(children.items[at]))
                return true;
    }
    return false;
}

snug_result snug_unpack_within(snug_bytes bytes, const ProtobufCMessageDescriptor *descriptor,
                               snug_allowance allowance, snug_arena *arena, void *message,
                               snug_error *error)
{
    struct memory memory = { arena, allowance };
    ProtobufCAllocator allocator = { allocate, leave_to_arena, &memory };
    ProtobufCMessage *unpacked = protobuf_c_message_unpack(descriptor, &allocator, bytes.length,
                                                           (const uint8_t *)bytes.data);
    if (memory.failure == SNUG_ERR_LIMIT)
        return snug_allowance_refuse(allowance, error);
    SNUG_TRY(memory.failure);
    const bool is_request = allowance.ceiling != 0;
    if (unpacked == NULL || (is_request && has_field_zero(unpacked)))
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "the bytes are not a protobuf %s",
                         descriptor->name);
    memcpy(message, &unpacked, sizeof unpacked);
    return is_request ? snug_check_entries(unpacked, error) : SNUG_OK;
}

snug_result snug_unpack(snug_bytes bytes, const ProtobufCMessageDescriptor *descriptor,
                        snug_arena *arena, void *message, snug_error *error)
{
    return snug_unpack_within(bytes, descriptor, (snug_allowance){ 0 }, arena, message, error);
}

snug_result snug_unpack_request(snug_bytes bytes, const ProtobufCMessageDescriptor *descriptor,
                                snug_arena *arena, void *message, snug_error *error)
{
    return snug_unpack_within(bytes, descriptor, snug_allowance_for(bytes.length, arena), arena,
                              message, error);
}

snug_result snug_pack(const ProtobufCMessage *message, snug_arena *arena, snug_bytes *bytes)
{
    uint8_t *packed;
    SNUG_NEW(arena, packed, protobuf_c_message_get_packed_size(message));
    *bytes = (snug_bytes){ (const char *)packed, protobuf_c_message_pack(message, packed) };
    return SNUG_OK;
}

snug_result snug_message_copy(const ProtobufCMessage *original, snug_arena *arena, void *message)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_bytes bytes;
    SNUG_TRY(snug_pack(original, &scratch, &bytes));
    snug_error unused;
    SNUG_ENSURE(snug_unpack(bytes, original->descriptor, arena, message, &unused) == SNUG_OK,
                SNUG_ERR_NO_MEMORY);
    return SNUG_OK;
}

void *snug_message_new(const ProtobufCMessageDescriptor *descriptor, snug_arena *arena)
{
    void *message = snug_arena_alloc(arena, 1, descriptor->sizeof_message);
    if (message != NULL)
        protobuf_c_message_init(descriptor, message);
    return message;
}
