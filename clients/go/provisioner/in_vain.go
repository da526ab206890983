package provisioner

import (
	"maps"
	"slices"
	"time"
)

const (
	// A pod gets no further machine once this many were launched for it in vain. One may be bad
	// luck; two point to a fault that the next would share.
	mostInVain = 2
	// Karpenter removes a machine that is unused or never joins, and that must not buy another.
	inVainMemory = time.Hour
)

// sighting is the last that was seen of a machine that had an instance.
type sighting struct {
	pods []string
	at   time.Time
}

// sightings are by the machine's name.
type sightings map[string]sighting

func (s sightings) observe(machines []Machine, now time.Time) {
	maps.DeleteFunc(s, func(_ string, last sighting) bool { return now.Sub(last.at) >= inVainMemory })
	for _, machine := range machines {
		if machine.Phase == Starting || machine.Phase == Ready {
			s[machine.Name] = sighting{machine.Pods, now}
		}
	}
}

// launchedInVain gives, by pod, the machines that no pod uses or waits for, or that went lately.
func (r *round) launchedInVain() map[string][]string {
	suspects := maps.Clone(r.sightings)
	for _, machine := range r.machines {
		if machine.isGoing() {
			continue
		}
		suspects[machine.Name] = sighting{pods: machine.Pods}
		if r.isAwaited(machine) || runsWorkload(r.byNode[machine.Node]) {
			delete(suspects, machine.Name)
		}
	}
	inVain := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(suspects)) {
		for _, uid := range suspects[name].pods {
			inVain[uid] = append(inVain[uid], name)
		}
	}
	return inVain
}
