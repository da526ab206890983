/* How the agent tells, from the kubelet's list, that a node does not hand out whole GPUs. */
#include <criterion/criterion.h>

#include "server/agent/gpu_pod.h"

static bool shows_slices(char *resource, char *id)
{
    V1__ContainerDevices devices = { .resource_name = resource,
                                     .n_device_ids = id != NULL,
                                     .device_ids = &id };
    V1__ContainerDevices *held[] = { &devices };
    V1__ContainerResources idle = { 0 }, holder = { .n_devices = 1, .devices = held };
    V1__ContainerResources *containers[] = { &idle, &holder };
    V1__PodResources pod = { .n_containers = 2, .containers = containers };
    V1__PodResources *pods[] = { &pod };
    return snug_listing_shows_slices(&(V1__ListResponse){ .n_pods = 1, .pods = pods });
}

Test(slices, are_found_under_any_of_nvidias_names)
{
    cr_expect(shows_slices("nvidia.com/gpu", "GPU-0a::1"));
    cr_expect(shows_slices("nvidia.com/gpu.shared", "GPU-0a::1"));
    cr_expect(shows_slices("nvidia.com/gpu", "MIG-0a"));
    cr_expect(shows_slices("nvidia.com/mig-1g.5gb", "MIG-0a"));
}

Test(slices, are_not_whole_gpus_or_other_devices)
{
    cr_expect_not(shows_slices("nvidia.com/gpu", "GPU-0a"));
    cr_expect_not(shows_slices("nvidia.com/gpu.shared", NULL));
    cr_expect_not(shows_slices("example.com/nic", "port::1"));
}
