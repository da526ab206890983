package plugin

import (
	"context"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"
)

const annotationPrefix = "snug.scheduler/"

// EventsToRegister names the events after which a pod that the plugin refused may pass.
//
// It is also the first call to see the whole profile, and an error here stops the scheduler.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	if profile, ok := p.handle.(framework.Framework); ok {
		if err := checkProfile(profile.ListPlugins()); err != nil {
			return nil, err
		}
	}
	// The queue drops the Add of a tainted node, so the taint's removal has to stand in for it.
	const nodeActions = fwk.Add | fwk.UpdateNodeAllocatable | fwk.UpdateNodeLabel | fwk.UpdateNodeTaint | fwk.UpdateNodeAnnotation
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: nodeActions}, QueueingHintFn: hint(p.nodeMayHelp)},
		{Event: fwk.ClusterEvent{Resource: fwk.Pod, ActionType: fwk.Delete | fwk.Update}, QueueingHintFn: hint(p.podMayHelp)},
	}, nil
}

// hint adapts a test of an object before and after an event; either may be nil.
func hint[Object any](mayHelp func(waiting *corev1.Pod, before, after *Object) bool) fwk.QueueingHintFn {
	return func(_ klog.Logger, waiting *corev1.Pod, oldObject, newObject any) (fwk.QueueingHint, error) {
		before, after, err := util.As[*Object](oldObject, newObject)
		if err != nil || mayHelp(waiting, before, after) {
			return fwk.Queue, err
		}
		return fwk.QueueSkip, nil
	}
}

// Links come from an annotation, or from the label that names the instance type.
func (p *Plugin) nodeMayHelp(_ *corev1.Pod, before, after *corev1.Node) bool {
	if !p.anyManaged(after.Status.Allocatable) {
		return false
	}
	return before == nil ||
		!equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable) ||
		!equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints) ||
		!maps.Equal(before.Labels, after.Labels) ||
		!sameSnugAnnotations(before.Annotations, after.Annotations)
}

// A waiting pod's annotations change when its demand is edited, and when snugd wakes it.
func (p *Plugin) podMayHelp(waiting, before, after *corev1.Pod) bool {
	if after == nil {
		return before == nil || p.manages(before) || len(before.Spec.ResourceClaims) > 0
	}
	return after.UID == waiting.UID && !sameSnugAnnotations(before.Annotations, after.Annotations)
}

func sameSnugAnnotations(a, b map[string]string) bool {
	within := func(a, b map[string]string) bool {
		for key, value := range a {
			if strings.HasPrefix(key, annotationPrefix) && b[key] != value {
				return false
			}
		}
		return true
	}
	return within(a, b) && within(b, a)
}
