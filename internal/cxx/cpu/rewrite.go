package cpu

import (
	"slices"
	"strings"

	"github.com/offstride/offstride/internal/cxx"
)

const (
	// sharedChecked makes each shared array a symbol that variables.cc can find, with a gap after it.
	sharedChecked   = "thread_local __attribute__((aligned(65536), used))"
	sharedUnchecked = "thread_local __attribute__((aligned(128)))"
)

// rewriter turns the CUDA syntax of one preprocessed declaration into C++. Every token stays on its line.
type rewriter struct {
	tokens []cxx.Token
	edits  *cxx.Edits
	shared string
}

func (r *rewriter) text(i int) string { return cxx.TextAt(r.tokens, i) }

func (r *rewriter) replace(i int, text string) {
	r.edits.Replace(r.tokens[i].Offset, r.tokens[i].End(), text)
}

func (r *rewriter) before(i int, text string) {
	r.edits.Replace(r.tokens[i].Offset, r.tokens[i].Offset, text)
}

func (r *rewriter) after(i int, text string) {
	r.edits.Replace(r.tokens[i].End(), r.tokens[i].End(), text)
}

// cut removes the tokens from first to last, and returns them on one line.
func (r *rewriter) cut(first, last int) string {
	var text strings.Builder
	for i := first; i <= last; i++ {
		if i > first && r.tokens[i].Offset != r.tokens[i-1].End() {
			text.WriteByte(' ')
		}
		text.WriteString(r.tokens[i].Text)
	}
	r.edits.Blank(r.tokens[first : last+1])
	return text.String()
}

func (r *rewriter) rewrite() {
	bounds, depth := "()", 0
	for i := 0; i < len(r.tokens); i++ {
		switch r.text(i) {
		case "{":
			depth++
		case "}":
			depth--
		case "__launch_bounds__":
			end := cxx.Closer(r.tokens, i+1)
			bounds = strings.TrimPrefix(r.cut(i, end), "__launch_bounds__")
			i = end
		case "__global__":
			r.replace(i, "")
			defer func(at int) { r.kernel(at, bounds) }(i) // The bounds may come later.
		case "__noinline__":
			if before := r.text(i - 1); before != "(" && before != "," {
				r.replace(i, "__attribute__((noinline))")
			}
		case "__shared__":
			r.sharedVariable(i, depth == 0)
		case "asm", "__asm__", "__asm":
			i = r.assembly(i)
		case "<":
			i = r.launch(i)
		}
	}
}

// kernel makes a kernel launch itself: calling it runs its body once for each thread of the grid
// that was configured last. So overloads, deduction and function pointers need no help.
func (r *rewriter) kernel(at int, bounds string) {
	for i := at; i < len(r.tokens) && r.text(i) != ";"; i++ {
		switch r.text(i) {
		case "(", "[":
			i = cxx.Closer(r.tokens, i)
		case "{":
			end := cxx.Closer(r.tokens, i)
			if next := r.text(end + 1); next == ">" || next == "," {
				i = end // A template argument.
				continue
			}
			r.before(i, "{ ::offstride::run(__func__, ::offstride::launch_bounds"+bounds+", [=]() mutable ")
			r.after(end, "); }")
			return
		}
	}
}

func (r *rewriter) sharedVariable(at int, global bool) {
	first, end := at, at
	for first > 0 && !slices.Contains([]string{";", "{", "}", ":"}, r.text(first-1)) {
		first--
	}
	for end < len(r.tokens) && r.text(end) != ";" && r.text(end) != "{" {
		end++
	}
	dynamic := false
	for i := first; i < end; i++ {
		switch r.text(i) {
		case "extern":
			dynamic = true
			r.replace(i, map[bool]string{true: "static"}[global])
		case "alignas":
			r.cut(i, cxx.Closer(r.tokens, i+1))
		}
	}
	if !dynamic {
		r.replace(at, r.shared)
		return
	}
	r.replace(at, "")
	named := false
	for i := at + 1; i <= end && i < len(r.tokens); i++ {
		switch text := r.text(i); {
		case text == "(":
			i = cxx.Closer(r.tokens, i)
		case text == "[" && !named:
			named = true
			r.before(i-1, "(&")
			r.after(i-1, ")")
		case named && (text == "," || text == ";"):
			named = false
			r.before(i, " = ::offstride::DynamicShared()")
		}
	}
}

// assembly replaces an asm statement with a refusal to run it, and returns its last token. One with no
// instructions is only a hint to the compiler, and is dropped.
func (r *rewriter) assembly(at int) int {
	open := at + 1
	for open < len(r.tokens) && r.tokens[open].Kind == cxx.Word {
		open++
	}
	before := r.text(at - 1)
	statement := slices.Contains([]string{";", "{", "}", ":", "else", "do"}, before) ||
		before == ")" && isControl(r.text(cxx.Opener(r.tokens, at-1)-1))
	if r.text(open) != "(" || !statement {
		return at
	}
	end := cxx.Closer(r.tokens, open)
	if r.text(open+1) != `""` || r.tokens[open+2].Kind == cxx.Literal {
		r.before(at, `offstride_unsupported("inline PTX or assembly")`)
	}
	r.cut(at, end)
	return end
}

func isControl(word string) bool {
	switch word {
	case "if", "for", "while", "switch", "constexpr", "else", "do", "return":
		return true
	}
	return false
}

// launch rewrites callee<<<configuration>>>(arguments), if that is what the < at open is part of, and
// returns the last token that it has dealt with.
func (r *rewriter) launch(open int) int {
	if open == 0 || r.text(open+1) != "<" || r.text(open+2) != "<" || r.text(open-1) == "operator" {
		return open
	}
	for i := open + 3; i < len(r.tokens) && r.text(i) != ";"; i++ {
		if text := r.text(i); text != "(" && text != "[" && text != "{" {
			continue
		}
		if r.text(i) == "(" && r.text(i-1) == ">" && r.text(i-2) == ">" && r.text(i-3) == ">" {
			r.cut(open, open+2)
			r.cut(i-3, i-1)
			r.before(r.calleeStart(open-1), "(::offstride::configure("+r.cut(open+3, i-4)+"), ")
			r.after(cxx.Closer(r.tokens, i), ")")
			return i - 1
		}
		i = cxx.Closer(r.tokens, i)
	}
	return open
}

// calleeStart returns the first token of the postfix expression that ends at last.
func (r *rewriter) calleeStart(last int) int {
	i := last
	for i > 0 {
		switch r.text(i) {
		case ")", "]":
			i = cxx.Opener(r.tokens, i)
			if !r.isName(i-1) && r.text(i-1) != "]" && r.text(i-1) != ">" {
				return i
			}
			i--
		case ">":
			i = r.anglesStart(i) - 1
		default:
			if r.text(i-1) == "template" {
				i--
			}
			if joint := r.text(i - 1); joint != "::" && joint != "." && joint != "->" {
				return i
			}
			if r.text(i-1) == "::" && !r.isName(i-2) && r.text(i-2) != ">" {
				return i - 1
			}
			i -= 2
		}
	}
	return 0
}

func (r *rewriter) isName(i int) bool {
	return i >= 0 && r.tokens[i].Kind == cxx.Word && !isControl(r.text(i))
}

// anglesStart returns the < that opens the template arguments that end at closer.
func (r *rewriter) anglesStart(closer int) int {
	depth := 0
	for i := closer; i > 0; i-- {
		switch r.text(i) {
		case ")", "]", "}":
			i = cxx.Opener(r.tokens, i)
		case ">":
			depth++
		case "<":
			if r.text(i-1) == "<" {
				i-- // A shift.
			} else if depth--; depth == 0 {
				return i
			}
		}
	}
	return 0
}
