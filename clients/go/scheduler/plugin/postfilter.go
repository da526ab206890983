package plugin

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"snug.scheduler/go/api/snugv1"
)

const (
	// How long a pod waits for snugd to catch up before it preempts all the same.
	lagPatience = 2 * time.Second
	// After a failure that no cluster event will follow.
	retryDelay = 2 * time.Second
	// Activating a pod skips the queue's own back-off, so pods whose victims cannot be deleted
	// would keep every pod of lower priority from its turn.
	mostDoublings = 5
)

// PostFilter sees to it that a managed pod is tried again when it could pass, and preempts for it.
func (p *Plugin) PostFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses nodeToStatusReader) (*postFilterResult, *fwk.Status) {
	current := cycleOf(state)
	if current == nil {
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	if current.gang != "" {
		return nil, p.postFilterMember(ctx, current)
	}
	if current.shortlisted {
		p.history.keep(pod, memo{shortlistFailed: true})
		p.retryAfter(ctx, pod, 0)
		return nil, lastWord("snugd's shortlist was refused; trying again on every node.")
	}
	result, status, err := p.afterRefusal(ctx, state, current, statuses)
	failedBefore := p.history.noteOutcome(pod, err != nil)
	if err != nil {
		p.retryAfter(ctx, pod, retryDelay<<min(failedBefore, mostDoublings))
		return nil, lastWord("preemption: " + err.Error())
	}
	return result, status
}

// lastWord is a failure that keeps DefaultPreemption from running, which is blind to links.
func lastWord(message string) *fwk.Status {
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, message)
}

func (p *Plugin) afterRefusal(ctx context.Context, state fwk.CycleState, current *cycle, statuses nodeToStatusReader) (*postFilterResult, *fwk.Status, error) {
	nodes, err := p.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, nil, err
	}
	refused := refusedBySnugAlone(nodes, statuses)
	passesNow, err := p.requestWake(ctx, current.pod, refused)
	switch {
	case err != nil:
		return nil, nil, err
	case passesNow:
		p.retryAfter(ctx, current.pod, 0)
		return nil, lastWord("snugd has found room since; trying again."), nil
	case p.awaitsSnugd(ctx, current, refused):
		return nil, lastWord("preemption: waiting for snugd's view of the cluster to catch up."), nil
	}
	return p.preempt(ctx, state, current.pod, statuses)
}

// The plugin filters last, so every other filter has passed these.
func refusedBySnugAlone(nodes []fwk.NodeInfo, statuses nodeToStatusReader) []string {
	var refused []string
	for _, node := range nodes {
		if status := statuses.Get(node.Node().Name); status != nil && status.Plugin() == Name {
			refused = append(refused, node.Node().Name)
		}
	}
	return refused
}

// requestWake has snugd touch the pod once one of the nodes passes. The scheduler sees no event
// when snugd catches up, or lets a reservation go.
func (p *Plugin) requestWake(ctx context.Context, pod *corev1.Pod, nodes []string) (passesNow bool, err error) {
	if len(nodes) == 0 {
		return false, nil
	}
	request := &snugv1.FilterRequest{ForScheduler: true, NodeNames: nodes}
	response, err := ask(ctx, p.snugd, p.args.Timeout.Duration, p.snugd.client.Filter, pod, request)
	return len(response.GetNodeNames()) > 0, err
}

// awaitsSnugd says whether to put off preempting, because snugd has yet to see a node or free GPUs
// that the scheduler sees, and the pod may need no victims at all.
func (p *Plugin) awaitsSnugd(ctx context.Context, current *cycle, refused []string) bool {
	kept := p.history.of(current.pod)
	defer func() { p.history.keep(current.pod, kept) }()
	for _, node := range refused {
		if reason := current.against(node).GetReason(); reason != reasonUnknownNode && reason != reasonGpusBusy {
			continue
		}
		if kept.laggingSince.IsZero() {
			kept.laggingSince = time.Now()
			p.retryAfter(ctx, current.pod, lagPatience)
		}
		return time.Since(kept.laggingSince) < lagPatience
	}
	kept.laggingSince = time.Time{}
	return false
}

// retryAfter does nothing to a pod that has left the queue by then.
func (p *Plugin) retryAfter(ctx context.Context, pod *corev1.Pod, delay time.Duration) {
	logger := klog.FromContext(ctx)
	time.AfterFunc(delay, func() {
		p.handle.Activate(logger, map[string]*corev1.Pod{string(pod.UID): pod})
	})
}
