package provisioner

import (
	"net/http/httptest"
	"testing"
	"time"
)

func TestProbes(t *testing.T) {
	c := &Controller{}
	for _, step := range []struct {
		name        string
		change      func()
		live, ready int
	}{
		{"waiting for the Lease", func() {}, 200, 200},
		{"reading the cluster", func() { c.status.working.Store(true) }, 200, 503},
		{"at work", func() { c.status.expectRound(0) }, 200, 200},
		{"stuck", func() { c.status.expectRound(-time.Hour) }, 503, 200},
	} {
		step.change()
		for path, want := range map[string]int{"/healthz": step.live, "/readyz": step.ready, "/metrics": 200} {
			response := httptest.NewRecorder()
			c.Handler().ServeHTTP(response, httptest.NewRequest("GET", path, nil))
			if response.Code != want {
				t.Errorf("%s: %s answered %d", step.name, path, response.Code)
			}
		}
	}
}
