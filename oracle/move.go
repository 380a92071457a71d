package oracle

import (
	"slices"

	"github.com/offstride/offstride/graph"
)

// This file has the ops that move elements: views, indexing, concat and pad.

func view(_ *evaluator, n *graph.Node, in []*Value, out *Value) {
	x := in[0]
	l, _ := n.View(graph.Packed(x.Shape)) // Every view of a row-major layout exists.
	if l.IsContiguous() && l.Numel() == graph.Numel(x.Shape) {
		shape := out.Shape
		*out = *x
		out.Shape = shape
		return
	}
	out.define(x.isLazy(), through(x, l, x.isLazy()))
}

// positions returns the elements of an index, or nil if one of them is not a position below size.
func (ev *evaluator) positions(index *Value, size int) []float64 {
	for _, at := range index.values {
		if at < 0 || at >= float64(size) {
			ev.drop("has an index out of range")
			return nil
		}
	}
	return index.values
}

// indexed returns, for each element of index, the element of self that it points at.
func (ev *evaluator) indexed(self, index *Value, dim int) []int {
	at := ev.positions(index, self.Shape[dim])
	if at == nil {
		return nil
	}
	l := graph.Packed(self.Shape)
	step := l.Strides[dim]
	l.Shape, l.Strides[dim] = index.Shape, 0
	list := l.Positions(nil)
	for i := range list {
		list[i] += int(at[i]) * step
	}
	return list
}

func gather(ev *evaluator, n *graph.Node, in []*Value, out *Value) {
	self, index := in[0], in[1]
	out.allocate()
	for i, from := range ev.indexed(self, index, n.Int("dim")) {
		if index.get(i).e != 0 {
			out.set(i, unknown())
		} else {
			out.set(i, self.get(from))
		}
	}
}

func indexSelect(ev *evaluator, n *graph.Node, in []*Value, out *Value) {
	self, index, dim := in[0], in[1], n.Int("dim")
	out.allocate()
	size, inner := self.Shape[dim], graph.Numel(self.Shape[dim+1:])
	at, i := ev.positions(index, size), 0
	for outer := range graph.Numel(self.Shape[:dim]) {
		for k, row := range at {
			for from := range inner {
				if index.get(k).e != 0 {
					out.set(i, unknown())
				} else {
					out.set(i, self.get((outer*size+int(row))*inner+from))
				}
				i++
			}
		}
	}
}

// certain drops the case if it is not certain where an op writes.
func (ev *evaluator) certain(index *Value) {
	if slices.ContainsFunc(index.bounds, func(e float64) bool { return e != 0 }) {
		ev.drop("has an index that is not certain")
	}
}

// scatterAdd lets sums be kept in the dtype itself, as atomics keep them.
func scatterAdd(ev *evaluator, n *graph.Node, in []*Value, out *Value) {
	self, index, src := in[0], in[1], in[2]
	ev.certain(index)
	out.copyOf(self)
	to := ev.indexed(self, index, n.Int("dim"))
	if !ev.spend(len(to)) {
		return
	}
	window := graph.Packed(src.Shape)
	window.Shape = index.Shape
	from := window.Positions(nil)

	// Slot numbers the elements that are hit, from 1, so that the work follows the size of the index.
	slot, totals := make([]int32, len(out.values)), make([]total, 1, min(len(to), len(out.values))+1)
	for i, at := range to {
		if slot[at] == 0 {
			slot[at] = int32(len(totals))
			totals = append(totals, total{})
			totals[slot[at]].add(self.get(at))
		}
		totals[slot[at]].add(src.get(from[i]))
	}
	s := ev.summer(out.DType, false, self, src)
	s.acc = s.out
	for at, k := range slot {
		if k != 0 {
			out.set(at, s.sum(&totals[k]))
		}
	}
}

func setSlice(ev *evaluator, n *graph.Node, in []*Value, out *Value) {
	x, dim := in[0], n.Int("dim")
	ev.certain(in[1])
	out.copyOf(x)
	if at := ev.positions(in[1], x.Shape[dim]); at != nil {
		eachLane(x.Shape, dim, func(lane, first, step int) { out.set(first+int(at[0])*step, in[2].get(lane)) })
	}
}

// paste copies x into out, with its first element at the given coordinates.
func paste(out, x *Value, corner []int) {
	l := graph.Packed(out.Shape)
	l.Shape = x.Shape
	for axis, at := range corner {
		l.Offset += at * l.Strides[axis]
	}
	for i, to := range l.Positions(nil) {
		out.set(to, x.get(i))
	}
}

func concat(_ *evaluator, n *graph.Node, in []*Value, out *Value) {
	dim, corner := n.Int("dim"), make([]int, len(out.Shape))
	out.allocate()
	for _, x := range in {
		paste(out, x, corner)
		corner[dim] += x.Shape[dim]
	}
}

func pad(_ *evaluator, n *graph.Node, in []*Value, out *Value) {
	out.allocate()
	paste(out, in[0], n.Ints("before"))
}
