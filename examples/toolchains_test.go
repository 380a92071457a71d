//go:build toolchains

package examples_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/offstride/offstride/cuda"
	"github.com/offstride/offstride/hip"
)

// The host device forgives some things that the vendors' compilers do not.
func TestVendorsCompileTheExamples(t *testing.T) {
	nvcc, err := cuda.Vendor().CompilerPath()
	if err != nil {
		t.Fatal(err)
	}
	hipcc, err := hip.Vendor().CompilerPath()
	if err != nil {
		t.Fatal(err)
	}
	for _, words := range [][]string{
		{nvcc, "-arch=sm_80", "-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror", "--pre-include=formula/add_rms_norm.cu", "--pre-include=loop/recurrence.cu", "cuda/gather.cu"},
		{hipcc, "--offload-arch=gfx90a", "-Wall", "-Wextra", "-Werror", "-Wno-unused-command-line-argument", "hip/row_sum.hip"},
	} {
		cmd := exec.CommandContext(t.Context(), words[0], append(words[1:], "-std=c++17", "-c", "-o", filepath.Join(t.TempDir(), "example.o"))...)
		cmd.Env = append(cmd.Environ(), "HIP_PLATFORM=amd") // Or hipcc hands over to an nvcc that it finds.
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", cmd, err, output)
		}
	}
}
