#include "scheduler/simulate/trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "scheduler/codec/decode.h"
#include "scheduler/codec/encode.h"
#include "scheduler/codec/wire.h"
#include "scheduler/model/cluster/node_table.h"
#include "scheduler/model/k8s/names.h"
#include "scheduler/simulate/csv.h"

#define MODEL_LABEL "nvidia.com/gpu.product"
#define MOST_AMOUNT INT64_C(1000000000000)

enum {
    MILLI_A_GPU = 1000,
    MILLI_A_PERCENT = MILLI_A_GPU / SNUG_WHOLE_GPU,
    NODES_A_RACK = 18,
    MOST_JOB_GPUS = 1000 * 1000,
    MOST_SECONDS = INT32_MAX,
};

/* The tables of nodes and of pods begin with these. */
enum {
    NAME,
    CPU,
    MEMORY,
    GPUS,
    COMMON_COLUMNS
};

enum {
    MODEL = COMMON_COLUMNS,
    INSTANCE_TYPE,
    RACK
};

static const snug_csv_column node_columns[] = {
    [NAME] = { "sn" },           [CPU] = { "cpu_milli" },
    [MEMORY] = { "memory_mib" }, [GPUS] = { "gpu" },
    [MODEL] = { "model", true }, [INSTANCE_TYPE] = { "instance_type", true },
    [RACK] = { "rack", true },
};

enum {
    GPU_MILLI = COMMON_COLUMNS,
    GPU_SPEC,
    REQUIRE
};

static const snug_csv_column pod_columns[] = {
    [NAME] = { "name" },
    [CPU] = { "cpu_milli" },
    [MEMORY] = { "memory_mib" },
    [GPUS] = { "num_gpu" },
    [GPU_MILLI] = { "gpu_milli" },
    [GPU_SPEC] = { "gpu_spec", true },
    [REQUIRE] = { "require", true },
};

/* Opens the object and its metadata. */
static snug_result put_name(snug_text *json, const snug_csv_row *row, snug_error *error)
{
    SNUG_REQUIRE(!snug_is_empty(row->cells[NAME]), error, row->columns[NAME].name,
                 "found nothing, expected a name");
    SNUG_REQUIRE(strcasecmp(row->cells[NAME], "total") != 0, error, row->columns[NAME].name,
                 "found %s, which looks like a row of sums; remove it", row->cells[NAME]);
    snug_text_puts(json, "{\"metadata\":{\"name\":");
    snug_json_string(json, row->cells[NAME]);
    return SNUG_OK;
}

static snug_result put_cpu_and_memory(snug_text *json, const snug_csv_row *row, snug_error *error)
{
    int64_t cpu, memory;
    SNUG_TRY(snug_csv_number(row, CPU, MOST_AMOUNT, &cpu, error));
    SNUG_TRY(snug_csv_number(row, MEMORY, MOST_AMOUNT, &memory, error));
    snug_text_printf(json, "\"cpu\":\"%" PRId64 "m\",\"memory\":\"%" PRId64 "Mi\"", cpu, memory);
    return SNUG_OK;
}

static void put_amount(snug_text *json, const char *resource, int64_t amount)
{
    snug_text_printf(json, ",\"%s\":\"%" PRId64 "\"", resource, amount);
}

static snug_result decode(const snug_text *json, const ProtobufCMessageDescriptor *descriptor,
                          snug_arena *arena, void *message, snug_error *error)
{
    SNUG_TRY(snug_text_result(json));
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    const snug_doc *doc;
    SNUG_TRY(snug_doc_parse_json(snug_text_bytes(json), &scratch, &doc, error));
    return snug_decode(doc, descriptor, NULL, arena, message, error);
}

static snug_result add_node(void *cluster, const snug_csv_row *row, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text json = { 0 };
    SNUG_TRY(put_name(&json, row, error));
    SNUG_REQUIRE(snug_node_table_find(cluster, row->cells[NAME]) == NULL, error, "sn",
                 "node %s is listed twice", row->cells[NAME]);
    snug_text_puts(&json, ",\"labels\":{\"" MODEL_LABEL "\":");
    snug_json_string(&json, row->cells[MODEL]);
    snug_text_puts(&json, ",\"node.kubernetes.io/instance-type\":");
    snug_json_string(&json, row->cells[INSTANCE_TYPE]);
    if (!snug_is_empty(row->cells[RACK])) {
        snug_text_puts(&json, ",\"" SNUG_TRACE_RACK_LABEL "\":");
        snug_json_string(&json, row->cells[RACK]);
    }
    snug_text_puts(&json, "}},\"status\":{\"allocatable\":{\"pods\":\"1001\",");
    SNUG_TRY(put_cpu_and_memory(&json, row, error));
    int64_t gpus;
    SNUG_TRY(snug_csv_number(row, GPUS, SNUG_MAX_GPUS, &gpus, error));
    put_amount(&json, SNUG_RESOURCE_NVIDIA, gpus);
    put_amount(&json, SNUG_RESOURCE_PERCENT, gpus * SNUG_WHOLE_GPU);
    snug_text_puts(&json, "}}}");

    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const ProtobufCMessage *node;
    SNUG_TRY(decode(&json, &snug__k8s__node__descriptor, &arena, &node, error));
    return snug_cluster_put(cluster, SNUG_KIND_NODE, node, error);
}

snug_result snug_trace_read_nodes(snug_bytes content, snug_cluster *cluster, snug_error *error)
{
    return snug_csv_each(content, node_columns, SNUG_COUNT(node_columns), add_node, cluster, error);
}

snug_result snug_trace_add_racks(unsigned racks, snug_cluster *cluster, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text table = { 0 };
    snug_text_puts(&table, "sn,cpu_milli,memory_mib,gpu,rack\n");
    for (unsigned node = 0; node < racks * NODES_A_RACK; node++)
        snug_text_printf(&table, "node-%u,144000,983040,4,rack-%u\n", node, node % racks);
    SNUG_TRY(snug_text_result(&table));
    return snug_trace_read_nodes(snug_text_bytes(&table), cluster, error);
}

struct pod_reader {
    snug_arena *arena;
    snug_pod_list *pods;
    size_t rounded;
};

static snug_result put_demand(snug_text *json, const snug_csv_row *row, snug_error *error)
{
    if (snug_is_empty(row->cells[REQUIRE]))
        return SNUG_OK;
    snug_demand demand;
    SNUG_TRY_AT(snug_demand_parse(row->cells[REQUIRE], &demand, error), error, "require");
    snug_text_puts(json, ",\"annotations\":{\"" SNUG_ANNOTATION_REQUIRE "\":");
    snug_json_string(json, row->cells[REQUIRE]);
    snug_text_puts(json, "}");
    return SNUG_OK;
}

static snug_result put_gpus(snug_text *json, const snug_csv_row *row, size_t *rounded,
                            snug_error *error)
{
    int64_t count, milli;
    SNUG_TRY(snug_csv_number(row, GPUS, SNUG_MAX_GPUS, &count, error));
    SNUG_TRY(snug_csv_number(row, GPU_MILLI, MILLI_A_GPU, &milli, error));
    SNUG_REQUIRE((count == 0) == (milli == 0) || milli == MILLI_A_GPU, error, "gpu_milli",
                 "found %" PRId64 " while num_gpu is %" PRId64 "; a pod with GPUs needs both",
                 milli, count);
    SNUG_REQUIRE(count <= 1 || milli == MILLI_A_GPU, error, "gpu_milli",
                 "found %" PRId64 ", expected 1000: only a pod of one GPU can take part of it",
                 milli);
    if (milli == MILLI_A_GPU)
        put_amount(json, SNUG_RESOURCE_NVIDIA, count);
    else if (milli > 0)
        put_amount(json, SNUG_RESOURCE_PERCENT, (milli + MILLI_A_PERCENT - 1) / MILLI_A_PERCENT);
    *rounded += milli % MILLI_A_PERCENT != 0;
    return SNUG_OK;
}

static snug_result put_models(snug_text *json, const char *models)
{
    if (models[strspn(models, "| ")] == '\0')
        return SNUG_OK;
    snug_text_puts(json, ",\"affinity\":{\"nodeAffinity\":{"
                         "\"requiredDuringSchedulingIgnoredDuringExecution\":{"
                         "\"nodeSelectorTerms\":[{\"matchExpressions\":[{"
                         "\"key\":\"" MODEL_LABEL "\",\"operator\":\"In\",\"values\":[");
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    for (const char *before = ""; *(models += strspn(models, "| ")) != '\0'; before = ",") {
        size_t length = strcspn(models, "|");
        while (models[length - 1] == ' ')
            length--;
        const char *model;
        SNUG_KEEP(model, snug_arena_copy(&scratch, models, length));
        snug_text_puts(json, before);
        snug_json_string(json, model);
        models += length;
    }
    snug_text_puts(json, "]}]}]}}}");
    return SNUG_OK;
}

static snug_result add_pod(void *context, const snug_csv_row *row, snug_error *error)
{
    struct pod_reader *reader = context;
    SNUG_SCOPED(snug_text_release) snug_text json = { 0 };
    SNUG_TRY(put_name(&json, row, error));
    SNUG_TRY(put_demand(&json, row, error));
    SNUG_SCOPED(snug_text_release) snug_text amounts = { 0 };
    SNUG_TRY(put_cpu_and_memory(&amounts, row, error));
    SNUG_TRY(put_gpus(&amounts, row, &reader->rounded, error));
    SNUG_TRY(snug_text_result(&amounts));
    snug_text_printf(&json,
                     "},\"spec\":{\"containers\":[{\"name\":\"main\","
                     "\"resources\":{\"limits\":{%s},\"requests\":{%s}}}]",
                     amounts.data, amounts.data);
    SNUG_TRY(put_models(&json, row->cells[GPU_SPEC]));
    snug_text_puts(&json, "}}");

    const Snug__K8s__Pod *pod;
    SNUG_TRY(decode(&json, &snug__k8s__pod__descriptor, reader->arena, &pod, error));
    SNUG_PUSH(reader->arena, reader->pods->items, reader->pods->count, pod);
    return SNUG_OK;
}

snug_result snug_trace_read_pods(snug_bytes content, snug_arena *arena, snug_pod_list *pods,
                                 snug_notes *warnings, snug_error *error)
{
    struct pod_reader reader = { arena, pods };
    SNUG_TRY(snug_csv_each(content, pod_columns, SNUG_COUNT(pod_columns), add_pod, &reader, error));
    if (reader.rounded == 0)
        return SNUG_OK;
    return snug_notes_add(warnings, arena,
                          "gpu_milli was rounded up to whole percents for %zu pod%s",
                          reader.rounded, reader.rounded == 1 ? "" : "s");
}

enum {
    SUBMITTED,
    DURATION,
    JOB_GPUS,
    CLUSTER
};

static const snug_csv_column job_columns[] = {
    [SUBMITTED] = { "submission_time" },
    [DURATION] = { "duration" },
    [JOB_GPUS] = { "num_gpu" },
    [CLUSTER] = { "cluster", true },
};

struct job_reader {
    const char *only_cluster;
    snug_arena *arena;
    snug_job_trace *jobs;
};

static snug_result add_job(void *context, const snug_csv_row *row, snug_error *error)
{
    const struct job_reader *reader = context;
    if (reader->only_cluster != NULL && !snug_equal(row->cells[CLUSTER], reader->only_cluster))
        return SNUG_OK;
    snug_traced_job job = { .row = reader->jobs->count };
    SNUG_TRY(snug_csv_number(row, SUBMITTED, MOST_SECONDS, &job.submitted, error));
    SNUG_TRY(snug_csv_number(row, DURATION, MOST_SECONDS, &job.duration, error));
    SNUG_TRY(snug_csv_number(row, JOB_GPUS, MOST_JOB_GPUS, &job.gpus, error));
    SNUG_REQUIRE(job.gpus > 0, error, "num_gpu", "found 0, expected a job with GPUs");
    SNUG_PUSH(reader->arena, reader->jobs->items, reader->jobs->count, job);
    return SNUG_OK;
}

static int oldest_first(const void *first, const void *second)
{
    const snug_traced_job *a = first, *b = second;
    if (a->submitted != b->submitted)
        return a->submitted < b->submitted ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

snug_result snug_trace_read_jobs(snug_bytes content, const char *only_cluster, snug_arena *arena,
                                 snug_job_trace *jobs, snug_error *error)
{
    *jobs = (snug_job_trace){ 0 };
    struct job_reader reader = { only_cluster, arena, jobs };
    SNUG_TRY(snug_csv_each(content, job_columns, SNUG_COUNT(job_columns), add_job, &reader, error));
    SNUG_REQUIRE(jobs->count > 0, error, "cluster", "no row has %s in this column", only_cluster);
    qsort(jobs->items, jobs->count, sizeof *jobs->items, oldest_first);
    return SNUG_OK;
}

snug_result snug_trace_job_pod(const snug_traced_job *job, snug_job_shape shape, size_t rank,
                               snug_arena *arena, const Snug__K8s__Pod **pod, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text json = { 0 };
    snug_text_printf(&json,
                     "{\"metadata\":{\"name\":\"simulated-%zu-%zu\",\"uid\":\"simulated-%zu-%zu\"",
                     job->row, rank, job->row, rank);
    if (shape.pods > 1) {
        snug_text_printf(&json,
                         ",\"annotations\":{\"" SNUG_ANNOTATION_GANG "\":\"simulated-%zu\","
                         "\"" SNUG_ANNOTATION_GANG_SIZE "\":\"%zu\",\"" SNUG_ANNOTATION_WITHIN
                         "\":",
                         job->row, shape.pods);
        snug_json_string(&json, shape.within);
        snug_text_puts(&json, "}");
    }
    snug_text_printf(&json,
                     "},\"spec\":{\"tolerations\":[{\"key\":\"%s\",\"operator\":\"Exists\"}],"
                     "\"containers\":[{\"name\":\"main\",\"resources\":{"
                     "\"limits\":{\"%s\":\"%" PRId64 "\"},"
                     "\"requests\":{\"%s\":\"%" PRId64 "\"}}}]}}",
                     shape.resource, shape.resource, shape.gpus_each, shape.resource,
                     shape.gpus_each);
    SNUG_TRY(decode(&json, &snug__k8s__pod__descriptor, arena, pod, error));
    Snug__K8s__ObjectMeta *meta = (*pod)->metadata;
    SNUG_KEEP(meta->creationtimestamp, snug_message_new(&snug__k8s__time__descriptor, arena));
    meta->creationtimestamp->seconds = shape.created;
    return SNUG_OK;
}
