package host_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/offstride/offstride/internal/device"
)

// The variants of jobsUnit.
const (
	scale = iota
	scaleStrided
	accumulate
	far
	hugeGrid
	hugeGridCounting
	hugeGridThenMore
	special
	ptx
	tensorCores
	meet
	keepScratch
	leak
	skips
	helpers
	hostLoop
	treeSum
	windowSum
)

func jobsUnit(t testing.TB) device.Unit {
	return unitOf(t, "testdata/jobs.cu",
		"scale<<<ceil_div(n, 128), 128>>>(out, in, n, 1)",
		"scale<<<1, 32>>>(out, in, n / 2, bug ? 1 : 2)",
		"accumulate<<<1, n>>>(out)",
		"(bug ? far<int> : far<int64_t>)<<<1, 2>>>(out, in, 1ll << 31)",
		"ends<<<1 << 24, 256>>>(out)",
		"count<<<1 << 24, 256>>>(out)",
		"ends<<<1 << 24, 256>>>(out); ends<<<1, 1>>>(out)",
		"special<<<1, 1>>>(out, n)",
		"ptx<<<1, 1>>>(out, bug)",
		"tensor_cores<<<1, 32>>>(bug)",
		"meet<<<1 + bug, 1>>>((unsigned*)out)",
		"keep_scratch(out, in, n)",
		"leak(out, in, n)",
		"skip()",
		"float h[2] = {4, 5}; float* w = workspace<float>(2); scale<<<1, 2>>>(w, upload(h, 2), 2 - bug, 1); scale<<<1, 2>>>(out, w, 2, 1)",
		"float sum = 0; for (int i = 0; i < n + bug; ++i) sum += in[i]; cudaMemcpy(out, &sum, 4, cudaMemcpyHostToDevice)",
		"tree_sum<<<n / 256, 256>>>(out, in)",
		"window_sum<<<8, 121>>>(out, View{in, {1, 3, 11, 11}, {363, 121, 11, 1}}, View{in, {8, 3, 3, 3}, {27, 9, 3, 1}})",
	)
}

// Each of these takes a fresh worker of one program.
func TestJobs(t *testing.T) {
	t.Parallel()
	unit := jobsUnit(t)
	program, _ := start(t, unit)
	for name, test := range map[string]func(fixture){
		"outputs": testOutputs, "gaps": testGaps, "steps": testSteps, "fresh": testFresh, "sparse": testSparse,
		"sampling": testSampling, "coverage": testCoverage, "unsupported": testUnsupported, "allocations": testAllocations,
		"host memory": testHostMemory,
	} {
		t.Run(name, func(t *testing.T) {
			runner, err := program.Start(t.Context(), 0)
			if err != nil {
				t.Fatal(err)
			}
			defer runner.Close()
			test(fixture{t, program, runner, unit.Sources[0]})
		})
	}
}

type fixture struct {
	*testing.T
	program device.Program
	runner  device.Runner
	source  string
}

func (f fixture) expect(job *device.Job, status device.Status) device.Result {
	f.Helper()
	result := run(f, f.runner, job)
	if result.Status != status {
		f.Fatalf("status %d with fault %+v, want status %d", result.Status, result.Fault, status)
	}
	return result
}

func (f fixture) expectFault(job *device.Job, kind, detail string) *device.Fault {
	f.Helper()
	fault := f.expect(job, device.Faulted).Fault
	if fault.Kind != kind || !strings.Contains(fault.Detail, detail) {
		f.Fatalf("got %+v, want %s with %q", fault, kind, detail)
	}
	return fault
}

func (f fixture) expectOutput(job *device.Job, i int, want float32) {
	f.Helper()
	f.expect(job, device.Ran)
	if got := output(job, i); got != want {
		f.Fatalf("out[%d] is %v, want %v", i, got, want)
	}
}

func testOutputs(f fixture) {
	// The second size outgrows a buffer's first window.
	for _, n := range []int{300, 1 << 19, 1} {
		f.expectOutput(jobOf(scale, n, false), n-1, float32(2*n))
	}
	f.expectOutput(jobOf(treeSum, 512, false), 1, 256*256+256*257/2)
	job := jobOf(scale, 300, false)
	job.Watch = &device.Target{Buffer: 0, Offset: 4*130 + 1}
	first := f.expect(job, device.Ran)
	if w := first.Writer; w == nil || w.Thread != "block (1, 0, 0) thread (2, 0, 0)" || w.Source != marked(f, f.source, "scale") {
		f.Errorf("the writer is %+v", w)
	}
	if again := f.expect(job, device.Ran); again.Cost != first.Cost || first.Cost < 384 || first.Kernels != 1 {
		f.Errorf("costs %d and %d, for %d kernels", first.Cost, again.Cost, first.Kernels)
	}
	f.expect(jobOf(skips, 1, false), device.Skipped)
}

func testGaps(f fixture) {
	// Each view holds the even elements from 0 to 10, and perhaps more.
	for _, view := range []device.Operand{
		{Shape: []int{6}, Strides: []int{2}},
		{Shape: []int{3, 1, 2}, Strides: []int{2, 99, 6}},
		{Shape: []int{6, 2}, Strides: []int{2, 3}},
	} {
		for _, bug := range []bool{false, true} {
			job := jobOf(scaleStrided, 16, bug)
			job.Steps[0].Ints[0] = 12
			out := &job.Steps[0].Operands[0]
			out.Shape, out.Strides = view.Shape, view.Strides
			if !bug {
				f.expectOutput(job, 10, 12)
			} else if fault := f.expectFault(job, device.StrayWrite, "outside the elements"); *fault.At != (device.Target{Offset: 4}) {
				f.Errorf("the stray write is at %+v", fault.At)
			}
		}
	}
}

func testSteps(f fixture) {
	job := jobOf(scale, 8, false)
	back := jobOf(scale, 8, false).Steps[0]
	back.Operands[0].Buffer, back.Operands[1].Buffer = 1, 0
	job.Steps = append(job.Steps, back, job.Steps[0])
	f.expectOutput(job, 2, 24)
	job.Steps[2].Ints = []int64{9, 0}
	if fault := f.expectFault(job, device.OutOfBounds, "past the end of in"); fault.Step != 2 {
		f.Errorf("blames step %d", fault.Step)
	}
}

func testFresh(f fixture) {
	job := jobOf(accumulate, 8, false)
	if suspect := f.expect(job, device.Ran).Suspect; suspect != nil {
		f.Errorf("suspects %+v", suspect)
	}
	job.Buffers[0].Fresh = true
	if s := f.expect(job, device.Ran).Suspect; s == nil || s.Kind != device.Uninitialized || s.Source != marked(f, f.source, "accumulate") {
		f.Errorf("suspects %+v", s)
	}
	f.expectOutput(jobOf(helpers, 2, false), 1, 20)
	if s := f.expect(jobOf(helpers, 2, true), device.Ran).Suspect; s == nil || s.Memory != "workspace" {
		f.Errorf("suspects %+v", s)
	}
}

func testSparse(f fixture) {
	for _, bug := range []bool{false, true} {
		job := jobOf(far, 2, bug)
		in := &job.Buffers[1]
		data := in.Extents[0].Data
		in.Size, in.Extents = 4<<31+4, []device.Extent{{Data: data[:4]}, {Offset: 4 << 31, Data: data[4:]}}
		job.Steps[0].Operands[1].Strides = []int{1 << 31}
		if bug {
			f.expectFault(job, device.OutOfBounds, "8589934592 bytes before the start of in")
		} else {
			f.expectOutput(job, 1, 2)
		}
	}
}

func testSampling(f fixture) {
	f.expect(jobOf(hugeGrid, 2, false), device.TooSlow)
	for variant, status := range map[int]device.Status{hugeGrid: device.Ran, hugeGridCounting: device.TooSlow, hugeGridThenMore: device.TooSlow} {
		job := jobOf(variant, 2, false)
		job.Sample = true
		if result := f.expect(job, status); status == device.Ran && (!result.Partial || output(job, 1) != 1) {
			f.Errorf("partial is %v, and the last block wrote %v", result.Partial, output(job, 1))
		}
	}
}

func testCoverage(f fixture) {
	rare, common := marked(f, f.source, "rare"), marked(f, f.source, "common")
	first := f.expect(jobOf(special, 5, false), device.Ran)
	if !slices.Contains(first.Compares, device.Compare{A: 5, B: 777, Constant: true}) {
		f.Errorf("the compares are %v", first.Compares)
	}
	if lines := f.program.Unreached(first.Edges); !slices.Contains(lines, rare) || slices.Contains(lines, common) {
		f.Errorf("want %v and not %v among the unreached: %v", rare, common, lines)
	}
	if again := f.expect(jobOf(special, 6, false), device.Ran); len(again.Edges) > 0 {
		f.Errorf("the same path has new edges %v", again.Edges)
	}
	more := f.expect(jobOf(special, 777, false), device.Ran)
	if slices.Contains(f.program.Unreached(append(first.Edges, more.Edges...)), rare) {
		f.Errorf("%v is still unreached", rare)
	}
}

func testUnsupported(f fixture) {
	for mark, variant := range map[string]int{"ptx": ptx, "tensor_cores": tensorCores, "meet": meet} {
		f.expect(jobOf(variant, 1, false), device.Ran)
		_, err := f.runner.Run(f.Context(), []*device.Job{jobOf(variant, 1, true)})
		var source *device.SourceError
		if want := marked(f, f.source, mark).String() + ": the host device cannot run"; !errors.As(err, &source) || !strings.HasPrefix(source.Message, want) {
			f.Errorf("got %v, want %s", err, want)
		}
	}
}

func testAllocations(f fixture) {
	for range 2 {
		f.expectOutput(jobOf(keepScratch, 4, false), 3, 8)
	}
	// More leaks than there are slots.
	for range 600 {
		f.expectOutput(jobOf(leak, 4, false), 3, 16)
	}
	job := jobOf(helpers, 2, false)
	job.Steps = slices.Repeat(job.Steps, 600)
	f.expectOutput(job, 1, 20)
}

func testHostMemory(f fixture) {
	onHost := func(job *device.Job) *device.Job {
		job.Buffers[1].OnHost = true
		return job
	}
	f.expectOutput(onHost(jobOf(hostLoop, 4, false)), 0, 10)
	f.expectFault(onHost(jobOf(hostLoop, 4, true)), device.OutOfBounds, "past the end of in")
	f.expectFault(onHost(jobOf(scale, 4, false)), device.OutOfBounds, "in host memory")
}

func BenchmarkJobs(b *testing.B) {
	_, runner := start(b, jobsUnit(b))
	for name, job := range map[string]*device.Job{
		"968 windows of 27":    jobOf(windowSum, 968, false),
		"one thread":           jobOf(special, 2, false),
		"4096 threads":         jobOf(scale, 4096, false),
		"4096 with 8 barriers": jobOf(treeSum, 4096, false),
	} {
		b.Run(name, func(b *testing.B) {
			const batch = 64
			jobs := slices.Repeat([]*device.Job{job}, batch)
			for b.Loop() {
				if _, err := runner.Run(b.Context(), jobs); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch), "ns/job")
		})
	}
}
