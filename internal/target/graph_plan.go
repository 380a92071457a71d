package target

import (
	"errors"
	"fmt"
	"slices"

	"github.com/offstride/offstride/graph"
	"github.com/offstride/offstride/internal/device"
)

// graphPlan runs a graph node by node on the bundled kernels. A view only changes strides; every
// other result gets a guarded buffer of its own, on the device or, for a node placed on the CPU, in
// host memory.
type graphPlan struct {
	*plan
	substitutes []*substitute
	types       map[string]graph.Type
	values      map[string]view
	owned       map[string]view // A node in a loop writes the same buffer on every trip.
	mirrors     map[*storage]*mirror
	versions    map[*storage]int // How often each storage has been written.
	runs        map[string]int   // How often each while node has been planned.
	node        *graph.Node      // The top-level node being planned.
	usersSteps  int
	err         error // The first reason to decline. After it, views may lack their storage.
}

// mirror is the copy of a storage on the other side of the bus.
type mirror struct {
	*storage
	held int // The version that it holds; -1 for none.
}

func graphPlanner(substitutes []*substitute) planner {
	return func(p *plan) error {
		types, err := p.c.Types()
		if err != nil {
			return err
		}
		g := &graphPlan{
			plan: p, substitutes: substitutes, types: types, values: map[string]view{}, owned: map[string]view{},
			mirrors: map[*storage]*mirror{}, versions: map[*storage]int{}, runs: map[string]int{},
		}
		g.planCase()
		if len(substitutes) > 0 && substitutes[0].users && g.usersSteps == 0 {
			g.decline("no node suits the manifests of --use")
		}
		if p.job.Sample && len(p.job.Steps) > 1 {
			g.decline("a graph this large runs only as a single op")
		}
		return g.err
	}
}

func (g *graphPlan) decline(format string, args ...any) {
	if g.err == nil {
		g.err = errors.Join(errDeclined, fmt.Errorf(format, args...))
	}
}

func (g *graphPlan) planCase() {
	for i := range g.c.Inputs {
		t := &g.c.Inputs[i]
		if g.values[t.Name], g.err = g.allocate(t, g.ref.Value(t.Name), false); g.err != nil {
			return
		}
	}
	for i := 0; i < len(g.c.Nodes) && g.err == nil; i++ {
		g.node = &g.c.Nodes[i]
		g.planNode(g.node)
		for _, name := range g.node.Out {
			if v, computed := g.owned[name]; computed {
				g.checks = append(g.checks, check{name, v, g.ref.Value(name), g.node})
			}
		}
	}
	g.node = nil
	for i := 0; i < len(g.c.Outputs) && g.err == nil; i++ {
		g.planOutput(&g.c.Outputs[i])
	}
}

// planOutput copies a value to its output, unless it was computed there.
func (g *graphPlan) planOutput(t *graph.Tensor) {
	v := g.values[t.From]
	if t.Alias != "" {
		g.decline("output %s is stored in an input", t.Name)
		return
	}
	if g.job.Buffers[v.buffer].Name == t.Name {
		return
	}
	out := g.buffer(t, false)
	if g.err == nil {
		g.copy(g.reshaped(out, v.Shape), v)
		g.checks = append(g.checks, check{name: t.Name, view: out, want: g.ref.Value(t.From)})
	}
}

// reshaped returns a view with another shape, which must be possible without a copy.
func (g *graphPlan) reshaped(v view, shape []int) view {
	v.Layout, _ = (&graph.Node{Op: "reshape", Attrs: []graph.Attr{{Name: "shape", Ints: shape}}}).View(v.Layout)
	return v
}

func (g *graphPlan) buffer(t *graph.Tensor, onHost bool) view {
	if len(g.job.Buffers) == device.MaxBuffers {
		g.decline("it needs more than %d buffers", device.MaxBuffers)
	}
	if g.err != nil {
		return view{}
	}
	var v view
	if v, g.err = g.allocate(t, nil, true); g.err == nil {
		g.job.Buffers[v.buffer].OnHost = onHost
	}
	return v
}

// scratch returns the buffer of that name, and makes it the first time.
func (g *graphPlan) scratch(name string, t graph.Type, order []int) view {
	if _, ok := g.owned[name]; !ok {
		g.owned[name] = g.buffer(&graph.Tensor{Name: name, DType: t.DType, Layout: graph.Ordered(t.Shape, order)}, false)
	}
	return g.owned[name]
}

// result returns the buffer for a result of n.
func (g *graphPlan) result(n *graph.Node, number int) view {
	name := n.Out[number]
	if _, ok := g.owned[name]; !ok {
		t := g.c.Home(n, number, g.types[name])
		g.owned[name] = g.buffer(&t, onCPU(n))
	}
	g.values[name] = g.owned[name]
	return g.owned[name]
}

func onCPU(n *graph.Node) bool { return n.OnCPU && n.Op != "while" }

func (g *graphPlan) onHost(v view) bool { return g.job.Buffers[v.buffer].OnHost }

func (g *graphPlan) lookup(names []string) []view {
	list := make([]view, len(names))
	for i, name := range names {
		list[i] = g.values[name]
	}
	return list
}

func (g *graphPlan) planNode(n *graph.Node) {
	in := g.lookup(n.In)
	if len(in) > 0 {
		if l, ok := n.View(in[0].Layout); ok {
			g.values[n.Out[0]] = view{l, in[0].storage}
			return
		}
	}
	if n.Op == "while" {
		g.planWhile(n, in)
		return
	}
	out := g.result(n, 0)
	for i := 0; i < len(in) && g.err == nil; i++ {
		in[i] = g.fetch(in[i], onCPU(n))
	}
	switch {
	case g.err != nil:
	case n.Op == "reduce":
		g.planReduce(n, out, in)
	case onCPU(n) || !g.substitute(n, out, in):
		for _, instruction := range instructionsOf(n, out, in) {
			g.run(instruction)
		}
	}
}

func (g *graphPlan) substitute(n *graph.Node, out view, in []view) bool {
	for _, s := range g.substitutes {
		step, inPlace, ok := s.step(g.plan, n, out, in)
		if !ok {
			continue
		}
		if inPlace >= 0 {
			g.copy(out, in[inPlace])
		}
		if g.addStep(step); s.users {
			g.usersSteps++
		}
		return true
	}
	return false
}

func (g *graphPlan) addStep(step device.Step) {
	if len(g.job.Steps) == device.MaxSteps {
		g.decline("it needs more than %d launches", device.MaxSteps)
		return
	}
	for _, o := range step.Operands {
		if o.Writable {
			g.versions[g.storages[o.Buffer]]++
		}
	}
	g.job.Steps, g.nodes = append(g.job.Steps, step), append(g.nodes, g.node)
}

// run adds the step for one instruction, whose views all lie on one side of the bus.
func (g *graphPlan) run(in instruction) {
	e := g.newEncoder(stepOp, g.onHost(in.out))
	e.instruction(in, e.operandSlot)
	g.addStep(e.Step)
}

// copy adds the steps that copy a value to a view of the same shape.
func (g *graphPlan) copy(to, from view) {
	if g.err == nil {
		from = g.fetch(from, g.onHost(to))
	}
	if g.err == nil {
		g.run(copyInstruction(to, from))
	}
}

// fetch returns a value as the CPU or the device can read it. The transfer is told which version
// the mirror holds and which it needs, and decides for itself whether to copy.
func (g *graphPlan) fetch(v view, toHost bool) view {
	if g.err != nil || g.onHost(v) == toHost {
		return v
	}
	source, length := v.storage, v.layout.StorageLen()
	if source.isSparse(length) {
		g.decline("a storage with huge strides cannot be copied whole")
		return v
	}
	whole := graph.Packed([]int{length})
	m := g.mirrors[source]
	if m == nil {
		copied := g.buffer(&graph.Tensor{Name: "the copy of " + g.job.Buffers[source.buffer].Name, DType: v.dtype, Layout: whole}, toHost)
		if g.err != nil {
			return v
		}
		m = &mirror{copied.storage, -1}
		g.mirrors[source] = m
	}
	e := g.newEncoder(stepTransfer, toHost)
	e.operandSlot(view{whole, m.storage}, true)
	e.operandSlot(view{whole, source}, false)
	e.add(length*v.dtype.Size(), m.held, g.versions[source])
	m.held = g.versions[source]
	g.addStep(e.Step)
	return view{v.Layout, m.storage}
}

// freeNames returns the values from outside that a node's bodies use.
func freeNames(n *graph.Node) []string {
	var free, defined []string
	var walk func(bodies []graph.Body)
	use := func(names []string) {
		for _, name := range names {
			if !slices.Contains(defined, name) && !slices.Contains(free, name) {
				free = append(free, name)
			}
		}
	}
	walk = func(bodies []graph.Body) {
		for _, b := range bodies {
			defined = append(defined, b.Params...)
			for _, inner := range b.Nodes {
				use(inner.In)
				walk(inner.Bodies)
				defined = append(defined, inner.Out...)
			}
			use(b.Results)
		}
	}
	walk(n.Bodies)
	return free
}
