/* Random clusters under churn: the quick ways to a rank against the plain ones. */
#include <criterion/criterion.h>
#include <math.h>

#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/cluster/node_table.h"
#include "scheduler/model/node/node.h"
#include "scheduler/place/allocator.h"
#include "scheduler/score/ranking.h"
#include "scheduler/score/scorer.h"
#include "tests/unit/fixture.h"
#include "tests/unit/random.h"

enum {
    NODES = 24,
    PODS = 160,
    STEPS = 300,
};

#define WITH_NIC(links)                                                                       \
    "annotations: {snug.scheduler/topology: \"GPU0 GPU1 GPU2 GPU3 GPU4 GPU5 GPU6 GPU7\\n"     \
    "GPU0 X NV4 SYS SYS SYS SYS SYS SYS\\nGPU1 NV4 X SYS SYS SYS SYS SYS SYS\\n"              \
    "GPU2 SYS SYS X NV4 SYS SYS SYS SYS\\nGPU3 SYS SYS NV4 X SYS SYS SYS SYS\\n"              \
    "GPU4 SYS SYS SYS SYS X NV4 SYS SYS\\nGPU5 SYS SYS SYS SYS NV4 X SYS SYS\\n"              \
    "GPU6 SYS SYS SYS SYS SYS SYS X NV4\\nGPU7 SYS SYS SYS SYS SYS SYS NV4 X\\nmlx5_0 " links \
    "\"}"

static char *random_node(fixture *world, test_random *random, unsigned number)
{
    const char *type = PICK(random, "p4d.24xlarge", "p3.16xlarge", "p3.16xlarge", "other");
    const char *pool = PICK(random, "a", "b", "c");
    const char *nics = PICK(random, "", "", WITH_NIC("PIX PIX NODE NODE SYS SYS SYS SYS"),
                            WITH_NIC("SYS SYS SYS SYS PHB PXB PXB PXB"));
    const char *spec = PICK(random, "", "", "", "taints: [{key: team, effect: NoSchedule}]",
                            "taints: [{key: shy, effect: PreferNoSchedule}]");
    const char *gpus = PICK(random, "nvidia.com/gpu: 8, snug.scheduler/gpu-percent: 800",
                            "nvidia.com/gpu: 8, snug.scheduler/gpu-percent: 800",
                            "nvidia.com/gpu: 8", "nvidia.com/gpu: 7", "amd.com/gpu: 4", "");
    return snug_arena_printf(
        &world->arena,
        YAML_NODE("n%u", "labels: {node.kubernetes.io/instance-type: %s, pool: %s}, %s", "%s",
                  "rdma/a: 99, cpu: %u, memory: 256Gi, %s"),
        number, type, pool, nics, spec, 16 * random_between(random, 1, 4), gpus);
}

static char *random_pod(fixture *world, test_random *random, unsigned number)
{
    const char *demand = PICK(random, "", "annotations: {snug.scheduler/require: nvlink}",
                              "annotations: {snug.scheduler/require: numa}",
                              "annotations: {snug.scheduler/require: 'nvlink,numa'}",
                              "annotations: {snug.scheduler/require: nic}");
    const char *gpus =
        PICK(random, "", "nvidia.com/gpu: 1", "nvidia.com/gpu: 2", "nvidia.com/gpu: 3",
             "nvidia.com/gpu: 4", "nvidia.com/gpu: 2, rdma/a: 1",
             "snug.scheduler/gpu-percent: 15, rdma/a: 1", "amd.com/gpu: 1",
             "snug.scheduler/gpu-percent: 15", "snug.scheduler/gpu-percent: 40",
             "snug.scheduler/gpu-percent: 100");
    const char *terms =
        PICK(random, "", "", "nodeSelector: {pool: a},", "nodeSelector: {pool: b},",
             "nodeSelector: {pool: c},", "tolerations: [{key: team, operator: Exists}],");
    const unsigned cpu = random_below(random, 12), memory = random_below(random, 48);
    return snug_arena_printf(&world->arena,
                             YAML_POD("p%u", "%s", YAML_ASKS("cpu: %u, memory: %uGi, %s") "%s"),
                             number, demand, cpu, memory, gpus, terms);
}

static snug_fit *fitting(fixture *world, const char *pod, snug_bitset *nodes)
{
    world->view = snug_view_of(&world->cluster, &world->arena);
    world->scope = snug_scope_borrowing(&world->cluster.symbols, &world->arena);
    snug_fit *fit = fixture_fit(world, fixture_incoming(world, pod));
    fixture_ok(snug_view_all(&world->view, nodes), NULL);
    fixture_ok(snug_fit_narrow(fit, nodes, NULL), NULL);
    return fit;
}

static snug_ranking ranked(snug_fit *fit, const snug_bitset *nodes, size_t limit)
{
    snug_ranking ranking;
    fixture_ok(snug_rank(fit, nodes, limit, &ranking), NULL);
    return ranking;
}

static void book(fixture *world, const char *pod, snug_placement place, snug_assignment_state state)
{
    const snug_booking booking = { place.node->machine->name->text, state, place.choice.gpus };
    snug_error error = { 0 };
    fixture_ok(snug_ledger_book(&world->cluster, fixture_pod(world, pod), booking, &error), &error);
}

/* Replaces one pod by another, which is bound, nominated or left pending; or changes one node. */
static void churn(fixture *world, test_random *random)
{
    if (random_chance(random, 4)) {
        const unsigned number = random_below(random, NODES);
        if (random_chance(random, 50))
            snug_node_table_remove(&world->cluster,
                                   snug_arena_printf(&world->arena, "n%u", number));
        fixture_load(world, random_node(world, random, number));
        return;
    }
    const unsigned number = random_below(random, PODS);
    snug_ledger_forget(&world->cluster, snug_arena_printf(&world->arena, "default/p%u", number));
    const char *pod = random_pod(world, random, number);
    snug_bitset nodes;
    snug_fit *fit = fitting(world, pod, &nodes);
    const snug_ranking ranking = ranked(fit, &nodes, 0);
    if (ranking.count == 0 || random_chance(random, 50)) {
        fixture_load(world, pod);
        return;
    }
    const snug_placement place = ranking.items[random_below(random, (unsigned)ranking.count)];
    book(world, pod, place,
         random_chance(random, 90) ? SNUG_ASSIGNMENT_BOUND : SNUG_ASSIGNMENT_NOMINATED);
}

static void each_state(uint64_t seed, void (*check)(fixture *, snug_fit *, const snug_bitset *))
{
    FIXTURE(world);
    test_random random = { seed };
    for (unsigned i = 0; i < NODES; i++)
        fixture_load(&world, random_node(&world, &random, i));
    for (unsigned step = 0; step < STEPS; step++) {
        churn(&world, &random);
        snug_bitset nodes;
        const unsigned number = random_below(&random, 2 * PODS);
        snug_fit *fit = fitting(&world, random_pod(&world, &random, number), &nodes);
        check(&world, fit, &nodes);
    }
    cr_assert_eq(world.cluster.workload_mix->usable_table.taken, UINT64_MAX,
                 "seats never changed hands");
}

static void check_shortlists(snug_fit *fit, const snug_bitset *nodes, snug_ranking whole)
{
    for (size_t limit = 1; limit <= 8; limit *= 2) {
        const snug_ranking best = ranked(fit, nodes, limit);
        cr_assert_eq(best.count, limit < whole.count ? limit : whole.count);
        for (size_t i = 0; i < best.count; i++)
            cr_assert(best.items[i].node->id == whole.items[i].node->id &&
                      best.items[i].rank == whole.items[i].rank);
    }
}

static void check_pruning(fixture *world, snug_fit *fit, const snug_bitset *nodes)
{
    (void)world;
    const snug_ranking whole = ranked(fit, nodes, 0);
    check_shortlists(fit, nodes, whole);
    snug_scorer scorer;
    snug_scorer_init(&scorer, &fit->cycle);
    for (size_t i = 0; i < whole.count; i++) {
        const snug_placement listed = whole.items[i];
        snug_placement at_bind;
        fixture_ok(snug_place(fit, fit->cycle.view->nodes[listed.node->id], &at_bind), NULL);
        cr_assert(at_bind.rank == listed.rank && at_bind.choice.gpus == listed.choice.gpus);
        snug_usable usable;
        snug_usable_of(scorer.mix.usable_table, listed.node, &usable);
        const uint64_t floor = snug_floor_of_gpus(&scorer, listed.node, &usable);
        cr_assert_leq(snug_floor_of_usable(&scorer, &usable), floor);
        cr_assert_leq(floor + snug_floor_of_loss(&scorer, listed.node, &usable, listed.rank),
                      listed.rank);
    }
}

Test(loss_property, pruning_changes_no_ranking_and_bind_agrees)
{
    each_state(1, check_pruning);
    each_state(2, check_pruning);
}

/* Nodes are alike in their hundreds, and differ in whether cpu or memory would run short. */
static void check_pruning_by_signature(const char *label)
{
    FIXTURE(world);
    test_random random = { 6 };
    for (unsigned i = 0; i < 1300; i++) {
        const char *type = PICK(&random, "p4d.24xlarge", "p3.16xlarge");
        const unsigned cpu = 4U << random_below(&random, 9);
        const unsigned memory = 16U << random_below(&random, 9);
        fixture_load(
            &world,
            snug_arena_printf(
                &world.arena,
                YAML_NODE("n%u", "labels: {node.kubernetes.io/instance-type: %s, %s: c%u}", "",
                          "cpu: %u, memory: %uGi, nvidia.com/gpu: 8, "
                          "snug.scheduler/gpu-percent: 800"),
                i, type, label, i % 70, cpu, memory));
    }
    for (unsigned step = 0; step < 400; step++) {
        const char *pod = random_pod(&world, &random, step);
        snug_bitset nodes;
        snug_fit *fit = fitting(&world, pod, &nodes);
        const snug_ranking whole = ranked(fit, &nodes, 0);
        check_shortlists(fit, &nodes, whole);
        if (whole.count > 0)
            book(&world, pod, whole.items[random_below(&random, (unsigned)whole.count)],
                 SNUG_ASSIGNMENT_BOUND);
    }
}

Test(loss_property, pruning_by_signature_changes_no_ranking)
{
    check_pruning_by_signature("not-a-level");
}

Test(loss_property, nor_does_pruning_by_domain)
{
    check_pruning_by_signature("nvidia.com/gpu.clique");
}

static char *share_of(fixture *world, const char *name, unsigned percent)
{
    return snug_arena_printf(&world->arena,
                             YAML_POD("%s", "", YAML_ASKS("snug.scheduler/gpu-percent: %u")), name,
                             percent);
}

/* 40 and 40 left are as good as 20 and 60 for the usual share of 20, but not for one of 30. */
Test(loss_property, a_share_tells_apart_nodes_of_one_signature)
{
    enum {
        LAST = 70
    };
    FIXTURE(world);
    for (unsigned id = 0; id <= LAST; id++) {
        char *node = snug_arena_printf(&world.arena, "n%u", id);
        fixture_load(&world, snug_arena_printf(&world.arena,
                                               YAML_NODE("%s", "", "",
                                                         "nvidia.com/gpu: 2, "
                                                         "snug.scheduler/gpu-percent: 200"),
                                               node));
        const unsigned on_first_gpu = id == 0 ? 5 : id == LAST ? 4 : 3;
        for (unsigned i = 0; i < on_first_gpu + (id == LAST ? 2 : 3); i++) {
            const char *name = snug_arena_printf(&world.arena, "%s-%u", node, i);
            const snug_placement place = { world.cluster.nodes[id],
                                           { snug_gpu_bit(i >= on_first_gpu) } };
            book(&world, share_of(&world, name, 20), place, SNUG_ASSIGNMENT_BOUND);
        }
    }
    cr_assert_eq(world.cluster.workload_mix->usable_table.signature[1],
                 world.cluster.workload_mix->usable_table.signature[LAST]);
    snug_bitset nodes;
    snug_fit *fit = fitting(&world, share_of(&world, "asking", 30), &nodes);
    cr_assert_eq(ranked(fit, &nodes, 1).items[0].node->id, LAST);
}

static void check_reserving(fixture *world, snug_fit *fit, const snug_bitset *nodes)
{
    const snug_ranking before = ranked(fit, nodes, 0);
    const Snug__K8s__Pod *message = fit->cycle.incoming->message;
    const char *key = fit->cycle.incoming->pod.key;
    if (before.count == 0 || snug_ledger_find(&world->cluster, key) != NULL)
        return;
    const snug_placement best = before.items[0];
    const uint32_t id = best.node->id;
    const snug_booking booking = { best.node->machine->name->text, SNUG_ASSIGNMENT_RESERVED,
                                   best.choice.gpus, .due = 1 };
    snug_error error = { 0 };
    fixture_ok(snug_ledger_book(&world->cluster, message, booking, &error), &error);
    snug_incoming_pod again;
    snug_placement at_bind;
    fixture_ok(snug_incoming_pod_compile(&world->scope, message, &again, &error), &error);
    fixture_ok(snug_place(fixture_fit(world, &again), world->cluster.nodes[id], &at_bind), NULL);
    cr_assert_eq(at_bind.choice.gpus, best.choice.gpus);
    snug_ledger_forget(&world->cluster, key);
}

Test(loss_property, bind_picks_the_gpus_that_were_reserved)
{
    each_state(5, check_reserving);
}

struct use {
    double percent, pods;
};

/* From the definition, with nothing that the workload mix keeps for the node. */
static struct use plain_use(const snug_pod_class *class, const snug_node *node)
{
    struct use use = { 0 };
    if (!snug_pod_class_accepts(class, node->machine))
        return use;
    const unsigned count = (unsigned)class->ask.count;
    const unsigned each = class->ask.percent ? class->ask.percent : SNUG_WHOLE_GPU;
    snug_gpu_mask free = snug_node_free_gpus(node);
    for (unsigned size; (size = snug_gpu_largest(node->machine->gpus.topology, free,
                                                 class->ask.demand)) >= count;) {
        free &= ~snug_gpu_choose(NULL, node->machine->gpus.topology, free, size, class->ask.demand)
                     .gpus;
        const unsigned pods = size / count * (SNUG_WHOLE_GPU / each);
        use = (struct use){ use.percent + SNUG_WHOLE_GPU * size, use.pods + pods };
    }
    const unsigned whole = (unsigned)snug_node_gpu_room(node);
    const unsigned most = whole / count * (SNUG_WHOLE_GPU / each);
    use =
        (struct use){ fmin(use.percent, most ? SNUG_WHOLE_GPU * whole : 0), fmin(use.pods, most) };
    SNUG_EACH_GPU (gpu, node->shared) {
        const unsigned left = SNUG_WHOLE_GPU - node->percent[gpu], pods = left / each;
        use = (struct use){ use.percent + (pods ? left : 0), use.pods + pods };
    }
    return use;
}

static double plain_room(const snug_pod_class *class, snug_counted_pod own, const snug_node *node)
{
    const struct use use = plain_use(class, node);
    const double pods = (double)class->pods - (own.class == class);
    const snug_sum asked[] = { class->cpu - own.cpu, class->memory - own.memory };
    double fed = use.pods;
    for (size_t slot = SNUG_SLOT_CPU; slot <= SNUG_SLOT_MEMORY; slot++)
        if (asked[slot] > 0)
            fed = fmin(fed, ((double)snug_node_room(node, slot) + 1) * pods / (double)asked[slot]);
    const double size = class->ask.percent ? class->ask.percent : 100.0 * (double)class->ask.count;
    return fed < 1 ? 0 : use.percent / size / 2 + use.pods / 4 + fed / 4;
}

static void check_supplies(const snug_cluster *cluster)
{
    const snug_workload_mix *workload_mix = cluster->workload_mix;
    for (size_t i = 0; i < workload_mix->usual_count; i++) {
        double supply = 0;
        for (size_t id = 0; id < cluster->node_count; id++)
            if (cluster->nodes[id] != NULL && cluster->nodes[id]->machine != NULL)
                supply += plain_use(workload_mix->classes[i], cluster->nodes[id]).percent;
        const snug_pod_class *class = workload_mix->classes[i];
        cr_assert_eq(workload_mix->usable_table.supply[class->lane], (int64_t)supply,
                     "%d GPUs, %d%%, demand %u: %d, not %g", (int)class->ask.count,
                     class->ask.percent, class->ask.demand,
                     (int)workload_mix->usable_table.supply[class->lane], supply);
    }
}

/* 2 for part of a node that was whole, 1 for part of an NVLink island that was, else 0. */
static unsigned plain_split(const snug_node *node, snug_gpu_mask gpus)
{
    if (gpus == 0 || (gpus & node->shared) != 0)
        return 0;
    if (node->taken == 0 && snug_gpu_count(gpus) < snug_node_gpu_room(node))
        return 2;
    SNUG_EACH_GPU (gpu, node->machine->gpus.topology ? gpus : 0) {
        const snug_gpu_mask island =
            snug_topology_island(node->machine->gpus.topology, node->machine->gpus.all, gpu);
        if ((island & node->taken) == 0 && (island & ~gpus) != 0)
            return 1;
    }
    return 0;
}

static void check_loss(fixture *world, snug_fit *fit, const snug_bitset *nodes)
{
    const snug_workload_mix *workload_mix = world->cluster.workload_mix;
    const snug_pod *pod = &fit->cycle.incoming->pod;
    const snug_ranking ranking = ranked(fit, nodes, 0);
    if (ranking.count == 0 || fit->cycle.own != NULL) {
        check_supplies(&world->cluster);
        return;
    }
    const snug_placement place = ranking.items[ranking.count / 2];
    snug_node *after;
    snug_assignment assignment = { .pod = pod, .gpus = place.choice.gpus };
    fixture_ok(snug_node_copy(place.node, &world->arena, &after), NULL);
    fixture_ok(snug_node_add(after, &assignment, &world->arena), NULL);

    const snug_counted_pod counted = snug_ledger_counted_pod(&world->cluster, pod->key);
    const unsigned split = plain_split(place.node, place.choice.gpus);
    double want = 0, noise = 0;
    for (size_t i = 0; i < workload_mix->usual_count; i++) {
        const snug_pod_class *class = workload_mix->classes[i];
        const snug_counted_pod own = counted.class == class ? counted : (snug_counted_pod){ 0 };
        const int64_t pods = class->pods - (counted.class == class);
        if (pods == 0 || workload_mix->usable_table.supply[class->lane] == 0)
            continue;
        const double weight = (double)pods / (double)workload_mix->usable_table.supply[class->lane];
        want += weight * (plain_room(class, own, place.node) - plain_room(class, own, after));
        const int64_t size = split == 2 ? snug_node_gpu_room(place.node)
                                        : snug_gpu_count(place.node->machine->gpus.all);
        const bool could_hold =
            class->ask.demand
                ? plain_use(class, place.node).pods > 0
                : class->ask.count <= size && snug_pod_class_accepts(class, place.node->machine);
        if (split > 0 && class->ask.count > 1 && could_hold)
            want += weight;
        noise += weight * 2e-4;
    }
    const uint32_t margin = split * SNUG_SPLIT_MARGIN;
    const uint32_t bits = (snug_rank_loss(place.rank) - margin) << (31 - SNUG_LOSS_BITS);
    float got;
    memcpy(&got, &bits, sizeof got);
    cr_assert(fabs(got - want) <= noise + want * 1e-4, "%g, not %g", got, want);
}

Test(loss_property, loss_and_supply_follow_their_definitions)
{
    each_state(3, check_loss);
    each_state(4, check_loss);
}
