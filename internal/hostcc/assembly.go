package hostcc

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// EdgePrefix, and an edge's number, name a symbol at the start of its basic block. A dot and more
// may follow.
const EdgePrefix = "offstride_edge_"

// These match runtime/progress.h and runtime/memory.h.
const (
	edgeBits       = 22
	sharedMargin   = 256 << 10
	variableMargin = 4096
)

// assembler rewrites g++'s assembly for one unit.
//
// It puts coverage and step counting inline, where the compiler left calls; those had freed the
// flags and the stack below the pointer. It also sets variables apart, and lists them for the worker.
type assembler struct {
	out       strings.Builder
	stubs     strings.Builder // Slow paths, for the end of the function.
	variables strings.Builder
	unit      int
	edges     int
	labels    int
	isUser    func(file string) bool
	userFiles map[string]bool // By their number in .loc.
	inUser    bool
	function  string // The label of a function that has no edge yet.
	section   string
	alignment int
	object    string // The variable whose .size comes next.
	margin    int    // Owed after the variable that is being defined.
}

func rewriteAssembly(text string, unit int, isUser func(file string) bool) string {
	a := &assembler{unit: unit, isUser: isUser, userFiles: map[string]bool{}}
	a.out.Grow(len(text) * 3 / 2)
	lines := strings.SplitAfter(text, "\n")
	latches := volatileLatches(lines)
	for i, line := range lines {
		if !a.replace(line) {
			a.out.WriteString(line)
		}
		if latches[i] {
			a.out.WriteString("\tcall offstride_converge\n")
		}
	}
	a.closeVariable()
	a.out.WriteString("\t.section .rodata\n.Llimit32:\n\t.double 2147483648\n.Llimit64:\n\t.double 9223372036854775808\n")
	fmt.Fprintf(&a.out, "\t.bss\n.Ltaken:\n\t.zero %d\n.Lreported:\n\t.zero %[1]d\n", a.edges+1)
	fmt.Fprintf(&a.out, "\t.section offstride_units,\"aw\"\n\t.balign 8\n\t.quad %d, offstride_launch, .Ltaken, .Lreported, %d\n", unit, a.edges)
	a.out.WriteString(a.variables.String())
	return a.out.String()
}

func splitInstruction(line string) (op, operands string) {
	text := strings.TrimSpace(line)
	if i := strings.IndexAny(text, " \t"); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}

// volatileLatches returns the lines that begin the last basic block of a loop with a volatile access.
func volatileLatches(lines []string) map[int]bool {
	latches, labels := map[int]bool{}, map[string]int{}
	lastEdge, lastVolatile := -1, -1
	for i, line := range lines {
		switch op, operands := splitInstruction(line); {
		case strings.HasSuffix(op, ":"):
			labels[op[:len(op)-1]] = i
		case op == "call" && operands == "__sanitizer_cov_trace_pc":
			lastEdge = i
		case op == "call" && strings.HasPrefix(operands, "__tsan_volatile_"):
			lastVolatile = i
		case strings.HasPrefix(op, "j"):
			if head, backward := labels[operands]; backward && head < lastVolatile && head < lastEdge {
				latches[lastEdge] = true
			}
		}
	}
	return latches
}

// convert makes a conversion to an integer saturate, and take NaN to 0, as on a GPU. It keeps the
// flags, and works in two registers that the compiler was told to leave alone.
func (a *assembler) convert(op, operands string) {
	comma := strings.LastIndex(operands, ", ")
	from, to := operands[:comma], operands[comma+2:]
	load, move, bits := "movsd", "movd", 32
	if strings.HasPrefix(op, "cvttss") {
		load = "cvtss2sd"
	}
	if strings.HasSuffix(op, "q") {
		move, bits = "movq", 64
	}
	// x86 gives the lowest integer for all that is out of range, and its complement is the highest.
	fmt.Fprintf(&a.out, "\txorps %%xmm15, %%xmm15\n\t%s %s, %%xmm15\n\tmovaps %%xmm15, %%xmm14\n\tcmpordsd %%xmm14, %%xmm14\n", load, from)
	fmt.Fprintf(&a.out, "\tandps %%xmm14, %%xmm15\n\tcvttsd2si %%xmm15, %s\n\tcmpnltsd .Llimit%d(%%rip), %%xmm15\n", to, bits)
	fmt.Fprintf(&a.out, "\t%[1]s %[2]s, %%xmm14\n\txorps %%xmm15, %%xmm14\n\t%[1]s %%xmm14, %[2]s\n", move, to)
}

// replace reports whether it has written something in place of the line.
func (a *assembler) replace(line string) bool {
	op, rest := splitInstruction(line)
	switch op {
	case "cvttss2sil", "cvttss2siq", "cvttsd2sil", "cvttsd2siq":
		a.convert(op, rest)
		return true
	case "call":
		return a.call(strings.TrimSuffix(rest, "@PLT"))
	case "movaps", "movapd", "movdqa":
		// A GPU keeps locals in registers, so kernels cast them to wider types whatever their alignment.
		a.out.WriteString("\tmovups\t" + rest + "\n")
		return true
	case ".file":
		if number, name, ok := strings.Cut(rest, " "); ok {
			name, _ = strconv.Unquote(name)
			a.userFiles[number] = a.isUser(name)
		}
	case ".loc":
		number, _, _ := strings.Cut(rest, " ")
		a.inUser = a.userFiles[number]
	case ".cfi_startproc":
		a.function = a.label()
		a.out.WriteString(a.function + ":\n")
	case ".cfi_endproc":
		a.out.WriteString(a.stubs.String())
		a.stubs.Reset()
	case ".section", ".text", ".data", ".bss":
		a.closeVariable()
		a.section, a.alignment = rest, 0
	case ".align":
		a.alignment, _ = strconv.Atoi(rest)
	case ".type":
		a.object, _ = strings.CutSuffix(rest, ", @object")
	case ".size":
		if name, size, _ := strings.Cut(rest, ", "); name == a.object {
			a.openVariable(name, size)
		}
	}
	return false
}

func (a *assembler) label() string {
	a.labels++
	return ".Loffstride" + strconv.Itoa(a.labels)
}

func (a *assembler) call(callee string) bool {
	hook, ok := strings.CutPrefix(callee, "__sanitizer_cov_trace_")
	switch {
	case !ok:
		return false
	case hook == "pc":
		name := EdgePrefix + strconv.Itoa(a.unit<<edgeBits|a.edges)
		if a.function != "" {
			fmt.Fprintf(&a.out, "\t.set %s.entry, %s\n", name, a.function)
			a.function = ""
		}
		fmt.Fprintf(&a.out, "%s:\n\tmovb $1, .Ltaken+%d(%%rip)\n\tsubq $1, offstride_fuel(%%rip)\n", name, a.edges)
		a.edges++
		a.callIf("js", "offstride_refuel")
	case a.inUser && (hook == "switch" || strings.HasSuffix(hook, "4") || strings.HasSuffix(hook, "8")):
		a.out.WriteString("\tcmpb $0, offstride_comparing(%rip)\n")
		a.callIf("jne", callee)
	}
	return true
}

// callIf makes a conditional call, with the return address that a plain one would have.
func (a *assembler) callIf(jump, callee string) {
	stub, back := a.label(), a.label()
	fmt.Fprintf(&a.out, "\t%s %s\n%s:\n", jump, stub, back)
	fmt.Fprintf(&a.stubs, "%s:\n\tpushq $%s\n\tjmp %s\n", stub, back, callee)
}

// openVariable gives a writable variable, which has a section of its own, pages of its own too.
func (a *assembler) openVariable(symbol, size string) {
	writable := strings.HasPrefix(a.section, ".bss.") || strings.HasPrefix(a.section, ".data.") && !strings.HasPrefix(a.section, ".data.rel.ro")
	// These are the compiler's: guards of static variables, and tables for classes, checks and exceptions.
	if !writable || strings.HasPrefix(symbol, "_ZG") || strings.HasPrefix(symbol, "_ZT") || strings.Contains(symbol, ".L") || strings.HasPrefix(symbol, "DW.") {
		return
	}
	shared, name := 0, "variable "+variableName(symbol)
	a.margin = variableMargin
	if a.alignment >= sharedAlignment {
		shared, name, a.margin = 1, "shared array "+variableName(symbol), sharedMargin
	}
	fmt.Fprintf(&a.out, "\t.balign 4096\n\t.zero %d\n", a.margin)
	label := a.label()
	fmt.Fprintf(&a.variables, "\t.section .rodata\n%s:\n\t.string \"%s\"\n", label, name)
	fmt.Fprintf(&a.variables, "\t.section offstride_variables,\"aw\"\n\t.balign 8\n\t.quad %s, %s, %d, %s\n", symbol, size, shared, label)
}

func (a *assembler) closeVariable() {
	if a.margin > 0 {
		fmt.Fprintf(&a.out, "\t.zero %d\n\t.balign 4096\n", a.margin)
		a.margin = 0
	}
}

// variableName returns the last name in a mangled symbol, which is the variable's own.
func variableName(symbol string) string {
	if !strings.HasPrefix(symbol, "_Z") {
		return symbol
	}
	ending := regexp.MustCompile(`^(E|_\d|__\d+_)?(\.\d+)?$`)
	for end := len(symbol); end > 0; end-- {
		if !ending.MatchString(symbol[end:]) {
			continue
		}
		for start := end - 1; start > 2; start-- {
			first := symbol[start]
			if (first < '0' || first > '9') && strings.HasSuffix(symbol[:start], strconv.Itoa(end-start)) {
				return symbol[start:end]
			}
		}
	}
	return symbol
}
