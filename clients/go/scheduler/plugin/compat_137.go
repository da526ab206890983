//go:build kubernetes1.37

package plugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

func (p *Plugin) preemptPod(ctx context.Context, chosen *eviction, pod, victim *corev1.Pod) error {
	_, err := p.stock.Executor.PreemptPod(ctx, chosen, preemptor{pod}, victim, Name)
	return err
}

// NumPodGroupDisruptions is only for a metric.
func (*eviction) NumPodGroupDisruptions() int {
	return 0
}

func (p *Plugin) selectVictims(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo, budgets []*policyv1.PodDisruptionBudget) ([]*corev1.Pod, *fwk.Status) {
	residents, err := p.stock.Evaluator.GetVictimsOnNode(ctx, node)
	if err != nil {
		return nil, fwk.AsStatus(err)
	}
	victims, _, status := p.stock.SelectVictimsOnNode(ctx, state, pod, node, residents, budgets)
	return victims, status
}

var _ fwk.PodGroupPostFilterPlugin = (*Plugin)(nil)

func podGroupPoints(plugins *config.Plugins) []extensionPoint {
	if !utilfeature.DefaultFeatureGate.Enabled(features.GenericWorkload) {
		return nil
	}
	return []extensionPoint{{"podGroupPostFilter", plugins.PodGroupPostFilter, names.DefaultPreemption}}
}

// trial keeps a pod's latest state in that of its PodGroup.
type trial struct {
	state fwk.CycleState
}

func (t trial) Clone() fwk.StateData {
	return t
}

func trialKey(pod *corev1.Pod) fwk.StateKey {
	return fwk.StateKey(Name + "/trial/" + pod.UID)
}

func noteTrial(state fwk.CycleState, pod *corev1.Pod) {
	if isTrial(state) {
		state.GetPodGroupSchedulingCycle().Write(trialKey(pod), trial{state})
	}
}

// refusedInTrial gives nil unless the pod is managed, was tried, and found no node.
func refusedInTrial(group fwk.PodGroupCycleState, pod *corev1.Pod) fwk.CycleState {
	data, err := group.Read(trialKey(pod))
	if err != nil {
		return nil
	}
	state := data.(trial).state
	if _, err := state.Read(placedKey); err == nil {
		return nil
	}
	return state
}

// PodGroupPostFilter gives the group's managed pods the PostFilter that the scheduler leaves out.
// DefaultPreemption cannot help them: it takes victims away where snugd does not see it.
func (p *Plugin) PodGroupPostFilter(ctx context.Context, group fwk.PodGroupCycleState, info fwk.PodGroupInfo, _ fwk.PodGroupSchedulingFunc) (*fwk.PodGroupPostFilterResult, *fwk.Status) {
	last := fwk.NewStatus(fwk.Unschedulable)
	for _, pod := range info.GetUnscheduledPods() {
		state := refusedInTrial(group, pod)
		if state == nil {
			continue
		}
		statuses, err := p.filterAgain(ctx, state, pod)
		if err != nil {
			return nil, fwk.AsStatus(err)
		}
		var result *postFilterResult
		if result, last = p.PostFilter(ctx, state, pod, statuses); last.IsSuccess() {
			name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
			return &fwk.PodGroupPostFilterResult{NominatingInfos: map[types.NamespacedName]*fwk.NominatingInfo{name: result.NominatingInfo}}, nil
		}
	}
	return nil, last
}

// filterAgain finds the statuses that the scheduler has not kept. A gang's member needs none.
func (p *Plugin) filterAgain(ctx context.Context, state fwk.CycleState, pod *corev1.Pod) (nodeToStatusReader, error) {
	statuses := framework.NewDefaultNodeToStatus()
	if cycleOf(state).gang != "" {
		return statuses, nil
	}
	nodes, err := p.handle.SnapshotSharedLister().NodeInfos().List()
	for _, node := range nodes {
		if status := p.handle.RunFilterPluginsWithNominatedPods(ctx, state, pod, node); status.IsRejected() {
			statuses.Set(node.Node().Name, status)
		}
	}
	return statuses, err
}
