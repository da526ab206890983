/*
 * snug-place ADDRESS POD.yaml: asks snugd where a pod fits, and binds it to the best node. Exits
 * with 0 if the pod was bound, 1 if it fits nowhere, and 2 on an error.
 *
 * snug-place --gang ADDRESS JOB.yaml: only asks where the pods of a gang would go.
 */
#include <errno.h>
#include <snug/client.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

enum {
    PLACED,
    UNPLACED,
    FAILED
};

static int complain(const char *subject, const char *cause)
{
    fprintf(stderr, "snug-place: %s: %s\n", subject, cause);
    return FAILED;
}

/* The file's text, or NULL after saying why not. */
static char *read_manifest(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (file == NULL) {
        complain(path, strerror(errno));
        return NULL;
    }
    char *text = NULL;
    size_t capacity = 0;
    const ssize_t length = getdelim(&text, &capacity, '\0', file);
    const bool whole = length > 0 && text[length - 1] != '\0';
    if (!whole) {
        complain(path, ferror(file) ? strerror(errno) : "expected a pod, as UTF-8 text");
        free(text);
    }
    fclose(file);
    return whole ? text : NULL;
}

static yaml_node_t *member(yaml_document_t *document, const yaml_node_t *map, const char *name)
{
    if (map == NULL || map->type != YAML_MAPPING_NODE)
        return NULL;
    for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
         pair < map->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(document, pair->key);
        if (key->type == YAML_SCALAR_NODE && strcmp((char *)key->data.scalar.value, name) == 0)
            return yaml_document_get_node(document, pair->value);
    }
    return NULL;
}

static char *metadata(yaml_document_t *pod, const char *name)
{
    const yaml_node_t *map = member(pod, yaml_document_get_root_node(pod), "metadata");
    const yaml_node_t *value = member(pod, map, name);
    return value && value->type == YAML_SCALAR_NODE ? (char *)value->data.scalar.value : "";
}

static void print_gpus(const uint32_t *gpus, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("%s%u", i > 0 ? "," : count > 1 ? ", GPUs " : ", GPU ", gpus[i]);
    printf("\n");
}

static int bind_pod(snug_client *client, yaml_document_t *pod, char *node)
{
    Snug__V1__BindRequest request = SNUG__V1__BIND_REQUEST__INIT;
    request.pod_name = metadata(pod, "name");
    request.pod_namespace = metadata(pod, "namespace");
    request.pod_uid = metadata(pod, "uid");
    request.node = node;
    Snug__V1__BindResponse *bound;
    snug_client_error error;
    if (snug_client_bind(client, &request, &bound, &error) != SNUG_CLIENT_OK)
        return complain("bind", error.message);

    const int status = bound->error[0] == '\0' ? PLACED : complain("bind", bound->error);
    if (status == PLACED) {
        printf("bound to %s", node);
        print_gpus(bound->gpus, bound->n_gpus);
    }
    snug_client_free(bound);
    return status;
}

/* Filter takes the manifest as it is, but bind takes the pod's name, which must be read from it. */
static int bind_manifest(snug_client *client, const char *manifest, char *node)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return complain("bind", "out of memory");
    yaml_parser_set_input_string(&parser, (const unsigned char *)manifest, strlen(manifest));
    yaml_document_t pod;
    const bool loaded = yaml_parser_load(&parser, &pod);
    yaml_parser_delete(&parser);
    if (!loaded)
        return complain("bind", "cannot read the pod's name");
    const int status = bind_pod(client, &pod, node);
    yaml_document_delete(&pod);
    return status;
}

static void print_other_nodes(const Snug__V1__FilterResponse *filtered)
{
    for (size_t i = 1; i < filtered->n_node_names; i++)
        printf("  %-8s  fits, but does not rank first\n", filtered->node_names[i]);
    for (size_t i = 0; i < filtered->n_rejected; i++)
        printf("  %-8s  %s\n", filtered->rejected[i]->node, filtered->rejected[i]->message);
    for (size_t i = 0; i < filtered->n_unchecked; i++)
        printf("  not checked: %s\n", filtered->unchecked[i]);
}

static int place(snug_client *client, const char *path, char *manifest)
{
    Snug__V1__FilterRequest request = SNUG__V1__FILTER_REQUEST__INIT;
    request.manifest = manifest;
    Snug__V1__FilterResponse *filtered;
    snug_client_error error;
    const snug_client_code code = snug_client_filter(client, &request, &filtered, &error);
    if (code != SNUG_CLIENT_OK)
        return complain(code == SNUG_CLIENT_INVALID_ARGUMENT ? path : "filter", error.message);

    int status = UNPLACED;
    if (filtered->n_node_names > 0)
        status = bind_manifest(client, manifest, filtered->node_names[0]);
    else
        printf("fits nowhere\n");
    if (status != FAILED)
        print_other_nodes(filtered);
    snug_client_free(filtered);
    return status;
}

static void print_gang(const Snug__V1__GangVerdict *gang)
{
    if (!gang->fits) {
        printf("would wait\n  %s\n", gang->message);
        return;
    }
    printf("would start\n");
    for (size_t i = 0; i < gang->n_members; i++) {
        const Snug__V1__GangMember *pod = gang->members[i];
        printf("  rank %-3u  %s", pod->rank, pod->node);
        print_gpus(pod->gpus, pod->n_gpus);
    }
}

static int place_gangs(snug_client *client, const char *path, char *manifest)
{
    Snug__V1__PlaceGangRequest request = SNUG__V1__PLACE_GANG_REQUEST__INIT;
    request.manifest = manifest;
    Snug__V1__PlaceGangResponse *placed;
    snug_client_error error;
    const snug_client_code code = snug_client_place_gang(client, &request, &placed, &error);
    if (code != SNUG_CLIENT_OK)
        return complain(code == SNUG_CLIENT_INVALID_ARGUMENT ? path : "gang", error.message);

    int status = PLACED;
    for (size_t i = 0; i < placed->n_gangs; i++) {
        print_gang(placed->gangs[i]);
        status = placed->gangs[i]->fits ? status : UNPLACED;
    }
    for (size_t i = 0; i < placed->n_warnings; i++)
        printf("  %s\n", placed->warnings[i]);
    snug_client_free(placed);
    return status;
}

int main(int argc, char **argv)
{
    const bool is_gang = argc > 1 && strcmp(argv[1], "--gang") == 0;
    if (argc != 3 + is_gang)
        return complain("usage", "snug-place [--gang] HOST:PORT|unix:PATH FILE.yaml");
    argv += is_gang;
    snug_client *client;
    snug_client_error error;
    if (snug_client_open(argv[1], NULL, &client, &error) != SNUG_CLIENT_OK)
        return complain(argv[1], error.message);
    char *manifest = read_manifest(argv[2]);
    const int status =
        manifest ? (is_gang ? place_gangs : place)(client, argv[2], manifest) : FAILED;
    free(manifest);
    snug_client_close(client);
    return status;
}
