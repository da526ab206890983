/* The limits at their edges. tests/e2e/test_limits.py goes far past them, under a memory cap. */
#include "scheduler/codec/limits.h"

#include <criterion/criterion.h>

#include "grpc/expander.pb-c.h"
#include "grpc/health.pb-c.h"
#include "grpc/reflection.pb-c.h"
#include "scheduler/codec/wire.h"
#include "scheduler/model/k8s/kind.h"
#include "snug/v1/extender.pb-c.h"
#include "snug/v1/planner.pb-c.h"

enum {
    DEEPEST_SCHEMA = 16
};

static void expect_shallow(const ProtobufCMessageDescriptor *descriptor, unsigned depth)
{
    if (depth > DEEPEST_SCHEMA)
        cr_assert_fail("%s nests too deep, or within itself", descriptor->name);
    for (unsigned i = 0; i < descriptor->n_fields; i++)
        if (descriptor->fields[i].type == PROTOBUF_C_TYPE_MESSAGE)
            expect_shallow(descriptor->fields[i].descriptor, depth + 1);
}

/* protobuf-c recurses as deep as the schema lets it, and does not look into unknown fields. */
Test(limits, no_schema_lets_protobuf_nest_deeply)
{
    const ProtobufCServiceDescriptor *const services[] = {
        &snug__v1__extender__descriptor,
        &snug__v1__planner__descriptor,
        &grpcplugin__expander__descriptor,
    };
    for (size_t i = 0; i < SNUG_COUNT(services); i++)
        for (unsigned method = 0; method < services[i]->n_methods; method++)
            expect_shallow(services[i]->methods[method].input, 1);
    for (snug_kind kind = 0; kind < SNUG_KIND_COUNT; kind++)
        expect_shallow(snug_kinds[kind].descriptor, 1);
    expect_shallow(&grpc__health__v1__health_check_request__descriptor, 1);
    expect_shallow(&grpc__reflection__v1__server_reflection_request__descriptor, 1);
}

static snug_result unpack_containers(size_t count, bool is_request)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_SCOPED(snug_text_release) snug_text bytes = { 0 };
    for (size_t i = 0; i < count; i++)
        snug_text_append(&bytes, "\x12", 2);
    Snug__K8s__PodSpec *spec;
    return (is_request ? snug_unpack_request : snug_unpack)(snug_text_bytes(&bytes),
                                                            &snug__k8s__pod_spec__descriptor,
                                                            &arena, &spec, &(snug_error){ 0 });
}

Test(limits, entries_are_limited_in_requests_and_not_in_what_is_stored)
{
    cr_expect_eq(unpack_containers(SNUG_MOST_ENTRIES, true), SNUG_OK);
    cr_expect_eq(unpack_containers(SNUG_MOST_ENTRIES + 1, true), SNUG_ERR_LIMIT);
    cr_expect_eq(unpack_containers(SNUG_MOST_ENTRIES + 1, false), SNUG_OK);
}

Test(limits, the_allowance_grows_with_the_input_up_to_a_gibibyte)
{
    const snug_arena arena = { .held = 7 };
    cr_expect_eq(snug_allowance_for(0, &arena).ceiling, 7 + (64 << 20));
    cr_expect_eq(snug_allowance_for(1 << 20, &arena).ceiling, 7 + (84 << 20));
    cr_expect_eq(snug_allowance_for(256 << 20, &arena).ceiling, 7 + (1 << 30));
    cr_expect_eq(snug_most_repeated(SIZE_MAX), 1 << 30);
}

Test(limits, an_arena_knows_what_it_holds)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    cr_assert_not_null(snug_arena_alloc(&arena, 1, 100000));
    const snug_arena mark = arena;
    cr_assert_not_null(snug_arena_alloc(&arena, 1, 200000));
    cr_expect_eq(arena.held, 300000);
    snug_arena_rewind(&arena, mark);
    cr_expect_eq(arena.held, 100000);
}
