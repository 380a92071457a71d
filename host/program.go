package host

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/offstride/offstride/internal/cxx/cpu"
	"github.com/offstride/offstride/internal/device"
)

// lastWordsMark is kLastWords of the runtime.
const lastWordsMark = "\x1eoffstride:"

// program is a worker's executable, and what turns its addresses into lines.
type program struct {
	path string
	code func() *code // Read when first needed: most runs report nothing.
}

func newProgram(built *cpu.Worker) *program {
	return &program{built.Path, sync.OnceValue(func() *code { return readCode(built) })}
}

// locate sets the line of the first address that has one of the user's.
func (p *program) locate(pcs []uint64, access *device.Access) {
	for _, pc := range pcs {
		if line, ok := p.code().lineAt(pc); ok {
			access.Source = line
			return
		}
	}
}

// lastWords reads the fault at the end of a worker's output, or returns nil.
func (p *program) lastWords(output string) *device.Fault {
	at := strings.LastIndex(output, lastWordsMark)
	var said struct {
		Kind, Cause, Detail string
		Access              struct {
			PCs            []uint64
			Kernel, Thread string
		}
	}
	if at < 0 || json.Unmarshal([]byte(output[at+len(lastWordsMark):]), &said) != nil {
		return nil
	}
	fault := &device.Fault{Kind: said.Kind, Cause: said.Cause, Detail: said.Detail, Output: output[:at]}
	fault.Kernel, fault.Thread = said.Access.Kernel, said.Access.Thread
	p.locate(said.Access.PCs, &fault.Access)
	return fault
}

// Unreached takes each stretch of code from one coverage call to the next as an edge. A line is
// reached if any stretch that holds it ran, in any instance of a template.
func (p *program) Unreached(edges []uint32) []device.Line {
	c := p.code()
	taken := map[uint64]bool{}
	for _, edge := range edges {
		taken[uint64(edge)] = true
	}
	reached := map[device.Line]bool{}
	for _, row := range c.rows {
		edge, ok := c.edgeAt(row.address)
		if !ok || row.end {
			continue
		}
		for _, line := range c.linesAt(row.address) {
			reached[line] = reached[line] || taken[edge]
		}
	}
	var lines []device.Line
	for line, ran := range reached {
		if !ran {
			lines = append(lines, line)
		}
	}
	slices.SortFunc(lines, func(a, b device.Line) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	return lines
}
