package oracle

import (
	"math"
	"slices"

	"github.com/offstride/offstride/graph"
)

// dot adds count products of elements of a and b that lie a fixed step apart.
func (t *total) dot(a *Value, i, iStep int, b *Value, j, jStep, count int) {
	if a.bounds != nil || b.bounds != nil {
		for k := range count {
			t.addProduct(a.get(i+k*iStep), b.get(j+k*jStep))
		}
		return
	}
	v, mag := t.v, t.mag
	for range count {
		p := a.values[i] * b.values[j]
		v += p
		mag += math.Abs(p)
		i += iStep
		j += jStep
	}
	t.v, t.mag, t.terms = v, mag, t.terms+count
}

// tooLarge counts the multiply-adds of a node, and reports whether to compute them only on demand.
func (ev *evaluator) tooLarge(work int) bool {
	if work > sampleWork && ev.MaxWork >= maxWork {
		ev.work += work
		ev.sampled = true
		return true
	}
	return !ev.spend(work)
}

func matmul(ev *evaluator, _ *graph.Node, in []*Value, out *Value) {
	a, b, rank := in[0], in[1], len(out.Shape)
	rows, cols, depth := out.Shape[rank-2], out.Shape[rank-1], a.Shape[len(a.Shape)-1]
	starts := func(x *Value) []int {
		l := graph.Packed(x.Shape)
		l.Shape, l.Strides = l.Shape[:len(l.Shape)-2], l.Strides[:len(l.Shape)-2]
		return l.Broadcast(out.Shape[:rank-2]).Positions(nil)
	}
	aStart, bStart, s := starts(a), starts(b), ev.summer(out.DType, true, a, b)
	out.define(ev.tooLarge(graph.Numel(out.Shape)*depth), func(i int) num {
		var t total
		batch := i / (rows * cols)
		t.dot(a, aStart[batch]+i/cols%rows*depth, 1, b, bStart[batch]+i%cols, cols, depth)
		return s.sum(&t)
	})
}

// window is the geometry of a conv or a pool along its spatial axes.
type window struct {
	in, size, out         []int
	stride, pad, dilation []int
}

// tap pairs a position in one channel of the input with a position in the window.
type tap struct{ in, at int }

// taps returns the taps of an output position that fall inside the input. It reuses list.
func (w *window) taps(position int, list []tap) []tap {
	list = append(list[:0], tap{})
	inStep, atStep := 1, 1
	for axis := len(w.in) - 1; axis >= 0; axis-- {
		start, have := position%w.out[axis]*w.stride[axis]-w.pad[axis], len(list)
		position /= w.out[axis]
		for k := range w.size[axis] {
			if at := start + k*w.dilation[axis]; at >= 0 && at < w.in[axis] {
				for _, t := range list[:have] {
					list = append(list, tap{t.in + at*inStep, t.at + k*atStep})
				}
			}
		}
		list = list[:copy(list, list[have:])]
		inStep, atStep = inStep*w.in[axis], atStep*w.size[axis]
	}
	return list
}

// slide defines out, of shape (N, K, spatial...), from the taps of each position.
func (w *window) slide(out *Value, lazily bool, element func(image, channel int, taps []tap) num) {
	positions, channels := graph.Numel(w.out), out.Shape[1]
	if lazily {
		out.lazy = func(i int) num {
			return element(i/positions/channels, i/positions%channels, w.taps(i%positions, nil))
		}
		return
	}
	out.allocate()
	var taps []tap
	for p := 0; p < positions && len(out.values) > 0; p++ {
		taps = w.taps(p, taps)
		for image := range out.Shape[0] {
			for k := range channels {
				out.set((image*channels+k)*positions+p, element(image, k, taps))
			}
		}
	}
}

func convWindow(n *graph.Node, x, w, y []int) *window {
	return &window{x[2:], w[2:], y[2:], n.Ints("stride"), n.Ints("pad"), n.Ints("dilation")}
}

func conv(ev *evaluator, n *graph.Node, in []*Value, out *Value) {
	x, w := in[0], in[1]
	geometry, s := convWindow(n, x.Shape, w.Shape, out.Shape), ev.summer(out.DType, true, in...)
	plane, area, depth, perGroup := graph.Numel(x.Shape[2:]), graph.Numel(w.Shape[2:]), w.Shape[1], w.Shape[0]/n.Int("groups")
	finiteFilter := factsOf(w).finite && !slices.Contains(w.bounds, math.Inf(1))
	lazily := ev.tooLarge(graph.Numel(out.Shape) * depth * area)
	start := func(k int) (t total) {
		if len(in) == 3 {
			t.add(in[2].get(k))
		}
		return t
	}
	if lazily || x.bounds != nil || w.bounds != nil || !s.finite {
		geometry.slide(out, lazily, func(image, k int, taps []tap) num {
			if !finiteFilter && len(taps) < area {
				return unknown() // Skipping the padding and multiplying by its zeros are both right.
			}
			t, first := start(k), (image*x.Shape[1]+k/perGroup*depth)*plane
			for _, tap := range taps {
				t.dot(x, first+tap.in, plane, w, k*depth*area+tap.at, area, depth)
			}
			return s.sum(&t)
		})
		return
	}
	convByPatches(geometry, s, x, w, out, start)
}

// patchTerm is an element of a window or a filter, with its magnitude.
type patchTerm struct{ v, mag float64 }

// convByPatches is conv for finite operands without bounds, which is the usual case. It copies each
// window once, with zeros for the padding, for all the filters of its group.
func convByPatches(geometry *window, s *summer, x, w, out *Value, start func(k int) total) {
	plane, area, depth := graph.Numel(x.Shape[2:]), graph.Numel(w.Shape[2:]), w.Shape[1]
	positions, filters, perGroup := graph.Numel(out.Shape[2:]), w.Shape[0], w.Shape[0]*depth/x.Shape[1]
	patch, weights, starts := make([]patchTerm, depth*area), make([]patchTerm, len(w.values)), make([]total, filters)
	for i, v := range w.values {
		weights[i] = patchTerm{v, math.Abs(v)}
	}
	for k := range starts {
		starts[k] = start(k)
	}
	out.allocate()
	var taps []tap
	for p := 0; p < positions && len(out.values) > 0; p++ {
		taps = geometry.taps(p, taps)
		clear(patch)
		for row, k, channel := 0, 0, 0; row < x.Shape[0]*filters; k %= filters {
			for c := range depth {
				from, to := x.values[channel*plane:], patch[c*area:]
				for _, tap := range taps {
					to[tap.at] = patchTerm{from[tap.in], math.Abs(from[tap.in])}
				}
				channel++
			}
			for range perGroup {
				t := starts[k]
				t.v, t.mag = dotPatch(patch, weights[k*len(patch):], t.v, t.mag)
				t.terms += len(taps) * depth
				out.set(row*positions+p, s.sum(&t))
				row, k = row+1, k+1
			}
		}
	}
}

// dotPatch is a function of its own so that its loop gets all the registers.
//
//go:noinline
func dotPatch(patch, filter []patchTerm, v, mag float64) (sum, magnitude float64) {
	for i, weight := range filter[:len(patch)] {
		v += weight.v * patch[i].v
		mag += weight.mag * patch[i].mag
	}
	return v, mag
}

// convGrad walks the terms of the forward convolution, and adds each to the element of the input or
// of the filter that took part in it.
func convGrad(ev *evaluator, n *graph.Node, in []*Value, out *Value) {
	grad, other, ofInput := in[0], in[1], n.Op == "conv_input_grad"
	x, w := other.Shape, out.Shape
	if ofInput {
		x, w = w, x
	}
	plane, area, positions := graph.Numel(x[2:]), graph.Numel(w[2:]), graph.Numel(grad.Shape[2:])
	if !factsOf(in...).finite {
		ev.drop("has an operand that is not finite") // Kernels differ on what padding makes of it.
	}
	if !ev.spend(len(grad.values) * w[1] * area) {
		return
	}
	geometry, perGroup := convWindow(n, x, w, grad.Shape), w[0]/n.Int("groups")
	totals := make([]total, graph.Numel(out.Shape))
	var taps []tap
	for p := range positions {
		taps = geometry.taps(p, taps)
		for row := range x[0] * w[0] {
			image, k, g := row/w[0], row%w[0], grad.get(row*positions+p)
			for c := range w[1] {
				for _, tap := range taps {
					inX, inW := (image*x[1]+k/perGroup*w[1]+c)*plane+tap.in, (k*w[1]+c)*area+tap.at
					if ofInput {
						totals[inX].addProduct(g, other.get(inW))
					} else {
						totals[inW].addProduct(g, other.get(inX))
					}
				}
			}
		}
	}
	s := ev.summer(out.DType, true, in...)
	out.define(false, func(i int) num { return s.sum(&totals[i]) })
}

// pool is max_pool, which ignores the padding, and avg_pool, which counts it as zeros.
func pool(ev *evaluator, n *graph.Node, in []*Value, out *Value) {
	x, size := in[0], n.Ints("window")
	if !ev.spend(graph.Numel(out.Shape) * graph.Numel(size)) {
		return
	}
	geometry := &window{x.Shape[2:], size, out.Shape[2:], n.Ints("stride"), n.Ints("pad"), []int{1, 1, 1}}
	plane, s := graph.Numel(x.Shape[2:]), ev.summer(out.DType, false, x)
	geometry.slide(out, false, func(image, c int, taps []tap) num {
		t, top := total{}, num{math.Inf(-1), 0}
		for _, tap := range taps {
			element := x.get((image*x.Shape[1]+c)*plane + tap.in)
			t.add(element)
			top = larger(top, element)
		}
		if n.Op == "max_pool" {
			return top
		}
		return s.mean(&t, graph.Numel(size))
	})
}
