package graph

import (
	"errors"
	"fmt"
	"math"
	"strings"
)

// domain is the set of dtypes that an op accepts.
type domain struct {
	name   string
	admits func(DType) bool
}

var (
	anyType  = domain{"any", DType.valid}
	numbers  = domain{"numbers", func(d DType) bool { return d != Bool }}
	floats   = domain{"floats", DType.IsFloat}
	booleans = domain{"bools", func(d DType) bool { return d == Bool }}
	indices  = domain{"an integer index", func(d DType) bool { return !d.IsFloat() && d != Bool }}
)

func (d domain) check(t Type) error {
	if !d.admits(t.DType) {
		return fmt.Errorf("takes %s, not %s", d.name, t)
	}
	return nil
}

func pointwiseOps() []*Op {
	list := []*Op{
		{Name: "const", Class: Source, infer: inferConst},
		{Name: "unset", Class: Source, Attrs: []AttrDef{shapeAttr}, infer: inferConst},
		{Name: "cast", Class: Elementwise, MinIn: 1, MaxIn: 1, infer: inferCast},
		{Name: "where", Class: Elementwise, MinIn: 3, MaxIn: 3, infer: inferWhere},
	}
	add := func(names string, inputs int, takes domain, gives DType) {
		infer := func(_ *Node, in []Type) (Type, error) {
			if err := errors.Join(takes.check(in[0]), checkSameDType(in...)); err != nil {
				return Type{}, err
			}
			if gives != 0 {
				return broadcastAll(gives, in)
			}
			return broadcastAll(in[0].DType, in)
		}
		for name := range strings.FieldsSeq(names) {
			list = append(list, &Op{Name: name, Class: Elementwise, MinIn: inputs, MaxIn: inputs, infer: infer})
		}
	}
	add("neg abs", 1, numbers, 0)
	add("exp log sqrt rsqrt tanh erf sin cos floor round", 1, floats, 0)
	add("pow", 2, floats, 0)
	add("not", 1, booleans, 0)
	add("add sub mul div maximum minimum", 2, numbers, 0)
	add("lt le gt ge eq ne", 2, anyType, Bool)
	add("and or", 2, booleans, 0)
	return list
}

func broadcastAll(d DType, in []Type) (Type, error) {
	shape := in[0].Shape
	for _, t := range in[1:] {
		var err error
		if shape, err = BroadcastShapes(shape, t.Shape); err != nil {
			return Type{}, err
		}
	}
	return Type{d, shape}, nil
}

var errNoDType = errors.New("needs a dtype")

func inferConst(n *Node, _ []Type) (Type, error) {
	if !n.DType.valid() {
		return Type{}, errNoDType
	}
	if lo, hi := n.DType.Range(); !n.DType.IsFloat() && (n.Value != math.Trunc(n.Value) || n.Value < lo || n.Value > hi) {
		return Type{}, fmt.Errorf("%v does not fit %s", n.Value, n.DType)
	}
	return Type{n.DType, n.Ints("shape")}, nil
}

func inferCast(n *Node, in []Type) (Type, error) {
	if !n.DType.valid() {
		return Type{}, errNoDType
	}
	return Type{n.DType, in[0].Shape}, nil
}

func inferWhere(_ *Node, in []Type) (Type, error) {
	if err := errors.Join(booleans.check(in[0]), checkSameDType(in[1:]...)); err != nil {
		return Type{}, err
	}
	return broadcastAll(in[1].DType, in)
}
