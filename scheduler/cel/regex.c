/* Each piece of a pattern maps the positions where a match may start to those where it may end. */
#include "scheduler/cel/regex.h"

#include <ctype.h>

#define MAX_TEXT 127
#define MAX_GROUP_DEPTH 16
#define MAX_REPEATS 100
#define UNBOUNDED (-1)

/* Of positions in the text, or of ASCII characters. */
__extension__ typedef unsigned __int128 set;

struct search {
    const char *at, *end;
    snug_bytes text;
    int64_t *steps;
    unsigned depth, counted_repeats;
    bool ignores_case, unchecked;
};

static set only(size_t member)
{
    return (set)1 << member;
}

static set range(int first, int last)
{
    return (only((size_t)last) - only((size_t)first)) | only((size_t)last);
}

static set give_up(struct search *search)
{
    search->unchecked = true;
    return 0;
}

/* 0 at the end, and after giving up. */
static int peek(const struct search *search)
{
    return search->at < search->end && !search->unchecked ? (unsigned char)*search->at : 0;
}

static bool accept(struct search *search, const char *word)
{
    const size_t length = strlen(word);
    if (search->unchecked || (size_t)(search->end - search->at) < length ||
        memcmp(search->at, word, length) != 0)
        return false;
    search->at += length;
    return true;
}

/* Takes \d or its like. Empty if something else is next. */
static set named_class(struct search *search)
{
    const set digits = range('0', '9');
    const set word = digits | range('a', 'z') | range('A', 'Z') | only('_');
    const set space = only(' ') | only('\t') | only('\n') | only('\f') | only('\r');
    const struct {
        const char *name;
        set members;
    } classes[] = { { "\\d", digits }, { "\\D", ~digits }, { "\\w", word },
                    { "\\W", ~word },  { "\\s", space },   { "\\S", ~space } };
    for (size_t i = 0; peek(search) == '\\' && i < SNUG_COUNT(classes); i++) {
        if (accept(search, classes[i].name))
            return classes[i].members;
    }
    return 0;
}

/* Takes a character that stands for itself. Those in `special` must be escaped. */
static int literal(struct search *search, const char *special)
{
    const bool escaped = accept(search, "\\");
    const int byte = peek(search);
    if (byte == 0 || byte > 127 || --*search->steps < 0 ||
        (escaped ? !ispunct(byte) : strchr(special, byte) != NULL))
        return (int)give_up(search);
    search->at++;
    return byte;
}

static set with_other_case(const struct search *search, set members)
{
    if (!search->ignores_case)
        return members;
    return members | (members & range('A', 'Z')) << 32 | (members & range('a', 'z')) >> 32;
}

static set bracket_item(struct search *search)
{
    const set named = named_class(search);
    if (named != 0)
        return --*search->steps < 0 ? give_up(search) : named;
    const int first = literal(search, "[]-");
    const bool is_range =
        peek(search) == '-' && search->end - search->at > 1 && search->at[1] != ']';
    const int last = is_range && accept(search, "-") ? literal(search, "[]-") : first;
    return first <= last ? range(first, last) : give_up(search);
}

static set bracket(struct search *search)
{
    const bool negated = accept(search, "^");
    set members = accept(search, "-") ? only('-') : bracket_item(search);
    while (!search->unchecked && !accept(search, "]")) {
        if (accept(search, "-]")) {
            members |= only('-');
            break;
        }
        members |= bracket_item(search);
    }
    members = with_other_case(search, members);
    return negated ? ~members : members;
}

static set character_class(struct search *search)
{
    if (accept(search, "."))
        return ~only('\n');
    if (accept(search, "["))
        return bracket(search);
    const set named = named_class(search);
    return named ? named : with_other_case(search, only((size_t)literal(search, "*+?{}]")));
}

static set alternatives(struct search *search, set starts);

static set atom(struct search *search, set starts)
{
    if (--*search->steps < 0)
        return give_up(search);
    if (accept(search, "(?:") || accept(search, "(")) {
        if (++search->depth > MAX_GROUP_DEPTH)
            return give_up(search);
        const set ends = alternatives(search, starts);
        search->depth--;
        return accept(search, ")") ? ends : give_up(search);
    }
    const set members = character_class(search);
    set ends = 0;
    for (size_t i = 0; i < search->text.length && starts >> i != 0; i++)
        ends |= (starts >> i & members >> search->text.data[i] & 1) << (i + 1);
    return ends;
}

static int count(struct search *search)
{
    if (accept(search, "0"))
        return 0;
    int value = 0;
    while (isdigit(peek(search)) && value <= MAX_REPEATS)
        value = value * 10 + (*search->at++ - '0');
    return value > 0 && value <= MAX_REPEATS ? value : (int)give_up(search);
}

struct repeats {
    int least, most;
};

static struct repeats counted_repeats(struct search *search)
{
    struct repeats repeats = { count(search) };
    repeats.most = !accept(search, ",")  ? repeats.least
                   : peek(search) == '}' ? UNBOUNDED
                                         : count(search);
    if (!accept(search, "}") || (repeats.most != UNBOUNDED && repeats.most < repeats.least))
        give_up(search);
    search->counted_repeats++;
    return repeats;
}

static set piece(struct search *search, set starts)
{
    if (accept(search, "^"))
        return --*search->steps < 0 ? give_up(search) : starts & only(0);
    if (accept(search, "$"))
        return --*search->steps < 0 ? give_up(search) : starts & only(search->text.length);
    const char *begin = search->at;
    const unsigned counted_before = search->counted_repeats;
    set ends = atom(search, starts);

    struct repeats repeats;
    if (accept(search, "*"))
        repeats = (struct repeats){ 0, UNBOUNDED };
    else if (accept(search, "+"))
        repeats = (struct repeats){ 1, UNBOUNDED };
    else if (accept(search, "?"))
        repeats = (struct repeats){ 0, 1 };
    /* RE2 limits the product of nested counts. The caller gives up at this brace. */
    else if (search->counted_repeats == counted_before && accept(search, "{"))
        repeats = counted_repeats(search);
    else
        return ends;
    accept(search, "?"); /* a lazy repeat matches the same texts */

    const char *after = search->at;
    set reached = repeats.least == 0 ? starts : 0;
    for (int done = 1; repeats.most != 0 && ends != 0 && !search->unchecked; done++) {
        if (done >= repeats.least) {
            ends &= ~reached;
            reached |= ends;
        }
        if (done == repeats.most || ends == 0)
            break;
        search->at = begin;
        ends = atom(search, ends);
    }
    search->at = after;
    return reached;
}

static set alternatives(struct search *search, set starts)
{
    set reached = 0;
    do {
        set ends = starts;
        while (peek(search) != 0 && peek(search) != '|' && peek(search) != ')')
            ends = piece(search, ends);
        reached |= ends;
    } while (--*search->steps >= 0 && accept(search, "|"));
    return reached;
}

snug_cel_answer snug_regex_search(snug_bytes pattern, snug_bytes text, int64_t *steps)
{
    for (size_t i = 0; i < text.length; i++) {
        if (i == MAX_TEXT || !isascii(text.data[i]))
            return SNUG_CEL_UNCHECKED;
    }
    struct search search = { pattern.data, pattern.data + pattern.length, text, steps };
    search.ignores_case = accept(&search, "(?i)");
    const set ends = alternatives(&search, range(0, (int)text.length));
    if (search.unchecked || search.at != search.end || *steps < 0)
        return SNUG_CEL_UNCHECKED;
    return ends != 0 ? SNUG_CEL_TRUE : SNUG_CEL_FALSE;
}
