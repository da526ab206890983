package plugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"snug.scheduler/go/api/snugv1"
)

// The codes of snugd's rejections that the plugin acts on.
const (
	reasonUnknownNode = "UnknownNode"
	reasonGpusBusy    = "GpusBusy"
)

var (
	unknownNode  = &snugv1.Rejection{Reason: reasonUnknownNode, Message: "node(s) were not known to snugd yet"}
	offShortlist = &snugv1.Rejection{Message: "node(s) were not on snugd's shortlist"}
)

// verdicts are snugd's answer to Filter, by node.
type verdicts struct {
	shortlisted bool
	passed      sets.Set[string]
	rejected    map[string]*snugv1.Rejection
}

func verdictsOf(response *snugv1.FilterResponse) verdicts {
	rejected := make(map[string]*snugv1.Rejection, len(response.Rejected))
	for _, rejection := range response.Rejected {
		rejected[rejection.Node] = rejection
	}
	return verdicts{response.Shortlisted, sets.New(response.NodeNames...), rejected}
}

// against gives nil for a node that passed.
func (v verdicts) against(node string) *snugv1.Rejection {
	switch {
	case v.passed.Has(node):
		return nil
	case v.shortlisted:
		return offShortlist
	case v.rejected[node] == nil:
		return unknownNode
	default:
		return v.rejected[node]
	}
}

// PreFilter asks snugd about the whole cluster. It gets a shortlist, to which it narrows the cycle,
// or else the verdict of the GPU rules on every node, for Filter to enforce. A gang's member gets
// the one node that is planned for it, or the reason why its gang waits.
//
// If snugd cannot answer, the status is an error. The scheduler retries those by itself, and an
// autoscaler does not take them for a lack of nodes.
func (p *Plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo) (*preFilterResult, *fwk.Status) {
	if !p.manages(pod) && !p.claimsGpus(pod) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	request := &snugv1.FilterRequest{ForScheduler: true, Limit: p.args.Shortlist, OmitRejected: true}
	if p.history.of(pod).shortlistFailed {
		request.Limit = 0
	}
	response, err := ask(ctx, p.snugd, p.args.Timeout.Duration, p.snugd.client.Filter, pod, request)
	if err != nil {
		return nil, fwk.AsStatus(err)
	}
	current := &cycle{pod, response.Gang, verdictsOf(response)}
	state.Write(cycleKey, current)
	noteTrial(state, pod)
	if response.GangWaits != "" {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, response.GangWaits)
	}
	if !current.shortlisted {
		return nil, nil
	}
	return &preFilterResult{NodeNames: current.passed}, nil
}

// PreFilterExtensions gives none: only snugd can say what removing a pod would free.
func (*Plugin) PreFilterExtensions() preFilterExtensions {
	return nil
}

// Filter looks up snugd's verdict. It makes no call.
func (*Plugin) Filter(_ context.Context, state fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	current := cycleOf(state)
	if current == nil {
		return nil
	}
	rejection := current.against(node.Node().Name)
	if rejection == nil {
		return nil
	}
	if !rejection.EvictionMayHelp {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, rejection.Message)
	}
	if _, err := state.Read(dryRunKey); err == nil {
		return nil
	}
	return fwk.NewStatus(fwk.Unschedulable, rejection.Message)
}
