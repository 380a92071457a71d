package fuzz_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/offstride/offstride/fuzz"
)

// A finding is saved as a case, which fails on the kernel that has the bug and passes on one that does not.
func ExampleReplay() {
	dir, err := os.MkdirTemp("", "corpus")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ctx, opts := context.Background(), fuzz.Options{Target: "bugs/scatter-stride-zero", Device: "host", Cases: 100000, Seed: 1, Corpus: dir}
	found, err := fuzz.Run(ctx, opts)
	if err != nil {
		log.Fatal(err)
	}
	for _, opts.Target = range []string{"bugs/scatter-stride-zero", "kernels/scatter_add"} {
		replayed, err := fuzz.Replay(ctx, opts, found.Findings[0].Case)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s\n", opts.Target, replayed.Replayed[0].Verdict)
	}
	// Output:
	// bugs/scatter-stride-zero: still fails
	// kernels/scatter_add: fixed
}
