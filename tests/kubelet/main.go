// Command kubelet-stand-in stands in for the kubelet's device manager and pod-resources server in tests of
// snug-agent. It runs no containers and never talks to an API server. It serves its sockets below
// the folder it is given, reads one JSON command a line, and answers each with one JSON line.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
)

type command struct {
	// One of admit, hold, remove, stop, restart, drop, offer, listing and devices.
	Do   string
	Pods []*pod
	// For listing: see the listing constants.
	Listing string
	// For offer: a device of another plugin.
	Resource, ID string
}

type answer struct {
	Error   string            `json:"error,omitempty"`
	Pods    []*pod            `json:"pods,omitempty"`
	Devices map[string]device `json:"devices"`
	// How many healthy percents are advertised.
	Percents      int      `json:"percents"`
	Registrations []string `json:"registrations"`
}

func (k *kubelet) obey(c command) error {
	switch c.Do {
	case "admit":
		return k.admit(c.Pods)
	case "hold":
		k.add(c.Pods...)
	case "remove":
		k.remove(c.Pods)
	case "stop":
		k.stop()
	case "drop":
		k.usePlugin(gpuResource, nil)
	case "offer":
		k.offer(c.Resource, c.ID)
	case "restart":
		k.stop()
		return k.start()
	case "listing":
		k.setListing(c.Listing)
	case "devices":
	default:
		return fmt.Errorf("there is no command %q", c.Do)
	}
	return nil
}

func main() {
	root := flag.String("root", "", "the folder for device-plugins/ and pod-resources/")
	flag.String("config", "", "a KubeletConfiguration, for the agent to find and read")
	flag.Parse()
	if *root == "" {
		log.Fatal("-root is required")
	}
	k := newKubelet(*root)
	if err := k.start(); err != nil {
		log.Fatal(err)
	}
	defer k.stop()
	commands, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var c command
		if err := commands.Decode(&c); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		a := answer{Pods: c.Pods}
		if err := k.obey(c); err != nil {
			a.Error = err.Error()
		}
		k.locked(func() { a.Registrations = slices.Clone(k.registrations) })
		a.Devices = k.advertised(gpuResource)
		for _, d := range k.advertised(percentResource) {
			if d.Healthy {
				a.Percents++
			}
		}
		if err := answers.Encode(a); err != nil {
			log.Fatal(err)
		}
	}
}
