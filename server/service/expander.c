#include "scheduler/codec/wire.h"
#include "scheduler/pool/expansion.h"
#include "server/service/planner.h"
#include "server/system/log.h"

static snug_bytes bytes_of(ProtobufCBinaryData binary)
{
    return (snug_bytes){ binary.data ? (const char *)binary.data : "", binary.len };
}

static snug_result find_node(const Grpcplugin__BestOptionsRequest *request, const char *group,
                             snug_allowance allowance, snug_arena *arena, Snug__K8s__Node **node,
                             snug_error *error)
{
    *node = NULL;
    for (size_t i = 0; i < request->n_nodemap; i++)
        if (snug_equal(request->nodemap[i]->key, group))
            *node = request->nodemap[i]->value;
    for (size_t i = 0; i < request->n_nodebytesmap && *node == NULL; i++)
        if (snug_equal(request->nodebytesmap[i]->key, group))
            SNUG_TRY_AT(snug_unpack_within(bytes_of(request->nodebytesmap[i]->value),
                                           &snug__k8s__node__descriptor, allowance, arena, node,
                                           error),
                        error, "nodeBytesMap[%s]", group);
    if (*node == NULL)
        return SNUG_OK;
    /* A template need not have a name. */
    if ((*node)->metadata == NULL)
        SNUG_KEEP((*node)->metadata, snug_message_new(&snug__k8s__object_meta__descriptor, arena));
    (*node)->metadata->name = "template";
    return SNUG_OK;
}

/* Where both forms come, they are the same pods. */
static snug_result find_pods(const Grpcplugin__Option *option, snug_allowance allowance,
                             snug_arena *arena, snug_expansion *expansion, snug_error *error)
{
    Snug__K8s__Pod **pods = option->pod;
    expansion->pod_count = option->n_pod;
    if (option->n_pod == 0) {
        SNUG_NEW(arena, pods, option->n_podbytes);
        for (size_t i = 0; i < option->n_podbytes; i++)
            SNUG_TRY_AT(snug_unpack_within(bytes_of(option->podbytes[i]),
                                           &snug__k8s__pod__descriptor, allowance, arena, &pods[i],
                                           error),
                        error, "podBytes[%zu]", i);
        expansion->pod_count = option->n_podbytes;
    }
    expansion->pods = pods;
    return SNUG_OK;
}

static snug_result choose(snug_service *service, snug_expansion *expansions, size_t count,
                          const atomic_bool *cancelled, snug_arena *arena, snug_error *error)
{
    SNUG_SNAPSHOT(service, cancelled, cluster);
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, arena);
    return snug_expansions_choose(cluster, expansions, count, &scope, error);
}

snug_result snug_best_options(snug_service *service, const Grpcplugin__BestOptionsRequest *request,
                              const atomic_bool *cancelled, snug_arena *arena,
                              Grpcplugin__BestOptionsResponse *response, snug_error *error)
{
    const snug_allowance allowance =
        snug_allowance_for(protobuf_c_message_get_packed_size(&request->base), arena);
    snug_expansion *expansions;
    SNUG_NEW(arena, expansions, request->n_options);
    for (size_t i = 0; i < request->n_options; i++) {
        const Grpcplugin__Option *option = request->options[i];
        Snug__K8s__Node *node;
        SNUG_TRY(find_node(request, option->nodegroupid, allowance, arena, &node, error));
        expansions[i] = (snug_expansion){ node, option->nodecount };
        SNUG_TRY_AT(find_pods(option, allowance, arena, &expansions[i], error), error,
                    "options[%zu]", i);
    }
    SNUG_TRY(choose(service, expansions, request->n_options, cancelled, arena, error));

    for (size_t i = 0; i < request->n_options; i++) {
        Grpcplugin__Option *option = request->options[i];
        option->n_pod = option->n_podbytes = 0; /* the autoscaler reads only the id */
        if (expansions[i].best)
            SNUG_PUSH(arena, response->options, response->n_options, option);
        else if (expansions[i].rejection != NULL)
            SNUG_LOG(INFO, "node group dropped", { "group", option->nodegroupid },
                     { "pod", expansions[i].rejection });
    }
    if (response->n_options == 0 && request->n_options > 0)
        SNUG_LOG(WARNING, "no node group meets the pods' demands",
                 { "groups", .number = (int64_t)request->n_options });
    return SNUG_OK;
}
