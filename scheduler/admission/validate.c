/* Refuses what the API server would, among the fields that bear on scheduling. */
#include "scheduler/admission/admit.h"

#include <ctype.h>

#include "scheduler/admission/containers.h"
#include "scheduler/admission/steps.h"
#include "scheduler/admission/syntax.h"

enum {
    HIGHEST_PORT = 65535,
    LONGEST_KEY = 253 + 1 + 63,
};

static snug_result check_optional(snug_syntax syntax, const char *text, snug_error *error)
{
    return snug_is_empty(text) ? SNUG_OK : snug_check_syntax(syntax, text, error);
}

/* An annotation's key is a label's, except that its prefix may have capitals. */
static snug_result check_annotation_key(const char *key, snug_error *error)
{
    char lower[LONGEST_KEY + 2] = "";
    for (size_t i = 0; i + 1 < sizeof lower && key[i] != '\0'; i++)
        lower[i] = (char)tolower((unsigned char)key[i]);
    return snug_syntax_allows(SNUG_LABEL_KEY, lower)
               ? SNUG_OK
               : snug_check_syntax(SNUG_LABEL_KEY, key, error);
}

snug_result snug_validate_metadata(const Snug__K8s__ObjectMeta *meta, snug_error *error)
{
    if (!snug_is_empty(meta->name) || snug_is_empty(meta->generatename))
        SNUG_TRY_AT(snug_check_syntax(SNUG_DNS_SUBDOMAIN, meta->name, error), error, "name");
    SNUG_TRY_AT(check_optional(SNUG_DNS_LABEL, meta->namespace_, error), error, "namespace");
    SNUG_TRY_AT(snug_check_labels(meta->labels, meta->n_labels, error), error, "labels");
    for (size_t i = 0; i < meta->n_annotations; i++)
        SNUG_TRY_AT(check_annotation_key(meta->annotations[i]->key, error), error,
                    "annotations[%s]", meta->annotations[i]->key);
    return SNUG_OK;
}

/* Gt and Lt belong to a newer Kubernetes. They pass here, and are reported as unchecked. */
static snug_result check_toleration(const Snug__K8s__Toleration *toleration, snug_error *error)
{
    const char *name = toleration->operator_;
    SNUG_TRY_AT(check_optional(SNUG_LABEL_KEY, toleration->key, error), error, "key");
    if (!snug_equal(name, "Gt") && !snug_equal(name, "Lt"))
        SNUG_TRY_AT(snug_check_word(name, SNUG_WORDS("", "Equal", "Exists"), error), error,
                    "operator");
    const bool exists = snug_equal(name, "Exists");
    SNUG_REQUIRE(exists || !snug_is_empty(toleration->key), error, "key",
                 "found nothing, expected a key, or operator Exists to tolerate every taint");
    SNUG_REQUIRE(!exists || snug_is_empty(toleration->value), error, "value",
                 "found \"%s\", expected none with operator Exists; drop it or use Equal",
                 toleration->value);
    SNUG_TRY_AT(snug_check_syntax(SNUG_LABEL_VALUE, toleration->value, error), error, "value");
    SNUG_TRY_AT(snug_check_word(toleration->effect,
                                SNUG_WORDS("", "NoSchedule", "PreferNoSchedule", "NoExecute"),
                                error),
                error, "effect");
    SNUG_REQUIRE(!toleration->has_tolerationseconds || snug_equal(toleration->effect, "NoExecute"),
                 error, "effect", "found \"%s\", expected NoExecute beside tolerationSeconds",
                 toleration->effect);
    return SNUG_OK;
}

static int32_t host_port(const Snug__K8s__PodSpec *spec, const Snug__K8s__ContainerPort *port)
{
    return port->hostport == 0 && spec->hostnetwork ? port->containerport : port->hostport;
}

static const char *protocol_of(const Snug__K8s__ContainerPort *port)
{
    return snug_is_empty(port->protocol) ? "TCP" : port->protocol;
}

/* Containers share their ports, but init containers run one at a time. */
static bool is_taken_earlier(const Snug__K8s__PodSpec *spec, size_t index,
                             const Snug__K8s__ContainerPort *port)
{
    for (size_t c = index < spec->n_containers ? 0 : index; c <= index; c++) {
        const Snug__K8s__Container *container = snug_container_at(spec, c);
        for (size_t i = 0; i < container->n_ports && container->ports[i] != port; i++) {
            const Snug__K8s__ContainerPort *other = container->ports[i];
            if (host_port(spec, other) == host_port(spec, port) &&
                snug_equal(other->hostip, port->hostip) &&
                snug_equal(protocol_of(other), protocol_of(port)))
                return true;
        }
    }
    return false;
}

static snug_result check_port(const Snug__K8s__PodSpec *spec, size_t index,
                              const Snug__K8s__ContainerPort *port, snug_error *error)
{
    const int32_t on_host = host_port(spec, port);
    SNUG_REQUIRE(port->containerport >= 1 && port->containerport <= HIGHEST_PORT, error,
                 "containerPort", "found %d, expected a port from 1 to 65535", port->containerport);
    SNUG_REQUIRE(on_host >= 0 && on_host <= HIGHEST_PORT, error, "hostPort",
                 "found %d, expected a port from 1 to 65535", on_host);
    SNUG_TRY_AT(snug_check_word(port->protocol, SNUG_WORDS("", "TCP", "UDP", "SCTP"), error), error,
                "protocol");
    SNUG_REQUIRE(!spec->hostnetwork || index >= spec->n_containers ||
                     on_host == port->containerport,
                 error, "hostPort", "found %d, expected the containerPort, %d, with hostNetwork",
                 on_host, port->containerport);
    SNUG_REQUIRE(on_host == 0 || !is_taken_earlier(spec, index, port), error, "hostPort",
                 "found %d/%s again, expected each host port once", on_host, protocol_of(port));
    return SNUG_OK;
}

static snug_result check_container(const Snug__K8s__PodSpec *spec, size_t index, snug_error *error)
{
    const Snug__K8s__Container *container = snug_container_at(spec, index);
    SNUG_TRY_AT(snug_check_syntax(SNUG_DNS_LABEL, container->name, error), error, "name");
    for (size_t i = 0; i < index; i++)
        SNUG_REQUIRE(!snug_equal(snug_container_at(spec, i)->name, container->name), error, "name",
                     "found \"%s\" again, expected a name of its own", container->name);
    for (size_t i = 0; i < container->n_ports; i++)
        SNUG_TRY_AT(check_port(spec, index, container->ports[i], error), error, "ports[%zu]", i);
    return SNUG_OK;
}

static snug_result check_gate(const Snug__K8s__PodSpec *spec, size_t index, snug_error *error)
{
    const char *name = spec->schedulinggates[index]->name;
    SNUG_TRY_AT(snug_check_syntax(SNUG_LABEL_KEY, name, error), error, "name");
    for (size_t i = 0; i < index; i++)
        SNUG_REQUIRE(!snug_equal(spec->schedulinggates[i]->name, name), error, "name",
                     "found \"%s\" again, expected each gate once", name);
    return SNUG_OK;
}

static snug_result check_volume(const Snug__K8s__Volume *volume, snug_error *error)
{
    const Snug__K8s__PersistentVolumeClaimVolumeSource *claim =
        volume->volumesource ? volume->volumesource->persistentvolumeclaim : NULL;
    SNUG_REQUIRE(claim == NULL || !snug_is_empty(claim->claimname), error,
                 "persistentVolumeClaim.claimName", "found nothing, expected the name of a claim");
    return SNUG_OK;
}

static snug_result check_names(const Snug__K8s__PodSpec *spec, snug_error *error)
{
    SNUG_TRY_AT(check_optional(SNUG_DNS_SUBDOMAIN, spec->nodename, error), error, "nodeName");
    SNUG_TRY_AT(check_optional(SNUG_DNS_SUBDOMAIN, spec->priorityclassname, error), error,
                "priorityClassName");
    SNUG_TRY_AT(check_optional(SNUG_DNS_SUBDOMAIN, spec->runtimeclassname, error), error,
                "runtimeClassName");
    SNUG_TRY_AT(snug_check_word(spec->preemptionpolicy,
                                SNUG_WORDS("", "PreemptLowerPriority", "Never"), error),
                error, "preemptionPolicy");
    SNUG_REQUIRE(snug_is_empty(spec->nodename) || spec->n_schedulinggates == 0, error, "nodeName",
                 "found \"%s\", expected none while the pod has schedulingGates", spec->nodename);
    return SNUG_OK;
}

typedef Snug__K8s__ResourceRequirements Resources;

static snug_result check_resource_name(const char *name, bool pod_level, snug_error *error)
{
    SNUG_TRY(snug_check_syntax(SNUG_LABEL_KEY, name, error));
    if (snug_equal(name, "cpu") || snug_equal(name, "memory") || snug_resource_is_huge_pages(name))
        return SNUG_OK;
    SNUG_REQUIRE(!pod_level, error, "",
                 "found \"%s\", expected cpu, memory or hugepages-SIZE; any other resource belongs "
                 "in a container",
                 name);
    SNUG_REQUIRE(strchr(name, '/') != NULL || snug_equal(name, "ephemeral-storage"), error, "",
                 "found \"%s\", expected cpu, memory, ephemeral-storage, hugepages-SIZE or a name "
                 "like nvidia.com/gpu",
                 name);
    SNUG_REQUIRE(!snug_resource_is_extended(name) || !snug_starts_with(name, "requests."), error,
                 "", "found \"%s\", expected \"%s\"; the prefix is for quotas", name,
                 name + strlen("requests."));
    return SNUG_OK;
}

static snug_result check_amount(Snug__K8s__QuantityEntry *entry, bool pod_level, snug_error *error)
{
    const char *name = entry->key, *text = snug_map_quantity(&entry, 1, name);
    snug_quantity value;
    SNUG_TRY(check_resource_name(name, pod_level, error));
    SNUG_TRY(snug_quantity_parse(text, &value, error));
    SNUG_REQUIRE(value >= 0, error, "", "found %s, expected 0 or more", text);
    SNUG_REQUIRE(!snug_resource_is_extended(name) || value % 1000 == 0, error, "",
                 "found %s, expected a whole number", text);
    if (!snug_resource_is_huge_pages(name))
        return SNUG_OK;
    const snug_quantity page = snug_stated_from(name + strlen("hugepages-")).value;
    SNUG_REQUIRE(page > 0 && page % 1000 == 0 && (value + 999) / 1000 % (page / 1000) == 0, error,
                 "", "found %s, expected a whole number of pages of the size in the name", text);
    return SNUG_OK;
}

static snug_result check_request(const Resources *resources, Snug__K8s__QuantityEntry *entry,
                                 snug_error *error)
{
    const char *name = entry->key, *request = snug_map_quantity(&entry, 1, name);
    const char *limit = snug_map_quantity(resources->limits, resources->n_limits, name);
    const snug_quantity excess = snug_stated_from(request).value - snug_stated_from(limit).value;
    if (snug_resource_is_extended(name) || snug_resource_is_huge_pages(name)) {
        SNUG_REQUIRE(limit != NULL, error, "",
                     "found %s and no limit, expected the same amount under limits", request);
        SNUG_REQUIRE(excess == 0, error, "", "found %s, expected the same as the limit, %s",
                     request, limit);
    }
    SNUG_REQUIRE(limit == NULL || excess <= 0, error, "",
                 "found %s, expected at most the limit, %s", request, limit);
    return SNUG_OK;
}

/* Every limit has a request by now, so the requests name every resource. */
static snug_result check_requests_and_limits(const Resources *resources, bool pod_level,
                                             snug_error *error)
{
    for (size_t i = 0; i < resources->n_limits; i++)
        SNUG_TRY_AT(check_amount(resources->limits[i], pod_level, error), error,
                    "resources.limits[%s]", resources->limits[i]->key);
    bool huge_pages = false;
    for (size_t i = 0; i < resources->n_requests; i++) {
        Snug__K8s__QuantityEntry *entry = resources->requests[i];
        SNUG_TRY_AT(check_amount(entry, pod_level, error), error, "resources.requests[%s]",
                    entry->key);
        SNUG_TRY_AT(check_request(resources, entry, error), error, "resources.requests[%s]",
                    entry->key);
        huge_pages |= snug_resource_is_huge_pages(entry->key);
    }
    SNUG_REQUIRE(!huge_pages || snug_stated_in(resources, SNUG_REQUESTS, "cpu").present ||
                     snug_stated_in(resources, SNUG_REQUESTS, "memory").present,
                 error, "resources", "found only huge pages, expected cpu or memory beside them");
    return SNUG_OK;
}

static snug_result check_covers(snug_quantity pod, snug_quantity containers, const char *what,
                                snug_error *error)
{
    snug_quantity_text found, expected;
    SNUG_REQUIRE(pod >= containers, error, "", "found %s, expected at least %s, %s",
                 snug_quantity_spell(pod, &found), snug_quantity_spell(containers, &expected),
                 what);
    return SNUG_OK;
}

static snug_result check_pod_limit(const Snug__K8s__PodSpec *spec, const char *name,
                                   snug_error *error)
{
    const snug_quantity limit = snug_stated_in(spec->resources, SNUG_LIMITS, name).value;
    if (snug_resource_is_huge_pages(name))
        return check_covers(limit, snug_stated_total(spec, SNUG_LIMITS, name).value,
                            "the containers' total", error);
    for (size_t i = 0; i < spec->n_containers; i++)
        SNUG_TRY(check_covers(
            limit, snug_stated_in(spec->containers[i]->resources, SNUG_LIMITS, name).value,
            "a container's limit", error));
    return SNUG_OK;
}

static snug_result check_pod_level(const Snug__K8s__PodSpec *spec, snug_error *error)
{
    const Resources *pod = spec->resources;
    SNUG_TRY(check_requests_and_limits(pod, true, error));
    for (size_t i = 0; i < pod->n_limits; i++)
        SNUG_TRY_AT(check_pod_limit(spec, pod->limits[i]->key, error), error,
                    "resources.limits[%s]", pod->limits[i]->key);
    for (size_t i = 0; i < pod->n_requests; i++) {
        const char *name = pod->requests[i]->key;
        SNUG_TRY_AT(check_covers(snug_stated_in(pod, SNUG_REQUESTS, name).value,
                                 snug_stated_total(spec, SNUG_REQUESTS, name).value,
                                 "the containers' total", error),
                    error, "resources.requests[%s]", name);
    }
    return SNUG_OK;
}

static snug_result check_resources(const Snug__K8s__PodSpec *spec, snug_error *error)
{
    for (size_t i = 0; i < snug_container_count(spec); i++) {
        const Resources *own = snug_container_resources(snug_container_at(spec, i));
        SNUG_TRY(snug_in_container(check_requests_and_limits(own, false, error), spec, i, error));
    }
    for (size_t i = 0; i < spec->n_overhead; i++)
        SNUG_TRY_AT(check_amount(spec->overhead[i], false, error), error, "overhead[%s]",
                    spec->overhead[i]->key);
    return spec->resources ? check_pod_level(spec, error) : SNUG_OK;
}

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"

enum usage {
    ON_PODS,
    ON_NODES,
    PREFERRING_NODES, /* where the API server lets any value pass */
};

static snug_result check_each(snug_syntax syntax, char *const *texts, size_t count,
                              snug_error *error)
{
    for (size_t i = 0; i < count; i++)
        SNUG_TRY_AT(snug_check_syntax(syntax, texts[i], error), error, "[%zu]", i);
    return SNUG_OK;
}

static snug_result check_requirement(const Snug__K8s__Requirement *requirement, enum usage usage,
                                     snug_error *error)
{
    const char *name = requirement->operator_;
    const size_t count = requirement->n_values;
    SNUG_TRY_AT(snug_check_syntax(SNUG_LABEL_KEY, requirement->key, error), error, "key");
    SNUG_TRY_AT(
        snug_check_word(name,
                        usage == ON_PODS
                            ? SNUG_WORDS("In", "NotIn", "Exists", "DoesNotExist")
                            : SNUG_WORDS("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"),
                        error),
        error, "operator");
    if (snug_equal(name, "In") || snug_equal(name, "NotIn"))
        SNUG_REQUIRE(count > 0, error, "values", "found none, expected at least one with %s", name);
    else if (snug_equal(name, "Gt") || snug_equal(name, "Lt"))
        SNUG_REQUIRE(count == 1, error, "values", "found %zu, expected one with %s", count, name);
    else
        SNUG_REQUIRE(count == 0, error, "values", "found %zu, expected none with %s", count, name);
    if (usage != PREFERRING_NODES)
        SNUG_TRY_AT(check_each(SNUG_LABEL_VALUE, requirement->values, count, error), error,
                    "values");
    return SNUG_OK;
}

snug_result snug_validate_selector(const Snug__K8s__LabelSelector *selector, snug_error *error)
{
    if (selector == NULL)
        return SNUG_OK;
    SNUG_TRY_AT(snug_check_labels(selector->matchlabels, selector->n_matchlabels, error), error,
                "matchLabels");
    for (size_t i = 0; i < selector->n_matchexpressions; i++)
        SNUG_TRY_AT(check_requirement(selector->matchexpressions[i], ON_PODS, error), error,
                    "matchExpressions[%zu]", i);
    return SNUG_OK;
}

static snug_result check_field(const Snug__K8s__Requirement *field, snug_error *error)
{
    SNUG_TRY_AT(snug_check_word(field->key, SNUG_WORDS("metadata.name"), error), error, "key");
    SNUG_TRY_AT(snug_check_word(field->operator_, SNUG_WORDS("In", "NotIn"), error), error,
                "operator");
    SNUG_REQUIRE(field->n_values == 1, error, "values", "found %zu, expected one", field->n_values);
    SNUG_TRY_AT(check_each(SNUG_DNS_SUBDOMAIN, field->values, 1, error), error, "values");
    return SNUG_OK;
}

static snug_result check_node_term(const Snug__K8s__NodeSelectorTerm *term, enum usage usage,
                                   snug_error *error)
{
    for (size_t i = 0; term != NULL && i < term->n_matchexpressions; i++)
        SNUG_TRY_AT(check_requirement(term->matchexpressions[i], usage, error), error,
                    "matchExpressions[%zu]", i);
    for (size_t i = 0; term != NULL && i < term->n_matchfields; i++)
        SNUG_TRY_AT(check_field(term->matchfields[i], error), error, "matchFields[%zu]", i);
    return SNUG_OK;
}

static snug_result check_weight(int32_t weight, snug_error *error)
{
    SNUG_REQUIRE(weight >= 1 && weight <= 100, error, "weight", "found %d, expected 1 to 100",
                 weight);
    return SNUG_OK;
}

static snug_result check_node_affinity(const Snug__K8s__NodeAffinity *affinity, snug_error *error)
{
    const Snug__K8s__NodeSelector *required =
        affinity->requiredduringschedulingignoredduringexecution;
    SNUG_REQUIRE(required == NULL || required->n_nodeselectorterms > 0, error,
                 REQUIRED ".nodeSelectorTerms", "found none, expected at least one term");
    for (size_t i = 0; required != NULL && i < required->n_nodeselectorterms; i++)
        SNUG_TRY_AT(check_node_term(required->nodeselectorterms[i], ON_NODES, error), error,
                    REQUIRED ".nodeSelectorTerms[%zu]", i);
    for (size_t i = 0; i < affinity->n_preferredduringschedulingignoredduringexecution; i++) {
        const Snug__K8s__PreferredSchedulingTerm *term =
            affinity->preferredduringschedulingignoredduringexecution[i];
        SNUG_TRY_AT(check_weight(term->weight, error), error, PREFERRED "[%zu]", i);
        SNUG_TRY_AT(check_node_term(term->preference, PREFERRING_NODES, error), error,
                    PREFERRED "[%zu].preference", i);
    }
    return SNUG_OK;
}

static snug_result check_label_keys(const Snug__K8s__LabelSelector *selector, char *const *keys,
                                    size_t count, snug_error *error)
{
    SNUG_REQUIRE(count == 0 || selector != NULL, error, "",
                 "found no labelSelector, expected one beside these keys");
    return check_each(SNUG_LABEL_KEY, keys, count, error);
}

/* The keys were merged into the selector, so one that the selector had is now there twice. */
static snug_result check_match_keys(const Snug__K8s__LabelSelector *selector, char *const *keys,
                                    size_t count, snug_error *error)
{
    SNUG_TRY(check_label_keys(selector, keys, count, error));
    for (size_t k = 0; k < count; k++) {
        size_t uses =
            snug_map_string(selector->matchlabels, selector->n_matchlabels, keys[k]) != NULL;
        for (size_t i = 0; i < selector->n_matchexpressions; i++)
            uses += snug_equal(selector->matchexpressions[i]->key, keys[k]);
        SNUG_REQUIRE(uses < 2, error, "",
                     "found \"%s\", expected only keys that labelSelector does not use", keys[k]);
    }
    return SNUG_OK;
}

static snug_result check_pod_term(const Snug__K8s__PodAffinityTerm *term, snug_error *error)
{
    SNUG_REQUIRE(term != NULL, error, "", "found nothing, expected a term with a topologyKey");
    const Snug__K8s__LabelSelector *selector = term->labelselector;
    SNUG_TRY_AT(snug_check_syntax(SNUG_LABEL_KEY, term->topologykey, error), error, "topologyKey");
    SNUG_TRY_AT(snug_validate_selector(selector, error), error, "labelSelector");
    SNUG_TRY_AT(snug_validate_selector(term->namespaceselector, error), error, "namespaceSelector");
    SNUG_TRY_AT(check_each(SNUG_DNS_LABEL, term->namespaces, term->n_namespaces, error), error,
                "namespaces");
    for (size_t i = 0; i < term->n_matchlabelkeys; i++)
        for (size_t j = 0; j < term->n_mismatchlabelkeys; j++)
            SNUG_REQUIRE(!snug_equal(term->matchlabelkeys[i], term->mismatchlabelkeys[j]), error,
                         "mismatchLabelKeys",
                         "found \"%s\", expected only keys that matchLabelKeys does not have",
                         term->matchlabelkeys[i]);
    SNUG_TRY_AT(check_match_keys(selector, term->matchlabelkeys, term->n_matchlabelkeys, error),
                error, "matchLabelKeys");
    SNUG_TRY_AT(
        check_label_keys(selector, term->mismatchlabelkeys, term->n_mismatchlabelkeys, error),
        error, "mismatchLabelKeys");
    return SNUG_OK;
}

static snug_result check_pod_affinity(const Snug__K8s__PodAffinity *affinity, snug_error *error)
{
    for (size_t i = 0; i < affinity->n_requiredduringschedulingignoredduringexecution; i++)
        SNUG_TRY_AT(
            check_pod_term(affinity->requiredduringschedulingignoredduringexecution[i], error),
            error, REQUIRED "[%zu]", i);
    for (size_t i = 0; i < affinity->n_preferredduringschedulingignoredduringexecution; i++) {
        const Snug__K8s__WeightedPodAffinityTerm *term =
            affinity->preferredduringschedulingignoredduringexecution[i];
        SNUG_TRY_AT(check_weight(term->weight, error), error, PREFERRED "[%zu]", i);
        SNUG_TRY_AT(check_pod_term(term->podaffinityterm, error), error,
                    PREFERRED "[%zu].podAffinityTerm", i);
    }
    return SNUG_OK;
}

static snug_result check_affinity(const Snug__K8s__Affinity *affinity, snug_error *error)
{
    if (affinity->nodeaffinity != NULL)
        SNUG_TRY_AT(check_node_affinity(affinity->nodeaffinity, error), error, "nodeAffinity");
    if (affinity->podaffinity != NULL)
        SNUG_TRY_AT(check_pod_affinity(affinity->podaffinity, error), error, "podAffinity");
    if (affinity->podantiaffinity != NULL)
        SNUG_TRY_AT(check_pod_affinity(affinity->podantiaffinity, error), error, "podAntiAffinity");
    return SNUG_OK;
}

static snug_result check_constraint(Snug__K8s__TopologySpreadConstraint *const *all, size_t index,
                                    snug_error *error)
{
    const Snug__K8s__TopologySpreadConstraint *spread = all[index];
    const char *const *policies = SNUG_WORDS("", "Honor", "Ignore");
    const char *action = spread->whenunsatisfiable;
    SNUG_REQUIRE(spread->maxskew > 0, error, "maxSkew", "found %d, expected 1 or more",
                 spread->maxskew);
    SNUG_REQUIRE(!snug_is_empty(spread->topologykey), error, "topologyKey",
                 "found nothing, expected the key of a node label");
    SNUG_TRY_AT(snug_check_word(action, SNUG_WORDS("DoNotSchedule", "ScheduleAnyway"), error),
                error, "whenUnsatisfiable");
    for (size_t i = 0; i < index; i++)
        SNUG_REQUIRE(!snug_equal(all[i]->topologykey, spread->topologykey) ||
                         !snug_equal(all[i]->whenunsatisfiable, action),
                     error, "topologyKey", "found \"%s\" with %s again, expected each pair once",
                     spread->topologykey, action);
    SNUG_REQUIRE(!spread->has_mindomains || spread->mindomains > 0, error, "minDomains",
                 "found %d, expected 1 or more", spread->mindomains);
    SNUG_REQUIRE(!spread->has_mindomains || snug_equal(action, "DoNotSchedule"), error,
                 "minDomains", "found %d, expected none with %s", spread->mindomains, action);
    SNUG_TRY_AT(snug_check_word(spread->nodeaffinitypolicy, policies, error), error,
                "nodeAffinityPolicy");
    SNUG_TRY_AT(snug_check_word(spread->nodetaintspolicy, policies, error), error,
                "nodeTaintsPolicy");
    SNUG_TRY_AT(snug_validate_selector(spread->labelselector, error), error, "labelSelector");
    SNUG_TRY_AT(check_match_keys(spread->labelselector, spread->matchlabelkeys,
                                 spread->n_matchlabelkeys, error),
                error, "matchLabelKeys");
    return SNUG_OK;
}

/* Before Kubernetes 1.35, the API server drops any but a sidecar's without a word. */
static snug_result check_restart_policy(const snug_admission *admission, const char *policy,
                                        snug_error *error)
{
    if (!snug_is_empty(policy) && snug_admission_is_since(admission, 35))
        SNUG_TRY_AT(snug_check_word(policy, SNUG_WORDS("Always", "Never", "OnFailure"), error),
                    error, "restartPolicy");
    return SNUG_OK;
}

snug_result snug_admit_valid_spec(const snug_admission *admission, Snug__K8s__Pod *pod,
                                  snug_error *error)
{
    const Snug__K8s__PodSpec *spec = pod->spec;
    for (size_t i = 0; i < snug_container_count(spec); i++) {
        const char *policy = snug_container_at(spec, i)->restartpolicy;
        SNUG_TRY(snug_in_container(check_container(spec, i, error), spec, i, error));
        SNUG_TRY(snug_in_container(check_restart_policy(admission, policy, error), spec, i, error));
    }
    SNUG_TRY(check_resources(spec, error));
    SNUG_TRY(check_names(spec, error));
    SNUG_TRY_AT(snug_check_labels(spec->nodeselector, spec->n_nodeselector, error), error,
                "nodeSelector");
    for (size_t i = 0; i < spec->n_tolerations; i++)
        SNUG_TRY_AT(check_toleration(spec->tolerations[i], error), error, "tolerations[%zu]", i);
    for (size_t i = 0; i < spec->n_schedulinggates; i++)
        SNUG_TRY_AT(check_gate(spec, i, error), error, "schedulingGates[%zu]", i);
    for (size_t i = 0; i < spec->n_volumes; i++)
        SNUG_TRY_AT(check_volume(spec->volumes[i], error), error, "volumes[%zu]", i);
    if (spec->affinity != NULL)
        SNUG_TRY_AT(check_affinity(spec->affinity, error), error, "affinity");
    for (size_t i = 0; i < spec->n_topologyspreadconstraints; i++)
        SNUG_TRY_AT(check_constraint(spec->topologyspreadconstraints, i, error), error,
                    "topologySpreadConstraints[%zu]", i);
    return SNUG_OK;
}
