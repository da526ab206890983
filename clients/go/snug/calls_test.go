package snug_test

import (
	"slices"
	"strconv"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"snug.scheduler/go/api/snugk8s"
	"snug.scheduler/go/api/snugv1"
	"snug.scheduler/go/snug"
)

func TestAPodIsPlaced(t *testing.T) {
	client, ctx, pod := serve(t), t.Context(), linked("pair", 2)

	request := &snugv1.FilterRequest{NodeNames: []string{"plain", "bridged"}}
	filtered := must(client.Filter(ctx, pod, request))
	expect(t, "nodes", filtered.NodeNames, []string{"bridged"})
	expect(t, "reason", filtered.Rejected[0].Reason, "GpusAbsent")
	expect(t, "the caller's request", request.Pod, nil)

	scored := must(client.Prioritize(ctx, pod, &snugv1.PrioritizeRequest{NodeNames: request.NodeNames}))
	expect(t, "scores", []int32{scored.Scores[0].Score, scored.Scores[1].Score}, []int32{0, 10})
	expect(t, "prediction", must(client.Explain(ctx, pod, nil)).Pods[0].Placement.Gpus, []uint32{1, 3})
	expect(t, "GPUs", must(client.Bind(ctx, pod, &snugv1.BindRequest{Node: "bridged"})).Gpus, []uint32{1, 3})
	expect(t, "free GPUs", must(client.ListNodes(ctx, "bridged")).Nodes[0].Free, 1)

	preempted := must(client.Preempt(ctx, linked("another", 2), nil))
	expect(t, "victims", preempted.Options[0].Victims, []string{"default/resident"})
}

func TestAPlanTakesPodsAndPools(t *testing.T) {
	request := &snugv1.PlanRequest{Pools: []*snugv1.Pool{{Name: proto.String("big"), InstanceTypes: []string{"p4d.24xlarge"}}}}
	plan := must(serve(t).Plan(t.Context(), []*corev1.Pod{linked("pair", 2), linked("eight", 8)}, request))
	expect(t, "the pair's node", plan.Existing[0].Node, "bridged")
	expect(t, "on the new node", plan.NewNodes[0].Pods, []string{"default/eight"})
	expect(t, "the caller's request", request.Pods, nil)
}

func TestAGangIsPlacedWholeOrNotAtAll(t *testing.T) {
	client := serve(t)
	place := func(size int, request *snugv1.PlaceGangRequest) *snugv1.GangVerdict {
		var pods []*corev1.Pod
		for i := range size {
			pod := linked("member-"+strconv.Itoa(i), 1)
			pod.Annotations = map[string]string{"snug.scheduler/gang": "train", "snug.scheduler/gang-size": strconv.Itoa(size)}
			pods = append(pods, pod)
		}
		return must(client.PlaceGang(t.Context(), pods, request)).Gangs[0]
	}
	var gpus []uint32
	for _, member := range place(3, nil).Members {
		expect(t, "node", member.Node, "bridged")
		gpus = append(gpus, member.Gpus...)
	}
	slices.Sort(gpus)
	expect(t, "GPUs", gpus, []uint32{1, 2, 3})

	refused := place(4, &snugv1.PlaceGangRequest{WithVictims: true})
	expect(t, "reason", refused.Reason, "NoRoom")
	expect(t, "room", refused.Room[0].Pods, 3)
	expect(t, "victims", refused.Preemption[0].Victims, []string{"default/resident"})
}

func TestAManifestMayStandInForThePod(t *testing.T) {
	client := serve(t)
	request := &snugv1.FilterRequest{Manifest: "{metadata: {name: p}, spec: {containers: [{name: main}]}}"}
	expect(t, "nodes", must(client.Filter(t.Context(), nil, request)).NodeNames, []string{"plain", "bridged"})
	_, err := client.Filter(t.Context(), nil, nil)
	expectFailure(t, err, codes.InvalidArgument, "pod: found nothing")
}

func TestAReservationHoldsGPUsUntilItEnds(t *testing.T) {
	client, ctx, first, second := serve(t), t.Context(), linked("first", 2), linked("second", 2)
	here := &snugv1.ReserveRequest{Node: "bridged", Seconds: 900}
	fits := func(pod *corev1.Pod) bool { return len(must(client.Filter(ctx, pod, nil)).NodeNames) > 0 }

	for range 2 {
		expect(t, "GPUs", must(client.Reserve(ctx, first, here)).Gpus, []uint32{1, 3})
	}
	expect(t, "the holder fits", fits(first), true)
	expect(t, "refusal", must(client.Reserve(ctx, second, here)).Error,
		"node bridged: needs 2 nvidia.com/gpu, 1 free; 2 held for default/first")

	check(t, client.Unreserve(ctx, first, "plain"))
	expect(t, "fits after unreserving another node", fits(second), false)
	for range 2 {
		check(t, client.Unreserve(ctx, first, "bridged"))
	}
	expect(t, "fits after unreserving", fits(second), true)

	expect(t, "refusal", must(client.Reserve(ctx, first, here)).Error, "")
	must(client.Filter(ctx, first, &snugv1.FilterRequest{ForScheduler: true}))
	expect(t, "fits once the holder's next attempt has begun", fits(second), true)

	expect(t, "refusal", must(client.Reserve(ctx, first, &snugv1.ReserveRequest{Node: "bridged", Seconds: 1})).Error, "")
	eventually(t, "the reservation to expire", func() bool { return fits(second) })

	expect(t, "refusal", must(client.Bind(ctx, second, &snugv1.BindRequest{Node: "bridged"})).Error, "")
	expect(t, "GPUs of a bound pod", must(client.Reserve(ctx, second, here)).Gpus, []uint32{1, 3})
	expect(t, "refusal", must(client.Reserve(ctx, second, &snugv1.ReserveRequest{Node: "plain"})).Error,
		"the pod is bound, or being bound, to bridged")
	check(t, client.Unreserve(ctx, second, "bridged"))
	expect(t, "fits after unreserving a bound pod", fits(first), false)
}

func TestABadReservationNamesItsField(t *testing.T) {
	client, anonymous, assumed := serve(t), linked("p", 1), linked("p", 1)
	anonymous.UID, assumed.Spec.NodeName = "", "bridged"
	for _, row := range []struct {
		field   string
		pod     *corev1.Pod
		request *snugv1.ReserveRequest
	}{
		{"pod: ", nil, &snugv1.ReserveRequest{Node: "bridged"}},
		{"pod.metadata.uid: ", anonymous, &snugv1.ReserveRequest{Node: "bridged"}},
		{"pod.spec.nodeName: ", assumed, &snugv1.ReserveRequest{Node: "bridged"}},
		{"node: ", linked("p", 1), nil},
		{"seconds: ", linked("p", 1), &snugv1.ReserveRequest{Node: "bridged", Seconds: 901}},
	} {
		_, err := client.Reserve(t.Context(), row.pod, row.request)
		expectFailure(t, err, codes.InvalidArgument, row.field)
	}
	expectFailure(t, client.Unreserve(t.Context(), anonymous, "bridged"), codes.InvalidArgument, "pod_uid: ")
}

func TestASchedulerGetsAShortlistOnlyWhereItHidesNothing(t *testing.T) {
	client := serve(t)
	for _, row := range []struct {
		name        string
		edit        func(*corev1.Pod)
		shortlisted bool
	}{
		{"plain", func(*corev1.Pod) {}, true},
		{"unchecked", func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "nic"}} }, false},
		{"nominated", func(p *corev1.Pod) { p.Status.NominatedNodeName = "bridged" }, false},
		{"refused by the scheduler's own rule", func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"a": "b"} }, false},
		{"soft preference", func(p *corev1.Pod) {
			p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
				{MaxSkew: 1, TopologyKey: "zone", WhenUnsatisfiable: corev1.ScheduleAnyway},
			}
		}, false},
	} {
		t.Run(row.name, func(t *testing.T) {
			pod := linked("pair", 2)
			row.edit(pod)
			request := &snugv1.FilterRequest{ForScheduler: true, Limit: 1, OmitRejected: true}
			response := must(client.Filter(t.Context(), pod, request))
			expect(t, "shortlisted", response.Shortlisted, row.shortlisted)
			expect(t, "nodes", response.NodeNames, []string{"bridged"})
			expect(t, "without rejections", len(response.Rejected) == 0, row.shortlisted)
		})
	}
}

func TestSnugdSeesAFieldOfANewerKubernetes(t *testing.T) {
	message := must(snug.Pod(linked("pair", 2)))
	expect(t, "the image is kept", len(message.Spec.Containers[0].ProtoReflect().GetUnknown()) > 0, true)
	newer := protowire.AppendVarint(protowire.AppendTag(nil, 900, protowire.VarintType), 1)
	message.Spec.ProtoReflect().SetUnknown(newer)
	response := must(serve(t).Filter(t.Context(), nil, &snugv1.FilterRequest{Pod: message}))
	expect(t, "unchecked", response.Unchecked, []string{"spec field number 900, of a newer Kubernetes"})
}

func TestConversions(t *testing.T) {
	set := &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: linked("p", 2).Spec}}}
	limits := must(snug.DaemonSet(set)).Spec.Template.Spec.Containers[0].Resources.Limits
	gpus := must(snug.ResourceList(limits))["nvidia.com/gpu"]
	expect(t, "GPUs", gpus.Value(), 2)

	_, err := snug.ResourceList([]*snugk8s.QuantityEntry{{Key: proto.String("cpu")}})
	expectFailure(t, err, codes.Unknown, "the amount of cpu")

	pod := linked("p", 1)
	expect(t, "labels", snug.Labels(must(snug.Pod(pod)).Metadata.Annotations), pod.Annotations)
}
