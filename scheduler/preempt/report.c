#include "scheduler/preempt/options.h"

#include "scheduler/reply/reply.h"

static snug_result add_pod(const snug_assignment *assignment, const snug_disruption *disruption,
                           snug_arena *arena, Snug__V1__PreemptionOption *report)
{
    const snug_pod *pod = assignment->pod;
    Snug__V1__Victim *victim;
    SNUG_REPLY(arena, victim, victim);
    SNUG_KEEP(victim->name, snug_reply_pod_name(pod, arena));
    SNUG_KEEP(victim->uid, snug_arena_strdup(arena, pod->key));
    victim->priority = pod->priority;
    victim->terminating = pod->terminating;
    SNUG_TRY(snug_reply_gpus(assignment->gpus, arena, &victim->gpus, &victim->n_gpus));
    if (disruption != NULL && pod->job != NULL) {
        SNUG_KEEP(victim->gang, snug_arena_strdup(arena, pod->job->text));
        victim->gang_size = (uint32_t)disruption->pods;
    }
    SNUG_PUSH(arena, report->pods, report->n_pods, victim);
    if (!pod->terminating)
        SNUG_PUSH(arena, report->victims, report->n_victims, victim->name);
    return SNUG_OK;
}

static snug_result add_budget(const snug_budget *budget, snug_arena *arena,
                              Snug__V1__PreemptionOption *report)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&budget->message->base);
    char *name;
    SNUG_KEEP(name, snug_arena_printf(arena, "%s/%s", snug_namespace_of(meta), meta->name));
    for (size_t i = 0; i < report->n_budgets; i++)
        if (snug_equal(report->budgets[i]->name, name))
            return SNUG_OK;
    Snug__V1__BudgetUse *use;
    SNUG_REPLY(arena, use, budget_use);
    use->name = name;
    use->allowed = (uint32_t)budget->allowed;
    use->used = (uint32_t)budget->used;
    SNUG_PUSH(arena, report->budgets, report->n_budgets, use);
    return SNUG_OK;
}

static snug_result add_budgets(const snug_option *option, snug_arena *arena,
                               Snug__V1__PreemptionOption *report)
{
    for (size_t v = 0; v < option->victim_count; v++)
        snug_disruption_charge(option->victims[v].disruption, SNUG_NO_COST);
    for (size_t v = 0; v < option->victim_count; v++)
        for (size_t b = 0; b < option->victims[v].disruption->use_count; b++)
            SNUG_TRY(add_budget(option->victims[v].disruption->uses[b].budget, arena, report));
    for (size_t v = 0; v < option->victim_count; v++)
        snug_disruption_refund(option->victims[v].disruption);
    return SNUG_OK;
}

snug_result snug_option_report(const snug_option *option, snug_arena *arena,
                               Snug__V1__PreemptionOption **result)
{
    Snug__V1__PreemptionOption *report;
    SNUG_REPLY(arena, report, preemption_option);
    *result = report;
    SNUG_KEEP(report->node, snug_arena_strdup(arena, snug_node_name(option->node)));
    report->beyond_budget = (uint32_t)option->cost.beyond_budget;
    report->pods_lost = (uint32_t)option->cost.pods;
    SNUG_TRY(snug_reply_gpus(option->choice.gpus, arena, &report->gpus, &report->n_gpus));
    for (size_t i = 0; i < option->victim_count; i++)
        SNUG_TRY(
            add_pod(option->victims[i].assignment, option->victims[i].disruption, arena, report));
    for (size_t i = 0; i < option->awaited.count; i++)
        SNUG_TRY(add_pod(option->awaited.items[i], NULL, arena, report));
    return add_budgets(option, arena, report);
}

static void describe_immunity(const snug_target *spared, const snug_pod *preemptor, snug_text *out)
{
    const snug_pod *pod = spared->assignment->pod;
    switch (spared->immunity) {
    case SNUG_IMMUNE_STUCK:
        snug_text_puts(out, "it is stuck in Terminating. Look at its finalizers and its node");
        break;
    case SNUG_IMMUNE_OWN_GANG:
        snug_text_printf(out, "it is part of the same job, %s", pod->job->text);
        break;
    case SNUG_IMMUNE_OTHER_SCHEDULER:
        snug_text_printf(
            out,
            "it belongs to scheduler %s, which would bind its replacement into the "
            "freed room. Give every GPU pod of the pool the same schedulerName, such as %s",
            pod->scheduler->text, preemptor->scheduler->text);
        break;
    case SNUG_IMMUNE_DO_NOT_DISRUPT:
        snug_text_printf(out, "%s is marked karpenter.sh/do-not-disrupt",
                         spared->disruption->do_not_disrupt->name);
        break;
    case SNUG_IMMUNE_SEVERAL_BUDGETS:
        snug_text_puts(out,
                       "several PodDisruptionBudgets cover it, so the Eviction API refuses it");
        break;
    case SNUG_IMMUNE_BUDGET:
        snug_text_printf(out, "it would exceed PodDisruptionBudget %s",
                         snug_meta(&spared->budget->message->base)->name);
        break;
    case SNUG_NOT_IMMUNE:
        break;
    }
}

snug_result snug_options_explain_blocked(const snug_options *options, const snug_pod *preemptor,
                                         snug_arena *arena, snug_notes *notes)
{
    unsigned told = 0;
    SNUG_SCOPED(snug_text_release) snug_text why = { 0 };
    for (size_t i = 0; i < options->blocked_count; i++) {
        const snug_option *option = &options->blocked[i];
        const snug_pod *pod = option->spared.assignment->pod;
        if (told & 1U << option->spared.immunity)
            continue;
        told |= 1U << option->spared.immunity;
        why.length = 0;
        describe_immunity(&option->spared, preemptor, &why);
        SNUG_TRY(snug_text_result(&why));
        SNUG_TRY(snug_notes_add(notes, arena, "making room on %s would take %s/%s, which %s: %s",
                                snug_node_name(option->node), pod->namespace_name->text, pod->name,
                                option->spared.assignment->stuck ? "does not leave" : "is spared",
                                why.data));
    }
    return SNUG_OK;
}
