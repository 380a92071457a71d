package graph

import (
	"errors"
	"fmt"
	"slices"
)

// axisOps defines the ops that work along axes: reductions, indexing, matmul, pad, concat and loops.
func axisOps() []*Op {
	dim := []AttrDef{dimAttr}
	along := func(name string, takes domain, gives DType, reduces, needsElement bool) *Op {
		infer := func(n *Node, in []Type) (Type, error) {
			t := in[0]
			axis, err := checkAxis(n, t)
			if err = errors.Join(err, takes.check(t)); err != nil {
				return Type{}, err
			}
			if needsElement && t.Shape[axis] == 0 {
				return Type{}, fmt.Errorf("axis %d of %s is empty", axis, t)
			}
			if gives != 0 {
				t.DType = gives
			}
			if reduces {
				t = withSize(t, axis, 1)
			}
			return t, nil
		}
		return &Op{Name: name, Class: Reduction, MinIn: 1, MaxIn: 1, Attrs: dim, infer: infer}
	}
	return []*Op{
		along("sum", numbers, 0, true, false),
		along("mean", floats, 0, true, true),
		along("max", anyType, 0, true, true),
		along("min", anyType, 0, true, true),
		along("argmax", anyType, I64, true, true),
		along("softmax", floats, 0, false, false),
		along("cumsum", numbers, 0, false, false),
		{Name: "gather", Class: Heavy, MinIn: 2, MaxIn: 2, Attrs: dim, Index: 1, infer: inferGather},
		{Name: "index_select", Class: Heavy, MinIn: 2, MaxIn: 2, Attrs: dim, Index: 1, infer: inferIndexSelect},
		{Name: "scatter_add", Class: Heavy, MinIn: 3, MaxIn: 3, Attrs: dim, Index: 1, infer: inferScatterAdd},
		{Name: "set_slice", Class: Heavy, MinIn: 3, MaxIn: 3, Attrs: dim, Index: 1, infer: inferSetSlice},
		{Name: "matmul", Class: Heavy, MinIn: 2, MaxIn: 2, infer: inferMatmul},
		{Name: "concat", Class: Heavy, MinIn: 2, MaxIn: MaxRank, Attrs: dim, infer: inferConcat},
		{Name: "pad", Class: Heavy, MinIn: 1, MaxIn: 1, infer: inferPad,
			Attrs: []AttrDef{{Name: "before", Kind: PerAxis}, {Name: "after", Kind: PerAxis}}},
		{Name: "while", Class: Control, MinIn: 1, MaxIn: MaxOperands},
		{Name: "reduce", Class: Control, MinIn: 2, MaxIn: 2, Attrs: dim},
	}
}

// checkIndex checks an index that holds positions along dim of self.
func checkIndex(n *Node, self, index Type) (int, error) {
	dim, err := checkAxis(n, self)
	if err = errors.Join(err, indices.check(index)); err != nil {
		return 0, err
	}
	if self.Shape[dim] == 0 && Numel(index.Shape) > 0 {
		return 0, fmt.Errorf("axis %d of %s is empty, so no index is legal", dim, self)
	}
	return dim, nil
}

// checkWithin checks that index has the rank of t and is no larger, on every axis but one.
func checkWithin(index, t Type, except int) error {
	if len(index.Shape) != len(t.Shape) {
		return fmt.Errorf("the index %s and %s differ in rank", index, t)
	}
	for axis, size := range index.Shape {
		if axis != except && size > t.Shape[axis] {
			return fmt.Errorf("the index %s is larger than %s on axis %d", index, t, axis)
		}
	}
	return nil
}

func inferGather(n *Node, in []Type) (Type, error) {
	dim, err := checkIndex(n, in[0], in[1])
	if err == nil {
		err = checkWithin(in[1], in[0], dim)
	}
	return Type{in[0].DType, in[1].Shape}, err
}

func inferScatterAdd(n *Node, in []Type) (Type, error) {
	if _, err := inferGather(n, in); err != nil {
		return Type{}, err
	}
	return in[0], errors.Join(checkWithin(in[1], in[2], -1), checkSameDType(in[0], in[2]))
}

func inferIndexSelect(n *Node, in []Type) (Type, error) {
	dim, err := checkIndex(n, in[0], in[1])
	if err != nil {
		return Type{}, err
	}
	if len(in[1].Shape) != 1 {
		return Type{}, fmt.Errorf("the index %s must have rank 1", in[1])
	}
	return withSize(in[0], dim, in[1].Shape[0]), nil
}

// inferSetSlice checks set_slice(x, position, slice): x with one position along dim replaced.
func inferSetSlice(n *Node, in []Type) (Type, error) {
	dim, err := checkIndex(n, in[0], in[1])
	if err != nil {
		return Type{}, err
	}
	if want := withSize(in[0], dim, 1); len(in[1].Shape) != 0 || !in[2].Equal(want) {
		return Type{}, fmt.Errorf("takes a position of rank 0 and a slice %s, not %s and %s", want, in[1], in[2])
	}
	return in[0], nil
}

func inferMatmul(_ *Node, in []Type) (Type, error) {
	a, b := in[0].Shape, in[1].Shape
	if err := errors.Join(numbers.check(in[0]), checkSameDType(in...)); err != nil {
		return Type{}, err
	}
	if len(a) < 2 || len(b) < 2 || a[len(a)-1] != b[len(b)-2] {
		return Type{}, fmt.Errorf("cannot multiply %s by %s", FormatInts(a), FormatInts(b))
	}
	batch, err := BroadcastShapes(a[:len(a)-2], b[:len(b)-2])
	return Type{in[0].DType, append(batch, a[len(a)-2], b[len(b)-1])}, err
}

func inferConcat(n *Node, in []Type) (Type, error) {
	dim, err := checkAxis(n, in[0])
	if err != nil {
		return Type{}, err
	}
	total := 0
	for _, t := range in {
		if len(t.Shape) != len(in[0].Shape) || !withSize(t, dim, 0).Equal(withSize(in[0], dim, 0)) {
			return Type{}, fmt.Errorf("%s and %s differ outside axis %d", in[0], t, dim)
		}
		total += t.Shape[dim]
	}
	return withSize(in[0], dim, total), nil
}

func inferPad(n *Node, in []Type) (Type, error) {
	before, after, shape := n.Ints("before"), n.Ints("after"), slices.Clone(in[0].Shape)
	if len(before) != len(shape) || len(after) != len(shape) {
		return Type{}, fmt.Errorf("before and after need a number for each axis of %s", in[0])
	}
	for axis := range shape {
		shape[axis] += before[axis] + after[axis]
	}
	return Type{in[0].DType, shape}, nil
}
