//go:build !kubernetes1.37

package plugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
)

func (p *Plugin) selectVictims(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo, budgets []*policyv1.PodDisruptionBudget) ([]*corev1.Pod, *fwk.Status) {
	victims, _, status := p.stock.SelectVictimsOnNode(ctx, state, pod, node, budgets)
	return victims, status
}

// Before 1.37, a PodGroup's pods get a PostFilter like any other.
func noteTrial(fwk.CycleState, *corev1.Pod) {}

func podGroupPoints(*config.Plugins) []extensionPoint {
	return nil
}
