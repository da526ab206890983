package plugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"snug.scheduler/go/api/snugv1"
)

const (
	scoresKey fwk.StateKey = Name + "/scores"
	topScore               = 10 // of snugd's
)

// scores are by node, and never change.
type scores map[string]int64

func (s scores) Clone() fwk.StateData {
	return s
}

// PreScore has snugd score the nodes that passed every filter.
func (p *Plugin) PreScore(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	if cycleOf(state) == nil {
		return fwk.NewStatus(fwk.Skip)
	}
	request := &snugv1.PrioritizeRequest{NodeNames: make([]string, len(nodes))}
	for i, node := range nodes {
		request.NodeNames[i] = node.Node().Name
	}
	response, err := ask(ctx, p.snugd, p.args.Timeout.Duration, p.snugd.client.Prioritize, pod, request)
	if err != nil {
		return fwk.AsStatus(err)
	}
	byNode := make(scores, len(response.Scores))
	for _, each := range response.Scores {
		byNode[each.Node] = int64(each.Score) * maxNodeScore / topScore
	}
	state.Write(scoresKey, byNode)
	return nil
}

// Score looks up snugd's score. It makes no call.
func (*Plugin) Score(_ context.Context, state fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	data, err := state.Read(scoresKey)
	if err != nil {
		return 0, fwk.NewStatus(fwk.Error, Name+" is enabled at score but not at preScore")
	}
	return data.(scores)[node.Node().Name], nil
}

// ScoreExtensions gives none: snugd's scores are already relative.
func (*Plugin) ScoreExtensions() scoreExtensions {
	return nil
}
