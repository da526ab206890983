package plugin

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"snug.scheduler/go/api/snugv1"
)

// How long snugd may hold back an answer until it has seen the last preemption take effect.
const snugdPatience = 2 * time.Second

// eviction is one of snugd's options, in the scheduler's own objects.
type eviction struct {
	node    string
	victims []*corev1.Pod // less those that are already on their way out
}

func (e *eviction) Name() string {
	return e.node
}

func (e *eviction) Victims() *extenderv1.Victims {
	return &extenderv1.Victims{Pods: e.victims}
}

// preempt has snugd choose the node and the victims, once the other filters have had their say.
func (p *Plugin) preempt(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses nodeToStatusReader) (*postFilterResult, *fwk.Status, error) {
	metrics.PreemptionAttempts.Inc()
	// The queue's copy may lack the nomination that the last attempt made.
	latest, err := p.stock.Evaluator.PodLister.Pods(pod.Namespace).Get(pod.Name)
	if err != nil || latest.UID != pod.UID {
		return nil, lastWord("preemption: the pod is gone."), nil
	}
	pod = latest
	if eligible, why := p.stock.PodEligibleToPreemptOthers(ctx, pod, statuses.Get(pod.Status.NominatedNodeName)); !eligible {
		return nil, lastWord("preemption: " + why), nil
	}
	dryRun := state.Clone()
	dryRun.Write(dryRunKey, cycleOf(state))
	candidates, err := p.candidates(ctx, dryRun, pod, statuses)
	if err != nil {
		return nil, nil, err
	}
	chosen, answer, err := p.choose(ctx, dryRun, pod, candidates)
	if err != nil {
		return nil, nil, err
	}
	if chosen == nil && answer.GetNeedsNoVictim() {
		return nil, lastWord("preemption: not needed, for room is being freed."), nil
	}
	if chosen == nil {
		why := strings.Join(append([]string{"no eviction would make room"}, answer.GetNotes()...), "; ")
		return framework.NewPostFilterResultWithNominatedNode(""), lastWord("preemption: " + why + "."), nil
	}
	if err := p.evict(ctx, pod, chosen); err != nil {
		return nil, nil, err
	}
	return framework.NewPostFilterResultWithNominatedNode(chosen.node), nil, nil
}

// candidates are the nodes where the other filters could pass, each with the victims that those
// would need. On a node that only snugd refused they need none. It is offered even if it has no pod
// to evict, since snugd may still count one that has left, and must not take victims elsewhere.
func (p *Plugin) candidates(ctx context.Context, dryRun fwk.CycleState, pod *corev1.Pod, statuses nodeToStatusReader) ([]*snugv1.PreemptCandidate, error) {
	nodes, err := statuses.NodesForStatusCode(p.handle.SnapshotSharedLister().NodeInfos(), fwk.Unschedulable)
	if err != nil {
		return nil, err
	}
	budgets, err := p.stock.Evaluator.PdbLister.List(labels.Everything())
	if err != nil {
		return nil, err
	}
	found := make([]*snugv1.PreemptCandidate, len(nodes))
	failures := make([]error, len(nodes))
	p.handle.Parallelizer().Until(ctx, len(nodes), func(i int) {
		name := nodes[i].Node().Name
		if statuses.Get(name).Plugin() == Name {
			found[i] = &snugv1.PreemptCandidate{Node: name}
			return
		}
		if !slices.ContainsFunc(nodes[i].GetPods(), outrankedBy(pod)) {
			return
		}
		victims, status := p.selectVictims(ctx, dryRun.Clone(), pod, nodes[i].Snapshot(), budgets)
		if status.Code() == fwk.Error {
			failures[i] = status.AsError()
		}
		if !status.IsSuccess() {
			return
		}
		found[i] = &snugv1.PreemptCandidate{Node: name}
		for _, victim := range victims {
			found[i].VictimUids = append(found[i].VictimUids, string(victim.UID))
		}
	}, Name)
	if found = slices.DeleteFunc(found, func(c *snugv1.PreemptCandidate) bool { return c == nil }); len(found) > 0 {
		return found, nil
	}
	return nil, errors.Join(failures...)
}

func outrankedBy(pod *corev1.Pod) func(fwk.PodInfo) bool {
	return func(other fwk.PodInfo) bool {
		return helpers.PodPriority(other.GetPod()) < helpers.PodPriority(pod)
	}
}

// choose takes snugd's first option that satisfies the other filters too. Should none, they have a
// reason that snugd cannot see, and it is asked again to keep their victims.
func (p *Plugin) choose(ctx context.Context, dryRun fwk.CycleState, pod *corev1.Pod, candidates []*snugv1.PreemptCandidate) (*eviction, *snugv1.PreemptResponse, error) {
	if len(candidates) == 0 {
		return nil, nil, nil
	}
	for _, keepVictims := range []bool{false, true} {
		request := &snugv1.PreemptRequest{ForScheduler: true, Candidates: candidates, KeepVictims: keepVictims}
		response, err := ask(ctx, p.snugd, p.args.Timeout.Duration+snugdPatience, p.snugd.client.Preempt, pod, request)
		if err != nil || len(response.Options) == 0 {
			return nil, response, err
		}
		for _, option := range response.Options {
			if chosen, err := p.rehearse(ctx, dryRun.Clone(), pod, option); chosen != nil || err != nil {
				return chosen, response, err
			}
		}
	}
	return nil, nil, errors.New("snugd's victims would not satisfy the other filters; trying again")
}

// rehearse gives nil if the pod would not pass the other filters with the option's pods gone.
func (p *Plugin) rehearse(ctx context.Context, dryRun fwk.CycleState, pod *corev1.Pod, option *snugv1.PreemptionOption) (*eviction, error) {
	node, err := p.handle.SnapshotSharedLister().NodeInfos().Get(option.Node)
	if err != nil {
		return nil, err
	}
	chosen, trial := &eviction{node: option.Node}, node.Snapshot()
	for _, info := range node.GetPods() {
		resident := info.GetPod()
		if !slices.ContainsFunc(option.Pods, func(v *snugv1.Victim) bool { return v.Uid == string(resident.UID) }) {
			continue
		}
		if err := trial.RemovePod(klog.FromContext(ctx), resident); err != nil {
			return nil, err
		}
		if status := p.handle.RunPreFilterExtensionRemovePod(ctx, dryRun, pod, info, trial); !status.IsSuccess() {
			return nil, status.AsError()
		}
		if resident.DeletionTimestamp == nil {
			chosen.victims = append(chosen.victims, resident)
		}
	}
	status := p.handle.RunFilterPluginsWithNominatedPods(ctx, dryRun, pod, trial)
	if status.IsRejected() {
		return nil, nil
	}
	return chosen, status.AsError()
}

// evict ends the victims as DefaultPreemption does, and frees lesser nominees to look elsewhere.
func (p *Plugin) evict(ctx context.Context, pod *corev1.Pod, chosen *eviction) error {
	failures := make([]error, len(chosen.victims))
	p.handle.Parallelizer().Until(ctx, len(chosen.victims), func(i int) {
		failures[i] = p.preemptPod(ctx, chosen, pod, chosen.victims[i])
	}, Name)
	if err := errors.Join(failures...); err != nil {
		return err
	}
	metrics.PreemptionVictims.Observe(float64(len(chosen.victims)))
	for _, info := range p.handle.NominatedPodsForNode(chosen.node) {
		if !outrankedBy(pod)(info) {
			continue
		}
		nominee := info.GetPod()
		cleared := nominee.Status.DeepCopy()
		cleared.NominatedNodeName = ""
		if err := util.PatchPodStatus(ctx, p.handle.ClientSet(), nominee.Name, nominee.Namespace, &nominee.Status, cleared); err != nil {
			klog.FromContext(ctx).Error(err, "Could not clear a nomination", "pod", klog.KObj(nominee))
		}
	}
	return nil
}
