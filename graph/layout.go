package graph

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Layout places a tensor's elements in a one-dimensional storage. All figures count elements.
type Layout struct {
	Shape   []int
	Strides []int
	Offset  int // From the start of the storage to the element whose coordinates are all 0.
	Pad     int // Storage after the last element of the view.
}

// Numel returns the number of elements of a shape.
func Numel(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

// FormatInts writes a shape or strides as users read them: (2, 3).
func FormatInts(list []int) string {
	words := make([]string, len(list))
	for i, n := range list {
		words[i] = strconv.Itoa(n)
	}
	return "(" + strings.Join(words, ", ") + ")"
}

// Packed returns the row-major layout of a fresh allocation.
func Packed(shape []int) Layout { return Ordered(shape, nil) }

// Ordered returns the dense layout whose axes lie in memory in the given order, outermost first.
// A nil order is row-major.
func Ordered(shape, order []int) Layout {
	l := Layout{Shape: slices.Clone(shape), Strides: make([]int, len(shape))}
	step := 1
	for i := len(shape) - 1; i >= 0; i-- {
		axis := i
		if order != nil {
			axis = order[i]
		}
		l.Strides[axis] = step
		step *= max(shape[axis], 1)
	}
	return l
}

// Clone returns a copy that shares no memory with l.
func (l Layout) Clone() Layout {
	both, rank := slices.Concat(l.Shape, l.Strides), len(l.Shape)
	l.Shape, l.Strides = both[:rank:rank], both[rank:]
	return l
}

// Numel returns the number of logical elements.
func (l Layout) Numel() int { return Numel(l.Shape) }

// Reach returns how far the view extends before and after its first element.
func (l Layout) Reach() (before, after int) {
	if l.Numel() == 0 {
		return 0, 0
	}
	for axis, size := range l.Shape {
		if step := l.Strides[axis] * (size - 1); step < 0 {
			before -= step
		} else {
			after += step
		}
	}
	return before, after
}

// StorageLen returns the length of the whole storage.
func (l Layout) StorageLen() int {
	if l.Numel() == 0 {
		return l.Offset + l.Pad
	}
	_, after := l.Reach()
	return l.Offset + after + 1 + l.Pad
}

// IsContiguous reports whether the view is row-major. A size-1 axis may have any stride.
func (l Layout) IsContiguous() bool { return l.Numel() == 0 || l.rowMajor(true) }

// HasPackedStrides reports whether every stride is that of a fresh allocation.
func (l Layout) HasPackedStrides() bool { return l.rowMajor(false) }

func (l Layout) rowMajor(skipUnit bool) bool {
	step := 1
	for axis := len(l.Shape) - 1; axis >= 0; axis-- {
		if l.Strides[axis] != step && (!skipUnit || l.Shape[axis] != 1) {
			return false
		}
		step *= max(l.Shape[axis], 1)
	}
	return true
}

// IsExpanded reports whether some axis repeats its elements through a stride of 0.
func (l Layout) IsExpanded() bool {
	for axis, size := range l.Shape {
		if size > 1 && l.Strides[axis] == 0 {
			return l.Numel() > 0
		}
	}
	return false
}

// Distinct returns the shape of the distinct elements: an expanded axis counts as size 1.
func (l Layout) Distinct() []int {
	shape := slices.Clone(l.Shape)
	for axis := range shape {
		if l.Strides[axis] == 0 {
			shape[axis] = min(shape[axis], 1)
		}
	}
	return shape
}

// AxesByStride returns the axes from the innermost in memory to the outermost. Among equal strides,
// size-1 axes come first and then later axes, as they do in a packed layout.
func (l Layout) AxesByStride() []int {
	axes := make([]int, len(l.Shape))
	for i := range axes {
		axes[i] = len(axes) - 1 - i
	}
	slices.SortStableFunc(axes, func(a, b int) int {
		return cmp.Or(cmp.Compare(abs(l.Strides[a]), abs(l.Strides[b])), cmp.Compare(min(l.Shape[a], 2), min(l.Shape[b], 2)))
	})
	return axes
}

// Interleaves reports whether an axis steps by less than the span of the axes inside it, so that
// elements may share an address other than through a stride of 0. No legal case does that.
func (l Layout) Interleaves() bool {
	if l.Numel() == 0 {
		return false
	}
	for a, size := range l.Shape {
		step := abs(l.Strides[a])
		if size == 1 || step == 0 {
			continue
		}
		span := 0
		for b, other := range l.Shape {
			if inner := abs(l.Strides[b]); b != a && inner <= step {
				span += inner * (other - 1)
			}
		}
		if step <= span {
			return true
		}
	}
	return false
}

// Positions appends the storage position of every element, in row-major order, to list.
func (l Layout) Positions(list []int) []int {
	n := l.Numel()
	if n == 0 {
		return list
	}
	start := len(list)
	list = slices.Grow(list, n)[:start+n]
	out := list[start:]
	out[0] = l.Offset
	done := 1
	for axis := len(l.Shape) - 1; axis >= 0; axis-- {
		step, next := l.Strides[axis], out[done:done*l.Shape[axis]]
		for i := range next {
			next[i] = out[i] + step
		}
		done *= l.Shape[axis]
	}
	return list
}

// Position returns the storage position of the element with row-major number i.
func (l Layout) Position(i int) int {
	at := l.Offset
	for axis := len(l.Shape) - 1; axis >= 0; axis-- {
		at += i % l.Shape[axis] * l.Strides[axis]
		i /= l.Shape[axis]
	}
	return at
}

// Coordinates returns the coordinates of the element with row-major number i.
func Coordinates(shape []int, i int) []int {
	at := make([]int, len(shape))
	for axis := len(shape) - 1; axis >= 0; axis-- {
		at[axis] = i % shape[axis]
		i /= shape[axis]
	}
	return at
}

// Resized returns a layout of the same build for another shape of the same rank. Axes keep their
// order in memory and their direction, expanded axes stay expanded, and each axis keeps its distance
// from the end of the axes inside it: as a multiple where it is a small one, else as a gap.
func (l Layout) Resized(shape []int) Layout {
	before, _ := l.Reach()
	out := Layout{Shape: slices.Clone(shape), Strides: make([]int, len(shape)), Pad: l.Pad}
	oldSpan, newSpan := 1, 1
	for _, axis := range l.AxesByStride() {
		old := abs(l.Strides[axis])
		step := newSpan + max(old-oldSpan, 0)
		switch {
		case old == 0:
			continue
		case old%oldSpan == 0 && old/oldSpan <= 4:
			step = newSpan * (old / oldSpan)
		case old < oldSpan && shape[axis] <= 1:
			step = old
		}
		out.Strides[axis] = step
		if l.Strides[axis] < 0 {
			out.Strides[axis] = -step
		}
		if l.Shape[axis] > 1 {
			oldSpan = old * l.Shape[axis]
		}
		if shape[axis] > 1 {
			newSpan = step * shape[axis]
		}
	}
	newBefore, _ := out.Reach()
	out.Offset = l.Offset - before + newBefore
	return out
}

// WithStrides returns l with other strides and the same amount of storage before the view.
func (l Layout) WithStrides(strides []int) Layout {
	before, _ := l.Reach()
	l.Strides = strides
	newBefore, _ := l.Reach()
	l.Offset += newBefore - before
	return l
}

// Broadcast returns the view of l that NumPy's broadcasting to shape gives.
func (l Layout) Broadcast(shape []int) Layout {
	out := Layout{Shape: slices.Clone(shape), Strides: make([]int, len(shape)), Offset: l.Offset}
	extra := len(shape) - len(l.Shape)
	for axis, size := range l.Shape {
		if size == shape[extra+axis] {
			out.Strides[extra+axis] = l.Strides[axis]
		}
	}
	out.Pad = max(l.StorageLen()-out.StorageLen(), 0)
	return out
}

func abs(n int) int { return max(n, -n) }
