package provisioner

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const (
	requireAnnotation = "snug.scheduler/require"
	gpusAnnotation    = "snug.scheduler/gpus"
	gpuResource       = "nvidia.com/gpu"
	// PercentResource is a share of a GPU.
	PercentResource = "snug.scheduler/gpu-percent"

	unfinished = "status.phase!=Succeeded,status.phase!=Failed"
)

// Each of these ties a gang to a domain, of which Karpenter knows nothing.
var domainAnnotations = []string{
	"snug.scheduler/within",
	"kueue.x-k8s.io/podset-required-topology",
	"kueue.x-k8s.io/podset-slice-required-topology",
	"kai.scheduler/topology-required-placement",
	"kai.scheduler/segment-topology-required-placement",
}

// podWatch follows the pods that have not finished.
type podWatch struct {
	store    cache.Store
	arrivals chan struct{} // signalled when a pod becomes unschedulable
}

// watchPods returns once it has listed the pods, or the context has ended.
func watchPods(ctx context.Context, kube kubernetes.Interface) *podWatch {
	watch := &podWatch{arrivals: make(chan struct{}, 1)}
	notice := func(before, after any) {
		was, _ := before.(*pod)
		if after.(*pod).unschedulable && (was == nil || !was.unschedulable) {
			select {
			case watch.arrivals <- struct{}{}:
			default:
			}
		}
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(kube.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, fields.ParseSelectorOrDie(unfinished)),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { notice(nil, object) },
			UpdateFunc: notice,
		},
		Transform: func(object any) (any, error) {
			if whole, ok := object.(*corev1.Pod); ok {
				return summarize(whole), nil
			}
			return object, nil
		},
	})
	watch.store = store
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return watch
}

// awaitBatch returns when the interval has passed without a new pod, or when a batch is complete:
// no pod has come for `idle`, or the first came `most` ago.
func awaitBatch(ctx context.Context, arrivals <-chan struct{}, interval, idle, most time.Duration) {
	quiet := time.NewTimer(interval)
	defer quiet.Stop()
	var full <-chan time.Time
	for {
		select {
		case <-arrivals:
			if full == nil {
				full = time.After(most)
			}
			quiet.Reset(idle)
		case <-quiet.C:
			return
		case <-full:
			return
		case <-ctx.Done():
			return
		}
	}
}

// pod is the little that is kept of each.
type pod struct {
	metav1.ObjectMeta
	node          string // where it is bound or nominated, or where a DaemonSet wants it
	bound         bool
	unschedulable bool
	perNode       bool // a DaemonSet's, or a mirror pod: it comes and goes with its node
	needsSnug     bool // it demands links, a share or a domain, so counting does not say where it fits
	share         bool
	gpus          int64 // whole ones; the next two are kept only with any
	selector      map[string]string
	tolerations   []corev1.Toleration
}

func summarize(whole *corev1.Pod) *pod {
	p := &pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: whole.Namespace, Name: whole.Name, UID: whole.UID, ResourceVersion: whole.ResourceVersion,
			CreationTimestamp: whole.CreationTimestamp,
		},
		node:  whole.Spec.NodeName,
		bound: whole.Spec.NodeName != "",
		share: asked(whole, PercentResource) > 0,
		gpus:  asked(whole, gpuResource),
	}
	has := func(key string) bool { return whole.Annotations[key] != "" }
	p.needsSnug = p.share || has(requireAnnotation) || slices.ContainsFunc(domainAnnotations, has)
	if p.gpus > 0 {
		p.selector, p.tolerations = whole.Spec.NodeSelector, whole.Spec.Tolerations
	}
	owner := metav1.GetControllerOfNoCopy(whole)
	p.perNode = owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
	switch {
	case p.bound || whole.DeletionTimestamp != nil:
	case p.perNode:
		p.node = pinnedNode(whole)
	case whole.Status.NominatedNodeName != "":
		p.node = whole.Status.NominatedNodeName
	default:
		p.unschedulable = slices.ContainsFunc(whole.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
		})
	}
	return p
}

// asked is the pod's request for a device, as Kubernetes adds it up.
func asked(pod *corev1.Pod, name corev1.ResourceName) int64 {
	var lasting, peak int64
	for _, c := range pod.Spec.InitContainers {
		amount := c.Resources.Limits[name]
		peak = max(peak, lasting+amount.Value())
		if c.RestartPolicy != nil {
			lasting += amount.Value()
		}
	}
	for _, c := range pod.Spec.Containers {
		amount := c.Resources.Limits[name]
		lasting += amount.Value()
	}
	return max(peak, lasting)
}

func runsWorkload(pods []*pod) bool {
	return slices.ContainsFunc(pods, func(p *pod) bool { return !p.perNode })
}

// pinnedNode is the node that the DaemonSet controller has written into the pod's affinity.
func pinnedNode(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

// get gives an empty pod for an unknown "namespace/name".
func (w *podWatch) get(name string) *pod {
	if object, found, _ := w.store.GetByKey(name); found { // this store never fails
		return object.(*pod)
	}
	return &pod{}
}

func (w *podWatch) isUnschedulable(name, uid string) bool {
	p := w.get(name)
	return p.unschedulable && string(p.UID) == uid
}

// census sorts the pods into the UIDs of the unschedulable ones, and the rest by node.
func (w *podWatch) census() (unschedulable []string, byNode map[string][]*pod) {
	byNode = map[string][]*pod{}
	for _, object := range w.store.List() {
		if p := object.(*pod); p.unschedulable {
			unschedulable = append(unschedulable, string(p.UID))
		} else if p.node != "" {
			byNode[p.node] = append(byNode[p.node], p)
		}
	}
	return unschedulable, byNode
}
