//go:build toolchains

package cxx

import (
	"path/filepath"
	"testing"
)

func TestStandaloneBuildsWithHipcc(t *testing.T) {
	path, _ := standaloneFile(t)
	args := []string{"-std=c++17", "--offload-arch=gfx90a", "-include", "hip/hip_runtime.h", "-c", path}
	if _, err := Run(t.Context(), filepath.Dir(path), "hipcc", args...); err != nil {
		t.Error(err)
	}
}
