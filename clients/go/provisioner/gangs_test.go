package provisioner

import (
	"maps"
	"slices"
	"testing"

	"snug.scheduler/go/api/snugv1"
)

func TestSkippingAMemberSkipsItsGangAndNoOtherPod(t *testing.T) {
	nodeFor := func(pod *snugv1.PlannedPod) *snugv1.NewNode {
		return &snugv1.NewNode{Placements: []*snugv1.PlannedPod{pod}}
	}
	lone := nodeFor(&snugv1.PlannedPod{Uid: "lone"})
	plan := &snugv1.PlanResponse{
		NewNodes: []*snugv1.NewNode{
			nodeFor(&snugv1.PlannedPod{Uid: "worker", Gang: "job"}),
			lone,
			nodeFor(&snugv1.PlannedPod{Gang: "job", Supposed: true}),
		},
		Existing: []*snugv1.ExistingPlacement{{Uid: "leader", Gang: "job"}, {Uid: "other"}},
	}
	chargeToLeaders(plan)
	skipped := map[string]bool{"leader": true}
	skipWholeGangs(plan, skipped)
	if got := slices.Sorted(maps.Keys(skipped)); !slices.Equal(got, []string{"leader", "worker"}) {
		t.Errorf("skipped %v", got)
	}
	if got := without(plan.NewNodes, skipped); !slices.Equal(got, []*snugv1.NewNode{lone}) {
		t.Errorf("would launch %v", got)
	}
}
