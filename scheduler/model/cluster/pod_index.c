#include "scheduler/model/cluster/pod_index.h"

#include <string.h>

/*
 * The pods filed under one label. A NULL key files them under a namespace, and a NULL value under a
 * group. Among anti-affinity terms, { NULL, NULL } files those that require no particular label.
 */
struct posting {
    snug_entry entry;
    snug_label label;
    struct member *members; /* in no particular order */
    uint32_t count, capacity;
};

struct member {
    const snug_assignment *assignment;
    struct link *link;
};

/* Where a pod is in one posting. */
struct link {
    struct posting *posting;
    const snug_pod_term *term;
    uint32_t at;
};

struct snug_pod_links {
    size_t count;
    struct link items[];
};

static struct posting *find(const snug_table *table, snug_symbol key, snug_symbol value)
{
    const snug_label label = { key, value };
    return snug_table_find(table, &label, sizeof label);
}

static void drop_if_empty(snug_table *table, struct posting *posting)
{
    if (posting->count > 0)
        return;
    snug_table_remove(table, &posting->entry);
    snug_table_free(table, posting->members);
    snug_table_free(table, posting);
}

static snug_result resize(const snug_table *table, struct posting *posting, uint32_t capacity)
{
    struct member *members;
    SNUG_KEEP(members, snug_table_alloc(table, capacity * sizeof *members));
    if (posting->count > 0)
        memcpy(members, posting->members, posting->count * sizeof *members);
    snug_table_free(table, posting->members);
    posting->members = members;
    posting->capacity = capacity;
    return SNUG_OK;
}

static snug_result file_under(snug_table *table, snug_label label, snug_assignment *assignment,
                              const snug_pod_term *term)
{
    struct posting *posting = find(table, label.key, label.value);
    if (posting == NULL) {
        SNUG_KEEP(posting, snug_table_alloc(table, sizeof *posting));
        posting->label = label;
        if (snug_table_add(table, &posting->entry, &posting->label, sizeof label) != SNUG_OK) {
            snug_table_free(table, posting);
            return SNUG_ERR_NO_MEMORY;
        }
    }
    if (posting->count == posting->capacity &&
        resize(table, posting, posting->count + posting->count / 2 + 1) != SNUG_OK) {
        drop_if_empty(table, posting);
        return SNUG_ERR_NO_MEMORY;
    }
    struct link *link = &assignment->links->items[assignment->links->count++];
    *link = (struct link){ posting, term, posting->count };
    posting->members[posting->count++] = (struct member){ assignment, link };
    return SNUG_OK;
}

/* A requirement that any pod which the term matches has one value of, or NULL. */
static const snug_requirement *anchor_of(const snug_pod_term *term)
{
    for (size_t i = 0; i < term->selector.count; i++)
        if (term->selector.requirements[i].op == SNUG_OP_IN)
            return &term->selector.requirements[i];
    return NULL;
}

static snug_symbol group_of(const snug_pod *pod)
{
    return pod->job ? pod->job : pod->replica_set;
}

static snug_result file_everywhere(snug_pod_index *index, snug_assignment *assignment)
{
    const snug_pod *pod = assignment->pod;
    SNUG_TRY(
        file_under(&index->by_label, (snug_label){ NULL, pod->namespace_name }, assignment, NULL));
    if (group_of(pod) != NULL)
        SNUG_TRY(
            file_under(&index->by_label, (snug_label){ group_of(pod), NULL }, assignment, NULL));
    for (size_t i = 0; i < pod->labels.count; i++)
        SNUG_TRY(file_under(&index->by_label, pod->labels.items[i], assignment, NULL));
    for (size_t t = 0; t < pod->anti_affinity.count; t++) {
        const snug_pod_term *term = &pod->anti_affinity.items[t];
        const snug_requirement *anchor = anchor_of(term);
        if (anchor == NULL)
            SNUG_TRY(file_under(&index->repelling, (snug_label){ 0 }, assignment, term));
        for (size_t i = 0; anchor != NULL && i < anchor->value_count; i++)
            SNUG_TRY(file_under(&index->repelling, (snug_label){ anchor->key, anchor->values[i] },
                                assignment, term));
    }
    return SNUG_OK;
}

snug_result snug_pod_index_add(snug_pod_index *index, snug_assignment *assignment)
{
    size_t count = 1 + (group_of(assignment->pod) != NULL) + assignment->pod->labels.count;
    for (size_t i = 0; i < assignment->pod->anti_affinity.count; i++) {
        const snug_requirement *anchor = anchor_of(&assignment->pod->anti_affinity.items[i]);
        count += anchor ? anchor->value_count : 1;
    }
    SNUG_KEEP(assignment->links,
              snug_table_alloc(&index->by_label,
                               sizeof *assignment->links + count * sizeof(struct link)));
    const snug_result result = file_everywhere(index, assignment);
    if (result != SNUG_OK)
        snug_pod_index_remove(index, assignment);
    return result;
}

void snug_pod_index_remove(snug_pod_index *index, snug_assignment *assignment)
{
    for (size_t i = 0; assignment->links != NULL && i < assignment->links->count; i++) {
        struct link *link = &assignment->links->items[i];
        struct posting *posting = link->posting;
        posting->members[link->at] = posting->members[--posting->count];
        posting->members[link->at].link->at = link->at;
        drop_if_empty(link->term ? &index->repelling : &index->by_label, posting);
    }
    snug_table_free(&index->by_label, assignment->links);
    assignment->links = NULL;
}

struct search {
    const snug_selector *selector;
    snug_symbol namespace_name;
    snug_pod_visitor visitor;
};

static size_t size_of(const struct posting *posting)
{
    return posting ? posting->count : 0;
}

static void count_looks(snug_pod_visitor visitor, const struct posting *posting)
{
    if (visitor.looked_at != NULL)
        *visitor.looked_at += size_of(posting);
}

/* Pods lie all over memory, so each of the three steps to their labels is begun well ahead. */
static void fetch_ahead(const struct posting *posting, size_t at)
{
    const size_t step = 8;
    if (at + 3 * step >= posting->count)
        return;
    const struct member *next = &posting->members[at];
    __builtin_prefetch(next[3 * step].assignment);
    __builtin_prefetch(&next[2 * step].assignment->pod->labels);
    __builtin_prefetch(&next[2 * step].assignment->pod->terminating);
    __builtin_prefetch(next[step].assignment->pod->labels.items);
}

static snug_result search_posting(const struct search *search, const struct posting *posting)
{
    count_looks(search->visitor, posting);
    for (size_t at = 0; at < size_of(posting); at++) {
        fetch_ahead(posting, at);
        const snug_assignment *assignment = posting->members[at].assignment;
        const snug_pod *pod = assignment->pod;
        if ((search->namespace_name == NULL || search->namespace_name == pod->namespace_name) &&
            snug_selector_matches(search->selector, pod->labels))
            SNUG_TRY(search->visitor.visit(search->visitor.context, assignment, NULL));
    }
    return SNUG_OK;
}

/* The In requirement that the fewest pods meet, if they are fewer than `limit`. */
static const snug_requirement *narrowest(const snug_pod_index *index, const snug_selector *selector,
                                         size_t limit)
{
    const snug_requirement *best = NULL;
    for (size_t r = 0; r < selector->count; r++) {
        const snug_requirement *requirement = &selector->requirements[r];
        if (requirement->op != SNUG_OP_IN)
            continue;
        size_t pods = 0;
        for (size_t i = 0; i < requirement->value_count; i++)
            pods += size_of(find(&index->by_label, requirement->key, requirement->values[i]));
        if (pods < limit) {
            limit = pods;
            best = requirement;
        }
    }
    return best;
}

snug_result snug_pod_index_matching(const snug_pod_index *index, const snug_selector *selector,
                                    snug_symbol namespace_name, snug_pod_visitor visitor)
{
    if (selector->matches_nothing)
        return SNUG_OK;
    const struct search search = { selector, namespace_name, visitor };
    const struct posting *in_namespace = find(&index->by_label, NULL, namespace_name);
    const snug_requirement *by =
        narrowest(index, selector, namespace_name ? size_of(in_namespace) : SIZE_MAX);
    if (by != NULL) {
        for (size_t i = 0; i < by->value_count; i++)
            SNUG_TRY(search_posting(&search, find(&index->by_label, by->key, by->values[i])));
        return SNUG_OK;
    }
    if (namespace_name != NULL)
        return search_posting(&search, in_namespace);
    SNUG_EACH_ENTRY (const struct posting, posting, &index->by_label)
        if (posting->label.key == NULL)
            SNUG_TRY(search_posting(&search, posting));
    return SNUG_OK;
}

snug_result snug_pod_index_repelling(const snug_pod_index *index, snug_labels labels,
                                     snug_pod_visitor visitor)
{
    for (size_t i = 0; i <= labels.count; i++) {
        const snug_label label = i < labels.count ? labels.items[i] : (snug_label){ 0 };
        const struct posting *posting = find(&index->repelling, label.key, label.value);
        count_looks(visitor, posting);
        for (size_t at = 0; at < size_of(posting); at++) {
            const struct member member = posting->members[at];
            if (snug_selector_matches(&member.link->term->selector, labels))
                SNUG_TRY(visitor.visit(visitor.context, member.assignment, member.link->term));
        }
    }
    return SNUG_OK;
}

snug_result snug_pod_index_terms(const snug_pod_index *index, snug_pod_visitor visitor)
{
    SNUG_EACH_ENTRY (const struct posting, posting, &index->repelling)
        for (const struct member *at = posting->members; at < posting->members + posting->count;
             at++)
            SNUG_TRY(visitor.visit(visitor.context, at->assignment, at->link->term));
    return SNUG_OK;
}

snug_result snug_pod_index_group(const snug_pod_index *index, snug_symbol group,
                                 snug_pod_visitor visitor)
{
    const struct search everyone = { &(snug_selector){ 0 }, NULL, visitor };
    return search_posting(&everyone, find(&index->by_label, group, NULL));
}
