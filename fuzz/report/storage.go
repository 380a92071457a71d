package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/offstride/offstride/graph"
)

const (
	shownMaps   = 2 // In a finding's text. The page has one for every operand.
	guardCells  = 2
	fewElements = 4       // A view with no more than these has each of them drawn, however far apart they lie.
	farthest    = 1 << 60 // A position or stride beyond this can only come from a damaged report.
)

// mark is what a cell of a picture stands for.
type mark struct{ Sign, Class, Meaning string }

// cell is one element of a picture, or a stretch of elements that is left out.
type cell struct {
	mark
	Hit bool
	Tip string // For the page.
}

func viewMark() mark     { return mark{"o", "view", "view"} }
func repeatedMark() mark { return mark{"@", "repeated", "repeated by stride 0"} }
func gapMark() mark      { return mark{".", "gap", "gap"} }
func guardMark() mark    { return mark{"#", "guard", "guard"} }
func skipMark(n int) mark {
	return mark{fmt.Sprintf("<%d>", n), "skip", "more elements"}
}

// storageMap is a picture of an operand's storage, with some of the guard on each side.
type storageMap struct {
	Name  string
	Cells []cell
	Hit   string // Says in words where the kernel went, if it is known to have gone here.
}

// layout returns false for an operand that no case can have, since a report may be read from a file.
func (o *Operand) layout() (graph.Layout, bool) {
	l := graph.Layout{Shape: o.Shape, Strides: o.Strides, Offset: o.Offset, Pad: o.Pad}
	if len(l.Shape) != len(l.Strides) || !isShape(l.Shape) || l.Offset < 0 || l.Pad < 0 {
		return l, false
	}
	span := float64(l.Offset) + float64(l.Pad)
	for axis, size := range l.Shape {
		span += math.Abs(float64(l.Strides[axis])) * float64(size)
	}
	return l, span < farthest
}

func isShape(shape []int) bool {
	product := 1.0
	for _, size := range shape {
		product *= float64(max(size, 1))
	}
	return product < farthest && !slices.ContainsFunc(shape, func(size int) bool { return size < 0 })
}

// elementAt returns the coordinates of the first element of a view at a position of its storage. No
// legal view interleaves its axes, so from the outermost axis inwards there is only one choice.
func elementAt(l graph.Layout, position int) (at []int, ok bool) {
	before, _ := l.Reach()
	rest := position - (l.Offset - before)
	if l.Numel() == 0 || rest < 0 {
		return nil, false
	}
	at = make([]int, len(l.Shape))
	for _, axis := range slices.Backward(l.AxesByStride()) {
		stride, last := l.Strides[axis], l.Shape[axis]-1
		if step := max(stride, -stride); step > 0 {
			at[axis] = min(rest/step, last)
			rest -= at[axis] * step
		}
		if stride < 0 {
			at[axis] = last - at[axis]
		}
	}
	return at, rest == 0
}

func elementName(name string, at []int) string {
	if len(at) == 0 {
		return name
	}
	return name + "[" + strings.Trim(graph.FormatInts(at), "()") + "]"
}

// accessed returns the position in an operand's storage to which the kernel went. A wrong result has
// none: its position is only that of the first wrong element.
func (f *Finding) accessed(o *Operand) (position int, ok bool) {
	if f.Position == nil || f.Memory != o.Name || f.Kind == "wrong-result" || *f.Position <= -farthest || *f.Position >= farthest {
		return 0, false
	}
	return *f.Position, true
}

// mapOf draws an operand in about that many columns, or returns nil if it cannot be drawn. If the
// storage is too long, it keeps as much as fits around the places that matter.
func (f *Finding) mapOf(o *Operand, width int) *storageMap {
	l, ok := o.layout()
	if !ok {
		return nil
	}
	m, size := &storageMap{Name: o.Name}, l.StorageLen()
	low, high, places := -guardCells, size+guardCells-1, []int{-1, 0, size - 1, size}
	hit, isHit := f.accessed(o)
	if isHit {
		low, high, places = min(low, hit), max(high, hit), append(places, hit)
		m.Hit = describePosition(o.Name, l, hit)
	}
	choices := [][]int{places}
	if distinct := (graph.Layout{Shape: l.Distinct(), Strides: l.Strides, Offset: l.Offset}); distinct.Numel() <= fewElements {
		choices = [][]int{distinct.Positions(slices.Clone(places)), places}
	}
	for _, places := range choices {
		slices.Sort(places)
		for radius := width; radius >= 0; radius-- {
			m.Cells = nil
			next := low
			for _, place := range places {
				if from := max(place-radius, low); from-next > len(skipMark(from-next).Sign) {
					m.Cells, next = append(m.Cells, cell{mark: skipMark(from - next), Tip: fmt.Sprintf("elements %d to %d", next, from-1)}), from
				}
				for ; next <= min(place+radius, high); next++ {
					m.Cells = append(m.Cells, cell{markAt(l, next), isHit && next == hit, describePosition(o.Name, l, next)})
				}
			}
			if columns := len(signs(m.Cells)); columns <= width {
				return m
			} else if columns > 2*width {
				radius -= radius / 3
			}
		}
	}
	return m
}

func markAt(l graph.Layout, position int) mark {
	_, owned := elementAt(l, position)
	switch {
	case position < 0 || position >= l.StorageLen():
		return guardMark()
	case !owned:
		return gapMark()
	case l.IsExpanded():
		return repeatedMark()
	}
	return viewMark()
}

func describePosition(name string, l graph.Layout, position int) string {
	at, owned := elementAt(l, position)
	where := "in a gap"
	switch {
	case position < 0:
		where = "before the start"
	case position >= l.StorageLen():
		where = "past the end"
	case owned:
		where = elementName(name, at)
	}
	return fmt.Sprintf("element %d, %s", position, where)
}

func signs(cells []cell) string {
	var b strings.Builder
	for _, c := range cells {
		b.WriteString(c.Sign)
	}
	return b.String()
}

// legend returns each mark of the cells once.
func legend(cells []cell) (marks []mark) {
	for _, c := range cells {
		if c.Class == "skip" {
			c.Sign = "<n>"
		}
		if !slices.Contains(marks, c.mark) {
			marks = append(marks, c.mark)
		}
	}
	return marks
}

func describeLegend(cells []cell) string {
	var parts []string
	for _, m := range legend(cells) {
		parts = append(parts, m.Sign+" "+m.Meaning)
	}
	return "(" + strings.Join(parts, "  ") + ")"
}

// telling returns the operands whose maps say most: the one that was accessed, and then those with
// gaps or repeats. Shrinking has taken away every gap that the failure does not need.
func (f *Finding) telling() (list []*Operand) {
	for i := range f.Operands {
		o := &f.Operands[i]
		l, ok := o.layout()
		if _, isHit := f.accessed(o); ok && isHit {
			list = slices.Insert(list, 0, o)
		} else if ok && o.StoredIn == "" && l.StorageLen() != l.Numel() || ok && l.IsExpanded() {
			list = append(list, o)
		}
	}
	return list[:min(len(list), shownMaps)]
}

func (f *Finding) describeStorage(width int) string {
	operands, indent := f.telling(), 0
	if len(operands) == 0 {
		return ""
	}
	for _, o := range operands {
		indent = max(indent, len(o.Name)+2)
	}
	var b strings.Builder
	var all []cell
	for _, o := range operands {
		m := f.mapOf(o, max(width-indent, 1))
		fmt.Fprintf(&b, "%-*s%s\n", indent, m.Name, signs(m.Cells))
		if at := slices.IndexFunc(m.Cells, func(c cell) bool { return c.Hit }); at >= 0 {
			column := indent + len(signs(m.Cells[:at]))
			if column+2+len(m.Hit) > width && column > len(m.Hit) {
				fmt.Fprintf(&b, "%*s ^\n", column-1, m.Hit)
			} else {
				fmt.Fprintf(&b, "%*s^ %s\n", column, "", m.Hit)
			}
		}
		all = append(all, m.Cells...)
	}
	return b.String() + describeLegend(all)
}
