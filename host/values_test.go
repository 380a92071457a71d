package host_test

import (
	"fmt"
	"testing"

	"github.com/offstride/offstride/internal/device"
)

func TestValues(t *testing.T) {
	t.Parallel()
	kernels := []check{
		{name: "shuffles", shape: "2, dim3(16, 8)"}, {name: "lockstep", shape: "2, 64"}, {name: "late_lanes", shape: "1, 32"},
		{name: "flag_wait", shape: "2, 128", suspect: true}, {name: "masked_sum", shape: "1, 32", suspect: true},
		{name: "groups", shape: "2, dim3(32, 2, 2)"}, {name: "cubs", shape: "2, 100"},
		{name: "halves", shape: "1, 1"}, {name: "intrinsics", shape: "1, 1"}, {name: "undefined", shape: "1, 1"},
		{name: "atomics", shape: "2, 64"}, {name: "launches"},
	}
	var launches []string
	for _, kernel := range kernels {
		launches = append(launches, kernel.launch())
	}
	_, runner := start(t, unitOf(t, "testdata/values.cu", launches...))
	for variant, kernel := range kernels {
		for _, width := range []int{32, 64} {
			t.Run(fmt.Sprintf("%s/%d", kernel.name, width), func(t *testing.T) {
				job := jobOf(variant, 64, false)
				job.Warp = width
				result := run(t, runner, job)
				if result.Status != device.Ran || result.Kernels == 0 || result.Suspect != nil && !kernel.suspect {
					t.Errorf("status %d after %d kernels, fault %+v, suspect %+v", result.Status, result.Kernels, result.Fault, result.Suspect)
				}
			})
		}
	}
}
