//go:build !kubernetes1.36 && !kubernetes1.37

package plugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

func (p *Plugin) preemptPod(ctx context.Context, chosen *eviction, pod, victim *corev1.Pod) error {
	return p.stock.Evaluator.PreemptPod(ctx, chosen, pod, victim, Name)
}

func isTrial(fwk.CycleState) bool {
	return false
}
