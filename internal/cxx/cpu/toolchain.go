// Package cpu compiles CUDA and HIP source for the CPU: as the host device's worker, in which every
// access is checked, and unchecked as a program or a library, which tests use where there is no GPU.
//
// The folder include is CUDA as kernels see it, and runtime is what they are linked with.
//
// It imports only packages cxx, device and worker of Offstride.
package cpu

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/offstride/offstride/internal/cxx"
	"github.com/offstride/offstride/internal/device"
	"github.com/offstride/offstride/internal/worker"
)

// The Go files are here only so that a change in how code is rewritten or compiled changes the cache's keys.
//
//go:embed include runtime aliases.txt rewrite.go translate.go worker.go unchecked.go
var embedded embed.FS

// Toolchain is the host's C++ compiler, with our headers and runtime sources laid out for it.
type Toolchain struct {
	Compiler device.File
	root     string // Its name changes with the compiler and with our files.
}

// Open finds the compiler. An error is ctx's or a *device.UnusableError.
func Open(ctx context.Context) (*Toolchain, error) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return nil, unusable("the host device needs Linux on x86-64, and this is %s on %s: use a GPU, or an x86-64 machine",
			runtime.GOOS, runtime.GOARCH)
	}
	path, err := cxx.HostCompiler()
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, unusable("cannot read the C++ compiler: %v", err)
	}
	files, err := sourceFiles()
	if err != nil {
		return nil, err
	}
	key := []string{"cpu", path, fmt.Sprint(info.Size(), info.ModTime().UnixNano()), digest(fmt.Append(nil, files))}
	t := &Toolchain{}
	t.root, err = cxx.Cached(ctx, key, func(dir string) (cxx.Inputs, error) {
		files["compiler.json"], err = identify(ctx, path, dir)
		if err != nil {
			return cxx.Inputs{}, err
		}
		return cxx.Inputs{}, writeFiles(dir, files)
	})
	if err != nil {
		return nil, err
	}
	return t, readJSON(filepath.Join(t.root, "compiler.json"), &t.Compiler)
}

func unusable(format string, args ...any) error {
	return &device.UnusableError{Message: fmt.Sprintf(format, args...)}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func sourceFiles() (map[string]string, error) {
	files := map[string]string{"runtime/wire.h": worker.WireHeader, "runtime/launch.h": device.LaunchHeader}
	err := fs.WalkDir(embedded, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := embedded.ReadFile(path)
		files[path] = string(data)
		return err
	})
	for line := range strings.Lines(files["aliases.txt"]) {
		switch fields := strings.Fields(line); {
		case len(fields) == 1:
			files["include/"+fields[0]] = ""
		case len(fields) == 2:
			files["include/"+fields[0]] = "#include <" + fields[1] + ">\n"
		}
	}
	return files, err
}

// identify checks that the compiler is one whose instrumentation the runtime knows, and describes it.
func identify(ctx context.Context, path, dir string) (string, error) {
	macros, err := cxx.Run(ctx, dir, path, "-E", "-dM", "-x", "c++", os.DevNull)
	if refused := (*cxx.ToolError)(nil); err != nil && !errors.As(err, &refused) {
		return "", err
	}
	var major int
	_, rest, _ := strings.Cut(macros, "#define __GNUC__ ")
	if _, err := fmt.Sscan(rest, &major); err != nil || major < 11 || strings.Contains(macros, "__clang__") {
		return "", unusable("the host device needs g++ 11 or later, which %s is not: %s", path, cxx.InstallHint)
	}
	_, rest, _ = strings.Cut(macros, `#define __VERSION__ "`)
	version, _, _ := strings.Cut(rest, `"`)
	binary, err := os.ReadFile(path)
	if err != nil {
		return "", unusable("cannot read the C++ compiler: %v", err)
	}
	text, err := json.Marshal(device.File{Path: path, Version: "g++ " + version, SHA256: digest(binary)})
	return string(text), err
}

func writeFiles(dir string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil {
			err = os.WriteFile(path, []byte(text), 0o600)
		}
		if err != nil {
			return unusable("cannot write to the compile cache: %v; free some space, or set OFFSTRIDE_CACHE to another folder", err)
		}
	}
	return nil
}

func readJSON(path string, value any) error {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil {
		return unusable("the compile cache is damaged: %v; delete %s", err, filepath.Dir(path))
	}
	return nil
}

func (t *Toolchain) includeDir() string { return filepath.Join(t.root, "include") }

// compile runs the compiler in dir.
func (t *Toolchain) compile(ctx context.Context, dir string, args ...[]string) error {
	_, err := cxx.Run(ctx, dir, t.Compiler.Path, slices.Concat(args...)...)
	return err
}

// runtimeObject compiles the scheduler and the named parts of the runtime as one object, so that the
// hooks can inline across them.
func (t *Toolchain) runtimeObject(ctx context.Context, parts []string, flags ...string) (string, error) {
	var text strings.Builder
	for _, part := range slices.Concat([]string{"schedule", "launch", "numbers"}, parts) {
		fmt.Fprintf(&text, "#include <%s.cc>\n", part)
	}
	dir, err := cxx.Cached(ctx, append([]string{"runtime", t.root, text.String()}, flags...), func(dir string) (cxx.Inputs, error) {
		if err := writeFiles(dir, map[string]string{"runtime.cc": text.String()}); err != nil {
			return cxx.Inputs{}, err
		}
		return cxx.Inputs{}, t.compile(ctx, dir, flags, []string{
			"-std=c++17", "-O2", "-U_FORTIFY_SOURCE", "-fcf-protection=none", "-fno-stack-protector", "-fno-strict-aliasing",
			"-I", t.includeDir(), "-I", filepath.Join(t.root, "runtime"), "-c", "runtime.cc",
		})
	})
	return filepath.Join(dir, "runtime.o"), t.ownFault(err)
}

// ownFault turns a tool's refusal of something that is not the user's into an *UnusableError.
func (t *Toolchain) ownFault(err error) error {
	if refused := (*cxx.ToolError)(nil); errors.As(err, &refused) {
		return unusable("%s cannot build the host device's runtime; %s\n%s", t.Compiler.Path, cxx.InstallHint, refused.Output)
	}
	return err
}
