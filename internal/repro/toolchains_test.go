//go:build toolchains

package repro

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/offstride/offstride/internal/devices"
)

// A repro builds by the commands in its own header. With no GPU in sight it must not pass.
func TestTheVendorsCompileARepro(t *testing.T) {
	p := twoUnits(t)
	p.Units[1].Modules = []string{testdata(t, "not_reached.cuh")}
	source, text := write(t, p)
	for _, vendor := range devices.Vendors() {
		t.Run(vendor.Kind, func(t *testing.T) {
			t.Parallel()
			compiler, err := vendor.CompilerPath()
			if err != nil {
				t.Fatal(err)
			}
			command := regexp.MustCompile(`(?m)^// +` + vendor.Compiler + ` (.*) && \./repro$`).FindStringSubmatch(text)
			args := strings.Fields(strings.NewReplacer("THIS_FILE.cu", source, "-arch=native", "-arch=sm_80").Replace(command[1]))
			if vendor.Kind == "hip" {
				args = append(args, "--offload-arch=gfx90a")
			}
			cmd := exec.Command(compiler, args...)
			cmd.Dir = t.TempDir()
			if output, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(output), "warning") {
				t.Fatalf("%v: %v\n%s", cmd, err, output)
			}
			program := filepath.Join(cmd.Dir, "repro")
			if _, err := os.Stat(program); err != nil {
				t.Fatal(err)
			}
			wantRun(t, program, 3, "no GPU runs this build", "CUDA_VISIBLE_DEVICES=-1", "HIP_VISIBLE_DEVICES=-1")
		})
	}
}
