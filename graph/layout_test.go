package graph_test

import (
	"math"
	"math/rand"
	"slices"
	"testing"

	"github.com/offstride/offstride/graph"
)

func TestDTypeBits(t *testing.T) {
	for _, c := range []struct {
		d       graph.DType
		v, back float64
		bits    uint64
	}{
		{graph.F32, 1, 1, 0x3f800000},
		{graph.F16, 2049, 2048, 0x6800}, // A tie rounds to even.
		{graph.F16, 1e5, math.Inf(1), 0x7c00},
		{graph.BF16, 259, 260, 0x4382},
		{graph.I8, -1, -1, 0xff},
		{graph.I32, -2.9, -2, 0xfffffffe},
		{graph.U32, math.MaxUint32, math.MaxUint32, 0xffffffff},
		{graph.Bool, 7, 1, 1},
	} {
		if bits, back := c.d.Bits(c.v), c.d.Round(c.v); bits != c.bits || back != c.back {
			t.Errorf("%v as %s: bits %#x and value %v, want %#x and %v", c.v, c.d, bits, back, c.bits, c.back)
		}
	}
}

func randomLayout(r *rand.Rand) graph.Layout {
	var l graph.Layout
	for range r.Intn(5) {
		l.Shape, l.Strides = append(l.Shape, 1+r.Intn(4)), append(l.Strides, r.Intn(30)-8)
	}
	l.Offset, _ = l.Reach()
	return l
}

func TestALayoutThatDoesNotInterleaveHasDistinctPositionsInItsStorage(t *testing.T) {
	r, checked := rand.New(rand.NewSource(1)), 0
	for range 5000 {
		l := randomLayout(r)
		if l.Interleaves() {
			continue
		}
		shape := slices.Clone(l.Shape)
		for axis := range shape {
			shape[axis] = min(shape[axis], 1+r.Intn(4))
		}
		for _, l := range []graph.Layout{l, l.Resized(shape)} {
			positions := l.Positions(nil)
			for i, at := range positions {
				if at != l.Position(i) || at < 0 || at >= l.StorageLen() {
					t.Fatalf("%+v: element %d lies at %d", l, i, at)
				}
			}
			if slices.Sort(positions); l.Interleaves() || len(slices.Compact(positions)) != graph.Numel(l.Distinct()) {
				t.Fatalf("%+v overlaps itself", l)
			}
			checked++
		}
	}
	if checked < 2000 {
		t.Errorf("only %d layouts were checked", checked)
	}
}

func TestResizedKeepsTheBuild(t *testing.T) {
	for _, c := range []struct{ shape, strides, to, want []int }{
		{[]int{340, 12}, []int{1, 0}, []int{2, 2}, []int{1, 0}},
		{[]int{1, 512, 256, 256}, []int{512, 1, 131072, 512}, []int{1, 2, 3, 3}, []int{2, 1, 6, 2}},
		{[]int{5, 6}, []int{7, 1}, []int{2, 3}, []int{4, 1}},
		{[]int{5, 6}, []int{-12, 2}, []int{2, 2}, []int{-4, 2}},
	} {
		l := graph.Layout{Shape: c.shape, Strides: c.strides}
		if got := l.Resized(c.to).Strides; !slices.Equal(got, c.want) {
			t.Errorf("%+v resized to %v has strides %v, want %v", l, c.to, got, c.want)
		}
	}
}

func TestAReshapedViewHasTheSameElements(t *testing.T) {
	r, views := rand.New(rand.NewSource(1)), 0
	for range 5000 {
		l := randomLayout(r)
		if r.Intn(2) == 0 {
			l = graph.Ordered(l.Shape, r.Perm(len(l.Shape)))
		}
		var shape []int
		for left := l.Numel(); left > 1; {
			if part := 1 + r.Intn(6); left%part == 0 && (part > 1 || len(shape) < 2) {
				shape, left = append(shape, part), left/part
			}
		}
		n := graph.Node{Op: "reshape", Attrs: []graph.Attr{{Name: "shape", Ints: shape}}}
		view, ok := n.View(l)
		if !ok && l.IsContiguous() || ok && !slices.Equal(view.Positions(nil), l.Positions(nil)) {
			t.Fatalf("%+v as %v: %+v, %v", l, shape, view, ok)
		}
		if ok && !l.IsContiguous() {
			views++
		}
	}
	if views < 100 {
		t.Errorf("only %d layouts that are not contiguous could be reshaped", views)
	}
}

func TestAlignmentWinsOverTheGuard(t *testing.T) {
	x := graph.Tensor{DType: graph.F32, Layout: graph.Packed([]int{5})}
	if x.Slack() != 0 || x.Address() != 4096-20 || x.IsPacked() {
		t.Errorf("unaligned: slack %d, address %d", x.Slack(), x.Address())
	}
	if x.Align = 256; x.Slack() != 236 || !x.IsPacked() {
		t.Errorf("aligned: slack %d, address %d", x.Slack(), x.Address())
	}
	if x.Guard, x.Offset = graph.GuardStart, 1; x.Slack() != 252 || x.Address() != 256 {
		t.Errorf("at the start: slack %d, address %d", x.Slack(), x.Address())
	}
}

// Saved cases hold seeds, not values, so what a seed gives must never change.
func TestFillsAreFrozen(t *testing.T) {
	for _, c := range []struct {
		d    graph.DType
		fill graph.Fill
		want []float64
	}{
		{graph.I32, graph.Fill{Kind: graph.Ints, Lo: -9, Hi: 9, Seed: 7}, []float64{-3, -4, -4, 5, 1, 5}},
		{graph.I32, graph.Fill{Kind: graph.Ints, Hi: 1000, Seed: 7}, []float64{738, 372, 17, 833}},
		{graph.F16, graph.Fill{Kind: graph.Reals, Lo: -1, Hi: 1, Seed: 7}, []float64{0.475341796875, -0.2548828125, -0.96533203125, 0.6650390625}},
		{graph.U8, graph.Fill{Kind: graph.Ramp, Lo: 2, Hi: 4}, []float64{2, 3, 4, 2}},
		{graph.F32, graph.Fill{Values: []float64{1, 2, 3}}, []float64{1, 2, 3, 1}},
	} {
		x := graph.Tensor{DType: c.d, Layout: graph.Packed([]int{len(c.want)}), Fill: c.fill}
		if got := x.Values(); !slices.Equal(got, c.want) {
			t.Errorf("%+v gives %v, want %v", c.fill, got, c.want)
		}
	}
}

func TestAnExpandedInputRepeatsItsDistinctValues(t *testing.T) {
	x := graph.Tensor{DType: graph.I32, Layout: graph.Layout{Shape: []int{2, 2, 3}, Strides: []int{0, 1, 0}}, Fill: graph.Fill{Values: []float64{5, 6}}}
	if got, want := x.Values(), []float64{5, 5, 5, 6, 6, 6, 5, 5, 5, 6, 6, 6}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
