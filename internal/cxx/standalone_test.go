package cxx

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstride/offstride/internal/device"
)

// standaloneFile writes the standalone text of testdata/whole.cu and its launch to a file.
func standaloneFile(t *testing.T) (path, text string) {
	t.Helper()
	dir, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	unit := device.Unit{
		Name: "k.toml", Sources: []string{filepath.Join(dir, "whole.cu")}, IncludeDirs: []string{filepath.Join(dir, "lib")},
		Postlude: "#line 7 \"k.toml\"\nint from_postlude = __LINE__;", Launch: "int run() { return app::launch(nullptr); }\n",
	}
	if text, err = Standalone(t.Context(), unit); err != nil {
		t.Fatal(err)
	}
	path = filepath.Join(t.TempDir(), "alone.cu")
	if err := os.WriteFile(path, []byte(text+unit.Launch), 0o600); err != nil {
		t.Fatal(err)
	}
	return path, text
}

func TestStandalone(t *testing.T) {
	path, text := standaloneFile(t)
	for _, gone := range []string{"dropped_", "main(", "unroll", "util.cuh>"} {
		if strings.Contains(text, gone) {
			t.Errorf("%q is still in:\n%s", gone, text)
		}
	}
	// Without its launch brackets the text is C++, in both branches.
	plain := strings.NewReplacer("<<<DEFINED_IN_DROPPED, 1>>>", "").Replace(text) + "static_assert(DEFINED_IN_DROPPED);"
	if err := os.WriteFile(path, []byte(plain+"int run() { return app::launch(nullptr) + from_postlude; }"), 0o600); err != nil {
		t.Fatal(err)
	}
	compiler, err := HostCompiler()
	if err != nil {
		t.Fatal(err)
	}
	for _, define := range []string{"-DUSUAL", "-DOTHER", "-DNEVER"} {
		if _, err := Run(t.Context(), "", compiler, "-fsyntax-only", "-std=c++17", "-xc++", "-D__global__=", "-D__device__=", define, path); err != nil {
			t.Errorf("with %s: %v\n%s", define, err, text)
		}
	}
}
