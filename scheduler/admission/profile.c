/* What Open Data Hub's dashboard adds for an AcceleratorProfile or a HardwareProfile. */
#include "scheduler/admission/containers.h"
#include "scheduler/admission/edit.h"
#include "scheduler/admission/steps.h"
#include "snug/k8s/profile.pb-c.h"

static bool is_named(const Snug__K8s__ObjectMeta *meta, const char *wanted)
{
    const char *namespace_name = snug_namespace_of(meta);
    const size_t length = strlen(namespace_name);
    const bool qualified = snug_starts_with(wanted, namespace_name) && wanted[length] == '/';
    return snug_equal(meta->name, qualified ? wanted + length + 1 : wanted);
}

/* Profiles usually live in the dashboard's namespace, but one in the pod's own comes first. */
static snug_result find(const snug_admission *admission, const char *own_namespace,
                        const Snug__K8s__Profile **found)
{
    static const snug_kind kinds[] = { SNUG_KIND_HARDWARE_PROFILE, SNUG_KIND_ACCELERATOR_PROFILE };
    *found = NULL;
    for (size_t k = 0; k < SNUG_COUNT(kinds); k++) {
        snug_messages all;
        SNUG_TRY(snug_admission_list(admission, kinds[k], &all));
        for (size_t i = 0; i < all.count; i++) {
            const Snug__K8s__ObjectMeta *meta = snug_meta(all.items[i]);
            if (is_named(meta, admission->options.profile) &&
                (*found == NULL || snug_equal(snug_namespace_of(meta), own_namespace)))
                *found = (const Snug__K8s__Profile *)all.items[i];
        }
    }
    return SNUG_OK;
}

static snug_result ask_for(const snug_admission *admission, Snug__K8s__PodSpec *spec,
                           const char *resource, const char *amount)
{
    if (snug_is_empty(resource) || snug_stated_total(spec, SNUG_REQUESTS, resource).present ||
        snug_stated_total(spec, SNUG_LIMITS, resource).present)
        return SNUG_OK;
    Snug__K8s__Container *first = spec->containers[0];
    SNUG_FILL(admission->arena, first->resources, snug__k8s__resource_requirements__descriptor);
    SNUG_TRY(snug_default_quantity(admission->arena, &first->resources->limits,
                                   &first->resources->n_limits, resource, amount));
    return snug_notes_add(admission->assumptions, admission->arena,
                          "assumed %s %s, the default of profile %s", amount, resource,
                          admission->options.profile);
}

snug_result snug_admit_profile(const snug_admission *admission, Snug__K8s__Pod *pod,
                               snug_error *error)
{
    const char *name = admission->options.profile;
    if (snug_is_empty(name))
        return SNUG_OK;
    const Snug__K8s__Profile *profile;
    SNUG_TRY(find(admission, snug_namespace_of(pod->metadata), &profile));
    if (profile == NULL || profile->spec == NULL)
        return SNUG_FAIL(
            error, SNUG_ERR_NOT_FOUND,
            "found no AcceleratorProfile or HardwareProfile \"%s\" in the cluster or the input",
            name);
    const Snug__K8s__ProfileSpec *spec = profile->spec;
    if (spec->has_enabled && !spec->enabled)
        return SNUG_FAIL(error, SNUG_ERR_NOT_FOUND,
                         "found profile \"%s\" disabled, expected an enabled one", name);
    SNUG_TRY(ask_for(admission, pod->spec, spec->identifier, "1"));
    for (size_t i = 0; i < spec->n_identifiers; i++)
        if (spec->identifiers[i]->defaultcount != NULL)
            SNUG_TRY(ask_for(admission, pod->spec, spec->identifiers[i]->identifier,
                             spec->identifiers[i]->defaultcount->string));
    SNUG_TRY(
        snug_add_tolerations(admission->arena, pod->spec, spec->tolerations, spec->n_tolerations));
    return snug_admission_confine(admission, pod->spec,
                                  spec->scheduling ? spec->scheduling->node : NULL, "profile", name,
                                  error);
}
