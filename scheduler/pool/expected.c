#include "scheduler/pool/expected.h"

#include "scheduler/model/k8s/names.h"
#include "scheduler/pool/known_labels.h"
#include "scheduler/pool/members.h"

static bool is_labelled(const snug_machine *machine, const char *key, const char *value)
{
    const char *found = snug_machine_label(machine, key);
    return found != NULL && (value == NULL || snug_equal(found, value));
}

/* A label that only says that there are GPUs is taken for one. */
static int64_t gpus_by_labels(const snug_machine *machine)
{
    const char *text = snug_machine_label(machine, "nvidia.com/gpu.count");
    text = text ? text : snug_machine_label(machine, "karpenter.k8s.aws/instance-gpu-count");
    int64_t count;
    if (text != NULL && snug_parse_integer(text, &count) && count > 0)
        return count;
    return is_labelled(machine, "nvidia.com/gpu.present", "true") ||
           is_labelled(machine, "k8s.amazonaws.com/accelerator", NULL) ||
           is_labelled(machine, "cloud.google.com/gke-accelerator", NULL) ||
           is_labelled(machine, "kubernetes.azure.com/accelerator", NULL) ||
           is_labelled(machine, "cluster-api/accelerator", NULL);
}

/* From the best witness there is: the node itself, its pool, its claim, the catalog, its labels. */
static snug_result find_gpus(const snug_member *member, const snug_machine *machine,
                             const snug_launch *launch, const snug_catalog *catalog,
                             snug_scope *scope, snug_amounts *gpus, snug_error *error)
{
    *gpus = machine->capacity;
    if (snug_gpu_units(*gpus) == 0 && launch != NULL)
        *gpus = launch->capacity;
    const Snug__Pools__NodeClaimStatus *status = snug_claim_status(member->claim);
    if (snug_gpu_units(*gpus) == 0)
        SNUG_TRY(snug_amounts_compile(scope, status->capacity, status->n_capacity, gpus, error));
    if (snug_gpu_units(*gpus) > 0)
        return SNUG_OK;
    const snug_instance_type *type = snug_catalog_find(catalog, snug_machine_type(machine));
    if (type == NULL || type->gpus == 0)
        return snug_amounts_put(scope, gpus, SNUG_RESOURCE_NVIDIA, gpus_by_labels(machine));
    SNUG_TRY(snug_amounts_put(scope, gpus, snug_type_gpu_resource(type), type->gpus));
    return snug_amounts_override(scope, gpus, type->resources, type->n_resources, error);
}

static bool awaits_plugin(const snug_node *node)
{
    return snug_gpu_units(node->machine->allocatable) == 0 && !snug_node_uses_dra(node) &&
           !is_labelled(node->machine, "nvidia.com/gpu.deploy.operands", "false");
}

snug_result snug_member_lacks_gpus(const snug_member *member, const snug_catalog *catalog,
                                   snug_scope *scope, bool *lacks, snug_error *error)
{
    *lacks = false;
    if (!awaits_plugin(member->node))
        return SNUG_OK;
    const snug_launch *launch;
    snug_amounts gpus;
    SNUG_TRY(snug_member_launch(member, scope, &launch, error));
    SNUG_TRY(find_gpus(member, member->node->machine, launch, catalog, scope, &gpus, error));
    *lacks = snug_gpu_units(gpus) > 0;
    return SNUG_OK;
}

/* Such as EFA. It has a plugin of its own, which may come before or after the GPUs'. */
static bool is_other_device(const char *resource)
{
    return strchr(resource, '/') != NULL && !snug_is_gpu_resource(resource) &&
           !snug_equal(resource, SNUG_RESOURCE_PERCENT);
}

static bool is_missing_device(snug_amount due, const snug_machine *machine)
{
    return due.value > 0 && is_other_device(due.resource->text) &&
           snug_amounts_get(machine->allocatable, due.resource) == 0;
}

snug_result snug_member_missing_device(const snug_member *member, snug_scope *scope,
                                       const char **resource, snug_error *error)
{
    snug_amounts requests;
    SNUG_TRY(snug_member_requests(member, scope, &requests, error));
    *resource = NULL;
    for (size_t i = 0; *resource == NULL && i < requests.count; i++)
        if (is_missing_device(requests.items[i], member->node->machine))
            *resource = requests.items[i].resource->text;
    return SNUG_OK;
}

static snug_result add_missing_devices(snug_amounts due, snug_scope *scope,
                                       snug_node_template *template)
{
    for (size_t i = 0; i < due.count; i++)
        if (is_missing_device(due.items[i], template))
            SNUG_TRY(snug_node_template_resource(scope, template, due.items[i].resource->text,
                                                 due.items[i].value));
    return SNUG_OK;
}

static snug_result add_missing_labels(const snug_machine *from, bool only_discovered,
                                      snug_scope *scope, snug_node_template *template)
{
    for (size_t i = 0; i < from->labels.count; i++) {
        const snug_label label = from->labels.items[i];
        if (snug_labels_get(template->labels, label.key) == NULL &&
            (!only_discovered || snug_is_discovered_label(label.key->text)))
            SNUG_TRY(snug_node_template_label(scope, template, label.key->text, label.value->text));
    }
    return SNUG_OK;
}

static snug_result add_gpus(const snug_member *member, const snug_launch *launch,
                            const snug_catalog *catalog, snug_scope *scope,
                            snug_node_template *template, snug_error *error)
{
    static const snug_instance_type unknown = SNUG__V1__INSTANCE_TYPE__INIT;
    snug_amounts gpus;
    SNUG_TRY(find_gpus(member, template, launch, catalog, scope, &gpus, error));
    for (size_t i = SNUG_FIXED_SLOTS; i < gpus.count; i++)
        if (snug_is_gpu_resource(gpus.items[i].resource->text))
            SNUG_TRY(snug_node_template_resource(scope, template, gpus.items[i].resource->text,
                                                 gpus.items[i].value));
    if (launch != NULL) {
        const snug_amount *shares = snug_amounts_percent(launch->machine->allocatable);
        if (shares != NULL)
            SNUG_TRY(
                snug_node_template_resource(scope, template, SNUG_RESOURCE_PERCENT, shares->value));
        template->printout = template->printout ? template->printout : launch->machine->printout;
        return add_missing_labels(launch->machine, true, scope, template);
    }
    const snug_instance_type *type = snug_catalog_find(catalog, snug_machine_type(template));
    snug_node_template predicted = { .capacity = template->capacity };
    SNUG_TRY(snug_label_gpus(scope, type ? type : &unknown, &predicted));
    return add_missing_labels(&predicted, true, scope, template);
}

/* Karpenter gives the node its claim's labels and taints when it registers it. */
static snug_result add_claimed(const Snug__Pools__NodeClaim *claim, bool sized, snug_scope *scope,
                               snug_node_template *template, snug_error *error)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&claim->base);
    const Snug__Pools__NodeClaimSpec *spec = snug_claim_spec(claim);
    const Snug__Pools__NodeClaimStatus *status = snug_claim_status(claim);
    const char *zone = snug_meta_label(meta, SNUG_LABEL_ZONE);
    if (zone != NULL)
        SNUG_TRY(snug_label_zone(scope, snug_starts_with(status->providerid, "aws:") ? "aws" : "",
                                 zone, template));
    SNUG_TRY(snug_node_template_labels(scope, template, meta->labels, meta->n_labels));
    snug_taints taints;
    SNUG_TRY(snug_taints_compile(scope, spec->taints, spec->n_taints, &taints));
    for (size_t i = 0; i < taints.count; i++)
        SNUG_TRY(snug_node_template_taint(scope, template, taints.items[i]));
    for (size_t i = 0; !sized && i < status->n_allocatable; i++)
        if (!snug_is_gpu_resource(status->allocatable[i]->key))
            SNUG_TRY(snug_amounts_override(scope, &template->allocatable, status->allocatable + i,
                                           1, error));
    return SNUG_OK;
}

/* The GPU operator cordons a node while it replaces the driver, and uncordons it afterwards. */
static bool is_being_upgraded(const snug_machine *machine)
{
    static const char key[] = "nvidia.com/gpu-driver-upgrade-state";
    return is_labelled(machine, key, NULL) && !is_labelled(machine, key, "upgrade-done") &&
           !is_labelled(machine, key, "upgrade-failed");
}

static snug_result drop_passing_taints(snug_taints declared, snug_scope *scope,
                                       snug_node_template *template)
{
    template->cordoned = template->cordoned && !is_being_upgraded(template);
    const snug_taints all = template->taints;
    template->taints = (snug_taints){ 0 };
    for (size_t i = 0; i < all.count; i++) {
        const bool lifted = !template->cordoned &&
                            snug_equal(all.items[i].key->text, "node.kubernetes.io/unschedulable");
        if (!lifted && !snug_is_startup_taint(&all.items[i], declared))
            SNUG_TRY(snug_node_template_taint(scope, template, all.items[i]));
    }
    return SNUG_OK;
}

static snug_result start_from_claim(const snug_member *member, const snug_launch *launch,
                                    snug_scope *scope, snug_node_template *template)
{
    const char *name = snug_meta(&member->claim->base)->name;
    SNUG_TRY(snug_node_template_start(scope, launch ? launch->machine : NULL, name, template));
    return snug_node_template_label(scope, template, SNUG_LABEL_HOSTNAME, name);
}

snug_result snug_member_expected(const snug_member *member, const snug_catalog *catalog,
                                 snug_taints declared, snug_scope *scope,
                                 const snug_machine **machine, snug_error *error)
{
    const snug_machine *now = member->node ? member->node->machine : NULL;
    const snug_launch *launch;
    snug_node_template template;
    SNUG_TRY(snug_member_launch(member, scope, &launch, error));
    SNUG_TRY(now ? snug_node_template_start(scope, now, now->name->text, &template)
                 : start_from_claim(member, launch, scope, &template));
    const bool sized = now != NULL && now->allocatable.items[SNUG_SLOT_CPU].value > 0;
    const snug_amounts promised =
        launch && !sized ? launch->machine->allocatable : (snug_amounts){ 0 };
    for (size_t i = 0; i < promised.count; i++)
        SNUG_TRY(snug_amounts_put(scope, &template.allocatable, promised.items[i].resource->text,
                                  promised.items[i].value));
    if (member->claim != NULL)
        SNUG_TRY(add_claimed(member->claim, sized, scope, &template, error));
    if (now == NULL || awaits_plugin(member->node))
        SNUG_TRY(add_gpus(member, launch, catalog, scope, &template, error));
    snug_amounts requests;
    SNUG_TRY(snug_member_requests(member, scope, &requests, error));
    if (launch != NULL)
        SNUG_TRY(add_missing_devices(launch->machine->allocatable, scope, &template));
    SNUG_TRY(add_missing_devices(requests, scope, &template));
    SNUG_TRY(drop_passing_taints(declared, scope, &template));
    return snug_node_template_finish(scope, &template, machine, error);
}
