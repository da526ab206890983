/* Karpenter's NodePool, with its EC2NodeClass. */
#include "scheduler/catalog/check.h"
#include "scheduler/model/cluster/objects.h"
#include "scheduler/pool/definitions.h"
#include "snug/pools/karpenter.pb-c.h"

static const snug_pool_tool tool = {
    "add ", " to spec.template.metadata.labels or spec.template.spec.requirements",
    .karpenter_labels = true
};

static const char *provider_of(const char *class_kind)
{
    if (snug_equal(class_kind, "AKSNodeClass"))
        return "azure";
    if (snug_equal(class_kind, "GCENodeClass"))
        return "gcp";
    /* EKS Auto Mode calls its own NodeClass. */
    const bool aws = snug_is_empty(class_kind) || snug_equal(class_kind, "EC2NodeClass") ||
                     snug_equal(class_kind, "NodeClass");
    return aws ? "aws" : "";
}

/* The root volume, or else the device on which the image keeps pods' data. */
static Snug__K8s__Quantity *disk_of(const Snug__Pools__NodeClassSpec *spec, snug_image image)
{
    static const char *const devices[] = { [SNUG_IMAGE_LINUX] = "/dev/xvda",
                                           [SNUG_IMAGE_BOTTLEROCKET] = "/dev/xvdb",
                                           [SNUG_IMAGE_WINDOWS] = "/dev/sda1" };
    Snug__K8s__Quantity *size = NULL;
    for (size_t i = 0; i < spec->n_blockdevicemappings; i++) {
        const Snug__Pools__BlockDevice *device = spec->blockdevicemappings[i];
        if (device->ebs == NULL || device->ebs->volumesize == NULL)
            continue;
        if (device->rootvolume)
            return device->ebs->volumesize;
        if (snug_equal(device->devicename, devices[image]) || snug_equal(spec->amifamily, "Custom"))
            size = device->ebs->volumesize;
    }
    return size;
}

static snug_result apply_class(const Snug__Pools__NodeClass *class, snug_arena *arena,
                               snug_pool_draft *draft, snug_error *error)
{
    for (size_t i = 0; class->status != NULL && i < class->status->n_subnets; i++)
        if (!snug_is_empty(class->status->subnets[i]->zone))
            SNUG_PUSH(arena, draft->pool.zones, draft->pool.n_zones,
                      class->status->subnets[i]->zone);
    const Snug__Pools__NodeClassSpec *spec = class->spec;
    if (spec == NULL)
        return SNUG_OK;
    const bool by_alias = snug_is_empty(spec->amifamily) && spec->n_amiselectorterms > 0;
    draft->setup.image =
        snug_image_named(by_alias ? spec->amiselectorterms[0]->alias : spec->amifamily);
    draft->setup.instance_store = snug_equal(spec->instancestorepolicy, "RAID0");
    draft->pool.disk = disk_of(spec, draft->setup.image);
    draft->pool.kubelet = spec->kubelet;
    SNUG_TRY_AT(snug_kubelet_check(spec->kubelet, error), error, "EC2NodeClass %s: spec.kubelet",
                snug_meta(&class->base)->name);
    return SNUG_OK;
}

static snug_result follow_class(const Snug__Pools__NodeClassRef *reference,
                                snug_pool_reader *reader, snug_pool_draft *draft, snug_error *error)
{
    draft->wanted.provider = (char *)provider_of(reference ? reference->kind : "");
    draft->cloud_is_unknown = snug_is_empty(draft->wanted.provider);
    if (reference == NULL ||
        !(snug_is_empty(reference->kind) || snug_equal(reference->kind, "EC2NodeClass")))
        return SNUG_OK;
    const Snug__Pools__NodeClass *class =
        snug_pool_reader_find(reader, &snug__pools__node_class__descriptor, reference->name);
    if (class == NULL)
        class = snug_objects_message(reader->cluster, SNUG_KIND_NODE_CLASS, "", reference->name);
    if (class != NULL)
        return apply_class(class, reader->arena, draft, error);
    return snug_notes_add(
        reader->warnings, reader->arena,
        "EC2NodeClass %s was not found, so its defaults are assumed: Amazon Linux on a 20Gi volume",
        reference->name);
}

static snug_result read_template(const Snug__Pools__NodeClaimSpec *spec, Snug__V1__Pool *pool,
                                 snug_error *error)
{
    Snug__V1__Pool stated = *pool;
    stated.requirements = spec->requirements;
    stated.n_requirements = spec->n_requirements;
    stated.taints = spec->taints;
    stated.n_taints = spec->n_taints;
    stated.startup_taints = spec->startuptaints;
    stated.n_startup_taints = spec->n_startuptaints;
    SNUG_TRY(snug_pool_spec_check(&stated, error));
    *pool = stated;
    return SNUG_OK;
}

/* Karpenter passes such a pool over, and deletes any claim that is made from it. */
static snug_result close_unless_ready(const Snug__Pools__NodePoolStatus *status, snug_arena *arena,
                                      snug_pool_draft *draft)
{
    const Snug__K8s__Condition *ready =
        snug_condition(status->conditions, status->n_conditions, "Ready");
    if (ready == NULL || snug_equal(ready->status, "True"))
        return SNUG_OK;
    SNUG_KEEP(draft->closed,
              snug_arena_printf(arena, "it is not Ready%s%s",
                                snug_is_empty(ready->message) ? "" : ": ", ready->message));
    return SNUG_OK;
}

static snug_result read_pool(const void *message, snug_pool_reader *reader, snug_error *error)
{
    const Snug__Pools__NodePool *object = message;
    const Snug__K8s__ObjectMeta *meta = snug_meta(&object->base);
    SNUG_REQUIRE(!snug_is_empty(meta->name), error, "metadata.name",
                 "found nothing, expected the NodePool's name");
    snug_pool_draft *draft;
    SNUG_TRY(snug_draft_begin(reader, &tool, meta->name, &draft));
    SNUG_TRY(snug_draft_member_label(reader->arena, draft, SNUG_LABEL_NODE_POOL, meta->name));
    const Snug__Pools__NodePoolSpec *spec = object->spec;
    SNUG_REQUIRE(spec && spec->template_ && spec->template_->spec, error, "spec.template.spec",
                 "found nothing, expected the NodePool's requirements");
    SNUG_TRY_AT(read_template(spec->template_->spec, &draft->pool, error), error,
                "spec.template.spec");
    const Snug__K8s__ObjectMeta *template = snug_meta(&spec->template_->base);
    SNUG_TRY(snug_draft_labels(reader->arena, draft, template->labels, template->n_labels));

    draft->setup.efa = true;
    draft->pool.weight = spec->weight;
    draft->pool.limits = spec->limits;
    draft->pool.n_limits = spec->n_limits;
    if (object->status != NULL) {
        draft->pool.usage = object->status->resources;
        draft->pool.n_usage = object->status->n_resources;
        SNUG_TRY(close_unless_ready(object->status, reader->arena, draft));
    }
    if (spec->has_replicas)
        draft->closed = "it is static: spec.replicas sets its size, whatever pods wait";
    if (meta->deletiontimestamp != NULL)
        draft->closed = "it is being deleted";
    return follow_class(spec->template_->spec->nodeclassref, reader, draft, error);
}

static snug_result load_pool(const snug_doc *doc, void *message SNUG_UNUSED,
                             snug_cluster *cluster SNUG_UNUSED, snug_error *error)
{
    SNUG_REQUIRE(snug_doc_find(doc, "spec.template.spec.kubelet") == NULL, error,
                 "spec.template.spec.kubelet",
                 "this is of karpenter.sh/v1beta1, which is too old; use karpenter.sh/v1, and move "
                 "it to the EC2NodeClass's spec.kubelet");
    return SNUG_OK;
}

static snug_result load_class(const snug_doc *doc SNUG_UNUSED, void *message,
                              snug_cluster *cluster SNUG_UNUSED, snug_error *error)
{
    const Snug__Pools__NodeClass *class = message;
    SNUG_TRY_AT(snug_kubelet_check(class->spec ? class->spec->kubelet : NULL, error), error,
                "spec.kubelet");
    return SNUG_OK;
}

const snug_pool_format snug_format_node_pool = { &snug__pools__node_pool__descriptor,
                                                 "karpenter.sh",
                                                 { "NodePool" },
                                                 .load = load_pool,
                                                 .read = read_pool };
const snug_pool_format snug_format_node_class = { &snug__pools__node_class__descriptor,
                                                  "karpenter.k8s.aws",
                                                  { "EC2NodeClass" },
                                                  .load = load_class };
