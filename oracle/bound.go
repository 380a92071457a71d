package oracle

import (
	"math"

	"github.com/offstride/offstride/graph"
)

// format is what error bounds need to know of a dtype.
type format struct {
	float  bool
	unit   float64 // The relative error of one rounding.
	tiny   float64 // The absolute error of an underflow: GPUs may flush subnormal f32 to zero.
	exact  float64 // Every integer up to this magnitude is held exactly.
	lo, hi float64
}

var formats = func() (table [graph.Bool + 1]format) {
	for _, d := range graph.DTypes() {
		f := &table[d]
		if f.lo, f.hi = d.Range(); d.IsFloat() {
			f.float, f.unit, f.tiny, f.exact = true, math.Ldexp(1, -d.Precision()), 0x1p-126, math.Ldexp(1, d.Precision())
		}
	}
	table[graph.F16].tiny = 0x1p-24
	table[graph.F64].tiny = 0x1p-1022
	table[graph.F64].unit *= 2 // The reference rounds in float64 too.
	return table
}()

// wide returns the format in which hardware does the arithmetic of d: f32 for the half types.
func wide(d graph.DType) *format {
	if d == graph.F16 || d == graph.BF16 {
		d = graph.F32
	}
	return &formats[d]
}

func (ev *evaluator) accumulator(d graph.DType) *format {
	if ev.AccumulateInT {
		return &formats[d]
	}
	return wide(d)
}

// round adds the error of some roundings to x, which was computed from finite operands, and drops
// the case if x does not fit.
func (ev *evaluator) round(f *format, x num, roundings float64) num {
	if !(x.v >= f.lo && x.v <= f.hi) {
		ev.drop("leaves its domain or overflows its dtype")
		return unknown()
	}
	if f.float && roundings > 0 {
		x.e += roundings * (f.unit*(math.Abs(x.v)+x.e) + f.tiny)
	}
	if f.float && !(math.Abs(x.v)+x.e <= f.hi) || math.IsNaN(x.e) {
		return unknown()
	}
	return x
}

// total is a sum in the making.
type total struct {
	v     float64
	mag   float64 // The sum of the terms' magnitudes.
	e     float64 // The sum of the terms' bounds.
	terms int
}

func (t *total) add(x num) {
	t.v += x.v
	t.mag += math.Abs(x.v)
	t.e += x.e
	t.terms++
}

func (t *total) addProduct(a, b num) { t.add(product(a, b)) }

// product multiplies without rounding. An infinity times what may be zero, or of either sign, is unknown.
func product(a, b num) num {
	v := a.v * b.v
	switch {
	case a.e == 0 && b.e == 0:
		return num{v, 0}
	case a.isUnknown() || b.isUnknown():
		return unknown()
	case finite(a.v) && finite(b.v):
		return num{v, math.Abs(a.v)*b.e + math.Abs(b.v)*a.e + a.e*b.e}
	case a.e >= math.Abs(a.v) || b.e >= math.Abs(b.v):
		return unknown()
	}
	return num{v, 0}
}

// summer finishes the sums of one node.
//
// However n numbers are ordered and grouped, adding them with unit roundoff u errs by at most
// (n-1)·u·Σ|x|. If they are integers and Σ|x| is held exactly, so is every partial sum, and there is
// no error at all.
type summer struct {
	ev       *evaluator
	dtype    graph.DType
	out, acc *format
	facts
	products bool // Each term is a product, which may be rounded to the result's dtype first.
}

func (ev *evaluator) summer(d graph.DType, products bool, operands ...*Value) *summer {
	s := &summer{ev, d, &formats[d], ev.accumulator(d), factsOf(operands...), products}
	s.whole = s.whole && !ev.inexact
	return s
}

// accumulated returns the sum as the accumulator holds it. Done says that it needs no rounding.
func (s *summer) accumulated(t *total) (x num, done bool) {
	switch {
	case t.e > math.MaxFloat64:
		return unknown(), true
	case !s.finite && !finite(t.mag):
		return num{t.v, 0}, true
	case s.dtype == graph.Bool:
		return num{min(t.v, 1), min(t.e, 1)}, true
	case !(t.mag <= s.acc.hi) || s.products && t.mag > s.out.hi:
		s.ev.drop("overflows its dtype")
		return unknown(), true
	case !s.out.float:
		return num{t.v, t.e}, true
	}
	x = s.rounding(t)
	return x, x.e == 0 && s.dtype.Round(x.v) == x.v
}

// rounding returns a sum of floats with the error of adding its terms up.
func (s *summer) rounding(t *total) num {
	x := num{t.v, t.e}
	if !s.whole || t.mag > s.acc.exact {
		x.e += float64(max(t.terms-1, 0)) * (s.acc.unit*(t.mag+t.e) + s.acc.tiny)
	}
	if s.products { // One rounding of each product, and one of the sum before a bias is added.
		x.e += 2*s.out.unit*(t.mag+t.e) + float64(t.terms)*s.out.tiny
	}
	return x
}

func (s *summer) sum(t *total) num {
	if s.whole && t.mag <= s.out.exact && s.out.float {
		return num{t.v, 0}
	}
	if !s.whole && s.out.float && t.e == 0 && t.mag < s.out.hi/4 && t.terms > 1 && t.terms < 64 {
		x := s.rounding(t) // Nothing can overflow, so this is what the general way below comes to.
		return num{x.v, x.e + s.out.unit*(math.Abs(x.v)+x.e) + s.out.tiny}
	}
	x, done := s.accumulated(t)
	if done {
		return x
	}
	return s.ev.round(s.out, x, 1)
}

// mean divides a sum by count. It allows for dividing each term, for a running mean, and for
// multiplying by a rounded reciprocal.
func (s *summer) mean(t *total, count int) num {
	x, _ := s.accumulated(t)
	if x.isUnknown() || !finite(x.v) {
		return x
	}
	n := float64(count)
	x = num{x.v / n, (x.e + (n+2)*s.acc.unit*(t.mag+t.e)) / n}
	return s.ev.round(s.out, x, 3)
}

// larger returns the maximum of two numbers, and passes NaN on.
func larger(a, b num) num {
	v := max(a.v, b.v)
	switch {
	case a.isUnknown() || b.isUnknown():
		return unknown()
	case !finite(v) || a.e == 0 && b.e == 0:
		return num{v, 0}
	case a.v-a.e >= b.v+b.e:
		return a
	case b.v-b.e >= a.v+a.e:
		return b
	}
	return num{v, max(a.e, b.e)}
}

func negated(x num) num { return num{-x.v, x.e} }

func smaller(a, b num) num { return negated(larger(negated(a), negated(b))) }
