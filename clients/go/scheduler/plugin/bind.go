package plugin

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"snug.scheduler/go/api/snugv1"
	"snug.scheduler/go/snug"
)

// Long enough for a volume to be provisioned. Only a scheduler that dies lets a reservation expire.
const reservationSeconds = 300

// Reserve tells snugd of the choice before the next pod's PreFilter asks it.
//
// Here and in Bind, a refusal is an error: another node may do as things stand, so there is no
// event to wait for.
func (p *Plugin) Reserve(ctx context.Context, state fwk.CycleState, _ *corev1.Pod, node string) *fwk.Status {
	current := cycleOf(state)
	if current == nil {
		return nil
	}
	state.Write(placedKey, current)
	if isMemberInTrial(state) {
		return nil
	}
	response, err := p.reserve(ctx, current.pod, node)
	if err == nil && response.Gang != "" {
		state.Write(memberKey, &member{current.pod, node, response.Gang, response.WaitsForGang})
	}
	return fwk.AsStatus(err)
}

// A trial is a placement of one of Kubernetes' own PodGroups in the scheduler's memory, and is always
// rolled back. snugd holds a member's room already, and must not take that for its arrival.
func isMemberInTrial(state fwk.CycleState) bool {
	return cycleOf(state).gang != "" && isTrial(state)
}

func (p *Plugin) reserve(ctx context.Context, pod *corev1.Pod, node string) (*snugv1.ReserveResponse, error) {
	request := &snugv1.ReserveRequest{Node: node, Seconds: reservationSeconds}
	response, err := ask(ctx, p.snugd, p.args.Timeout.Duration, p.snugd.client.Reserve, pod, request)
	if err == nil && response.Error != "" {
		err = fmt.Errorf("snugd did not reserve: %s", response.Error)
	}
	return response, err
}

// Unreserve lets the GPUs go. Should it fail, the pod's next PreFilter does so.
func (p *Plugin) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) {
	if cycleOf(state) == nil || isMemberInTrial(state) {
		return
	}
	if reserved := memberOf(state); reserved != nil {
		p.gangs.leavePermit(reserved)
	}
	unreserve := func(ctx context.Context, pod *corev1.Pod, node string) (any, error) {
		return nil, p.snugd.client.Unreserve(ctx, pod, node)
	}
	if _, err := ask(ctx, p.snugd, p.args.Timeout.Duration, unreserve, pod, node); err != nil {
		klog.FromContext(ctx).Error(err, "Could not end a reservation", "pod", klog.KObj(pod), "node", node)
	}
}

// Bind has snugd settle the GPUs and send the Binding that names them.
func (p *Plugin) Bind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	if cycleOf(state) == nil {
		return fwk.NewStatus(fwk.Skip)
	}
	// The loop does not wait for a bind, and snugd may have to wait for the API server, or for
	// the binds of the pod's gang.
	timeout := max(snug.DefaultTimeout, p.args.Timeout.Duration)
	request := &snugv1.BindRequest{Node: node, ForScheduler: true}
	response, err := ask(ctx, p.snugd, timeout, p.snugd.client.Bind, pod, request)
	if err != nil {
		return fwk.AsStatus(err)
	}
	if response.Error != "" {
		return fwk.AsStatus(fmt.Errorf("snugd did not bind: %s", response.Error))
	}
	p.history.keep(pod, memo{})
	return nil
}
