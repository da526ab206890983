//go:build kubernetes1.36 || kubernetes1.37

package plugin

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
)

func isTrial(state fwk.CycleState) bool {
	return state.IsPodGroupSchedulingCycle()
}

// preemptor describes a pod to the stock executor, which does not export a type for that.
type preemptor struct {
	*corev1.Pod
}

func (p preemptor) UID() types.UID               { return p.Pod.UID }
func (p preemptor) SchedulerName() string        { return p.Spec.SchedulerName }
func (p preemptor) Obj() runtime.Object          { return p.Pod }
func (p preemptor) Pods() map[string]*corev1.Pod { return map[string]*corev1.Pod{p.Name: p.Pod} }
func (p preemptor) Priority() int32              { return helpers.PodPriority(p.Pod) }
func (preemptor) Type() string                   { return "pod" }
