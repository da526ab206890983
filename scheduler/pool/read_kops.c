/* kops' InstanceGroup, with what its Cluster says of subnets, the kubelet and NVIDIA support. */
#include <ctype.h>
#include <inttypes.h>

#include "scheduler/catalog/check.h"
#include "scheduler/codec/wire.h"
#include "scheduler/model/k8s/names.h"
#include "scheduler/pool/definitions.h"
#include "snug/pools/kops.pb-c.h"

enum {
    DEFAULT_PODS = 110
};

static const snug_pool_tool tool = { "add ", " to spec.nodeLabels" };

static const Snug__Pools__KopsClusterSpec *cluster_of(const snug_pool_reader *reader,
                                                      const Snug__K8s__ObjectMeta *group)
{
    static const Snug__Pools__KopsClusterSpec empty = SNUG__POOLS__KOPS_CLUSTER_SPEC__INIT;
    const char *name = snug_meta_label(group, "kops.k8s.io/cluster");
    const Snug__Pools__KopsCluster *cluster =
        name ? snug_pool_reader_find(reader, &snug__pools__kops_cluster__descriptor, name) : NULL;
    return cluster && cluster->spec ? cluster->spec : &empty;
}

/* Without the Cluster, a subnet that is named like an AWS zone is taken to be in it. */
static char *zone_of(char *subnet, const Snug__Pools__KopsClusterSpec *cluster)
{
    for (size_t i = 0; i < cluster->n_subnets; i++)
        if (snug_equal(cluster->subnets[i]->name, subnet))
            return cluster->subnets[i]->zone;
    const char *last = strrchr(subnet, '-');
    if (last == NULL || strlen(last) != 3 || !isdigit((unsigned char)last[1]) ||
        !islower((unsigned char)last[2]))
        return NULL;
    return subnet + (snug_starts_with(subnet, "utility-") ? strlen("utility-") : 0);
}

static snug_result read_zones(const Snug__Pools__KopsGroupSpec *spec,
                              const Snug__Pools__KopsClusterSpec *cluster, snug_arena *arena,
                              Snug__V1__Pool *pool)
{
    const size_t count = spec->n_zones ? spec->n_zones : spec->n_subnets;
    for (size_t i = 0; i < count; i++) {
        char *zone = spec->n_zones ? spec->zones[i] : zone_of(spec->subnets[i], cluster);
        if (!snug_is_empty(zone))
            SNUG_PUSH(arena, pool->zones, pool->n_zones, zone);
    }
    return SNUG_OK;
}

static snug_result read_kubelet(const Snug__Pools__KopsKubelet *from, snug_arena *arena,
                                Snug__V1__Kubelet *kubelet, snug_error *error)
{
    kubelet->max_pods = from->has_maxpods ? from->maxpods : kubelet->max_pods;
    if (from->n_kubereserved > 0) {
        kubelet->kube_reserved = from->kubereserved;
        kubelet->n_kube_reserved = from->n_kubereserved;
    }
    if (from->n_systemreserved > 0) {
        kubelet->system_reserved = from->systemreserved;
        kubelet->n_system_reserved = from->n_systemreserved;
    }
    char *list;
    SNUG_KEEP(list, snug_arena_strdup(arena, from->evictionhard));
    for (char *item; (item = snug_next_item(&list)) != NULL;) {
        char *less = strchr(item, '<');
        SNUG_REQUIRE(less != NULL, error, "evictionHard",
                     "found \"%s\", expected a threshold such as memory.available<100Mi", item);
        *less = '\0';
        SNUG_TRY(snug_entries_set(arena, &kubelet->eviction_hard, &kubelet->n_eviction_hard, item,
                                  less + 1));
    }
    return snug_kubelet_check(kubelet, error);
}

static snug_result read_machine(const Snug__Pools__KopsGroupSpec *spec, snug_arena *arena,
                                snug_pool_draft *draft, snug_error *error)
{
    const Snug__Pools__KopsMix *mix = spec->mixedinstancespolicy;
    Snug__V1__Pool *pool = &draft->pool;
    for (size_t i = 0; mix != NULL && i < mix->n_instances; i++)
        SNUG_PUSH(arena, pool->instance_types, pool->n_instance_types, mix->instances[i]);
    char *list;
    SNUG_KEEP(list, snug_arena_strdup(arena, pool->n_instance_types ? "" : spec->machinetype));
    for (char *type; (type = snug_next_item(&list)) != NULL;)
        SNUG_PUSH(arena, pool->instance_types, pool->n_instance_types, type);
    if (pool->n_instance_types == 0)
        draft->closed = "it names no machineType";

    uint64_t gpus = 0;
    for (size_t i = 0; i < spec->n_guestaccelerators; i++)
        gpus += spec->guestaccelerators[i]->acceleratorcount;
    const char *count;
    SNUG_KEEP(count, snug_arena_printf(arena, "%" PRIu64, gpus));
    if (gpus > 0)
        SNUG_TRY(snug_draft_resource(arena, draft, SNUG_RESOURCE_NVIDIA, count, error));
    SNUG_TRY(snug_draft_disk(arena, draft, spec->rootvolumesize));
    return snug_draft_capacity_type(
        arena, draft, mix ? mix->ondemandabovebase == 0 : !snug_is_empty(spec->maxprice));
}

static snug_result read_marks(const Snug__Pools__KopsGroupSpec *spec, snug_pool_reader *reader,
                              snug_pool_draft *draft, snug_error *error)
{
    for (size_t i = 0; i < spec->n_cloudlabels; i++)
        SNUG_TRY_AT(snug_draft_tag(reader, draft, spec->cloudlabels[i]->key,
                                   spec->cloudlabels[i]->value, error),
                    error, "cloudLabels[%s]", spec->cloudlabels[i]->key);
    for (size_t i = 0; i < spec->n_taints; i++) {
        Snug__K8s__Taint *taint;
        SNUG_TRY_AT(snug_taint_parse(spec->taints[i], reader->arena, &taint, error), error,
                    "taints[%zu]", i);
        SNUG_TRY(snug_draft_taint(reader->arena, draft, taint));
    }
    SNUG_TRY(snug_draft_label(reader->arena, draft, "node-role.kubernetes.io/node", ""));
    return snug_draft_labels(reader->arena, draft, spec->nodelabels, spec->n_nodelabels);
}

static snug_result read_group(const void *message, snug_pool_reader *reader, snug_error *error)
{
    const Snug__Pools__KopsGroup *group = message;
    const Snug__K8s__ObjectMeta *meta = snug_meta(&group->base);
    const Snug__Pools__KopsGroupSpec *spec = group->spec;
    SNUG_REQUIRE(!snug_is_empty(meta->name), error, "metadata.name",
                 "found nothing, expected the InstanceGroup's name");
    SNUG_REQUIRE(spec != NULL, error, "spec", "found nothing, expected the group's machines");
    if (!snug_is_empty(spec->role) && !snug_equal(spec->role, "Node"))
        return SNUG_OK;
    snug_arena *arena = reader->arena;
    const Snug__Pools__KopsClusterSpec *cluster = cluster_of(reader, meta);
    snug_pool_draft *draft;
    SNUG_TRY(snug_draft_begin(reader, &tool, meta->name, &draft));
    SNUG_TRY(snug_draft_member_label(arena, draft, "kops.k8s.io/instancegroup", meta->name));
    SNUG_TRY_AT(read_marks(spec, reader, draft, error), error, "spec");
    SNUG_TRY(read_machine(spec, arena, draft, error));
    SNUG_TRY(read_zones(spec, cluster, arena, &draft->pool));
    draft->pool.has_max_size = true;
    draft->pool.max_size = spec->has_maxsize ? spec->maxsize : spec->minsize;
    const Snug__Pools__KopsContainerd *containerd =
        spec->containerd && spec->containerd->nvidiagpu ? spec->containerd : cluster->containerd;
    draft->taints_nvidia = containerd && containerd->nvidiagpu && containerd->nvidiagpu->enabled;

    Snug__V1__Kubelet *kubelet;
    SNUG_KEEP(kubelet, snug_message_new(&snug__v1__kubelet__descriptor, arena));
    draft->pool.kubelet = kubelet;
    kubelet->has_max_pods = true;
    kubelet->max_pods = DEFAULT_PODS;
    if (cluster->kubelet != NULL)
        SNUG_TRY_AT(read_kubelet(cluster->kubelet, arena, kubelet, error), error,
                    "Cluster: spec.kubelet");
    if (spec->kubelet != NULL)
        SNUG_TRY_AT(read_kubelet(spec->kubelet, arena, kubelet, error), error, "spec.kubelet");
    return SNUG_OK;
}

const snug_pool_format snug_format_kops_group = {
    &snug__pools__kops_group__descriptor, "kops.k8s.io", { "InstanceGroup" }, .read = read_group
};
const snug_pool_format snug_format_kops_cluster = { &snug__pools__kops_cluster__descriptor,
                                                    "kops.k8s.io",
                                                    { "Cluster" } };
