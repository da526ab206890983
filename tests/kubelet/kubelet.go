package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	resourcesapi "k8s.io/kubelet/pkg/apis/podresources/v1"
)

const (
	gpuResource     = "nvidia.com/gpu"
	percentResource = "snug.scheduler/gpu-percent"
)

// When pod-resources begins to list a pod. The agent may rely on none of them.
const (
	listInTurn   = "in-turn"  // when its admission begins, as Kubernetes 1.34 does
	listAtOnce   = "at-once"  // when its batch arrives
	listAdmitted = "admitted" // once its admission is over
	listNever    = "never"    // every call fails
	listNothing  = "nothing"  // every answer is empty, as just after a restart
)

type device struct {
	Healthy bool    `json:"healthy"`
	NUMA    []int64 `json:"numa"`
}

type plugin struct {
	pluginapi.DevicePluginClient
	connection *grpc.ClientConn
	prefers    bool
	endpoint   string
	devices    map[string]device // guarded by the kubelet's lock
}

type kubelet struct {
	pluginapi.UnimplementedRegistrationServer
	resourcesapi.UnimplementedPodResourcesListerServer

	root    string
	random  *rand.Rand // orders the device IDs that are passed and picked
	servers []*grpc.Server

	lock    sync.Mutex         // never held across a call to the plugin
	plugins map[string]*plugin // by resource
	pods    []*pod             // they outlast a restart, as they do in the kubelet's checkpoint
	listing string
	// The resource of each call to Register since the last start, rejected ones too.
	registrations []string
	// Those of other plugins.
	others []*resourcesapi.ContainerDevices
}

func newKubelet(root string) *kubelet {
	return &kubelet{root: root, plugins: map[string]*plugin{}, random: rand.New(rand.NewSource(1)), listing: listInTurn}
}

// serve empties the folder, as the kubelet does, and listens in it.
func (k *kubelet) serve(folder string, register func(*grpc.Server)) error {
	folder = filepath.Join(k.root, folder)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	sockets, _ := filepath.Glob(filepath.Join(folder, "*.sock"))
	for _, socket := range sockets {
		_ = os.Remove(socket)
	}
	listener, err := net.Listen("unix", filepath.Join(folder, "kubelet.sock"))
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	register(server)
	k.servers = append(k.servers, server)
	go func() { _ = server.Serve(listener) }()
	return nil
}

func (k *kubelet) start() error {
	return errors.Join(
		k.serve("pod-resources", func(s *grpc.Server) { resourcesapi.RegisterPodResourcesListerServer(s, k) }),
		k.serve("device-plugins", func(s *grpc.Server) { pluginapi.RegisterRegistrationServer(s, k) }),
	)
}

func (k *kubelet) stop() {
	for _, server := range k.servers {
		server.Stop()
	}
	k.servers = nil
	k.usePlugin(gpuResource, nil)
	k.usePlugin(percentResource, nil)
	k.locked(func() { k.registrations = nil })
}

func (k *kubelet) usePlugin(resource string, next *plugin) {
	k.lock.Lock()
	defer k.lock.Unlock()
	if old := k.plugins[resource]; old != nil {
		_ = old.connection.Close()
	}
	k.plugins[resource] = next
}

// Register calls the plugin back before it answers, as the kubelet does.
func (k *kubelet) Register(ctx context.Context, r *pluginapi.RegisterRequest) (*pluginapi.Empty, error) {
	known := r.ResourceName == gpuResource || r.ResourceName == percentResource
	if r.Version != pluginapi.Version || !known || r.Endpoint != filepath.Base(r.Endpoint) {
		return nil, status.Errorf(codes.InvalidArgument, "bad registration: %v", r)
	}
	var connected bool
	k.locked(func() {
		k.registrations = append(k.registrations, r.ResourceName)
		old := k.plugins[r.ResourceName]
		connected = old != nil && old.endpoint == r.Endpoint
	})
	if connected { // as since Kubernetes 1.37
		return nil, fmt.Errorf("device plugin already connected: %s", r.Endpoint)
	}
	connection, err := grpc.NewClient("unix:"+filepath.Join(k.root, "device-plugins", r.Endpoint),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithAuthority("localhost"))
	if err != nil {
		return nil, err
	}
	client := pluginapi.NewDevicePluginClient(connection)
	options, err := client.GetDevicePluginOptions(ctx, &pluginapi.Empty{})
	if err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	next := &plugin{client, connection, options.GetPreferredAllocationAvailable, r.Endpoint, nil}
	k.usePlugin(r.ResourceName, next)
	go k.follow(next)
	return &pluginapi.Empty{}, nil
}

func (k *kubelet) follow(p *plugin) {
	stream, err := p.ListAndWatch(context.Background(), &pluginapi.Empty{})
	for err == nil {
		var list *pluginapi.ListAndWatchResponse
		list, err = stream.Recv()
		devices := map[string]device{}
		for _, d := range list.GetDevices() {
			known := device{Healthy: d.Health == pluginapi.Healthy}
			for _, node := range d.GetTopology().GetNodes() {
				known.NUMA = append(known.NUMA, node.ID)
			}
			devices[d.ID] = known
		}
		k.locked(func() {
			p.devices = devices
			if err != nil {
				p.endpoint = ""
			}
		})
	}
}

func (k *kubelet) advertised(resource string) map[string]device {
	k.lock.Lock()
	defer k.lock.Unlock()
	if p := k.plugins[resource]; p != nil {
		return maps.Clone(p.devices)
	}
	return nil
}

func (k *kubelet) setListing(listing string) {
	k.lock.Lock()
	defer k.lock.Unlock()
	k.listing = listing
}

func (k *kubelet) add(pods ...*pod) {
	k.lock.Lock()
	defer k.lock.Unlock()
	for _, p := range pods {
		if !slices.Contains(k.pods, p) {
			k.pods = append(k.pods, p)
		}
	}
}

func (k *kubelet) remove(pods []*pod) {
	k.lock.Lock()
	defer k.lock.Unlock()
	for _, gone := range pods {
		k.pods = slices.DeleteFunc(k.pods, func(p *pod) bool {
			return p.Namespace == gone.Namespace && p.Name == gone.Name
		})
	}
}

// List leaves out finished init containers, and gives one entry for each device.
func (k *kubelet) List(context.Context, *resourcesapi.ListPodResourcesRequest) (*resourcesapi.ListPodResourcesResponse, error) {
	k.lock.Lock()
	defer k.lock.Unlock()
	if k.listing == listNever {
		return nil, status.Error(codes.Unavailable, "pod-resources is off")
	}
	response := &resourcesapi.ListPodResourcesResponse{}
	for _, p := range k.pods {
		if k.listing == listNothing || (p.admitting && k.listing == listAdmitted) {
			continue
		}
		listed := &resourcesapi.PodResources{Name: p.Name, Namespace: p.Namespace}
		for _, c := range p.Containers {
			if c.Init {
				continue
			}
			entry := &resourcesapi.ContainerResources{Name: c.Name}
			for _, id := range c.Devices {
				entry.Devices = append(entry.Devices, &resourcesapi.ContainerDevices{ResourceName: c.resource(), DeviceIds: []string{id}})
			}
			listed.Containers = append(listed.Containers, entry)
		}
		response.PodResources = append(response.PodResources, listed)
	}
	return response, nil
}

// GetAllocatableResources gives only the devices of other plugins.
func (k *kubelet) GetAllocatableResources(context.Context, *resourcesapi.AllocatableResourcesRequest) (*resourcesapi.AllocatableResourcesResponse, error) {
	k.lock.Lock()
	defer k.lock.Unlock()
	return &resourcesapi.AllocatableResourcesResponse{Devices: k.others}, nil
}

func (k *kubelet) offer(resource, id string) {
	onFirst := &resourcesapi.TopologyInfo{Nodes: []*resourcesapi.NUMANode{{ID: 0}}}
	k.locked(func() {
		k.others = append(k.others, &resourcesapi.ContainerDevices{ResourceName: resource, DeviceIds: []string{id}, Topology: onFirst})
	})
}
