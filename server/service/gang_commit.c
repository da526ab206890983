#include "server/service/gang_commit.h"

#include <openssl/evp.h>

#define MEMBERS "v1 members="
#define NODES " nodes="

enum {
    MEMBER_DIGITS = 12,
    LONGEST_PLAN = 96 * 1024, /* 4,096 members take 52 KiB, and a pod may have 256 */
};

static snug_result digest(const char *text, char *hex, size_t digits)
{
    unsigned char bytes[EVP_MAX_MD_SIZE];
    SNUG_ENSURE(EVP_Digest(text, strlen(text), bytes, NULL, EVP_sha256(), NULL) == 1,
                SNUG_ERR_NO_MEMORY);
    for (size_t i = 0; i < digits; i++)
        hex[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    hex[digits] = '\0';
    return SNUG_OK;
}

snug_result snug_commit_id(const char *plan, char id[SNUG_COMMIT_ID_SIZE])
{
    return digest(plan, id, SNUG_COMMIT_ID_SIZE - 1);
}

void snug_plan_format(snug_text *out, const char *const *uids, size_t uid_count,
                      const char *const *nodes, size_t node_count)
{
    snug_text_puts(out, MEMBERS);
    for (size_t i = 0; i < uid_count; i++) {
        char hex[MEMBER_DIGITS + 1] = "";
        out->failed |= digest(uids[i], hex, MEMBER_DIGITS) != SNUG_OK;
        snug_text_printf(out, "%s%s", i ? "," : "", hex);
    }
    size_t length = out->length + strlen(NODES);
    for (size_t i = 0; i < node_count; i++)
        length += strlen(nodes[i]) + 1;
    for (size_t i = 0; i < node_count && length <= LONGEST_PLAN; i++)
        snug_text_printf(out, "%s%s", i ? "," : NODES, nodes[i]);
}

/* Steps through a list that has commas between its items and ends at a space. */
static bool take_item(const char **list, snug_bytes *item)
{
    *item = (snug_bytes){ *list, strcspn(*list, ", ") };
    *list += item->length + ((*list)[item->length] == ',');
    return item->length > 0;
}

static snug_result find_pending(const snug_gang *gang, snug_table *pending)
{
    for (size_t i = 0; i < gang->count; i++) {
        if (gang->members[i].state != SNUG_MEMBER_PENDING)
            continue;
        struct digested {
            snug_entry entry;
            char hex[MEMBER_DIGITS + 1];
        } * member;
        SNUG_NEW(pending->arena, member, 1);
        SNUG_TRY(digest(gang->members[i].pod->key, member->hex, MEMBER_DIGITS));
        SNUG_TRY(snug_table_add(pending, &member->entry, member->hex, MEMBER_DIGITS));
    }
    return SNUG_OK;
}

/* Takes those that the plan names out of the table, so that none counts twice. */
static size_t count_named(const char *plan, snug_table *pending)
{
    size_t count = 0;
    snug_bytes item;
    for (const char *list = plan + strlen(MEMBERS); take_item(&list, &item);) {
        snug_entry *entry = snug_table_find(pending, item.data, item.length);
        if (entry != NULL) {
            snug_table_remove(pending, entry);
            count++;
        }
    }
    return count;
}

static snug_result read_nodes(const snug_view *view, const char *plan, snug_bitset *nodes)
{
    SNUG_TRY(snug_bitset_init(nodes, view->arena, view->node_count));
    const char *list = strstr(plan, NODES);
    if (list == NULL)
        return SNUG_OK;
    list += strlen(NODES);
    for (snug_bytes item; take_item(&list, &item);) {
        const char *name;
        SNUG_KEEP(name, snug_arena_copy(view->arena, item.data, item.length));
        const snug_node *node = snug_view_find(view, name);
        if (node != NULL)
            snug_bitset_add(nodes, node->id);
    }
    return SNUG_OK;
}

snug_result snug_find_unfinished_commit(const snug_view *view, const snug_gang *gang,
                                        snug_unfinished_commit *commit)
{
    *commit = (snug_unfinished_commit){ 0 };
    if (gang->counts[SNUG_MEMBER_BOUND] == 0 || gang->counts[SNUG_MEMBER_PENDING] == 0)
        return SNUG_OK;
    snug_table pending = { .arena = view->arena };
    SNUG_TRY(find_pending(gang, &pending));
    for (const snug_member *member = gang->members; member < gang->members + gang->count;
         member++) {
        const char *plan = member->state == SNUG_MEMBER_BOUND ? member->pod->gang->plan : NULL;
        if (plan == NULL || !snug_starts_with(plan, MEMBERS))
            continue;
        commit->unbound = count_named(plan, &pending);
        if (commit->unbound == 0)
            continue;
        commit->plan = plan;
        return read_nodes(view, plan, &commit->nodes);
    }
    return SNUG_OK;
}
