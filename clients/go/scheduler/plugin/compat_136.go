//go:build kubernetes1.36

package plugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

func (p *Plugin) preemptPod(ctx context.Context, chosen *eviction, pod, victim *corev1.Pod) error {
	return p.stock.Executor.PreemptPod(ctx, chosen, preemptor{pod}, victim, Name)
}
