package snug

import (
	"context"

	"google.golang.org/grpc"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"snug.scheduler/go/api/snugk8s"
	"snug.scheduler/go/api/snugv1"
)

// Filter says which nodes the pod fits, best first, and why not the others.
//
// Here and in the other calls that take a pod and a request, the request may be nil and is never
// changed, and the pod may be nil if the request has a manifest.
func (c *Client) Filter(ctx context.Context, pod *corev1.Pod, request *snugv1.FilterRequest) (*snugv1.FilterResponse, error) {
	return call(ctx, c.extender.Filter, pod, request)
}

// Prioritize scores nodes for the pod, from 0 to 10.
func (c *Client) Prioritize(ctx context.Context, pod *corev1.Pod, request *snugv1.PrioritizeRequest) (*snugv1.PrioritizeResponse, error) {
	return call(ctx, c.extender.Prioritize, pod, request)
}

// Preempt says whom to evict so that the pod fits. It evicts nobody.
func (c *Client) Preempt(ctx context.Context, pod *corev1.Pod, request *snugv1.PreemptRequest) (*snugv1.PreemptResponse, error) {
	return call(ctx, c.extender.Preempt, pod, request)
}

// Reserve holds the pod's GPUs on the request's node for a while. A refusal is in the response's
// Error.
func (c *Client) Reserve(ctx context.Context, pod *corev1.Pod, request *snugv1.ReserveRequest) (*snugv1.ReserveResponse, error) {
	return call(ctx, c.extender.Reserve, pod, request)
}

// Unreserve lets go of the pod's reservation on the node, if it has one.
func (c *Client) Unreserve(ctx context.Context, pod *corev1.Pod, node string) error {
	_, err := c.extender.Unreserve(ctx, &snugv1.UnreserveRequest{PodUid: string(pod.GetUID()), Node: node})
	return err
}

// Bind picks the pod's GPUs on the request's node and binds it there. A refusal is in the
// response's Error. After DeadlineExceeded or Unavailable the pod may be bound all the same;
// calling again is safe.
func (c *Client) Bind(ctx context.Context, pod *corev1.Pod, request *snugv1.BindRequest) (*snugv1.BindResponse, error) {
	request = copyOf(request)
	if pod != nil {
		request.PodName, request.PodNamespace, request.PodUid = pod.Name, pod.Namespace, string(pod.UID)
	}
	return c.extender.Bind(ctx, request)
}

// Explain says where a pod fits, why not elsewhere, and what would make it fit.
func (c *Client) Explain(ctx context.Context, pod *corev1.Pod, request *snugv1.ExplainRequest) (*snugv1.ExplainResponse, error) {
	return call(ctx, c.planner.Explain, pod, request)
}

// ListNodes says how the nodes' GPUs are linked and who holds them. No names means all with GPUs.
func (c *Client) ListNodes(ctx context.Context, names ...string) (*snugv1.ListNodesResponse, error) {
	return c.planner.ListNodes(ctx, &snugv1.ListNodesRequest{NodeNames: names})
}

// Plan says which nodes to launch for the pods and those of the request. With no pods at all, the
// plan is for the cluster's unschedulable ones.
func (c *Client) Plan(ctx context.Context, pods []*corev1.Pod, request *snugv1.PlanRequest) (*snugv1.PlanResponse, error) {
	request = copyOf(request)
	if err := appendPods(&request.Pods, pods); err != nil {
		return nil, err
	}
	return c.planner.Plan(ctx, request)
}

// PlaceGang says which node and GPUs each member of a gang would get, or why the gang cannot start.
// The pods' annotations and labels say which gang they form. It reserves nothing.
func (c *Client) PlaceGang(ctx context.Context, pods []*corev1.Pod, request *snugv1.PlaceGangRequest) (*snugv1.PlaceGangResponse, error) {
	request = copyOf(request)
	if err := appendPods(&request.Pods, pods); err != nil {
		return nil, err
	}
	return c.planner.PlaceGang(ctx, request)
}

// Defrag says which running pods to move so that pending ones start, or whole nodes come free.
// It moves nothing.
func (c *Client) Defrag(ctx context.Context, request *snugv1.DefragRequest) (*snugv1.DefragResponse, error) {
	return c.planner.Defrag(ctx, copyOf(request))
}

func appendPods(messages *[]*snugk8s.Pod, pods []*corev1.Pod) error {
	for _, pod := range pods {
		message, err := Pod(pod)
		if err != nil {
			return err
		}
		*messages = append(*messages, message)
	}
	return nil
}

// Ready says whether snugd has read the cluster and is serving.
func (c *Client) Ready(ctx context.Context) (bool, error) {
	response, err := health.NewHealthClient(c.conn).Check(ctx, &health.HealthCheckRequest{})
	return response.GetStatus() == health.HealthCheckResponse_SERVING, err
}

// call sends a copy of the request with the pod in its "pod" field.
func call[Request proto.Message, Response any](ctx context.Context,
	method func(context.Context, Request, ...grpc.CallOption) (*Response, error),
	pod *corev1.Pod, request Request) (*Response, error) {
	request = copyOf(request)
	if pod != nil {
		fields := request.ProtoReflect()
		field := fields.Descriptor().Fields().ByName("pod")
		if err := transcode(pod, fields.Mutable(field).Message().Interface()); err != nil {
			return nil, err
		}
	}
	return method(ctx, request)
}

// copyOf is proto.Clone, except that it makes an empty message of nil.
func copyOf[Message proto.Message](original Message) Message {
	fresh := original.ProtoReflect().New().Interface()
	proto.Merge(fresh, original)
	return fresh.(Message)
}
