package fuzz_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/offstride/offstride/fuzz"
)

// fuzzBundled fuzzes a bundled target, on the device and GPUs that the environment names if it does.
func fuzzBundled(f *testing.F, target string) {
	f.Helper()
	opts := fuzz.Options{Target: target, Device: os.Getenv("OFFSTRIDE_TEST_DEVICE"), Corpus: os.Getenv("OFFSTRIDE_TEST_CORPUS")}
	for _, word := range strings.FieldsFunc(os.Getenv("OFFSTRIDE_TEST_GPUS"), func(r rune) bool { return r == ',' }) {
		number, err := strconv.Atoi(word)
		if err != nil {
			f.Fatal("OFFSTRIDE_TEST_GPUS:", err)
		}
		opts.GPUs = append(opts.GPUs, number)
	}
	fuzz.Test(f, opts)
}

func FuzzScatterAdd(f *testing.F) { fuzzBundled(f, "kernels/scatter_add") }

func FuzzConv(f *testing.F) { fuzzBundled(f, "kernels/conv") }

func FuzzWhile(f *testing.F) { fuzzBundled(f, "kernels/while") }

func FuzzGraph(f *testing.F) { fuzzBundled(f, "kernels") }
