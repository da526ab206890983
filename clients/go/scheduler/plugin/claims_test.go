package plugin

import (
	"testing"

	resourceapi "k8s.io/api/resource/v1"
)

func TestOnlyASelectorForAnotherDriverExcludesGpus(t *testing.T) {
	for expression, want := range map[string]bool{
		`device.driver == "dra.net"`: true,
		`device.driver == 'compute-domain.nvidia.com' && device.attributes['a'].type == 'channel'`: true,
		`device.driver == 'gpu.nvidia.com'`:                 false,
		`device.driver == 'dra.net' && true || true`:        false,
		`device.driver == 'dra.net' && true ? false : true`: false,
		`device.attributes['gpu.nvidia.com'].type == 'gpu'`: false,
	} {
		selector := resourceapi.DeviceSelector{CEL: &resourceapi.CELDeviceSelector{Expression: expression}}
		if got := excludesGpus(selector); got != want {
			t.Errorf("%s: got %v", expression, got)
		}
	}
}
