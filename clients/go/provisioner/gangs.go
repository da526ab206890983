package provisioner

import (
	"slices"

	"snug.scheduler/go/api/snugv1"
)

// member is a pod that a plan places, on a node of any kind.
type member interface {
	GetPod() string
	GetUid() string
	GetGang() string
}

// storedMembers gives, by gang, the pods of the plan that exist.
func storedMembers(plan *snugv1.PlanResponse) map[string][]member {
	gangs := map[string][]member{}
	add := func(pod member) {
		if pod.GetGang() != "" && pod.GetUid() != "" {
			gangs[pod.GetGang()] = append(gangs[pod.GetGang()], pod)
		}
	}
	for _, node := range plan.NewNodes {
		for _, pod := range node.Placements {
			add(pod)
		}
	}
	for _, pod := range plan.Existing {
		add(pod)
	}
	return gangs
}

// chargeToLeaders lets a gang's leader stand for the members that are made only once it is placed.
// Their nodes are then launched, held and counted as the leader's.
func chargeToLeaders(plan *snugv1.PlanResponse) {
	gangs := storedMembers(plan)
	for _, node := range plan.NewNodes {
		for _, pod := range node.Placements {
			if stored := gangs[pod.Gang]; pod.Supposed && len(stored) > 0 {
				pod.Pod, pod.Uid = stored[0].GetPod(), stored[0].GetUid()
			}
		}
	}
}

// skipWholeGangs adds the rest of each skipped pod's gang. snugd plans for all of a gang as long as
// it is asked about one member.
func skipWholeGangs(plan *snugv1.PlanResponse, skipped map[string]bool) {
	for _, members := range storedMembers(plan) {
		if slices.ContainsFunc(members, func(pod member) bool { return skipped[pod.GetUid()] }) {
			for _, pod := range members {
				skipped[pod.GetUid()] = true
			}
		}
	}
}

// without gives the nodes that neither a skipped pod nor its gang needs.
func without(nodes []*snugv1.NewNode, skipped map[string]bool) []*snugv1.NewNode {
	holdsSkipped := func(node *snugv1.NewNode) bool {
		return slices.ContainsFunc(node.Placements, func(pod *snugv1.PlannedPod) bool { return skipped[pod.Uid] })
	}
	return slices.Concat(slices.DeleteFunc(inseparable(nodes), func(group []*snugv1.NewNode) bool {
		return slices.ContainsFunc(group, holdsSkipped)
	})...)
}

// inseparable groups the nodes that gangs tie together, in the plan's order.
func inseparable(nodes []*snugv1.NewNode) [][]*snugv1.NewNode {
	groups := make([][]*snugv1.NewNode, len(nodes))
	home := make([]int, len(nodes)) // an earlier node of the same group, or the node itself
	root := func(i int) int {
		for home[i] != i {
			i = home[i]
		}
		return i
	}
	first := map[string]int{}
	for i, node := range nodes {
		home[i] = i
		for _, pod := range node.Placements {
			if other, seen := first[pod.Gang]; seen {
				a, b := root(i), root(other)
				home[max(a, b)] = min(a, b)
			} else if pod.Gang != "" {
				first[pod.Gang] = i
			}
		}
	}
	for i, node := range nodes {
		groups[root(i)] = append(groups[root(i)], node)
	}
	return slices.DeleteFunc(groups, func(group []*snugv1.NewNode) bool { return group == nil })
}
