// Package simulator is a cloud that buys nothing: it registers Node objects with no machine behind
// them, whose GPUs appear after a delay. It is for trials on a control plane without kubelets. Pods
// are bound to its nodes, but never run.
package simulator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"snug.scheduler/go/provisioner"
)

// Label marks every simulated Node.
const Label = "snug.scheduler/simulated"

const (
	// The Node itself says what is to come and when, so that a restart loses nothing.
	devicesAnnotation = "snug.scheduler/simulated-devices"

	pollInterval = 500 * time.Millisecond
)

type devices struct {
	Due       time.Time           `json:"due"`
	Resources corev1.ResourceList `json:"resources"`
}

// Provider is a provisioner.CloudProvider. Its GPUs appear only while Run runs.
type Provider struct {
	Nodes typedv1.NodeInterface
	// GPUDelay is the time from a Node's registration to its devices.
	GPUDelay time.Duration
	// SoldOut lists the instance types of which there is no capacity.
	SoldOut []string
}

// Launch registers the planned Node, Ready but without its devices.
func (p Provider) Launch(ctx context.Context, order provisioner.Order) error {
	if slices.Contains(p.SoldOut, order.Plan.InstanceType) {
		return fmt.Errorf("%w: the simulator has no %s", provisioner.ErrNoCapacity, order.Plan.InstanceType)
	}
	node := order.Node.DeepCopy()
	later := devices{time.Now().Add(p.GPUDelay), corev1.ResourceList{}}
	for name, amount := range node.Status.Allocatable {
		if strings.Contains(string(name), "/") {
			later.Resources[name] = amount
		}
	}
	isLater := func(name corev1.ResourceName, _ resource.Quantity) bool { _, is := later.Resources[name]; return is }
	maps.DeleteFunc(node.Status.Allocatable, isLater)
	maps.DeleteFunc(node.Status.Capacity, isLater)
	text, err := json.Marshal(later)
	if err != nil {
		return err
	}

	node.Name = order.Name
	for key, value := range order.Labels {
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
	}
	for key, value := range order.Annotations {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
	}
	if order.Plan.Zone == "" {
		delete(node.Labels, corev1.LabelTopologyZone) // the plan's stand-in is no zone
	}
	node.Labels[corev1.LabelHostname], node.Labels[Label] = order.Name, "true"
	node.Annotations[devicesAnnotation], node.Annotations[provisioner.HeldAnnotation] = string(text), "true"

	_, err = p.Nodes.Create(ctx, node, metav1.CreateOptions{})
	if apierrors.IsInvalid(err) {
		return fmt.Errorf("%w: %w", provisioner.ErrRejected, err)
	}
	return err
}

// List reads the simulated Nodes.
func (p Provider) List(ctx context.Context) ([]provisioner.Machine, error) {
	list, err := p.Nodes.List(ctx, metav1.ListOptions{LabelSelector: Label})
	if err != nil {
		return nil, fmt.Errorf("listing Nodes: %w", err)
	}
	var machines []provisioner.Machine
	for _, node := range list.Items {
		machine := provisioner.Machine{
			Receipt: provisioner.ReadReceipt(&node),
			Node:    node.Name,
			Phase:   provisioner.Ready,
			Held:    node.Annotations[provisioner.HeldAnnotation] != "",
		}
		if node.DeletionTimestamp != nil {
			machine.Phase = provisioner.Leaving
		} else if node.Annotations[devicesAnnotation] != "" {
			machine.Phase = provisioner.Starting
		}
		machines = append(machines, machine)
	}
	return machines, nil
}

// Others has nothing to name, as nobody else orders from the simulator.
func (Provider) Others(context.Context) ([]string, error) {
	return nil, nil
}

// Foreign has nothing to give, for the same reason.
func (Provider) Foreign(context.Context) ([]provisioner.Machine, error) {
	return nil, nil
}

// Withdraw is never called, as the simulator fills each order at once and to the letter.
func (Provider) Withdraw(context.Context, provisioner.Machine) error {
	return errors.ErrUnsupported
}

// Hold only marks the Node, as nothing here consolidates.
func (p Provider) Hold(ctx context.Context, machine provisioner.Machine, held bool) error {
	var value any
	if held {
		value = "true"
	}
	return p.patch(ctx, machine.Name, annotation(provisioner.HeldAnnotation, value))
}

// Run plays the device plugin of every simulated Node, until the context ends.
func (p Provider) Run(ctx context.Context, log *slog.Logger) {
	last := ""
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := p.advertiseAll(ctx)
		if err != nil && err.Error() != last && ctx.Err() == nil {
			log.Error("simulated GPUs cannot appear", "error", err.Error())
		}
		last = fmt.Sprint(err)
	}, pollInterval)
}

func (p Provider) advertiseAll(ctx context.Context) error {
	list, err := p.Nodes.List(ctx, metav1.ListOptions{LabelSelector: Label})
	if err != nil {
		return err
	}
	var failures []error
	for _, node := range list.Items {
		if text := node.Annotations[devicesAnnotation]; text != "" {
			if err := p.advertise(ctx, node.Name, text); err != nil {
				failures = append(failures, fmt.Errorf("node %s: %w", node.Name, err))
			}
		}
	}
	return errors.Join(failures...)
}

func (p Provider) advertise(ctx context.Context, name, text string) error {
	var later devices
	if err := json.Unmarshal([]byte(text), &later); err != nil || time.Now().Before(later.Due) {
		return err
	}
	// A Node's status subresource takes annotations too, so this is one step.
	changes := annotation(devicesAnnotation, nil)
	if len(later.Resources) > 0 {
		changes["status"] = map[string]any{"capacity": later.Resources, "allocatable": later.Resources}
	}
	return p.patch(ctx, name, changes, "status")
}

func annotation(key string, value any) map[string]any {
	return map[string]any{"metadata": map[string]any{"annotations": map[string]any{key: value}}}
}

func (p Provider) patch(ctx context.Context, name string, changes map[string]any, subresource ...string) error {
	text, err := json.Marshal(changes)
	if err == nil {
		_, err = p.Nodes.Patch(ctx, name, types.MergePatchType, text, metav1.PatchOptions{}, subresource...)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
