/* The pods of model servers, whose operators build them from more than a template. */
#include <inttypes.h>
#include <stdio.h>

#include "scheduler/admission/edit.h"
#include "scheduler/model/k8s/names.h"
#include "scheduler/workload/reading.h"

static snug_result read_below(snug_reading *reading, const char *field, const char *pod_path,
                              const ProtobufCMessageDescriptor *descriptor, void *message,
                              snug_error *error)
{
    const char *path;
    SNUG_KEEP(path, snug_join_path(reading->arena, reading->at, field));
    SNUG_TRY(snug_note_source(reading, pod_path, path));
    return snug_read_message(reading, path, descriptor, true, message, error);
}

static snug_result add_container(snug_reading *reading, Snug__K8s__Container *container)
{
    Snug__K8s__PodSpec *spec = reading->template.pod->spec;
    SNUG_FILL(reading->arena, container, snug__k8s__container__descriptor);
    SNUG_EXTEND(reading->arena, spec->containers, spec->n_containers, &container, 1);
    return SNUG_OK;
}

/* `field` is below the part. */
static snug_result read_container(snug_reading *reading, const char *field, snug_error *error)
{
    const char *pod_path;
    Snug__K8s__Container *container;
    SNUG_KEEP(pod_path, snug_arena_printf(reading->arena, "spec.containers[%zu]",
                                          reading->template.pod->spec->n_containers));
    SNUG_TRY(
        read_below(reading, field, pod_path, &snug__k8s__container__descriptor, &container, error));
    return add_container(reading, container);
}

static bool names_gpus(Snug__K8s__QuantityEntry *const *entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(entries[i]->key, "/gpu") != NULL || strstr(entries[i]->key, "/mig-") != NULL)
            return true;
    return false;
}

/* Gives the container that many GPUs, unless it states its own. */
static snug_result assume_gpus(snug_reading *reading, Snug__K8s__Container *container,
                               int64_t count, const char *why)
{
    SNUG_FILL(reading->arena, container->resources, snug__k8s__resource_requirements__descriptor);
    Snug__K8s__ResourceRequirements *own = container->resources;
    if (names_gpus(own->limits, own->n_limits) || names_gpus(own->requests, own->n_requests))
        return SNUG_OK;
    char amount[24];
    snprintf(amount, sizeof amount, "%" PRId64, count);
    SNUG_TRY(snug_default_quantity(reading->arena, &own->limits, &own->n_limits,
                                   SNUG_RESOURCE_NVIDIA, amount));
    return snug_notes_add(&reading->template.assumptions, reading->arena,
                          "states no GPUs: assumed %s " SNUG_RESOURCE_NVIDIA " for each pod, %s",
                          amount, why);
}

static snug_result leave_unchecked(snug_reading *reading, const char *note)
{
    return snug_notes_add(&reading->template.unchecked, reading->arena, "%s", note);
}

static snug_result add_nim_gpus(snug_reading *reading, snug_error *error)
{
    const snug_doc *claims = snug_part_find(reading, "draResources");
    if (claims != NULL && claims->count > 0)
        return leave_unchecked(reading, "draResources: DRA allocates their devices");
    int64_t tensor = 0;
    SNUG_TRY(snug_part_number(reading, "multiNode.parallelism.tensor", 1, &tensor, error));
    Snug__K8s__Container *server = reading->template.pod->spec->containers[0];
    if (tensor > 0)
        return assume_gpus(reading, server, tensor, "from multiNode.parallelism.tensor");
    return assume_gpus(reading, server, 1,
                       "but the operator takes more if the model's profile needs them");
}

static snug_result add_nim_storage(snug_reading *reading)
{
    const snug_doc *storage = snug_part_find(reading, "storage");
    const char *cache = snug_doc_text(storage, "nimCache.name"),
               *claim = snug_doc_text(storage, "pvc.name");
    if (!snug_is_empty(cache))
        return snug_notes_add(&reading->template.unchecked, reading->arena,
                              "NIMCache %s: its volume may be reachable only from some nodes",
                              cache);
    return snug_is_empty(claim) ? SNUG_OK : snug_add_claim(reading, "model-store", claim);
}

static snug_result add_nim_containers(snug_reading *reading, snug_error *error)
{
    Snug__K8s__PodSpec *spec = reading->template.pod->spec;
    spec->n_containers = 0;
    SNUG_TRY(add_container(reading, NULL));
    /* What looks like the pod's resources is the server container's. */
    spec->containers[0]->name = "nim-server";
    spec->containers[0]->resources = spec->resources;
    spec->resources = NULL;
    SNUG_TRY(snug_note_source(reading, "spec.containers[0]", reading->at));
    const snug_doc *sidecars = snug_part_find(reading, "sidecarContainers");
    for (size_t i = 0; sidecars != NULL && i < sidecars->count; i++) {
        char field[48];
        snprintf(field, sizeof field, "sidecarContainers[%zu]", i);
        SNUG_TRY(read_container(reading, field, error));
    }
    return SNUG_OK;
}

snug_result snug_finish_nim_service(snug_reading *reading, snug_error *error)
{
    Snug__K8s__PodSpec *spec = reading->template.pod->spec;
    SNUG_TRY(add_nim_containers(reading, error));
    if (spec->affinity == NULL && snug_part_find(reading, "podAffinity") != NULL) {
        SNUG_FILL(reading->arena, spec->affinity, snug__k8s__affinity__descriptor);
        SNUG_TRY(read_below(reading, "podAffinity", "spec.affinity.podAffinity",
                            &snug__k8s__pod_affinity__descriptor, &spec->affinity->podaffinity,
                            error));
    }
    if (snug_doc_is_true(snug_part_find(reading, "scale.enabled"))) {
        int64_t fewest = 1;
        SNUG_TRY(snug_part_number(reading, "scale.hpa.minReplicas", 0, &fewest, error));
        reading->replicas = (size_t)fewest;
    }
    SNUG_TRY(add_nim_storage(reading));
    return add_nim_gpus(reading, error);
}

/* The model server comes last among the containers, so that the user's keep their paths. */
static snug_result add_model_server(snug_reading *reading, Snug__K8s__Container **server,
                                    snug_error *error)
{
    static const char *const fields[] = { "model",      "huggingface", "lightgbm", "onnx",
                                          "paddle",     "pmml",        "pytorch",  "sklearn",
                                          "tensorflow", "triton",      "xgboost",  "alibi",
                                          "art" };
    Snug__K8s__PodSpec *spec = reading->template.pod->spec;
    for (size_t i = 0; i < SNUG_COUNT(fields); i++) {
        if (snug_part_find(reading, fields[i]) == NULL)
            continue;
        SNUG_TRY(read_container(reading, fields[i], error));
        *server = spec->containers[spec->n_containers - 1];
        return leave_unchecked(
            reading,
            "the ServingRuntime, which may add resources, a node selector and tolerations");
    }
    SNUG_REQUIRE(spec->n_containers > 0, error, reading->at,
                 "found neither model nor containers, expected one of them");
    *server = spec->containers[0];
    return SNUG_OK;
}

snug_result snug_finish_inference_service(snug_reading *reading, snug_error *error)
{
    Snug__K8s__PodSpec *spec = reading->template.pod->spec;
    Snug__K8s__Container *server;
    if (snug_equal(reading->role, "worker")) {
        if (spec->n_containers == 0)
            SNUG_TRY(add_container(reading, NULL));
        server = spec->containers[0];
    } else {
        SNUG_TRY(add_model_server(reading, &server, error));
    }
    if (snug_is_empty(server->name))
        server->name = "kserve-container";
    if (snug_part_find(reading, "workerSpec") == NULL)
        return SNUG_OK;
    int64_t tensor = 1;
    SNUG_TRY(snug_part_number(reading, "workerSpec.tensorParallelSize", 1, &tensor, error));
    SNUG_TRY(snug_notes_add(
        &reading->template.assumptions, reading->arena,
        "assumed a pod for each of workerSpec.pipelineParallelSize, the predictor among them"));
    return assume_gpus(reading, server, tensor, "from workerSpec.tensorParallelSize");
}
