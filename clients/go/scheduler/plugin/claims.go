package plugin

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
)

var (
	gpuDrivers = []string{"gpu.nvidia.com", "gpu.amd.com"}
	// A selector that can be true only of one driver's devices, as drivers write it for their classes.
	oneDriver = regexp.MustCompile(`^\s*device\.driver\s*==\s*['"]([^'"]+)['"]\s*(&&[^|?]*)?$`)
)

// claimsGpus is false for a pod whose claims are all known to be for other devices. A claim that
// does not exist yet keeps the pod from being scheduled anyway.
func (p *Plugin) claimsGpus(pod *corev1.Pod) bool {
	if len(pod.Spec.ResourceClaims) == 0 {
		return false
	}
	dra := p.handle.SharedDRAManager()
	return dra != nil && slices.ContainsFunc(pod.Spec.ResourceClaims, func(entry corev1.PodResourceClaim) bool {
		name, _, err := resourceclaim.Name(pod, &entry)
		if err != nil || name == nil {
			return err != nil
		}
		claim, err := dra.ResourceClaims().Get(pod.Namespace, *name)
		return err != nil || slices.ContainsFunc(classesOf(claim), func(name string) bool {
			class, err := dra.DeviceClasses().Get(name)
			return err != nil || !slices.ContainsFunc(class.Spec.Selectors, excludesGpus)
		})
	})
}

func classesOf(claim *resourceapi.ResourceClaim) []string {
	var names []string
	for _, request := range claim.Spec.Devices.Requests {
		if request.Exactly != nil {
			names = append(names, request.Exactly.DeviceClassName)
		}
		for _, alternative := range request.FirstAvailable {
			names = append(names, alternative.DeviceClassName)
		}
	}
	return names
}

func excludesGpus(selector resourceapi.DeviceSelector) bool {
	if selector.CEL == nil {
		return false
	}
	match := oneDriver.FindStringSubmatch(selector.CEL.Expression)
	return match != nil && !slices.Contains(gpuDrivers, match[1])
}
