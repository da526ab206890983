/* Small clusters and gangs from a few words, for the tests of gang placement and preemption. */
#pragma once

#include "scheduler/place/gang.h"
#include "tests/unit/fixture.h"

#define ZONE "topology.kubernetes.io/zone"
#define BLOCK "cloud.google.com/gce-topology-block"
#define CLIQUE "nvidia.com/gpu.clique"
#define HOST "kubernetes.io/hostname"

/* Start it as `GANG_SCENE(scene);`. Describe the cluster, then load it, then add members. */
typedef struct gang_scene {
    fixture world;
    snug_text yaml;
    size_t node_count, pod_count;
    snug_transaction transaction;
    snug_gang_request request;
    snug_placed_member placed[8];
    snug_gang_result result;
} gang_scene;

#define GANG_SCENE(name) SNUG_SCOPED(gang_scene_release) gang_scene name = { 0 }

/* Node "n<id>", with 4 GPUs and 16 cpus, of which so many GPUs are taken for good. */
void gang_scene_node(gang_scene *scene, unsigned taken, const char *labels, ...) SNUG_PRINTF(3, 4);

/* So many such nodes in the clique, all free. */
void gang_scene_clique(gang_scene *scene, const char *name, size_t nodes);

/* Pod "p<number>" on that node. The last two are members of YAML maps. */
void gang_scene_pod(gang_scene *scene, size_t node, unsigned gpus, const char *metadata,
                    const char *spec);

void gang_scene_load(gang_scene *scene);

/* So many more members, with the next ranks. */
void gang_scene_members(gang_scene *scene, size_t count, const char *metadata, const char *spec);
void gang_scene_workers(gang_scene *scene, size_t count, unsigned gpus);

/* Whether it fits. If so, the rules judge each member afresh; if not, nothing may have changed. */
bool gang_scene_place(gang_scene *scene);

/* That label of each member's node, as in "a a b", or else why the gang does not fit. */
const char *gang_scene_answer(gang_scene *scene, const char *label);

void gang_scene_release(gang_scene *scene);
