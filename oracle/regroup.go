package oracle

import (
	"math"
	"slices"
	"sync"

	"github.com/offstride/offstride/graph"
)

// A kernel need not group its arithmetic as the formula does. Two regroupings are everywhere, and
// neither is covered by bounding each op alone:
//
//   - It scales the terms where the formula scales the sum. Then a sum of integers, which is exact
//     as written, is rounded at every step.
//   - It starts a sum from the bias that the formula adds afterwards. Then the bias takes part in the
//     rounding of every step.

// regrouped returns out, with the bounds that it has if exact arithmetic before it was rounded too,
// unless it is exact itself. Functions such as exp end the chain: no factor moves through them.
func (ev *evaluator) regrouped(n *graph.Node, in []*Value, out *Value) *Value {
	out.rounded = nil
	if !out.DType.IsFloat() || ev.dropped != nil || len(in) == 0 || functions[n.Op] != nil || n.Op == "softmax" {
		return out
	}
	again := func() *Value {
		operands := slices.Clone(in)
		for k, v := range in {
			if v.rounded != nil {
				operands[k] = v.rounded()
			}
		}
		// An evaluator of its own keeps this work out of the case's, and may outlive the walk.
		other := &evaluator{Options: ev.Options, node: n, inexact: true}
		if v := other.compute(n, operands); other.dropped == nil {
			return v
		}
		return out
	}
	exact := out.bounds == nil
	if out.isLazy() { // Its first elements have to speak for it.
		for i := range min(graph.Numel(out.Shape), 16) {
			exact = exact && out.get(i).e == 0
		}
	}
	if exact {
		out.rounded = sync.OnceValue(again)
	} else if slices.ContainsFunc(in, func(v *Value) bool { return v.rounded != nil }) {
		return again()
	}
	return out
}

// termsOf returns the length of the sum that a node's result is, or 0.
func termsOf(n *graph.Node, in []*Value) (terms int) {
	switch n.Op {
	case "sum", "mean", "cumsum":
		return in[0].Shape[n.Int("dim")] * max(in[0].terms, 1)
	case "matmul":
		return in[0].Shape[len(in[0].Shape)-1]
	case "conv":
		return graph.Numel(in[1].Shape[1:])
	case "conv_input_grad":
		return graph.Numel(in[1].Shape) / in[1].Shape[1] / n.Int("groups")
	case "conv_weight_grad":
		return graph.Numel(in[0].Shape) / in[0].Shape[1]
	case "scatter_add":
		return in[1].Shape[n.Int("dim")]
	}
	if graph.LookupOp(n.Op).Class == graph.View || slices.Contains([]string{"add", "sub", "neg", "mul", "div", "cast"}, n.Op) {
		for _, v := range in {
			terms = max(terms, v.terms)
		}
	}
	return terms
}

// intoSums widens an addition whose operands are sums of so many terms: each may be where the
// other's accumulator starts.
func intoSums(add pointwise, aTerms, bTerms int) pointwise {
	if aTerms+bTerms == 0 {
		return add
	}
	return func(ev *evaluator, d graph.DType, a, b, c num) num {
		x := add(ev, d, a, b, c)
		if x.e > 0 && finite(x.e) {
			x.e += ev.accumulator(d).unit * (float64(aTerms)*math.Abs(b.v) + float64(bTerms)*math.Abs(a.v))
		}
		return x
	}
}
