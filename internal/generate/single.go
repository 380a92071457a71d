package generate

import (
	"slices"

	"github.com/offstride/offstride/graph"
	"github.com/offstride/offstride/internal/spec"
	"github.com/offstride/offstride/internal/target"
)

// singlePercent is the share of single ops among the cases of a target that asks for them. Their
// sizes reach long axes, which those of a graph do not.
const singlePercent = 70

// graphOrSingle returns a case of a target that runs graphs, or nil.
func (d draw) graphOrSingle() (c *graph.Case) {
	if len(d.graphs.Singles) > 0 && d.chance(singlePercent) {
		c = d.single(pick(d, d.graphs.Singles...))
	} else {
		c = d.graph()
	}
	if c == nil {
		return nil
	}
	for _, choice := range d.graphs.Tuning {
		c.Tuning = append(c.Tuning, graph.Param{Name: choice.Name, Value: pick(d, choice.Values...)})
	}
	if d.graphs.Tidy != nil {
		d.graphs.Tidy(c)
	}
	return c
}

// single draws a case of a spec, and makes it a graph like any other: its output has a storage of its own.
func (d draw) single(s target.Single) *graph.Case {
	g := *d.Generator
	g.spec, g.also = s.Spec, g.also&^spec.InPlace
	d.Generator = &g
	c := d.fromPoint(d.point(), nil)
	if c == nil {
		return nil
	}
	out := &c.Outputs[0]
	if out.Name, out.Alias = "out", ""; s.Op != c.Nodes[0].Op {
		d.toGradient(c, s.Op)
	}
	if c.Refresh() != nil {
		return nil
	}
	return c
}

// toGradient turns a conv into one of its gradients: an operand and the result change places.
func (d draw) toGradient(c *graph.Case, op string) {
	of, other := c.Inputs[0], c.Inputs[1]
	if op == "conv_weight_grad" {
		of, other = other, of
	}
	n, out, style := &c.Nodes[0], &c.Outputs[0], d.layoutStyle()
	grad := graph.Tensor{Name: "grad", DType: of.DType, Fill: of.Fill}
	d.lay(&grad, slices.Clone(out.Shape), true, style)
	d.lay(out, slices.Clone(of.Shape), false, style)
	n.Op, n.In, n.Attrs = op, []string{grad.Name, other.Name}, append(n.Attrs, attr("shape", slices.Clone(of.Shape)...)...)
	c.Inputs = []graph.Tensor{grad, other}
}
