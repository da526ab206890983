/* Cluster API's groups of machines, by the annotations that Cluster Autoscaler reads. */
#include "scheduler/catalog/check.h"
#include "scheduler/pool/definitions.h"
#include "snug/pools/cluster_api.pb-c.h"

#define CAPACITY "capacity.cluster-autoscaler.kubernetes.io/"
#define MAX_SIZE "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"

static const snug_pool_tool tool = { "add ", "=VALUE to the annotation " CAPACITY "labels",
                                     .hidden_labels = true };

static snug_result read_resources(const Snug__K8s__ObjectMeta *meta, snug_arena *arena,
                                  snug_pool_draft *draft, snug_error *error)
{
    const struct {
        const char *annotation, *resource;
    } rows[] = {
        { CAPACITY "cpu", "cpu" },
        { CAPACITY "memory", "memory" },
        { CAPACITY "ephemeral-disk", "ephemeral-storage" },
        { CAPACITY "maxPods", "pods" },
        { CAPACITY "gpu-count", snug_meta_annotation(meta, CAPACITY "gpu-type") },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        const char *amount = snug_meta_annotation(meta, rows[i].annotation);
        if (amount != NULL && rows[i].resource != NULL)
            SNUG_TRY_AT(snug_draft_resource(arena, draft, rows[i].resource, amount, error), error,
                        "[%s]", rows[i].annotation);
    }
    return SNUG_OK;
}

static char *copy_annotation(const Snug__K8s__ObjectMeta *meta, const char *key, snug_arena *arena)
{
    const char *text = snug_meta_annotation(meta, key);
    return snug_arena_strdup(arena, text ? text : "");
}

static snug_result read_annotations(const Snug__K8s__ObjectMeta *meta, snug_arena *arena,
                                    snug_pool_draft *draft, snug_error *error)
{
    char *list;
    SNUG_KEEP(list, copy_annotation(meta, CAPACITY "labels", arena));
    for (char *item; (item = snug_next_item(&list)) != NULL;) {
        char *equals = strchr(item, '=');
        SNUG_REQUIRE(equals != NULL, error, "[" CAPACITY "labels]",
                     "found \"%s\", expected key=value", item);
        *equals = '\0';
        SNUG_TRY(snug_draft_label(arena, draft, item, equals + 1));
    }
    SNUG_KEEP(list, copy_annotation(meta, CAPACITY "taints", arena));
    for (char *item; (item = snug_next_item(&list)) != NULL;) {
        Snug__K8s__Taint *taint;
        SNUG_TRY_AT(snug_taint_parse(item, arena, &taint, error), error, "[" CAPACITY "taints]");
        SNUG_TRY(snug_draft_taint(arena, draft, taint));
    }

    const char *most = snug_meta_annotation(meta, MAX_SIZE);
    int64_t size = 0;
    SNUG_REQUIRE(most == NULL ||
                     (snug_parse_integer(most, &size) && size >= 0 && size <= UINT32_MAX),
                 error, "[" MAX_SIZE "]", "found \"%s\", expected a number of nodes", most);
    draft->pool.has_max_size = true;
    draft->pool.max_size = (uint32_t)size;
    if (most == NULL)
        draft->closed = "it lacks the annotation " MAX_SIZE ", so no autoscaler grows it";
    return read_resources(meta, arena, draft, error);
}

static snug_result read_infrastructure(const Snug__Pools__CapiTemplate *template, snug_arena *arena,
                                       snug_pool_draft *draft)
{
    const Snug__Pools__CapiMachine *machine = template->spec ? template->spec->template_ : NULL;
    if (machine != NULL && machine->spec != NULL && !snug_is_empty(machine->spec->instancetype))
        draft->own_type = machine->spec->instancetype;
    if (machine != NULL && machine->spec != NULL && !snug_is_empty(machine->spec->vmsize))
        draft->own_type = machine->spec->vmsize;
    for (size_t i = 0; template->status != NULL && i < template->status->n_capacity; i++)
        SNUG_PUSH(arena, draft->pool.resources, draft->pool.n_resources,
                  template->status->capacity[i]);
    return SNUG_OK;
}

static snug_result read_machine(const Snug__Pools__CapiMachineSpec *spec, snug_pool_reader *reader,
                                snug_pool_draft *draft, snug_error *error)
{
    SNUG_TRY_AT(snug_taints_check(spec->taints, spec->n_taints, error), error, "taints");
    for (size_t i = 0; i < spec->n_taints; i++)
        SNUG_TRY(snug_draft_taint(reader->arena, draft, spec->taints[i]));
    if (!snug_is_empty(spec->failuredomain))
        SNUG_PUSH(reader->arena, draft->pool.zones, draft->pool.n_zones, spec->failuredomain);
    const Snug__Pools__CapiTemplate *template =
        spec->infrastructureref
            ? snug_pool_reader_find(reader, &snug__pools__capi_template__descriptor,
                                    spec->infrastructureref->name)
            : NULL;
    return template ? read_infrastructure(template, reader->arena, draft) : SNUG_OK;
}

static snug_result read_group(const void *message, snug_pool_reader *reader, snug_error *error)
{
    const Snug__Pools__CapiGroup *group = message;
    const Snug__K8s__ObjectMeta *meta = snug_meta(&group->base);
    const Snug__Pools__CapiGroupSpec *spec = group->spec;
    SNUG_REQUIRE(!snug_is_empty(meta->name), error, "metadata.name",
                 "found nothing, expected the group's name");
    for (size_t i = 0; i < meta->n_ownerreferences; i++)
        if (snug_equal(meta->ownerreferences[i]->kind, "MachineDeployment"))
            return SNUG_OK;
    snug_pool_draft *draft;
    SNUG_TRY(snug_draft_begin(reader, &tool, meta->name, &draft));
    draft->owner = draft->own_type = meta->name;
    draft->pool.size = spec ? spec->replicas : 0;
    draft->size_is_target = true;
    for (size_t i = 0; spec != NULL && i < spec->n_failuredomains; i++)
        SNUG_PUSH(reader->arena, draft->pool.zones, draft->pool.n_zones, spec->failuredomains[i]);
    if (spec != NULL && spec->template_ != NULL && spec->template_->spec != NULL)
        SNUG_TRY_AT(read_machine(spec->template_->spec, reader, draft, error), error,
                    "spec.template.spec");
    SNUG_TRY_AT(read_annotations(meta, reader->arena, draft, error), error, "metadata.annotations");
    if (snug_meta_annotation(meta, CAPACITY "gpu-count") != NULL &&
        snug_meta_annotation(meta, CAPACITY "gpu-type") == NULL)
        SNUG_TRY(
            snug_notes_add(reader->warnings, reader->arena,
                           "pool %s: its gpu-count is not used without the annotation " CAPACITY
                           "gpu-type, such as nvidia.com/gpu",
                           meta->name));
    const char *type = snug_map_string(draft->pool.labels, draft->pool.n_labels, SNUG_LABEL_TYPE);
    draft->own_type = type ? type : draft->own_type;
    return SNUG_OK;
}

const snug_pool_format snug_format_capi_group = { &snug__pools__capi_group__descriptor,
                                                  "cluster.x-k8s.io",
                                                  { "MachineDeployment", "MachineSet",
                                                    "MachinePool" },
                                                  .read = read_group };
const snug_pool_format snug_format_capi_template = { &snug__pools__capi_template__descriptor,
                                                     "infrastructure.cluster.x-k8s.io",
                                                     { "MachineTemplate" } };
