package gotest

import (
	"errors"
	"os"
	"strconv"
	"testing"

	"github.com/offstride/offstride/fuzz"
)

func moodyOptions() fuzz.Options {
	jobs, _ := strconv.Atoi(os.Getenv("MOODY_JOBS"))
	return fuzz.Options{Target: os.Getenv("MOODY"), Device: os.Getenv("OFFSTRIDE_TEST_DEVICE"), Jobs: jobs}
}

func FuzzMoody(f *testing.F) { fuzz.Test(f, moodyOptions()) }

// FuzzMoodyGo goes wrong as MOODY_GO says when n is 9. The memory of a stand-in GPU is the worker's own.
func FuzzMoodyGo(f *testing.F) {
	fuzz.TestFunc(f, moodyOptions(), func(l *fuzz.Launch) error {
		x, y, n := l.Operands["x"], l.Operands["y"], l.Ints["n"]
		for i := range n {
			*fuzz.At[float32](y, i) = *fuzz.At[float32](x, i*x.Strides[0]) + 1
		}
		switch mood := os.Getenv("MOODY_GO"); {
		case mood == "skip":
			return fuzz.ErrSkip
		case n != 9:
		case mood == "read":
			*fuzz.At[float32](y, 0) = *fuzz.At[float32](x, 100000)
		case mood == "write":
			*fuzz.At[float32](x, 0) = 1
		case mood == "workspace":
			address, err := l.Workspace(4 * n)
			if err != nil {
				return err
			}
			*fuzz.At[float32](fuzz.Operand{Data: address, DType: x.DType}, 100000) = 1
		case mood == "panic":
			panic("no nines")
		case mood == "error":
			return errors.New("no nines")
		}
		return nil
	})
}
