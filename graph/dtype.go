package graph

import (
	"fmt"
	"math"
	"strings"

	"github.com/x448/float16"
)

// DType is the type of a tensor's elements. The zero value is no type.
type DType uint8

// The dtypes.
const (
	F64 DType = iota + 1
	F32
	F16
	BF16
	I64
	I32
	I8
	U32
	U8
	Bool
)

// dtypeFacts describes one dtype. Values travel as float64, so i64 stops at 2^53.
type dtypeFacts struct {
	name      string
	aliases   string
	size      int
	precision int
	lo, hi    float64
}

var dtypes = [...]dtypeFacts{
	{name: "none"},
	F64:  {"f64", "float64 fp64 double", 8, 53, -math.MaxFloat64, math.MaxFloat64},
	F32:  {"f32", "float32 fp32 float", 4, 24, -math.MaxFloat32, math.MaxFloat32},
	F16:  {"f16", "float16 fp16 half", 2, 11, -65504, 65504},
	BF16: {"bf16", "bfloat16", 2, 8, -0x1.fep127, 0x1.fep127},
	I64:  {"i64", "int64 int64_t long", 8, 0, -(1<<53 - 1), 1<<53 - 1},
	I32:  {"i32", "int32 int32_t int", 4, 0, math.MinInt32, math.MaxInt32},
	I8:   {"i8", "int8 int8_t", 1, 0, math.MinInt8, math.MaxInt8},
	U32:  {"u32", "uint32 uint32_t", 4, 0, 0, math.MaxUint32},
	U8:   {"u8", "uint8 uint8_t", 1, 0, 0, math.MaxUint8},
	Bool: {"bool", "boolean", 1, 0, 0, 1},
}

// DTypes returns every dtype.
func DTypes() []DType { return []DType{F64, F32, F16, BF16, I64, I32, I8, U32, U8, Bool} }

// ParseDType reads a dtype's name in either case, or a common spelling such as float32.
func ParseDType(name string) (DType, error) {
	word := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "torch.")
	for _, d := range DTypes() {
		for known := range strings.FieldsSeq(dtypes[d].name + " " + dtypes[d].aliases) {
			if word == known {
				return d, nil
			}
		}
	}
	return 0, fmt.Errorf("unknown dtype %q; use one of f64 f32 f16 bf16 i64 i32 i8 u32 u8 bool", name)
}

func (d DType) valid() bool { return d >= F64 && d <= Bool }

// String returns the dtype's short name.
func (d DType) String() string {
	if !d.valid() {
		return dtypes[0].name
	}
	return dtypes[d].name
}

// Size returns the bytes of one element.
func (d DType) Size() int { return dtypes[d].size }

// IsFloat reports whether d is a floating-point type.
func (d DType) IsFloat() bool { return d >= F64 && d <= BF16 }

// Precision returns the bits of a float's significand, and 0 for other types.
func (d DType) Precision() int { return dtypes[d].precision }

// Range returns the least and greatest finite value. For i64 these are ±(2^53 - 1), the integers
// that a float64 holds exactly.
func (d DType) Range() (lo, hi float64) { return dtypes[d].lo, dtypes[d].hi }

// Round converts v to d as C does: floats round to nearest and integers truncate.
func (d DType) Round(v float64) float64 {
	switch d {
	case F64:
		return v
	case F32:
		return float64(float32(v))
	default:
		return d.FromBits(d.Bits(v))
	}
}

// Bits returns the bit pattern of v as a d, in the low Size bytes.
func (d DType) Bits(v float64) uint64 {
	switch d {
	case F64:
		return math.Float64bits(v)
	case F32:
		return uint64(math.Float32bits(float32(v)))
	case F16:
		return uint64(float16.Fromfloat32(float32(v)).Bits())
	case BF16:
		if math.IsNaN(v) {
			return 0x7fc0
		}
		b := math.Float32bits(float32(v))
		return uint64((b + 0x7fff + b>>16&1) >> 16)
	case Bool:
		if v != 0 {
			return 1
		}
		return 0
	default:
		return uint64(int64(v)) & (math.MaxUint64 >> (64 - 8*d.Size()))
	}
}

// FromBits returns the value that a bit pattern of d stands for.
func (d DType) FromBits(b uint64) float64 {
	switch d {
	case F64:
		return math.Float64frombits(b)
	case F32:
		return float64(math.Float32frombits(uint32(b)))
	case F16:
		return float64(float16.Frombits(uint16(b)).Float32())
	case BF16:
		return float64(math.Float32frombits(uint32(b) << 16))
	case I64:
		return float64(int64(b))
	case I32:
		return float64(int32(b))
	case I8:
		return float64(int8(b))
	case U32:
		return float64(uint32(b))
	default:
		return float64(uint8(b))
	}
}
