package host_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstride/offstride/host"
	"github.com/offstride/offstride/internal/device"
)

// unitOf returns a unit whose variant i runs launches[i]. A launch sees `float* out`, `float* in`,
// `int n` and `bool bug`.
func unitOf(t testing.TB, source string, launches ...string) device.Unit {
	t.Helper()
	path, err := filepath.Abs(source)
	if err != nil {
		t.Fatal(err)
	}
	frame, err := os.ReadFile("testdata/launch.inc")
	if err != nil {
		t.Fatal(err)
	}
	var cases strings.Builder
	for i, launch := range launches {
		fmt.Fprintf(&cases, "#line %d \"test.toml\"\ncase %d: { %s; } break;\n", i+1, i, launch)
	}
	return device.Unit{Name: "test.toml", Sources: []string{path}, Launch: strings.Replace(string(frame), "CASES\n", cases.String(), 1)}
}

func build(t testing.TB, units ...device.Unit) (device.Program, error) {
	t.Helper()
	dev, err := host.New()
	if err != nil {
		t.Fatal(err)
	}
	return dev.Build(t.Context(), units)
}

func start(t testing.TB, units ...device.Unit) (device.Program, device.Runner) {
	t.Helper()
	program, err := build(t, units...)
	if err != nil {
		t.Fatal(err)
	}
	runner, err := program.Start(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { runner.Close() })
	return program, runner
}

// jobOf returns a job with n floats in each operand: in[i] is i + 1, and out is zero.
func jobOf(variant, n int, bug bool) *device.Job {
	in := make([]byte, 4*n)
	for i := range n {
		binary.LittleEndian.PutUint32(in[4*i:], math.Float32bits(float32(i+1)))
	}
	ints := []int64{int64(n), 0}
	if bug {
		ints[1] = 1
	}
	return &device.Job{
		Dirt: 0xff, Warp: 32, Work: n,
		Buffers: []device.Buffer{
			{Name: "out", Size: 4 * n, Slack: -4 * n & 255, Extents: []device.Extent{{Data: make([]byte, 4*n)}}},
			{Name: "in", Size: 4 * n, GuardStart: true, Extents: []device.Extent{{Data: in}}},
		},
		Steps: []device.Step{{Variant: variant, Ints: ints, Operands: []device.Operand{
			{Name: "out", Buffer: 0, ElemSize: 4, Shape: []int{n}, Strides: []int{1}, Writable: true},
			{Name: "in", Buffer: 1, ElemSize: 4, Shape: []int{n}, Strides: []int{1}},
		}}},
	}
}

func run(t testing.TB, runner device.Runner, job *device.Job) device.Result {
	t.Helper()
	results, err := runner.Run(t.Context(), []*device.Job{job})
	if err != nil {
		t.Fatal(err)
	}
	return results[0]
}

func output(job *device.Job, i int) float32 {
	return math.Float32frombits(binary.LittleEndian.Uint32(job.Buffers[0].Extents[0].Data[4*i:]))
}

// marked returns the line of the source that ends in the comment "// " + mark.
func marked(t testing.TB, source, mark string) device.Line {
	t.Helper()
	text, err := os.ReadFile(source)
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range strings.Split(string(text), "\n") {
		if strings.HasSuffix(line, "// "+mark) {
			return device.Line{File: source, Line: i + 1}
		}
	}
	return device.Line{}
}
