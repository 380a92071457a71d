package target

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/offstride/offstride/graph"
	"github.com/offstride/offstride/internal/device"
)

const (
	denseBytes    = 1 << 20 // A storage this much larger than its view needs is kept only near the view.
	sparseMargin  = 32      // Elements that are kept on each side of a run of the view.
	maxImageBytes = 2 << 30
)

// image is the contents of one storage. Data holds the bytes of its extents one after another.
type image struct {
	dtype   graph.DType
	data    []byte
	extents []device.Extent
	starts  []int // For each extent, its first element in data.
}

// newImage returns zeroed contents for the storage of a layout.
func newImage(l graph.Layout, d graph.DType) (*image, error) {
	size, length := d.Size(), l.StorageLen()
	runs := [][2]int{{0, length}}
	if length*size > denseBytes+8*l.Numel()*size {
		positions := l.Positions(nil)
		slices.Sort(positions)
		runs = runs[:0]
		for _, at := range positions {
			from, to := max(at-sparseMargin, 0), min(at+1+sparseMargin, length)
			if last := len(runs) - 1; last >= 0 && from <= runs[last][1] {
				runs[last][1] = to
			} else {
				runs = append(runs, [2]int{from, to})
			}
		}
	}
	im, total := &image{dtype: d}, 0
	for _, run := range runs {
		total += run[1] - run[0]
	}
	if total*size > maxImageBytes || len(runs) > 1<<16 {
		return nil, fmt.Errorf("an operand needs more than %d bytes of memory, or lies in too many pieces", maxImageBytes)
	}
	im.data, total = make([]byte, total*size), 0
	for _, run := range runs {
		if end := total + run[1] - run[0]; end > total {
			im.extents = append(im.extents, device.Extent{Offset: run[0] * size, Data: im.data[total*size : end*size]})
			im.starts, total = append(im.starts, total), end
		}
	}
	return im, nil
}

func (im *image) isSparse(length int) bool { return len(im.data) != length*im.dtype.Size() }

// slots returns, for each element of a view of the storage, its number in data.
func (im *image) slots(l graph.Layout) []int {
	list := l.Positions(nil)
	if len(im.extents) == 1 && im.extents[0].Offset == 0 {
		return list
	}
	size := im.dtype.Size()
	for i, at := range list {
		k := sort.Search(len(im.extents), func(k int) bool { return im.extents[k].Offset > at*size }) - 1
		list[i] = im.starts[k] + at - im.extents[k].Offset/size
	}
	return list
}

// position returns the storage position of the element with that number in data.
func (im *image) position(slot int) int {
	k := sort.SearchInts(im.starts, slot+1) - 1
	return im.extents[k].Offset/im.dtype.Size() + slot - im.starts[k]
}

func (im *image) bits(slot int) uint64 {
	switch im.dtype.Size() {
	case 1:
		return uint64(im.data[slot])
	case 2:
		return uint64(binary.LittleEndian.Uint16(im.data[2*slot:]))
	case 4:
		return uint64(binary.LittleEndian.Uint32(im.data[4*slot:]))
	}
	return binary.LittleEndian.Uint64(im.data[8*slot:])
}

func (im *image) setBits(slot int, bits uint64) {
	switch im.dtype.Size() {
	case 1:
		im.data[slot] = byte(bits)
	case 2:
		binary.LittleEndian.PutUint16(im.data[2*slot:], uint16(bits))
	case 4:
		binary.LittleEndian.PutUint32(im.data[4*slot:], uint32(bits))
	default:
		binary.LittleEndian.PutUint64(im.data[8*slot:], bits)
	}
}

func (im *image) get(slot int) float64 {
	if im.dtype == graph.F32 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(im.data[4*slot:])))
	}
	return im.dtype.FromBits(im.bits(slot))
}

func (im *image) store(slots []int, values []float64) {
	switch data := im.data; im.dtype {
	case graph.F32:
		for i, slot := range slots {
			binary.LittleEndian.PutUint32(data[4*slot:], math.Float32bits(float32(values[i])))
		}
	case graph.I64:
		for i, slot := range slots {
			binary.LittleEndian.PutUint64(data[8*slot:], uint64(int64(values[i])))
		}
	default:
		for i, slot := range slots {
			im.setBits(slot, im.dtype.Bits(values[i]))
		}
	}
}

func (im *image) fill(bits uint64) {
	if len(im.data) > 0 {
		im.setBits(0, bits)
	}
	for done := im.dtype.Size(); done < len(im.data); done *= 2 {
		copy(im.data[done:], im.data[:done])
	}
}

// poison returns what an output holds before it is written. In a float it is a NaN that differs from
// dirt, so that an element that was never written can be told from one that was made of dirt.
func poison(d graph.DType) uint64 {
	bits := uint64(0xa5a5a5a5a5a5a5a5)
	if d.IsFloat() {
		bits = 0xffffffffffffffa5
	}
	return bits & (math.MaxUint64 >> (64 - 8*d.Size()))
}

// setInput writes an input's values, with dirt in its gaps. The gaps of an index hold legal indices
// that differ from the element before them, so a stray read gives a wrong result and not a fault.
func (im *image) setInput(t *graph.Tensor, values []float64, dirt graph.Dirt) {
	slots, length := im.slots(t.Layout), len(im.data)/im.dtype.Size()
	if graph.Numel(t.Distinct()) == length {
		im.store(slots, values)
		return
	}
	im.fill(uint64(dirt.Byte()) * 0x0101010101010101)
	if im.store(slots, values); t.Below == 0 {
		return
	}
	owned := make([]bool, length)
	for _, slot := range slots {
		owned[slot] = true
	}
	_, most := t.DType.Range()
	below, last, distance := uint64(min(float64(t.Below), most+1)), uint64(0), uint64(0)
	if len(values) > 0 {
		last = uint64(values[0])
	}
	for slot, own := range owned {
		if own {
			last = im.bits(slot)
			continue
		}
		if distance++; distance >= below {
			distance = 1
		}
		other := last + distance
		if other >= below {
			other -= below
		}
		im.setBits(slot, other)
	}
}

// changedOutside returns the storage position of an element outside the view that differs from
// before, or -1. It spoils before.
func (im *image) changedOutside(view graph.Layout, before []byte) int {
	size := im.dtype.Size()
	for _, slot := range im.slots(view) {
		copy(before[slot*size:][:size], im.data[slot*size:])
	}
	if bytes.Equal(before, im.data) {
		return -1
	}
	at := 0
	for before[at] == im.data[at] {
		at++
	}
	return im.position(at / size)
}
