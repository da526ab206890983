// Command expander-client asks an expander through Cluster Autoscaler's own client.
//
//	expander-client CA_FILE ADDRESS <options.json
//
// It reads a list of {id, count, node, pods}, and prints the ids of the groups that remain.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander/grpcplugin"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
)

// group has only the id, which is all that the client asks of one.
type group struct {
	cloudprovider.NodeGroup
	id string
}

func (g group) Id() string { return g.id }

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: expander-client CA_FILE ADDRESS")
	}
	var offered []struct {
		ID    string
		Count int
		Node  *corev1.Node
		Pods  []*corev1.Pod
	}
	if err := json.NewDecoder(os.Stdin).Decode(&offered); err != nil {
		log.Fatal(err)
	}
	var options []expander.Option
	templates := map[string]*framework.NodeInfo{}
	for _, each := range offered {
		options = append(options, expander.Option{NodeGroup: group{id: each.ID}, NodeCount: each.Count, Pods: each.Pods})
		templates[each.ID] = framework.NewNodeInfo(each.Node, nil)
	}
	for _, option := range grpcplugin.NewFilter(os.Args[1], os.Args[2]).BestOptions(context.Background(), options, templates) {
		fmt.Println(option.NodeGroup.Id())
	}
}
