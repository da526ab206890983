package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

type container struct {
	Name string `json:"name"`
	GPUs int    `json:"gpus"`
	// It asks for these instead of GPUs.
	Percent int `json:"percent"`
	// It runs to completion, so later containers reuse its devices. A sidecar is not one.
	Init bool `json:"init"`

	Devices []string          `json:"devices"`
	Envs    map[string]string `json:"envs"`
	CDI     []string          `json:"cdi"`
	// The host's path of each device node, by its path in the container.
	Nodes map[string]string `json:"nodes"`
}

func (c *container) resource() string {
	if c.Percent > 0 {
		return percentResource
	}
	return gpuResource
}

type pod struct {
	Namespace  string       `json:"namespace"`
	Name       string       `json:"name"`
	Containers []*container `json:"containers"`
	// Offer only the devices of this NUMA node, as the Topology Manager may.
	NUMA *int64 `json:"numa"`

	admitting bool
}

// admit takes the pods one at a time, in the order given. Any error would have failed a pod.
func (k *kubelet) admit(pods []*pod) error {
	if k.listing == listAtOnce {
		k.add(pods...)
	}
	for _, p := range pods {
		k.locked(func() { p.admitting = true })
		k.add(p)
		var reusable []string
		for _, c := range p.Containers {
			if err := k.allocate(p, c, reusable); err != nil {
				return fmt.Errorf("%s/%s: %w", p.Name, c.Name, err)
			}
			reusable = without(reusable, c.Devices)
			if c.Init {
				reusable = append(reusable, c.Devices...)
			}
		}
		k.locked(func() { p.admitting = false })
	}
	return nil
}

func (k *kubelet) locked(change func()) {
	k.lock.Lock()
	defer k.lock.Unlock()
	change()
}

func without(ids, gone []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(gone, id) })
}

func (k *kubelet) shuffled(ids []string) []string {
	ids = slices.Sorted(slices.Values(ids))
	k.random.Shuffle(len(ids), func(a, b int) { ids[a], ids[b] = ids[b], ids[a] })
	return ids
}

func (k *kubelet) available(from *plugin, to *pod) (ids []string) {
	if from == nil {
		return nil
	}
	for id, d := range from.devices {
		if d.Healthy && (to.NUMA == nil || slices.Contains(d.NUMA, *to.NUMA)) {
			ids = append(ids, id)
		}
	}
	for _, p := range k.pods {
		for _, c := range p.Containers {
			ids = without(ids, c.Devices)
		}
	}
	return ids
}

// pick reuses what it can, then takes the plugin's advice, then fills up at random.
func (k *kubelet) pick(ctx context.Context, from *plugin, size int, reusable, available []string) ([]string, error) {
	if len(reusable)+len(available) < size {
		return nil, fmt.Errorf("%d devices are wanted and %d are available", size, len(available))
	}
	var preferred []string
	if len(reusable) < size && from.prefers {
		response, err := from.GetPreferredAllocation(ctx, &pluginapi.PreferredAllocationRequest{
			ContainerRequests: []*pluginapi.ContainerPreferredAllocationRequest{{
				AvailableDeviceIDs:   k.shuffled(slices.Concat(available, reusable)),
				MustIncludeDeviceIDs: k.shuffled(reusable),
				AllocationSize:       int32(size),
			}},
		})
		if err != nil {
			return nil, err
		}
		if len(response.ContainerResponses) > 0 {
			preferred = without(available, without(available, response.ContainerResponses[0].DeviceIDs))
		}
	}
	ids := slices.Concat(k.shuffled(reusable), k.shuffled(preferred), k.shuffled(without(available, preferred)))
	return k.shuffled(ids[:size]), nil
}

func (k *kubelet) allocate(p *pod, c *container, reusable []string) error {
	size := c.GPUs + c.Percent
	if size == 0 {
		return nil
	}
	var from *plugin
	var available []string
	k.locked(func() {
		from = k.plugins[c.resource()]
		available = k.available(from, p)
	})
	if from == nil {
		return errors.New("no plugin is registered")
	}
	// The kubelet sets no deadline. This one turns a hang into a failed test.
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	ids, err := k.pick(ctx, from, size, reusable, available)
	if err != nil {
		return err
	}
	response, err := from.Allocate(ctx, &pluginapi.AllocateRequest{
		ContainerRequests: []*pluginapi.ContainerAllocateRequest{{DevicesIds: ids}},
	})
	if err != nil {
		return err
	}
	if len(response.ContainerResponses) != 1 {
		return fmt.Errorf("the plugin answered for %d containers", len(response.ContainerResponses))
	}
	k.locked(func() {
		c.Devices, c.Envs = ids, response.ContainerResponses[0].Envs
		c.Nodes = map[string]string{}
		for _, node := range response.ContainerResponses[0].Devices {
			c.Nodes[node.ContainerPath] = node.HostPath
		}
		for _, cdi := range response.ContainerResponses[0].CdiDevices {
			c.CDI = append(c.CDI, cdi.Name)
		}
	})
	return nil
}
