#include "tests/unit/service/fake_claims.h"

#include <stdio.h>

#include "scheduler/codec/decode.h"

#define UUID "GPU-00000000-0000-0000-0000-00000000000"
#define DEVICE(n) "{name: gpu-" n ", attributes: {type: {string: gpu}, uuid: {string: " UUID n "}}}"
#define LISTED(n) "GPU " n ": A (UUID: " UUID n ")\\n"

static struct {
    fake_claim claims[8];
    size_t count;
    const char *node;
    int watched_version;
    bool is_watch_stopped;
} fake;

static void report(snug_kind kind, const char *text, snug_arena *arena)
{
    const snug_doc *doc;
    snug_watch_event event = { 0 };
    snug_error error = { 0 };
    if (snug_doc_parse(snug_bytes_of(text), arena, &doc, &error) != SNUG_OK ||
        snug_decode(doc, snug_kinds[kind].descriptor, NULL, arena, &event.object, &error) !=
            SNUG_OK ||
        snug_mirror_apply(&service, kind, &event, 1) != SNUG_OK)
        abort();
}

static const char *json_of(const fake_claim *claim, snug_arena *arena)
{
    SNUG_SCOPED(snug_text_release) snug_text out = { 0 };
    const char *name = claim->pod->name;
    snug_text_printf(&out,
                     "{'metadata':{'namespace':'default','name':'%s','resourceVersion':'%d',"
                     "'finalizers':[%s]},'spec':{'devices':{'requests':[{'name':'r','exactly':"
                     "{'deviceClassName':'gpu.nvidia.com','count':%d}}]}},'status':{'devices':[]",
                     name, claim->version,
                     claim->lacks_finalizer ? "" : "'resource.kubernetes.io/delete-protection'",
                     claim->gpus);
    if (claim->is_reserved)
        snug_text_printf(&out, ",'reservedFor':[{'resource':'pods','name':'%s','uid':'%s'}]", name,
                         name);
    for (const char *digit = claim->devices; *digit != '\0'; digit++)
        snug_text_printf(&out,
                         ",%s{'request':'r','driver':'gpu.nvidia.com','pool':'%s',"
                         "'device':'gpu-%c'}%s",
                         digit == claim->devices ? "'allocation':{'devices':{'results':[" : "",
                         fake.node, *digit, digit[1] ? "" : "]}}");
    snug_text_puts(&out, "}}");
    for (char *quote = out.data; (quote = strchr(quote, '\'')) != NULL;)
        *quote = '"';
    return snug_text_take(&out, arena);
}

void catch_up_on_claims(void)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    for (fake_claim *claim = fake.claims; claim < fake.claims + fake.count; claim++) {
        if (claim->watched_version != claim->version)
            report(SNUG_KIND_RESOURCE_CLAIM, json_of(claim, &arena), &arena);
        claim->watched_version = claim->version;
    }
}

void set_claim_watch_running(bool is_running)
{
    fake.is_watch_stopped = !is_running;
}

static int64_t position(void *context SNUG_UNUSED)
{
    for (size_t i = 0; i < fake.count; i++)
        if (fake.claims[i].watched_version > fake.watched_version)
            fake.watched_version = fake.claims[i].watched_version;
    return fake.watched_version;
}

static void list_again(void *context SNUG_UNUSED)
{
    fake.is_watch_stopped = false;
}

/* A bind sleeps while it waits for the watch, and holds no lock then. */
static void follow(void)
{
    if (!fake.is_watch_stopped)
        catch_up_on_claims();
}

void add_dra_node(const char *name)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    report(SNUG_KIND_DEVICE_CLASS, "metadata: {name: gpu.nvidia.com}", &arena);
    report(SNUG_KIND_NODE,
           snug_arena_printf(&arena,
                             "{metadata: {name: '%s', annotations: {snug.scheduler/topology: "
                             "\"GPU0 GPU1 GPU2 GPU3\\n"
                             "GPU0 X NV4 SYS SYS\\nGPU1 NV4 X SYS SYS\\nGPU2 SYS SYS X NV4\\n"
                             "GPU3 SYS SYS NV4 X\\n\\n" LISTED("0") LISTED("1") LISTED("2")
                                 LISTED("3") "\"}}, "
                                             "status: {allocatable: {cpu: 8, pods: 110}}}",
                             name),
           &arena);
    report(
        SNUG_KIND_RESOURCE_SLICE,
        snug_arena_printf(&arena,
                          "{metadata: {name: s}, spec: {driver: gpu.nvidia.com, nodeName: '%s', "
                          "pool: {name: '%s', resourceSliceCount: 1}, devices: [%s, %s, %s, %s]}}",
                          name, name, DEVICE("0"), DEVICE("1"), DEVICE("2"), DEVICE("3")),
        &arena);
    fake.node = name;
    fake.watched_version = 1;
    service.claims.watch = (snug_watch_handle){ position, list_again };
    on_sleep(follow);
}

fake_claim *add_claimant(fake_pod pod)
{
    const int gpus = pod.gpus;
    pod.gpus = 0;
    pod.has_claim = true;
    cr_assert_lt(fake.count, SNUG_COUNT(fake.claims));
    fake_claim *claim = &fake.claims[fake.count++];
    *claim = (fake_claim){ add_pod(pod), gpus, .version = next_version() };
    catch_up_on_claims();
    catch_up();
    return claim;
}

void allocate(fake_claim *claim, const char *devices)
{
    snprintf(claim->devices, sizeof claim->devices, "%s", devices);
    claim->is_reserved = true;
    claim->version = next_version();
}

void unreserve(fake_claim *claim)
{
    claim->is_reserved = false;
    claim->version = next_version();
}

static int patch_claim(fake_claim *claim, const snug_doc *patch)
{
    int64_t version;
    if (!snug_parse_integer(snug_doc_text(patch, "metadata.resourceVersion"), &version) ||
        version != claim->version)
        return 409;
    const snug_doc *results = snug_doc_find(patch, "status.allocation.devices.results");
    if (results != NULL && claim->devices[0] != '\0')
        return 422;
    char *digit = claim->devices;
    SNUG_EACH_CHILD (result, results)
        *digit++ = snug_doc_text(result, "device")[strlen("gpu-")];
    *digit = '\0';
    claim->is_reserved = snug_doc_find(patch, "status.reservedFor") != NULL;
    claim->version = next_version();
    return 200;
}

int serve_claim(const char *name, const snug_doc *patch, snug_arena *arena, const char **reply)
{
    for (fake_claim *claim = fake.claims; claim < fake.claims + fake.count; claim++) {
        if (!snug_equal(claim->pod->name, name))
            continue;
        const int status = patch ? patch_claim(claim, patch) : 200;
        *reply = json_of(claim, arena);
        return status;
    }
    return 404;
}
