package host

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"path/filepath"
	"slices"
	"sort"

	"github.com/offstride/offstride/internal/cxx/cpu"
	"github.com/offstride/offstride/internal/device"
)

// callSize is the length of a direct call on x86-64.
const callSize = 5

// code is what a worker's symbols and debug information say of its addresses. All slices are sorted
// by address. What cannot be read is left out: a finding without a line is still a finding.
type code struct {
	userFiles map[string]bool
	rows      []row
	inlined   []inlinedCall
	functions []function
}

type row struct {
	address uint64
	line    device.Line
	end     bool // No code from here to the next row.
}

// inlinedCall is a range of code that a line's call was replaced with. Calls nest, outer ones first.
type inlinedCall struct {
	low, high uint64
	depth     int
	parent    int // The range around it, or -1.
	line      device.Line
}

type function struct {
	low, high uint64
	edges     []uint64 // The return addresses of its coverage calls.
}

func readCode(built *cpu.Worker) *code {
	c := &code{userFiles: map[string]bool{}}
	for _, name := range built.Files {
		c.userFiles[filepath.Clean(name)] = true
	}
	file, err := elf.Open(built.Path)
	if err != nil {
		return c
	}
	defer file.Close()
	c.readFunctions(file)
	if data, err := file.DWARF(); err == nil {
		c.readDebugInfo(data)
	}
	return c
}

func (c *code) readFunctions(file *elf.File) {
	symbols, _ := file.Symbols()
	section := file.Section(".text")
	hook := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "__sanitizer_cov_trace_pc" })
	if section == nil || hook < 0 {
		return
	}
	text, _ := section.Data()
	for _, symbol := range symbols {
		f := function{low: symbol.Value, high: symbol.Value + symbol.Size}
		if elf.ST_TYPE(symbol.Info) != elf.STT_FUNC || f.low < section.Addr || f.high > section.Addr+uint64(len(text)) {
			continue
		}
		for next := f.low + callSize; next <= f.high; next++ {
			call := text[next-callSize-section.Addr:]
			if call[0] == 0xe8 && uint32(next)+binary.LittleEndian.Uint32(call[1:]) == uint32(symbols[hook].Value) {
				f.edges = append(f.edges, next)
			}
		}
		if len(f.edges) > 0 {
			c.functions = append(c.functions, f)
		}
	}
	slices.SortFunc(c.functions, func(a, b function) int { return cmp.Compare(a.low, b.low) })
}

func (c *code) readDebugInfo(data *dwarf.Data) {
	var files []*dwarf.LineFile
	reader, depth := data.Reader(), 0
	for entry, err := reader.Next(); entry != nil && err == nil; entry, err = reader.Next() {
		switch entry.Tag {
		case 0:
			depth--
		case dwarf.TagCompileUnit:
			files = c.readRows(data, entry)
		case dwarf.TagInlinedSubroutine:
			number, _ := entry.Val(dwarf.AttrCallFile).(int64)
			line, _ := entry.Val(dwarf.AttrCallLine).(int64)
			ranges, _ := data.Ranges(entry)
			for i := 0; i < len(ranges) && int(number) < len(files); i++ {
				c.inlined = append(c.inlined, inlinedCall{ranges[i][0], ranges[i][1], depth, -1, c.userLine(files[number], int(line))})
			}
		}
		if entry.Children {
			depth++
		}
	}
	slices.SortStableFunc(c.rows, func(a, b row) int {
		if a.address == b.address && a.end != b.end {
			return map[bool]int{true: -1, false: 1}[a.end]
		}
		return cmp.Compare(a.address, b.address)
	})
	slices.SortFunc(c.inlined, func(a, b inlinedCall) int { return cmp.Or(cmp.Compare(a.low, b.low), a.depth-b.depth) })
	for i := range c.inlined {
		c.inlined[i].parent = c.enclosing(i-1, c.inlined[i].low)
	}
}

func (c *code) readRows(data *dwarf.Data, unit *dwarf.Entry) []*dwarf.LineFile {
	lines, err := data.LineReader(unit)
	if err != nil || lines == nil {
		return nil
	}
	for entry := new(dwarf.LineEntry); lines.Next(entry) == nil; {
		c.rows = append(c.rows, row{entry.Address, c.userLine(entry.File, entry.Line), entry.EndSequence})
	}
	return lines.Files()
}

// userLine returns the line, or the zero Line if it is not the user's.
func (c *code) userLine(file *dwarf.LineFile, line int) device.Line {
	if file != nil {
		if name := filepath.Clean(file.Name); c.userFiles[name] {
			return device.Line{File: name, Line: line}
		}
	}
	return device.Line{}
}

// enclosing returns the innermost of a range and those around it that holds the address, or -1.
func (c *code) enclosing(call int, address uint64) int {
	for call >= 0 && address >= c.inlined[call].high {
		call = c.inlined[call].parent
	}
	return call
}

// linesAt returns the user's lines that the code at an address is part of, innermost first.
func (c *code) linesAt(address uint64) []device.Line {
	at := sort.Search(len(c.rows), func(i int) bool { return c.rows[i].address > address }) - 1
	if at < 0 || c.rows[at].end {
		return nil
	}
	lines := []device.Line{c.rows[at].line}
	call := sort.Search(len(c.inlined), func(i int) bool { return c.inlined[i].low > address }) - 1
	for call = c.enclosing(call, address); call >= 0; call = c.enclosing(c.inlined[call].parent, address) {
		lines = append(lines, c.inlined[call].line)
	}
	return slices.DeleteFunc(lines, func(line device.Line) bool { return line.File == "" })
}

func (c *code) lineAt(address uint64) (device.Line, bool) {
	if lines := c.linesAt(address); len(lines) > 0 {
		return lines[0], true
	}
	return device.Line{}, false
}

// edgeAt returns the edge whose stretch of code holds the address.
func (c *code) edgeAt(address uint64) (uint64, bool) {
	at := sort.Search(len(c.functions), func(i int) bool { return c.functions[i].low > address }) - 1
	if at < 0 || address >= c.functions[at].high {
		return 0, false
	}
	edges := c.functions[at].edges
	return edges[max(0, sort.Search(len(edges), func(i int) bool { return edges[i]-callSize > address })-1)], true
}
