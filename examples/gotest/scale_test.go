// Package gotest shows how a module fuzzes its kernels with go test:
//
//	go test -fuzz FuzzKernel -fuzztime 30s
package gotest

import (
	"testing"

	"github.com/offstride/offstride/fuzz"
)

// FuzzKernel tests scale.cu, on a GPU if there is one.
func FuzzKernel(f *testing.F) {
	fuzz.Test(f, fuzz.Options{Target: "scale.toml"})
}

// FuzzGo tests a Go function against the same manifest.
func FuzzGo(f *testing.F) {
	fuzz.TestFunc(f, fuzz.Options{Target: "scale.toml"}, scaleRows)
}

func scaleRows(l *fuzz.Launch) error {
	x, w, y := l.Operands["x"], l.Operands["w"], l.Operands["y"]
	rows, cols := l.Ints["rows"], l.Ints["cols"]
	for row := range rows {
		for col := range cols {
			value := *fuzz.At[float32](x, row*x.Strides[0]+col*x.Strides[1])
			*fuzz.At[float32](y, row*cols+col) = value * *fuzz.At[float32](w, col)
		}
	}
	return nil
}
