package gen_test

import (
	"fmt"
	"log"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/prop"

	"github.com/offstride/offstride/fuzz/gen"
	"github.com/offstride/offstride/graph"
)

// The property is false, and gopter shrinks the case that shows it.
func ExampleCases() {
	cases, err := gen.Cases("kernels/scatter_add", gen.Options{})
	if err != nil {
		log.Fatal(err)
	}
	indexIsShort := prop.ForAll(func(c *graph.Case) bool { return c.Input("index").Numel() < 5 }, cases)
	result := indexIsShort.Check(gopter.DefaultTestParametersWithSeed(1))
	fmt.Println(result.Status, result.Args[0].Arg.(*graph.Case).Input("index").Numel())
	// Output: FAILED 5
}
