package cpu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/offstride/offstride/internal/cxx"
	"github.com/offstride/offstride/internal/device"
)

// Worker is an executable that serves jobs over the protocol of package worker. It is not
// position-independent, so the addresses in its reports are those of its debug information.
type Worker struct {
	Path string
	// Files are the user's sources and manifests, as its debug information names them.
	Files []string
}

// BuildWorker compiles the units with every check, or finds them in the cache. An error is ctx's, a
// *device.SourceError or a *device.UnusableError.
func (t *Toolchain) BuildWorker(ctx context.Context, units []device.Unit) (*Worker, error) {
	objects := make([]string, 1+len(units))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(max(2, runtime.GOMAXPROCS(0)))
	group.Go(func() (err error) {
		parts := []string{"memory", "variables", "races", "access", "progress", "report", "signals", "worker"}
		objects[0], err = t.runtimeObject(groupCtx, parts, "-fno-pie")
		return err
	})
	for i, unit := range units {
		group.Go(func() (err error) {
			objects[1+i], err = t.unitObject(groupCtx, unit)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	dir, err := cxx.Cached(ctx, append([]string{"worker"}, objects...), func(dir string) (cxx.Inputs, error) {
		return cxx.Inputs{}, t.compile(ctx, dir, objects, []string{"-no-pie", "-Wl,-z,now", "-o", "worker"})
	})
	if refused := (*cxx.ToolError)(nil); errors.As(err, &refused) && strings.Contains(refused.Output, "undefined reference") {
		return nil, &device.SourceError{Message: fmt.Sprintf("%s: the launch reaches code that no source defines:\n%s"+
			"Add the file that defines it to source. The host device links no libs: for a GPU library use --device cuda or --device hip",
			units[0].Name, t.firstErrors(refused.Output))}
	}
	if err != nil {
		return nil, t.ownFault(err)
	}
	w := &Worker{Path: filepath.Join(dir, "worker")}
	for _, object := range objects[1:] {
		var files []string
		if err := readJSON(filepath.Join(filepath.Dir(object), "files.json"), &files); err != nil {
			return nil, err
		}
		w.Files = append(w.Files, files...)
	}
	return w, nil
}

func (t *Toolchain) unitObject(ctx context.Context, unit device.Unit) (string, error) {
	if len(unit.Modules) > 0 {
		return "", &device.SourceError{Message: fmt.Sprintf(
			"%s: prebuilt code (%s) needs a GPU: use --device cuda or --device hip, or give the kernel's source", unit.Name, unit.Modules[0])}
	}
	var text strings.Builder
	text.WriteString(unit.Prelude + "\n")
	for _, source := range unit.Sources {
		if _, err := os.Stat(source); err != nil {
			return "", &device.SourceError{Message: fmt.Sprintf("%s: cannot read a source: %v; correct the key source", unit.Name, err)}
		}
		fmt.Fprintf(&text, "#line 1 %q\n#include \"%s\"\n", cxx.LaunchFile, source)
	}
	fmt.Fprintf(&text, "%s\n#line 1 %q\n%s\n%s\n#include <offstride/unit.h>\n", unit.Postlude, cxx.LaunchFile, device.LaunchHeader, unit.Launch)
	options := cxx.OptionsOf(unit)
	key := []string{"unit", t.root, unit.Name, text.String(), fmt.Sprintf("%q", options)}
	dir, err := cxx.Cached(ctx, key, func(dir string) (cxx.Inputs, error) {
		tr := &translation{Toolchain: t, dir: dir, name: unit.Name, options: options}
		if err := tr.preprocess(ctx, text.String(), true); err != nil {
			return cxx.Inputs{}, err
		}
		if err := tr.keepReached(); err != nil {
			return cxx.Inputs{}, err
		}
		if err := tr.instrument(ctx); err != nil {
			return cxx.Inputs{}, err
		}
		return tr.inputs(), tr.isolate(ctx)
	})
	return filepath.Join(dir, "unit.o"), err
}

// keepReached writes what the launch and the manifest's own code reach, and lists the files that it is in.
func (t *translation) keepReached() error {
	decls, _ := cxx.Declarations(t.source.Tokens)
	for _, d := range decls {
		d.Root = slices.Contains(d.Names, "offstride_launch") || !slices.Contains(t.source.Files, d.Tokens[0].File) && d.Tokens[0].File != cxx.LaunchFile
	}
	cxx.Reach(decls, t.source.Tokens)
	files := []string{}
	for _, d := range decls {
		// With the whole source in one unit, an explicit instantiation only makes the build slower.
		d.Kept = d.Kept && !d.Instantiates()
		for i := 0; d.Kept && i < len(d.Tokens); i++ {
			if file := d.Tokens[i].File; file != cxx.LaunchFile && !d.Tokens[i].System && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	list, _ := json.Marshal(files)
	return errors.Join(t.write(decls, sharedChecked), writeFiles(t.dir, map[string]string{"files.json": string(list)}))
}

func (t *translation) instrument(ctx context.Context) error {
	return t.explain(t.compile(ctx, t.dir, t.codeFlags(), []string{
		"-g1", "-gdwarf-4", "-gno-column-info", "-fdebug-prefix-map=" + t.dir + "=.", "-fno-pie",
		// These would split or inline accesses before they are instrumented.
		"-fno-tree-sra", "-fno-ipa-sra", "-fno-builtin-memcpy", "-fno-builtin-memmove", "-fno-builtin-memset", "-fno-builtin-printf",
		"-mmemcpy-strategy=vector_loop:4096:noalign,libcall:-1:noalign",
		"-fsanitize=thread,alignment,object-size", "--param=tsan-instrument-func-entry-exit=0", "--param=tsan-distinguish-volatile=1",
		"-fsanitize-coverage=trace-pc,trace-cmp", "-c", "unit.ii", "-o", "raw.o",
	}))
}

// isolate makes all of a unit's symbols local, so that neither another unit nor the runtime uses its
// copy of an inline function, and routes some of its calls of the C library through the runtime.
func (t *translation) isolate(ctx context.Context) error {
	if err := t.compile(ctx, t.dir, []string{"-r", "-nostdlib", "-Wl,--force-group-allocation", "raw.o", "-o", "unit.o"}); err != nil {
		return t.ownFault(err)
	}
	objcopy, err := cxx.Run(ctx, t.dir, t.Compiler.Path, "-print-prog-name=objcopy")
	if err != nil {
		return t.ownFault(err)
	}
	if objcopy, err = exec.LookPath(strings.TrimSpace(objcopy)); err != nil {
		return unusable("objcopy was not found: install binutils (Debian, Ubuntu: sudo apt-get install binutils)")
	}
	args := []string{"--keep-global-symbol=offstride_no_symbol", "unit.o"}
	for _, name := range []string{"memcpy", "memmove", "memset", "printf", "malloc", "_Znwm", "_Znam", "__assert_fail"} {
		args = append(args, "--redefine-sym="+name+"=offstride_"+name)
	}
	_, err = cxx.Run(ctx, t.dir, objcopy, args...)
	return errors.Join(t.ownFault(err), os.Remove(filepath.Join(t.dir, "raw.o")), os.Remove(filepath.Join(t.dir, "unit.ii")))
}
