#include "tests/unit/fixture.h"

#include <criterion/criterion.h>

#include "scheduler/admission/admit.h"
#include "scheduler/codec/decode.h"
#include "scheduler/input/loader.h"
#include "server/system/file.h"

void fixture_ok(snug_result result, const snug_error *error)
{
    if (result != SNUG_OK)
        cr_assert_fail("%s", snug_error_format(result, error ? error : &(snug_error){ 0 },
                                               &(snug_error_text){ 0 }));
}

const char *fixture_file(fixture *world, const char *path)
{
    SNUG_SCOPED(snug_text_release) snug_text content = { 0 };
    snug_error error = { 0 };
    fixture_ok(snug_file_read(path, &content, &error), &error);
    return snug_text_take(&content, &world->arena);
}

void fixture_load(fixture *world, const char *yaml)
{
    SNUG_SCOPED(snug_loader_release) snug_loader loader = { .cluster = &world->cluster };
    snug_error error = { 0 };
    fixture_ok(snug_loader_read(&loader, "cluster.yaml", snug_bytes_of(yaml), &error), &error);
    fixture_ok(snug_loader_finish(&loader, &error), &error);
    world->scope = snug_scope_borrowing(&world->cluster.symbols, &world->arena);
    world->view = snug_view_of(&world->cluster, &world->arena);
}

Snug__K8s__Pod *fixture_pod(fixture *world, const char *yaml)
{
    const snug_doc *doc;
    Snug__K8s__Pod *pod;
    snug_error error = { 0 };
    fixture_ok(snug_doc_parse(snug_bytes_of(yaml), &world->arena, &doc, &error), &error);
    fixture_ok(snug_decode(doc, &snug__k8s__pod__descriptor, NULL, &world->arena, &pod, &error),
               &error);
    return pod;
}

const snug_incoming_pod *fixture_incoming(fixture *world, const char *yaml)
{
    Snug__K8s__Pod *pod = fixture_pod(world, yaml);
    snug_incoming_pod *incoming = snug_arena_alloc(&world->arena, 1, sizeof *incoming);
    cr_assert_not_null(incoming);
    snug_error error = { 0 };
    fixture_ok(snug_admit(&world->cluster, pod, &world->arena, &error), &error);
    fixture_ok(snug_incoming_pod_compile(&world->scope, pod, incoming, &error), &error);
    return incoming;
}

snug_fit *fixture_fit(fixture *world, const snug_incoming_pod *incoming)
{
    snug_fit *fit;
    fixture_ok(
        snug_fit_prepare(&world->view, incoming, &world->scope, (snug_fit_options){ 0 }, &fit),
        NULL);
    return fit;
}

const snug_node *fixture_node(const fixture *world, const char *name)
{
    const snug_node *node = snug_view_find(&world->view, name);
    cr_assert_not_null(node, "no node %s", name);
    return node;
}

const char *fixture_verdicts(fixture *world, snug_fit *fit)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    const snug_view *view = fit->cycle.view;
    for (size_t id = 0; id < view->node_count; id++) {
        const snug_node *node = snug_view_node(view, id);
        if (node == NULL)
            continue;
        snug_rejection rejection;
        fixture_ok(snug_fit_check(fit, node, &rejection), NULL);
        snug_text_printf(&text, "%s%s:%s", text.length ? " " : "", node->machine->name->text,
                         snug_reason_name(rejection.reason));
    }
    const char *verdicts = snug_text_take(&text, &world->arena);
    cr_assert_not_null(verdicts);
    return verdicts;
}

void fixture_release(fixture *world)
{
    snug_arena_release(&world->arena);
    snug_cluster_release(&world->cluster);
}
