//go:build gorgonia

package gorgonia

import (
	"cmp"
	"math"
	"slices"

	"gorgonia.org/cu"

	"github.com/offstride/offstride/graph"
	"github.com/offstride/offstride/internal/gpu"
	"github.com/offstride/offstride/internal/manifest"
)

// Launch is one case, under the manifest's names. It is valid until the Launcher returns.
type Launch struct {
	Manifest string   // Its path, for a launcher that serves several.
	Modules  []string // The absolute paths of the manifest's modules.
	Operands map[string]Operand
	Ints     map[string]int64    // Sizes, attributes and specialized values.
	Lists    map[string][3]int64 // Attributes with a number for each spatial axis.
	Scalars  map[string]float64

	step *gpu.Launch
}

// Operand is a strided view of guarded GPU memory. An absent one has no Data.
type Operand struct {
	Data           cu.DevicePtr // Of its first element.
	DType          graph.DType
	Shape, Strides []int // Strides count elements.
}

// Workspace returns guarded, poisoned GPU memory that lives until the case ends.
func (l *Launch) Workspace(bytes int) (cu.DevicePtr, error) {
	address, err := l.step.Allocate(bytes, nil)
	return cu.DevicePtr(address), err
}

// Upload returns a guarded copy of the bytes in GPU memory, which lives until the case ends.
func (l *Launch) Upload(contents []byte) (cu.DevicePtr, error) {
	address, err := l.step.Allocate(len(contents), contents)
	return cu.DevicePtr(address), err
}

// newLaunch undoes Manifest.Arguments.
func newLaunch(m *manifest.Manifest, step *gpu.Launch) *Launch {
	l := &Launch{
		Manifest: step.Unit, Modules: m.Unit.Modules, step: step,
		Operands: map[string]Operand{}, Ints: map[string]int64{}, Lists: map[string][3]int64{}, Scalars: map[string]float64{},
	}
	s, ints, variant := m.Spec, step.Step.Ints, step.Step.Variant
	for _, named := range s.Ints {
		if named.List {
			l.Lists[named.Name], ints = [3]int64(ints), ints[3:]
		} else {
			l.Ints[named.Name], ints = ints[0], ints[1:]
		}
	}
	for _, choice := range slices.Backward(s.Specialize) {
		l.Ints[choice.Name] = int64(choice.Values[variant%len(choice.Values)])
		variant /= len(choice.Values)
	}
	for _, declared := range s.Operands {
		if declared.Scalar {
			l.Scalars[declared.Name], ints = math.Float64frombits(uint64(ints[0])), ints[1:]
			continue
		}
		dtype := s.DTypes[variant/len(s.IndexDTypes)]
		if declared.UsesI {
			dtype = s.IndexDTypes[variant%len(s.IndexDTypes)]
		}
		number := len(l.Operands)
		view := step.Step.Operands[number]
		l.Operands[declared.Name] = Operand{cu.DevicePtr(step.Address(number)), cmp.Or(declared.DType, dtype), view.Shape, view.Strides}
	}
	return l
}
