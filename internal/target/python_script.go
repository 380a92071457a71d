package target

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/template"
	"time"

	"github.com/offstride/offstride/graph"
	"github.com/offstride/offstride/internal/device"
)

// This file writes the Python scripts that show a failure without Offstride.

//go:embed python_torch.py.tmpl python_xla.py.tmpl
var scriptTemplates embed.FS

const trialPatience = 5 * time.Minute

func render(name string, data any) []byte {
	var b bytes.Buffer
	if err := template.Must(template.ParseFS(scriptTemplates, name)).Execute(&b, data); err != nil {
		panic(err) // The template and its data are ours.
	}
	return b.Bytes()
}

// headline returns the lines of a finding's text that say what fails, and when.
func headline(comment string) (lines []string) {
	for i, line := range strings.FieldsFunc(comment, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), "trigger "); ok || i == 0 {
			lines = append(lines, strings.TrimSpace(rest))
		}
	}
	return lines
}

func pythonNumber(v float64, d graph.DType) string {
	switch {
	case math.IsNaN(v):
		return "nan"
	case math.IsInf(v, 0):
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(v), "+"))
	case v == 0 && math.Signbit(v):
		return "-0.0"
	case !d.IsFloat():
		return strconv.FormatFloat(v, 'f', 0, 64)
	case d == graph.F64:
		return strconv.FormatFloat(v, 'g', -1, 64)
	}
	return strconv.FormatFloat(v, 'g', -1, 32)
}

// pythonList writes values as a list, with long repetitions as products.
func pythonList(values []float64, d graph.DType) string {
	const longRun, longestPeriod = 12, 16
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = pythonNumber(v, d)
	}
	var parts, loose []string
	flush := func() {
		if len(loose) > 0 {
			parts, loose = append(parts, "["+strings.Join(loose, ", ")+"]"), nil
		}
	}
	for len(words) > 0 {
		period, times := 1, 1
		for p := 1; p <= longestPeriod && period*times < len(words); p++ {
			end := p
			for end < len(words) && words[end] == words[end-p] {
				end++
			}
			if end/p > 2 && end/p*p > period*times {
				period, times = p, end/p
			}
		}
		if period*times < longRun {
			loose, words = append(loose, words[0]), words[1:]
			continue
		}
		flush()
		parts, words = append(parts, fmt.Sprintf("[%s] * %d", strings.Join(words[:period], ", "), times)), words[period*times:]
	}
	if flush(); parts == nil {
		return "[]"
	}
	return strings.Join(parts, " + ")
}

func pythonTuple(list []int) string {
	if len(list) == 1 {
		return fmt.Sprintf("(%d,)", list[0])
	}
	return graph.FormatInts(list)
}

// pythonDType returns the name that both torch and NumPy have for a dtype.
func pythonDType(d graph.DType) string {
	return [...]string{
		graph.F64: "float64", graph.F32: "float32", graph.F16: "float16", graph.BF16: "bfloat16",
		graph.I64: "int64", graph.I32: "int32", graph.I8: "int8", graph.U32: "uint32", graph.U8: "uint8", graph.Bool: "bool",
	}[d]
}

// script is what the templates of both frameworks take.
type script struct {
	Comment, Imports []string
	Hangs            bool
	Checks           []scriptCheck
}

// scriptCheck is an expression, and the right values for it. Bound is empty if they are exact.
type scriptCheck struct{ Got, Want, Bound string }

func newScript(from *pythonProgram, f *Failure, comment string) script {
	return script{Comment: append(headline(comment), from.pool.Names[0][:strings.Index(from.pool.Names[0]+",", ",")]),
		Imports: from.settings.Imports, Hangs: f.Kind == device.Hang}
}

func (s *script) check(got string, c *check) {
	want, bounds := make([]float64, c.Numel()), make([]float64, c.Numel())
	for i := range want {
		want[i], bounds[i] = c.want.At(i)
	}
	one := scriptCheck{Got: got, Want: pythonList(want, graph.F64)}
	if slices.ContainsFunc(bounds, func(e float64) bool { return e != 0 }) {
		one.Bound = pythonList(bounds, graph.F64)
	}
	s.Checks = append(s.Checks, one)
}

// torchScript is the repro of a manifest's function, or of a case of the target torch.
type torchScript struct {
	script
	Device, File, Folder string // Python literals.
	Moves, OnGPU         bool
	Interprets, Guarded  bool
	Threads, Dirt        int
	Storages             []*scriptStorage
	Lines                []string
	Outputs              []scriptOutput // Of a function, which may write or return them.

	from    *pythonProgram
	plan    *plan
	failure *Failure
}

type scriptOutput struct{ Name, Tensor string }

// scriptStorage is a storage, and the view of it that is an operand.
type scriptStorage struct {
	Name, DType, View string
	Values            string   // Empty if only Pieces have contents.
	Pieces            []string // Each is "first:end] = torch.tensor(values".
	Length, Slack     int
	AtStart           string
	Watched           string // The slice of its bytes that must not change.
	buffer            int
}

func newTorchScript(from *pythonProgram, p *plan, f *Failure, comment string) *torchScript {
	s := &torchScript{
		script: newScript(from, f, comment), from: from, plan: p, failure: f, Device: `"cpu"`, OnGPU: from.kind != "host",
		Interprets: from.pool.Interprets, Threads: from.pool.Threads, Dirt: int(p.job.Dirt),
	}
	if s.Moves = s.OnGPU || from.moves(); s.OnGPU {
		s.Device = `"cuda"`
	} else if s.Moves {
		s.Device = strconv.Quote(from.settings.TorchDevice)
	}
	return s
}

// operand declares an operand, and returns its name: that of an earlier one if it is the same view.
func (s *torchScript) operand(name string, o device.Operand) string {
	if at := slices.IndexFunc(s.Storages, func(old *scriptStorage) bool { return old.buffer == o.Buffer }); at >= 0 {
		return s.Storages[at].Name
	}
	storage, buffer := s.plan.storages[o.Buffer], s.plan.job.Buffers[o.Buffer]
	out := &scriptStorage{Name: name, DType: pythonDType(storage.dtype), Length: buffer.Size / o.ElemSize, buffer: o.Buffer}
	if out.View = pythonTuple(o.Shape) + ", " + pythonTuple(o.Strides); o.Offset != 0 {
		out.View += fmt.Sprint(", ", o.Offset/o.ElemSize)
	}
	out.Values = "[]"
	for k, extent := range storage.extents {
		values := make([]float64, len(extent.Data)/o.ElemSize)
		for i := range values {
			values[i] = storage.get(storage.starts[k] + i)
		}
		if out.Values = pythonList(values, storage.dtype); storage.isSparse(out.Length) {
			first := extent.Offset / o.ElemSize
			out.Pieces, out.Values = append(out.Pieces, fmt.Sprintf("%d:%d] = torch.tensor(%s", first, first+len(values), out.Values)), ""
		}
	}
	if at := s.failure.At; at != nil && at.Buffer == o.Buffer && s.failure.Kind == device.StrayWrite {
		first := at.Offset / o.ElemSize * o.ElemSize
		out.Watched = fmt.Sprintf("%d:%d", first, first+o.ElemSize)
	} else if at != nil && at.Buffer == o.Buffer && s.failure.Kind == device.OutOfBounds && s.failure.IsWrite {
		buffer.GuardStart, buffer.Slack = at.Offset < 0, 0 // A canary caught it, and the script has only pages.
	}
	out.Slack, out.AtStart = buffer.Slack, map[bool]string{false: "False", true: "True"}[buffer.GuardStart]
	s.Storages = append(s.Storages, out)
	return name
}

// write writes the simplest form of the script that is seen to fail.
func (s *torchScript) write(ctx context.Context, w io.Writer) error {
	forms := []bool{false, true}
	switch {
	case s.Moves || s.Hangs:
		forms = forms[:1]
	case s.failure.Kind == device.OutOfBounds: // Whether it fails without guards is chance.
		forms = forms[1:]
	}
	for _, s.Guarded = range forms {
		if text := render("python_torch.py.tmpl", s); s.Hangs || s.from.fails(ctx, text) {
			_, err := w.Write(text)
			return err
		}
	}
	advice := "Run it under valgrind."
	if s.OnGPU {
		advice = "Run it under compute-sanitizer, with PYTORCH_NO_CUDA_MEMORY_CACHING=1."
	}
	s.Comment = append(s.Comment, "This script passed when it was tried: the failure depends on what lies in memory. "+advice)
	_, err := w.Write(render("python_torch.py.tmpl", s))
	return err
}

// fails runs a script, and reports whether it ended in failure.
func (p *pythonProgram) fails(ctx context.Context, text []byte) bool {
	ctx, cancel := context.WithTimeout(ctx, trialPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.pool.Python(), "-")
	cmd.Stdin, cmd.SysProcAttr = bytes.NewReader(text), &syscall.SysProcAttr{Setpgid: true}
	_, failed := errors.AsType[*exec.ExitError](cmd.Run())
	return failed
}
