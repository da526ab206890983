/* A cluster and pods from YAML text. Anything that goes wrong here fails the test. */
#pragma once

#include "scheduler/rules/fit.h"

/* Start it as `FIXTURE(world);`, which also releases it. */
typedef struct fixture {
    snug_cluster cluster;
    snug_arena arena;
    snug_scope scope; /* borrows the cluster's symbols; fresh after each load */
    snug_view view;   /* of the cluster; fresh after each load */
} fixture;

#define FIXTURE(name) SNUG_SCOPED(fixture_release) fixture name = { 0 }

/* Documents in flow style, to be set side by side. The arguments are members of a map. */
#define YAML_NODE(name, metadata, spec, allocatable)                                         \
    "--- {kind: Node, metadata: {name: " name ", " metadata "}, spec: {" spec "}, status: {" \
    "allocatable: {pods: 110, " allocatable "}}}\n"
#define YAML_POD(name, metadata, spec) \
    "--- {kind: Pod, metadata: {name: " name ", " metadata "}, spec: {" spec "}}\n"
#define YAML_ASKS(limits) "containers: [{name: main, resources: {limits: {" limits "}}}], "

/* A whole file's text. */
const char *fixture_file(fixture *world, const char *path);

/* Adds objects as `--cluster` would. Candidates and fits made earlier are void. */
void fixture_load(fixture *world, const char *yaml);

/* A Pod, decoded but not admitted. */
Snug__K8s__Pod *fixture_pod(fixture *world, const char *yaml);

/* A Pod, admitted and compiled. */
const snug_incoming_pod *fixture_incoming(fixture *world, const char *yaml);

/* Every rule, prepared against the fixture's view. */
snug_fit *fixture_fit(fixture *world, const snug_incoming_pod *incoming);

const snug_node *fixture_node(const fixture *world, const char *name);

/* Each node's verdict in the order of loading: "a:Fits b:Taint". */
const char *fixture_verdicts(fixture *world, snug_fit *fit);

/* Fails the test with the error's text unless the result is SNUG_OK. `error` may be NULL. */
void fixture_ok(snug_result result, const snug_error *error);

void fixture_release(fixture *world);
