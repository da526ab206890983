#include "scheduler/explain/draft.h"

#include <ctype.h>
#include <strings.h>

#include "scheduler/codec/encode.h"

/* More than this is no small change. */
enum {
    MOST_CHANGES = 12
};

static snug_mend *const mends[SNUG_REASON_COUNT] = {
    [SNUG_GATED] = snug_mend_gates,
    [SNUG_BAD_DEMAND] = snug_mend_bad_demand,
    [SNUG_BAD_SHARE] = snug_mend_bad_share,
    [SNUG_NODE_NAME] = snug_mend_node_name,
    [SNUG_CORDONED] = snug_mend_cordon,
    [SNUG_TAINT] = snug_mend_taints,
    [SNUG_NODE_SELECTOR] = snug_mend_selector,
    [SNUG_NODE_AFFINITY] = snug_mend_node_affinity,
    [SNUG_VOLUME_AFFINITY] = snug_mend_volume,
    [SNUG_GPUS_ABSENT] = snug_mend_size,
    [SNUG_LINKS_UNKNOWN] = snug_mend_unknown_links,
    [SNUG_LINKS_ABSENT] = snug_mend_links,
    [SNUG_NODE_TOO_SMALL] = snug_mend_size,
    [SNUG_GPUS_BUSY] = snug_mend_room,
    [SNUG_GPUS_NOT_LINKED] = snug_mend_links,
    [SNUG_NUMA_NOT_ALIGNED] = snug_mend_alignment,
    [SNUG_NO_DEVICE_PLUGIN] = snug_mend_plugin,
    [SNUG_GPUS_SHARED] = snug_mend_room,
    [SNUG_NO_GPU_FOR_SHARE] = snug_mend_room,
    [SNUG_RESOURCE_BUSY] = snug_mend_room,
    [SNUG_HOST_PORT] = snug_mend_pod_in_the_way,
    [SNUG_SPREAD_LABEL] = snug_mend_spread_label,
    [SNUG_SPREAD] = snug_mend_spread,
    [SNUG_POD_AFFINITY] = snug_mend_pod_affinity,
    [SNUG_POD_ANTI_AFFINITY] = snug_mend_anti_affinity,
    [SNUG_REPELLED] = snug_mend_pod_in_the_way,
    [SNUG_ADMISSION_PENDING] = snug_mend_admission,
};

snug_result snug_draft_check(snug_draft *draft, snug_refusal *refusal)
{
    snug_hearing *hearing = draft->hearing;
    snug_error error;
    SNUG_TRY(snug_candidate_compile(&hearing->scope, draft->pod, &draft->candidate, &error));
    draft->candidate.pod.key = hearing->candidate.pod.key;
    SNUG_TRY(snug_fit_prepare(&draft->view, &draft->candidate, &hearing->scope,
                              (snug_fit_options){ .memo = hearing->docket->memo }, &draft->fit));
    return snug_fit_check(draft->fit, draft->view.nodes[draft->node], refusal);
}

static snug_result record_change(snug_draft *draft, Snug__V1__NearestMiss *miss)
{
    snug_arena *arena = draft->hearing->docket->arena;
    Snug__V1__Change *change;
    SNUG_REPLY(arena, change, change);
    SNUG_KEEP(change->summary, snug_text_take(&draft->summary, arena));
    SNUG_KEEP(change->yaml, snug_text_take(&draft->yaml, arena));
    SNUG_KEEP(change->command, snug_text_take(&draft->command, arena));
    SNUG_PUSH(arena, miss->changes, miss->n_changes, change);
    return SNUG_OK;
}

static void release(snug_draft *draft)
{
    snug_text_release(&draft->summary);
    snug_text_release(&draft->yaml);
    snug_text_release(&draft->command);
}

snug_result snug_draft_changes(snug_hearing *hearing, const snug_node *node,
                               Snug__V1__NearestMiss *miss)
{
    const snug_docket *docket = hearing->docket;
    SNUG_SCOPED(release)
    snug_draft draft = { .hearing = hearing, .arena = hearing->scope.arena, .node = node->id };
    draft.view = snug_workloads_view(&docket->workloads, docket->cluster, draft.arena);
    SNUG_TRY(snug_message_copy(&hearing->candidate.message->base, draft.arena, &draft.pod));
    if (draft.pod->spec == NULL)
        SNUG_KEEP(draft.pod->spec, snug_message_new(&snug__k8s__pod_spec__descriptor, draft.arena));

    while (!draft.untried) {
        snug_refusal why;
        SNUG_TRY(snug_draft_check(&draft, &why));
        miss->verified = why.reason == SNUG_FITS;
        if (miss->verified)
            break;
        draft.untried = mends[why.reason] == NULL || miss->n_changes == MOST_CHANGES;
        if (draft.untried)
            snug_text_puts(&draft.summary, "Add a node that suits the pod");
        else
            SNUG_TRY(mends[why.reason](&draft, why));
        SNUG_TRY(record_change(&draft, miss));
    }
    return SNUG_OK;
}

static bool is_plain(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("./_-", text[length])))
        length++;
    return length > 0 && text[length] == '\0';
}

void snug_quote_for_yaml(snug_text *out, const char *text)
{
    static const char *const not_strings[] = { "y",   "n",    "yes",   "no",  "on",
                                               "off", "true", "false", "null" };
    bool plain = isalpha((unsigned char)text[0]) && is_plain(text);
    for (size_t i = 0; i < SNUG_COUNT(not_strings); i++)
        plain &= strcasecmp(text, not_strings[i]) != 0;
    if (plain)
        snug_text_puts(out, text);
    else
        snug_json_string(out, text);
}

void snug_quote_for_shell(snug_text *out, const char *text)
{
    if (is_plain(text)) {
        snug_text_puts(out, text);
        return;
    }
    snug_text_puts(out, "'");
    for (; *text != '\0'; text++)
        snug_text_append(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    snug_text_puts(out, "'");
}
