package target

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/offstride/offstride/graph"
	"github.com/offstride/offstride/oracle"
)

func parsed(t *testing.T, lines string) *graph.Case {
	t.Helper()
	c, err := graph.Parse([]byte("offstride case 1\n" + lines + "\nend\n"))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestPythonListsFoldRepetitions(t *testing.T) {
	values := slices.Concat([]float64{math.NaN(), math.Inf(-1), 0.5}, make([]float64, 20), slices.Repeat([]float64{1, 2}, 7), []float64{3})
	if got := pythonList(values, graph.F32); got != "[nan, -inf, 0.5] + [0] * 20 + [1, 2] * 7 + [3]" {
		t.Errorf("got %s", got)
	}
}

func TestNoNameFromACaseIsRun(t *testing.T) {
	c := parsed(t, `input exit f32 shape=(2) strides=(1) values=(1)
quit = neg(exit)
exec = add(quit, exit)
output eval f32 from=exec shape=(2) strides=(3)`)
	code, err := emitTorch(c)
	if err != nil {
		t.Fatal(err)
	}
	const want = "def run(x0, out0):|    v0 = torch.neg(x0)|    v1 = torch.add(v0, x0)|    out0.copy_(v1)|    return []"
	if got := strings.Join(code.function(""), "|"); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAReduceIsJudgedOnlyIfItsOrderCannotMatter(t *testing.T) {
	for _, test := range []struct {
		body, initial string
		want          bool
	}{
		{"add(a, b)", "0", true}, {"maximum(a, b)", "0", true}, {"minimum(b, a)", "9", true},
		{"add(a, b)", "1", false}, {"minimum(a, b)", "0", false}, {"maximum(a, a)", "0", false}, {"sub(a, b)", "0", false},
	} {
		c := parsed(t, `input x i32 shape=(2) strides=(1) values=(1, 2)
initial = const() dtype=i32 value=`+test.initial+`
total = reduce(x, initial) dim=0
  body(a, b)
    both = `+test.body+`
  return(both)
output out i32 from=total shape=(1) strides=(1)`)
		ref, err := oracle.Evaluate(c, oracle.Options{})
		if err != nil || hasOneAnswer(c, ref) != test.want {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

func TestFlagsOfAnotherTargetAreRefused(t *testing.T) {
	for want, load := range map[string]struct {
		name string
		opts Options
	}{
		"--xla-flag does not apply to torch":    {"torch", Options{Python: PythonOptions{XLAFlags: []string{"xla_a=1"}}}},
		"--torch-compile does not apply to xla": {"xla", Options{Python: PythonOptions{TorchCompile: "inductor"}}},
		"--import does not apply to kernels":    {"kernels", Options{Python: PythonOptions{Imports: []string{"a"}}}},
		"write one flag":                        {"xla", Options{Python: PythonOptions{XLAFlags: []string{"xla_a=1 --xla_b"}}}},
		`torch has no op "while"`:               {"torch", Options{Ops: []string{"while"}}},
	} {
		if _, err := Load(load.name, load.opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
