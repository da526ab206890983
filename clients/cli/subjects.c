#include "clients/cli/subjects.h"

#include <strings.h>

#include "scheduler/codec/charset.h"
#include "scheduler/codec/wire.h"
#include "server/system/file.h"

struct reader {
    snug_arena *arena;
    Snug__V1__ManifestFile **files;
    size_t count;
};

/* A protobuf string is UTF-8, which neither a file nor its name need be. */
static snug_result keep_as_utf8(snug_bytes bytes, snug_arena *arena, char **text, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text storage = { 0 };
    SNUG_TRY(snug_charset_clean(bytes, &storage, &bytes, error));
    SNUG_KEEP(*text, snug_arena_copy(arena, bytes.data, bytes.length));
    return SNUG_OK;
}

static snug_result add_file(void *context, const char *name, snug_bytes content, snug_error *error)
{
    struct reader *reader = context;
    Snug__V1__ManifestFile *file;
    SNUG_KEEP(file, snug_message_new(&snug__v1__manifest_file__descriptor, reader->arena));
    SNUG_TRY(keep_as_utf8(snug_bytes_of(name), reader->arena, &file->name, error));
    SNUG_TRY(keep_as_utf8(content, reader->arena, &file->text, error));
    SNUG_PUSH(reader->arena, reader->files, reader->count, file);
    return SNUG_OK;
}

static size_t count_dashes(const char **paths, size_t count)
{
    size_t dashes = 0;
    for (size_t i = 0; i < count; i++)
        dashes += snug_equal(paths[i], "-");
    return dashes;
}

snug_result snug_subjects_read_files(snug_cli *cli, const snug_subject_options *options,
                                     Snug__V1__ManifestFile ***files, size_t *count,
                                     snug_error *error)
{
    const size_t readers = count_dashes(options->files, options->file_count) +
                           count_dashes(options->common.clusters, options->common.cluster_count);
    if (readers > 1)
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "standard input (-) can be read only once");
    struct reader reader = { &cli->arena };
    for (size_t i = 0; i < options->file_count; i++)
        SNUG_TRY(snug_file_each(options->files[i], add_file, &reader, error));
    *files = reader.files;
    *count = reader.count;
    return SNUG_OK;
}

/* Whether the word, up to any slash, is the type or its plural. */
static bool names_type(const char *word, const char *type)
{
    const size_t length = strcspn(word, "/"), singular = strlen(type);
    return strncasecmp(word, type, singular) == 0 &&
           (length == singular || (length == singular + 1 && word[singular] == 's'));
}

static bool names_pods(const char *word)
{
    return names_type(word, "pod") || snug_equal(word, "po") || snug_starts_with(word, "po/");
}

static bool names_workloads(const char *word)
{
    static const char *const types[] = { "deployment", "deploy",     "statefulset", "sts",
                                         "daemonset",  "replicaset", "job",         "cronjob" };
    for (size_t i = 0; i < SNUG_COUNT(types); i++)
        if (names_type(word, types[i]))
            return true;
    return false;
}

/* Catches what people type in place of a pod's name. */
static snug_result check_bare_name(const char *word, bool is_last, snug_error *error)
{
    if (snug_ends_with(word, ".yaml") || snug_ends_with(word, ".yml") ||
        snug_ends_with(word, ".json") || snug_equal(word, "-"))
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "to read a file, write -f %s", word);
    if (names_workloads(word) && (strchr(word, '/') != NULL || !is_last))
        return SNUG_FAIL(error, SNUG_ERR_INVALID,
                         "only pods can be named; for %s, pipe `kubectl get ... -o yaml` into -f -",
                         word);
    return SNUG_OK;
}

snug_result snug_subjects_read_names(snug_operands operands, snug_arena *arena, char ***names,
                                     size_t *count, snug_error *error)
{
    const bool typed =
        operands.count > 0 && names_pods(operands.words[0]) && !strchr(operands.words[0], '/');
    for (size_t i = typed; i < operands.count; i++) {
        const char *word = operands.words[i], *name = word;
        if (!typed && names_pods(word) && strchr(word, '/') != NULL)
            name = strchr(word, '/') + 1;
        else if (!typed)
            SNUG_TRY(check_bare_name(word, i + 1 == operands.count, error));
        if (name[0] == '\0' || snug_ends_with(name, "/"))
            return SNUG_FAIL(error, SNUG_ERR_INVALID, "found \"%s\", expected pod/NAME", word);
        SNUG_PUSH(arena, *names, *count, (char *)name);
    }
    return SNUG_OK;
}

Snug__V1__AdmissionOptions snug_subjects_admission(const snug_subject_options *options)
{
    Snug__V1__AdmissionOptions admission = SNUG__V1__ADMISSION_OPTIONS__INIT;
    admission.extended_resource_toleration = options->extended_resource_toleration;
    admission.accelerator_profile = (char *)options->accelerator_profile;
    return admission;
}
