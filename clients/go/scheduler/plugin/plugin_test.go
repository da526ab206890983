package plugin

import (
	"maps"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

// tests/e2e/test_plugin.py runs the whole plugin, on a real control plane.

func gpus(count int64) corev1.ResourceList {
	return corev1.ResourceList{"nvidia.com/gpu": *resource.NewQuantity(count, resource.DecimalSI)}
}

func podWith(uid types.UID, count int64, annotations map[string]string) *corev1.Pod {
	container := corev1.Container{Resources: corev1.ResourceRequirements{Limits: gpus(count)}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: uid, Annotations: annotations},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
	}
}

func withDefaults(t *testing.T) *Plugin {
	args, err := readArgs(nil)
	if err != nil {
		t.Fatal(err)
	}
	return &Plugin{args: args}
}

func TestArgsOverrideOnlyWhatTheyName(t *testing.T) {
	args, err := readArgs(&runtime.Unknown{Raw: []byte(`{"shortlist": 0, "managedResources": ["a.example/b"]}`)})
	if err != nil || args.Shortlist != 0 || len(args.ManagedResources) != 1 || args.Timeout.Duration != 5*time.Second {
		t.Errorf("got %+v, %v", args, err)
	}
}

func TestBadArgsAreNamed(t *testing.T) {
	for text, complaint := range map[string]string{
		`{"adress": "x:1"}`:               `unknown field "adress"`,
		`{"tls": {"ca": "x"}}`:            `unknown field "ca"`,
		`{"shortlist": -1}`:               "shortlist",
		`{"timeout": "0s"}`:               "args.timeout",
		`{"managedResources": []}`:        "args.managedResources",
		`{"address": "http://127.0.0.1"}`: "args.address",
		`{"tls": {"keyFile": "x"}}`:       "args.tls",
	} {
		args, err := readArgs(&runtime.Unknown{Raw: []byte(text)})
		if err == nil {
			_, err = dial(t.Context(), args)
		}
		if err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s: got %v, want %s", text, err, complaint)
		}
	}
}

func TestWhichPodsAreManaged(t *testing.T) {
	initOnly := podWith("p", 0, nil)
	initOnly.Spec.InitContainers = podWith("p", 1, nil).Spec.Containers
	for _, row := range []struct {
		name string
		pod  *corev1.Pod
		want bool
	}{
		{"one GPU", podWith("p", 1, nil), true},
		{"zero GPUs", podWith("p", 0, nil), false},
		{"in an init container", initOnly, true},
		{"no resources", &corev1.Pod{}, false},
	} {
		if got := withDefaults(t).manages(row.pod); got != row.want {
			t.Errorf("%s: got %v", row.name, got)
		}
	}
}

func TestQueueingHints(t *testing.T) {
	node := func(count int64, annotations map[string]string) *corev1.Node {
		return &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Annotations: annotations},
			Status:     corev1.NodeStatus{Allocatable: gpus(count)},
		}
	}
	ours, theirs := map[string]string{"snug.scheduler/any": "1"}, map[string]string{"other": "1"}
	waiting, relabelled := podWith("waiting", 2, nil), node(8, nil)
	relabelled.Labels = maps.Clone(theirs)
	events, err := withDefaults(t).EventsToRegister(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	onNode, onPod := events[0].QueueingHintFn, events[1].QueueingHintFn

	for _, row := range []struct {
		name          string
		hint          fwk.QueueingHintFn
		before, after any
		want          fwk.QueueingHint
	}{
		{"a GPU node comes", onNode, nil, node(8, nil), fwk.Queue},
		{"another node comes", onNode, nil, node(0, nil), fwk.QueueSkip},
		{"its GPUs appear", onNode, node(0, nil), node(8, nil), fwk.Queue},
		{"its links appear", onNode, node(8, nil), node(8, ours), fwk.Queue},
		{"its labels change", onNode, node(8, nil), relabelled, fwk.Queue},
		{"another annotation of it changes", onNode, node(8, nil), node(8, theirs), fwk.QueueSkip},
		{"a GPU pod leaves", onPod, podWith("other", 1, nil), nil, fwk.Queue},
		{"another pod leaves", onPod, podWith("other", 0, nil), nil, fwk.QueueSkip},
		{"the pod is woken", onPod, waiting, podWith("waiting", 2, ours), fwk.Queue},
		{"its demand is dropped", onPod, podWith("waiting", 2, ours), waiting, fwk.Queue},
		{"another annotation of the pod changes", onPod, waiting, podWith("waiting", 2, theirs), fwk.QueueSkip},
		{"another pod is woken", onPod, podWith("other", 2, nil), podWith("other", 2, ours), fwk.QueueSkip},
	} {
		if got, err := row.hint(klog.Background(), waiting, row.before, row.after); got != row.want || err != nil {
			t.Errorf("%s: got %v, %v", row.name, got, err)
		}
	}
}

func TestFailuresCountUntilAnAttemptSucceeds(t *testing.T) {
	history, pod := newHistory(), podWith("p", 1, nil)
	for i, want := range []int{0, 1, 2, 0} {
		if got := history.noteOutcome(pod, i != 2); got != want {
			t.Errorf("attempt %d: %d failures before it, want %d", i, got, want)
		}
	}
}

func TestAnEarlierAttemptDoesNotEndAMembersWait(t *testing.T) {
	gangs, pod := newGangs(), podWith("p", 1, nil)
	earlier, later := &member{pod: pod, gang: "g"}, &member{pod: pod, gang: "g"}
	if !gangs.enterPermit(earlier) || !gangs.leavePermit(earlier) || gangs.enterPermit(later) {
		t.Error("the gang must get one poller, which outlasts the first attempt")
	}
	if gangs.leavePermit(earlier) || gangs.endPolling("g") {
		t.Error("the later attempt must still wait")
	}
	if !gangs.leavePermit(later) || !gangs.endPolling("g") || !gangs.enterPermit(later) {
		t.Error("once nobody waits, the next member needs a new poller")
	}
}
