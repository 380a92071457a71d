package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// version returns the version that Go took from the checkout's tag or commit, and what built this binary.
func version() string {
	number := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		number = cmp.Or(info.Main.Version, number)
	}
	return fmt.Sprintf("%s %s/%s %s", number, runtime.GOOS, runtime.GOARCH, runtime.Version())
}
