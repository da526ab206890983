package provisioner

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"snug.scheduler/go/api/snugv1"
)

const (
	// If Karpenter has not begun to drain a released machine by then, a budget forbids it.
	driftPatience = 10 * time.Minute
	// The spare room then goes, and is not bought again for this long.
	driftRetry = 3 * time.Hour
	// A machine that cannot be replaced costs nothing, and is looked at again sooner.
	driftRecheck = time.Minute

	// successorSuffix makes the name and UID of the pod that will follow an evicted one.
	successorSuffix = "-next"
)

// drift replaces held machines that have drifted, one at a time. Karpenter would choose the
// replacement by counting, so the hold is lifted only once ready nodes have room for all the pods.
// The draining is left to Karpenter, with its budgets.
type drift struct {
	machine    string          // the one being replaced, or empty
	releasedAt time.Time       // zero while it is held
	targets    map[string]bool // the nodes that its pods are to go to
	postponed  map[string]postponement
}

type postponement struct {
	until  time.Time
	reason string
}

func (d *drift) isReleased(machine Machine) bool {
	return machine.Name == d.machine && !d.releasedAt.IsZero()
}

// nextDrifted stays with a machine until its pods have left.
func (r *round) nextDrifted(now time.Time) (Machine, bool) {
	d := &r.drift
	var due []Machine
	postponed := map[string]postponement{}
	for _, machine := range slices.Concat(r.machines, r.foreign) {
		if last := d.postponed[machine.Name]; now.Before(last.until) {
			postponed[machine.Name] = last
			r.sayItStays(machine, last.reason)
		} else if machine.Drifted && r.needed[machine.Node] && !r.nodes.get(machine.Node).pinned {
			due = append(due, machine)
		}
	}
	d.postponed = postponed
	if i := slices.IndexFunc(due, func(m Machine) bool { return m.Name == d.machine }); i >= 0 {
		return due[i], true
	}
	*d = drift{postponed: postponed}
	if due = slices.DeleteFunc(due, func(m Machine) bool { return m.Phase != Ready }); len(due) == 0 {
		return Machine{}, false
	}
	next := slices.MinFunc(due, func(a, b Machine) int { return strings.Compare(a.Name, b.Name) })
	d.machine = next.Name
	return next, true
}

// planDrift returns the nodes to launch for the pods of a drifted machine.
func (r *round) planDrift(ctx context.Context) ([]*snugv1.NewNode, error) {
	d, now := &r.drift, time.Now()
	machine, found := r.nextDrifted(now)
	for target := range d.targets {
		r.awaited[target] = true
	}
	if !found || machine.Phase == Leaving {
		return nil, nil
	}
	if d.isReleased(machine) && now.Sub(d.releasedAt) > driftPatience {
		r.postponeDrift(machine, now.Add(driftRetry), "Karpenter has not drained it; see its pool's disruption budgets")
		return nil, nil
	}
	pods, obstacle, err := r.successors(ctx, machine.Node)
	if err != nil || obstacle == "" && len(pods) == 0 {
		return nil, err
	}
	var plan *snugv1.PlanResponse
	if obstacle == "" {
		if plan, err = r.planSuccessors(ctx, machine, pods); err != nil || len(plan.Unseen) > 0 {
			return nil, err
		}
		obstacle = r.obstacleIn(plan)
	}
	if obstacle != "" {
		r.postponeDrift(machine, now.Add(driftRecheck), obstacle)
		return nil, nil
	}

	hasRoom := len(plan.NewNodes) == 0
	d.targets = map[string]bool{}
	for _, placement := range plan.Existing {
		r.awaited[placement.Node], d.targets[placement.Node] = true, true
		hasRoom = hasRoom && !placement.Waiting
	}
	if !hasRoom {
		d.releasedAt = time.Time{}
	} else if d.releasedAt.IsZero() {
		d.releasedAt = now
		r.Log.Info("drifted node has a replacement", "name", machine.Name, "node", machine.Node)
	}
	return plan.NewNodes, nil
}

func (r *round) postponeDrift(machine Machine, until time.Time, reason string) {
	r.drift.postponed[machine.Name] = postponement{until, reason}
	r.drift = drift{postponed: r.drift.postponed}
	r.sayItStays(machine, reason)
}

func (r *round) sayItStays(machine Machine, reason string) {
	r.notices.say(slog.LevelWarn, "drifted node stays", "name", machine.Name, "node", machine.Node, "reason", reason)
}

// successors gives the pods that would follow those of the node, or says why there would be none.
func (r *round) successors(ctx context.Context, node string) (pods []*corev1.Pod, obstacle string, err error) {
	list, err := r.Kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx,
		metav1.ListOptions{FieldSelector: "spec.nodeName=" + node + "," + unfinished})
	if err != nil {
		return nil, "", fmt.Errorf("listing the pods of %s: %w", node, err)
	}
	for _, pod := range list.Items {
		switch name := pod.Namespace + "/" + pod.Name; {
		case pod.DeletionTimestamp != nil || summarize(&pod).perNode:
			continue
		case pod.Annotations[DoNotDisrupt] != "" && pod.Annotations[DoNotDisrupt] != "false":
			return nil, name + " has " + DoNotDisrupt, nil
		case metav1.GetControllerOfNoCopy(&pod) == nil:
			return nil, name + " has no controller to make it again", nil
		}
		pod.Name += successorSuffix
		pod.UID += successorSuffix
		pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{}
		delete(pod.Annotations, gpusAnnotation)
		pods = append(pods, &pod)
	}
	return pods, "", nil
}

func (r *round) planSuccessors(ctx context.Context, machine Machine, pods []*corev1.Pod) (*snugv1.PlanResponse, error) {
	request := r.newRequest()
	request.PricedOnly = r.MaxHourlySpend != nil
	request.Leaving = []string{machine.Name}
	plan, err := r.Snugd.Plan(ctx, pods, request)
	if err != nil {
		return nil, fmt.Errorf("asking snugd for a plan: %w", err)
	}
	if len(plan.Unseen) > 0 {
		r.awaitUnseen(request, plan)
	}
	return plan, nil
}

// obstacleIn says why following the plan would not get the machine drained and its pods running.
func (r *round) obstacleIn(plan *snugv1.PlanResponse) string {
	const displaces = " displaces a DaemonSet, so Karpenter sees no room for it anywhere"
	if len(plan.Unplaced) > 0 {
		return fmt.Sprintf("no node can be launched for %s: %v", plan.Unplaced[0].Pod, reasonsOf(plan.Unplaced[0]))
	}
	for gang := range storedMembers(plan) {
		return "it runs a part of " + gang
	}
	for _, placement := range plan.Existing {
		if len(placement.Displaced) > 0 {
			return placement.Pod + displaces
		}
	}
	inVain := r.launchedInVain()
	for _, node := range plan.NewNodes {
		for _, pod := range node.Placements {
			if len(node.Displaced) > 0 {
				return pod.Pod + displaces
			}
			if len(inVain[pod.Uid]) >= mostInVain {
				return fmt.Sprintf("%v were launched for %s in vain", inVain[pod.Uid], pod.Pod)
			}
		}
	}
	return ""
}
