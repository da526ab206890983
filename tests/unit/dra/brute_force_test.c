/* The allocator and the search for victims against every possible answer, on seeded clusters. */
#include <criterion/criterion.h>

#include "scheduler/preempt/options.h"
#include "tests/unit/dra/support.h"
#include "tests/unit/gpu/machines.h"

enum {
    GPUS = 6,
    SPLIT_GPUS = 2, /* the first ones, which have two halves each */
    NICS = 3,
    FIRST_HALF = GPUS,
    FIRST_NIC = FIRST_HALF + 2 * SPLIT_GPUS,
    DEVICE_COUNT = FIRST_NIC + NICS,
    NODES = 14,
    MOST_HOLDERS = 6,
    MOST_REQUESTS = 3,
    PROBES = 25,
};

/* Bit i stands for device i, and the first devices are the GPUs by index. */
typedef unsigned device_mask;

enum class {
    GPU,
    HALF,
    NIC
};

static const char *const class_names[] = { "gpu", "mig", "nic" };
static const device_mask of_class[] = { (1U << GPUS) - 1, (1U << FIRST_NIC) - (1U << FIRST_HALF),
                                        (1U << DEVICE_COUNT) - (1U << FIRST_NIC) };

struct holder {
    device_mask devices;
    int priority;
};

struct request {
    enum class class;
    unsigned count;
    device_mask allowed; /* by its selector; on the node `only_on`, unless that is NODES */
    unsigned only_on;
    bool is_constrained;
};

struct scene {
    fixture world;
    test_random random;
    snug_topology topology;
    unsigned root[DEVICE_COUNT];
    device_mask tainted;
    bool has_counters;
    struct holder holders[NODES][MOST_HOLDERS];
    unsigned holder_count[NODES];
    struct request requests[MOST_REQUESTS];
    unsigned request_count;
    bool is_distinct;
    snug_demand demand;
};

#define EACH_DEVICE(device, mask) SNUG_EACH_BIT_OF (device, mask)

static bool counters_allow(const struct scene *scene, device_mask used)
{
    for (unsigned gpu = 0; scene->has_counters && gpu < SPLIT_GPUS; gpu++)
        if ((used >> gpu & 1) && (used >> (FIRST_HALF + 2 * gpu) & 3))
            return false;
    return true;
}

static void put_device(snug_text *out, const struct scene *scene, unsigned node, unsigned device)
{
    snug_text_printf(out, "{name: d%u, attributes: {" ROOT ": {int: %u}", device,
                     scene->root[device]);
    if (device < GPUS)
        snug_text_printf(out, ", type: {string: gpu}, uuid: {string: GPU-%u-%u}", node, device);
    else if (device < FIRST_NIC)
        snug_text_puts(out, ", type: {string: mig}");
    snug_text_puts(out, scene->tainted >> device & 1 ? "}, taints: [{key: xid, effect: NoSchedule}]"
                                                     : "}");
    if (scene->has_counters &&
        (device < SPLIT_GPUS || (device >= FIRST_HALF && device < FIRST_NIC)))
        snug_text_printf(
            out, ", consumesCounters: [{counterSet: g%u, counters: {memory: {value: %s}}}]",
            device < GPUS ? device : (device - FIRST_HALF) / 2, device < GPUS ? "80Gi" : "40Gi");
    snug_text_puts(out, "}, ");
}

static void put_node(snug_text *out, const struct scene *scene, unsigned node, const int *numa)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_topology_format(&text, &scene->topology, numa);
    for (unsigned gpu = 0; gpu < GPUS; gpu++)
        snug_text_printf(&text, "\nGPU %u: A100 (UUID: GPU-%u-%u)", gpu, node, gpu);
    snug_text_printf(
        out, "--- {kind: Node, metadata: {name: n%u, annotations: {snug.scheduler/topology: \"",
        node);
    for (const char *at = text.data; *at != '\0'; at++)
        snug_text_printf(out, *at == '\n' ? "\\n" : "%c", *at);
    snug_text_puts(out, "\"}}, status: {allocatable: {pods: 110}}}\n");
    text.length = 0;
    for (unsigned i = 0; i < FIRST_NIC; i++)
        put_device(&text, scene, node, i * 7 % FIRST_NIC);
    snug_text_printf(out,
                     SLICE_WITH("g%u", "n%u", "gpu.nvidia.com", "", "%s", "sharedCounters: [%s]"),
                     node, node, node, text.data,
                     scene->has_counters ? "{name: g0, counters: {memory: {value: 80Gi}}}, {name: "
                                           "g1, counters: {memory: {value: 80Gi}}}"
                                         : "");
    text.length = 0;
    EACH_DEVICE(device, of_class[NIC])
    put_device(&text, scene, node, (unsigned)device);
    snug_text_printf(out, SLICE_WITH("r%u", "n%u", "dra.net", "", "%s", ""), node, node, node,
                     text.data);
}

/* Each claim has one or two devices, and one or two pods. */
static void put_holders(snug_text *out, struct scene *scene, unsigned node)
{
    test_random *random = &scene->random;
    device_mask used = 0;
    unsigned *count = &scene->holder_count[node];
    for (unsigned claim = 0, claims = random_below(random, 7);
         claim < claims && *count + 1 < MOST_HOLDERS; claim++) {
        const device_mask devices =
            1U << random_below(random, DEVICE_COUNT) | 1U << random_below(random, GPUS);
        if ((devices & used) || !counters_allow(scene, used | devices))
            continue;
        used |= devices;
        SNUG_SCOPED(snug_text_release) snug_text results = { 0 };
        SNUG_SCOPED(snug_text_release) snug_text consumers = { 0 };
        EACH_DEVICE(device, devices)
        snug_text_printf(&results, RESULT("%s", "n%u", "d%u"),
                         device < FIRST_NIC ? "gpu.nvidia.com" : "dra.net", node, (unsigned)device);
        for (unsigned pods = random_chance(random, 30) ? 2 : 1; pods > 0; pods--) {
            const unsigned id = node * MOST_HOLDERS + *count;
            const struct holder holder = { devices, (int)random_below(random, 12) };
            scene->holders[node][(*count)++] = holder;
            snug_text_printf(&consumers, CONSUMER("h%u"), id, id);
            snug_text_printf(out, USER("h%u", "c%u-%u", "n%u", "priority: %d"), id, id, node, claim,
                             node, holder.priority);
        }
        snug_text_printf(out, ALLOCATED("c%u-%u", "gpu", 1, "n%u", "%s", "%s"), node, claim,
                         consumers.data, results.data, node);
    }
}

static void build(struct scene *scene)
{
    test_random *random = &scene->random;
    scene->topology = machine_at_random(random, GPUS);
    scene->has_counters = random_chance(random, 60);
    int numa[GPUS];
    for (unsigned gpu = 0; gpu < GPUS; gpu++)
        numa[gpu] = (int)snug_gpu_lowest(scene->topology.numa_peers[gpu]);
    for (unsigned device = 0; device < DEVICE_COUNT; device++) {
        scene->root[device] = random_below(random, 3);
        scene->tainted |= (unsigned)random_chance(random, 6) << device;
    }
    SNUG_SCOPED(snug_text_release) snug_text yaml = { 0 };
    snug_text_puts(&yaml, CLASSES);
    for (unsigned node = 0; node < NODES; node++) {
        put_node(&yaml, scene, node, numa);
        put_holders(&yaml, scene, node);
    }
    fixture_load(&scene->world, yaml.data);
}

static void put_request(snug_text *out, struct scene *scene, unsigned place)
{
    test_random *random = &scene->random;
    const enum class class = place == 0 ? GPU : (enum class)random_below(random, 3);
    struct request *request = &scene->requests[place];
    *request = (struct request){ class, random_between(random, 1, place == 0 ? 3 : 2),
                                 of_class[class], NODES, random_chance(random, 35) };
    snug_text_printf(out, "{name: r%u, exactly: {deviceClassName: %s, count: %u, ", place,
                     class_names[class], request->count);
    const unsigned choice = random_below(random, 10);
    if (choice < 3) {
        snug_text_printf(out, CEL("device.attributes['resource.kubernetes.io'].pcieRoot != %u"),
                         choice);
        EACH_DEVICE(device, of_class[class])
        request->allowed &= ~((unsigned)(scene->root[device] == choice) << device);
    } else if (choice == 3 && class == GPU) {
        request->only_on = random_below(random, NODES);
        snug_text_printf(out, CEL(OF_GPU("uuid") ".startsWith('GPU-%u-')"), request->only_on);
    }
    snug_text_puts(out, "}}, ");
}

static snug_fit *next_probe(struct scene *scene)
{
    SNUG_SCOPED(snug_text_release) snug_text requests = { 0 };
    SNUG_SCOPED(snug_text_release) snug_text bound = { 0 };
    scene->request_count = random_between(&scene->random, 1, MOST_REQUESTS);
    scene->is_distinct = random_chance(&scene->random, 30);
    for (unsigned place = 0; place < scene->request_count; place++) {
        put_request(&requests, scene, place);
        if (scene->requests[place].is_constrained)
            snug_text_printf(&bound, "r%u, ", place);
    }
    snug_arena *arena = &scene->world.arena;
    const char *constraint =
        bound.length == 0
            ? ""
            : snug_arena_printf(arena, "{%sAttribute: " ROOT ", requests: [%s]}",
                                scene->is_distinct ? "distinct" : "match", bound.data);
    fixture_load(&scene->world,
                 snug_arena_printf(arena, TEMPLATE("t", "%s", "%s"), requests.data, constraint));
    const char *metadata = PICK(&scene->random, "", "", DEMANDS("nvlink"), DEMANDS("numa"));
    snug_fit *fit = fixture_fit(
        &scene->world,
        fixture_incoming(&scene->world,
                         snug_arena_printf(arena,
                                           YAML_POD("p", "%s", FROM_TEMPLATE("t") "priority: 10"),
                                           metadata)));
    scene->demand = fit->cycle.incoming->pod.gpu.demand;
    return fit;
}

static device_mask candidates(const struct scene *scene, unsigned node, unsigned place)
{
    const struct request *request = &scene->requests[place];
    return request->only_on == NODES || request->only_on == node
               ? request->allowed & ~scene->tainted
               : 0;
}

/* The weakest link and then the total of links, plus one; 0 if the answer is not allowed. */
static unsigned worth(const struct scene *scene, device_mask used, const device_mask *picks)
{
    device_mask all = 0;
    unsigned constrained = 0, roots = 0;
    for (unsigned place = 0; place < scene->request_count; place++) {
        if ((picks[place] & (used | all)) ||
            snug_gpu_count(picks[place]) != scene->requests[place].count)
            return 0;
        all |= picks[place];
        EACH_DEVICE(device, scene->requests[place].is_constrained ? picks[place] : 0)
        {
            constrained++;
            roots |= 1U << scene->root[device];
        }
    }
    if (!counters_allow(scene, used | all) ||
        (scene->is_distinct ? snug_gpu_count(roots) != constrained : snug_gpu_count(roots) > 1) ||
        (scene->demand != 0 && (all & of_class[HALF])) ||
        !snug_gpu_meets(&scene->topology, all & of_class[GPU], scene->demand))
        return 0;
    unsigned weakest = UINT8_MAX, total = 0;
    EACH_DEVICE(a, all & of_class[GPU])
    EACH_DEVICE(b, all & ((1U << a) - 1))
    {
        total += scene->topology.link[a][b];
        weakest = scene->topology.link[a][b] < weakest ? scene->topology.link[a][b] : weakest;
    }
    return (weakest << 16 | total) + 1;
}

static unsigned best_worth(const struct scene *scene, unsigned node, device_mask used,
                           device_mask *picks, unsigned place)
{
    if (place == scene->request_count)
        return worth(scene, used, picks);
    unsigned best = 0;
    const device_mask free = candidates(scene, node, place) & ~used;
    for (picks[place] = free; picks[place] != 0; picks[place] = (picks[place] - 1) & free) {
        const unsigned each = snug_gpu_count(picks[place]) == scene->requests[place].count
                                  ? best_worth(scene, node, used, picks, place + 1)
                                  : 0;
        best = each > best ? each : best;
    }
    return best;
}

static device_mask used_without(const struct scene *scene, unsigned node, unsigned victims)
{
    device_mask used = 0;
    for (unsigned i = 0; i < scene->holder_count[node]; i++)
        used |= victims >> i & 1 ? 0 : scene->holders[node][i].devices;
    return used;
}

static unsigned worth_of_grants(const struct scene *scene, unsigned node, snug_placement placement)
{
    device_mask picks[MOST_REQUESTS] = { 0 }, all = 0;
    for (size_t i = 0; i < placement.grants->count; i++) {
        const snug_grant *grant = &placement.grants->items[i];
        const unsigned place = (unsigned)(grant->request[1] - '0');
        int64_t device;
        cr_assert(snug_parse_integer(grant->name.device + 1, &device));
        all |= picks[place] |= (1U << device) & candidates(scene, node, place);
    }
    return (all & of_class[GPU]) == placement.choice.gpus
               ? worth(scene, used_without(scene, node, 0), picks)
               : 0;
}

static void release(struct scene *scene)
{
    fixture_release(&scene->world);
}

Test(dra_brute_force, the_allocator_gives_the_best_set_that_is_allowed)
{
    unsigned fits = 0, refusals = 0;
    for (unsigned seed = 1; seed <= 20; seed++) {
        SNUG_SCOPED(release) struct scene scene = { .random = { seed } };
        build(&scene);
        for (unsigned probe = 0; probe < PROBES; probe++) {
            snug_fit *fit = next_probe(&scene);
            snug_bitset nodes;
            snug_placement best, each;
            fixture_ok(snug_view_all(&scene.world.view, &nodes), NULL);
            fixture_ok(snug_place_best(fit, &nodes, NULL, &best), NULL);
            for (unsigned node = 0; node < NODES; node++) {
                const snug_node *found =
                    fixture_node(&scene.world, snug_arena_printf(&scene.world.arena, "n%u", node));
                const unsigned want = best_worth(&scene, node, used_without(&scene, node, 0),
                                                 (device_mask[MOST_REQUESTS]){ 0 }, 0);
                bool is_right = snug_bitset_has(&nodes, found->id) == (want != 0);
                if (is_right && want != 0) {
                    fixture_ok(snug_place(fit, found, &each), NULL);
                    is_right =
                        worth_of_grants(&scene, node, each) == want && each.rank >= best.rank;
                }
                if (!is_right)
                    cr_assert_fail("seed %u, probe %u, node %u: %s", seed, probe, node,
                                   dra_outcome(&scene.world, fit, found->machine->name->text));
                ++*(want ? &fits : &refusals);
            }
            cr_assert_eq(fit->cycle.unchecked.count, 0);
        }
    }
    cr_expect(fits > 1000 && refusals > 1000, "%u fit, %u do not", fits, refusals);
}

/* False if no victims will do. */
static bool find_cheapest(const struct scene *scene, unsigned node, snug_cost *cheapest)
{
    bool found = false;
    for (unsigned victims = 0; victims < 1U << scene->holder_count[node]; victims++) {
        snug_cost cost = SNUG_NO_COST;
        SNUG_EACH_BIT_OF (i, victims) {
            const int priority = scene->holders[node][i].priority;
            cost =
                (snug_cost){ 0, priority > cost.highest_priority ? priority : cost.highest_priority,
                             cost.pods + 1, cost.priority_sum + priority, cost.pods + 1 };
        }
        if (cost.highest_priority < 10 && (!found || snug_cost_compare(cost, *cheapest) < 0) &&
            best_worth(scene, node, used_without(scene, node, victims),
                       (device_mask[MOST_REQUESTS]){ 0 }, 0) != 0) {
            found = true;
            *cheapest = cost;
        }
    }
    return found;
}

Test(dra_brute_force, the_victims_are_the_cheapest)
{
    unsigned with_victims = 0;
    for (unsigned seed = 101; seed <= 110; seed++) {
        SNUG_SCOPED(release) struct scene scene = { .random = { seed } };
        build(&scene);
        for (unsigned probe = 0; probe < PROBES; probe++) {
            snug_preemptor preemptor;
            fixture_ok(
                snug_preemptor_prepare(next_probe(&scene), (snug_preempt_policy){ 0 }, &preemptor),
                NULL);
            for (unsigned node = 0; node < NODES; node++) {
                snug_bitset one;
                snug_options options;
                fixture_ok(snug_bitset_init(&one, &scene.world.arena, NODES), NULL);
                snug_bitset_add(
                    &one,
                    fixture_node(&scene.world, snug_arena_printf(&scene.world.arena, "n%u", node))
                        ->id);
                fixture_ok(snug_options_among(&preemptor, &one, &options), NULL);
                snug_cost cheapest;
                if (find_cheapest(&scene, node, &cheapest)
                        ? options.count != 1 ||
                              snug_cost_compare(options.items[0].cost, cheapest) != 0
                        : options.count != 0)
                    cr_assert_fail("seed %u, probe %u, node %u", seed, probe, node);
                with_victims += options.count > 0 && options.items[0].victim_count > 0;
            }
        }
    }
    cr_expect_gt(with_victims, 300);
}
