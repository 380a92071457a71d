package cpu

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/offstride/offstride/internal/cxx"
	"github.com/offstride/offstride/internal/device"
)

// Executable compiles a whole .cu file that has a main as a CPU program with no checks, and returns
// its path in the compile cache. Flags are -D, -U, -I, -include and -std flags; others are ignored.
//
// Any pointer is device memory. A launch over a limit sets the runtime's last error. Lanes do not run
// in lockstep, so code that relies on volatile for that gives wrong results.
func Executable(ctx context.Context, file string, flags ...string) (string, error) {
	return unchecked(ctx, file, flags, "-pie")
}

// Library is like Executable, but makes a shared library, which exports what the file marks with
// default visibility. Only one thread at a time may launch kernels through it.
func Library(ctx context.Context, file string, flags ...string) (string, error) {
	return unchecked(ctx, file, flags, "-shared")
}

func unchecked(ctx context.Context, file string, flags []string, kind string) (string, error) {
	t, err := Open(ctx)
	if err != nil {
		return "", err
	}
	if file, err = filepath.Abs(file); err != nil {
		return "", err
	}
	options := cxx.OptionsOf(device.Unit{Name: file, Flags: flags})
	visibility := []string{"-fPIC", "-fvisibility=hidden"}
	dir, err := cxx.Cached(ctx, []string{kind, t.root, file, fmt.Sprintf("%q", options)}, func(dir string) (cxx.Inputs, error) {
		tr := &translation{Toolchain: t, dir: dir, name: file, options: options}
		var object string
		var group errgroup.Group
		group.Go(func() (err error) {
			object, err = t.runtimeObject(ctx, []string{"unchecked"}, visibility...)
			return err
		})
		group.Go(func() error { return tr.compileWhole(ctx, visibility) })
		if err := group.Wait(); err != nil {
			return cxx.Inputs{}, err
		}
		return tr.inputs(), tr.explain(t.compile(ctx, dir, []string{kind, "unit.o", object, "-Wl,-z,defs", "-ldl", "-o", "output"}))
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "output"), nil
}

func (t *translation) compileWhole(ctx context.Context, flags []string) error {
	if err := t.preprocess(ctx, `#include "`+t.name+"\"\n", false); err != nil {
		return err
	}
	decls, _ := cxx.Declarations(t.source.Tokens)
	for _, d := range decls {
		d.Kept = true
	}
	if err := t.write(decls, sharedUnchecked); err != nil {
		return err
	}
	return t.explain(t.compile(ctx, t.dir, slices.Concat(t.codeFlags(), flags), []string{"-c", "unit.ii"}))
}
