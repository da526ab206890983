// Package plugin is a kube-scheduler framework plugin that leaves GPU pods to snugd. It decides
// nothing itself, and takes no part in scheduling any other pod.
//
// The files compat_*.go hold all that differs between releases of Kubernetes. A build tag such as
// kubernetes1.37 picks among them; without one the plugin is for 1.34.
package plugin

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// Name is what a KubeSchedulerConfiguration calls the plugin.
const Name = "Snug"

// Plugin serves one profile of the scheduler.
type Plugin struct {
	args    Args
	handle  frameworkHandle
	snugd   *snugd
	history history
	gangs   *gangs
	// stock lends its dry run and its way of ending a victim. It chooses nothing.
	stock *defaultpreemption.DefaultPreemption
}

var _ extensionPoints = (*Plugin)(nil)

// New is the plugin's factory, for app.WithPlugin. snugd need not be up yet.
func New(ctx context.Context, object runtime.Object, handle frameworkHandle) (frameworkPlugin, error) {
	args, err := readArgs(object)
	if err != nil {
		return nil, err
	}
	everyNode := &config.DefaultPreemptionArgs{MinCandidateNodesPercentage: 100}
	stock, err := defaultpreemption.New(ctx, everyNode, handle, feature.Features{})
	if err != nil {
		return nil, err
	}
	daemon, err := dial(ctx, args)
	if err != nil {
		return nil, err
	}
	return &Plugin{args: args, handle: handle, snugd: daemon, history: newHistory(), gangs: newGangs(), stock: stock}, nil
}

// Name is the framework's way to ask for it.
func (*Plugin) Name() string {
	return Name
}

// Close is called when the scheduler stops.
func (p *Plugin) Close() error {
	return p.snugd.client.Close()
}

// manages says whether the pod asks for any of the managed resources.
func (p *Plugin) manages(pod *corev1.Pod) bool {
	asks := func(container corev1.Container) bool {
		return p.anyManaged(container.Resources.Requests) || p.anyManaged(container.Resources.Limits)
	}
	return slices.ContainsFunc(pod.Spec.Containers, asks) || slices.ContainsFunc(pod.Spec.InitContainers, asks)
}

func (p *Plugin) anyManaged(amounts corev1.ResourceList) bool {
	return slices.ContainsFunc(p.args.ManagedResources, func(name corev1.ResourceName) bool {
		amount := amounts[name]
		return amount.Sign() > 0
	})
}

// extensionPoint is one at which the plugin must run, and before which rival if there is any.
type extensionPoint struct {
	name     string
	set      config.PluginSet
	precedes string
}

// checkProfile refuses a profile in which GPU pods would quietly get past snugd.
func checkProfile(plugins *config.Plugins) error {
	points := []extensionPoint{
		{"preFilter", plugins.PreFilter, ""},
		{"filter", plugins.Filter, ""},
		{"postFilter", plugins.PostFilter, names.DefaultPreemption},
		{"reserve", plugins.Reserve, ""},
		{"bind", plugins.Bind, names.DefaultBinder},
	}
	for _, point := range append(points, podGroupPoints(plugins)...) {
		position := func(name string) int {
			return slices.IndexFunc(point.set.Enabled, func(p config.Plugin) bool { return p.Name == name })
		}
		own, rival := position(Name), position(point.precedes)
		if own < 0 {
			return fmt.Errorf("%s is not enabled at %s: enable it under multiPoint", Name, point.name)
		}
		if rival >= 0 && rival < own {
			return fmt.Errorf("%s must come before %s: name it under %s.enabled as well as multiPoint",
				Name, point.precedes, point.name)
		}
	}
	return nil
}

// cycle is what one attempt to schedule a managed pod has learnt from snugd. It never changes.
type cycle struct {
	pod  *corev1.Pod // as it was before the scheduler gave it a node
	gang string      // its key, or empty for a lone pod
	verdicts
}

const (
	cycleKey fwk.StateKey = Name
	// dryRunKey marks a state in which pods are taken off nodes, so that the verdicts do not hold.
	dryRunKey fwk.StateKey = Name + "/dry-run"
	// placedKey marks a state whose pod has been given a node.
	placedKey fwk.StateKey = Name + "/placed"
)

func (c *cycle) Clone() fwk.StateData {
	return c
}

// cycleOf gives nil for a pod that is not managed, or that never reached this plugin's PreFilter.
func cycleOf(state fwk.CycleState) *cycle {
	data, err := state.Read(cycleKey)
	if err != nil {
		return nil
	}
	return data.(*cycle)
}
