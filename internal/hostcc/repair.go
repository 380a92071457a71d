package hostcc

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/offstride/offstride/internal/cxx"
)

// Reaching by names keeps code that never runs: the branch of a dispatcher that calls cuBLAS, or a
// PyTorch wrapper with the launcher's name. When such code fails to compile for want of a library,
// it is repaired and the compiler runs again. A function gets a body that ends the run with the
// compiler's message, and a declaration that names an unknown type is dropped. Neither can change
// what a launch computes: it meets the error, or never goes there.
const maxRepairs = 8

// repairs holds, by the offset of its opening brace, why a function's body was taken out.
type repairs map[int]string

// compile runs the compiler on the declarations that are kept.
func (t *translation) compile(ctx context.Context, decls []*cxx.Decl, flags []string) error {
	bodies := repairs{}
	var outputs []string
	for {
		if err := writeFile(filepath.Join(t.dir, "unit.ii"), t.rewritten(decls, bodies)); err != nil {
			return err
		}
		err := t.run(ctx, t.dir, append(flags, "-std="+t.options.Standard, "unit.ii")...)
		var refused *cxx.ToolError
		if !errors.As(err, &refused) {
			return err
		}
		outputs = append(outputs, refused.Output)
		if len(outputs) > maxRepairs || !t.lacksLibrary(outputs[0]) || !t.repair(decls, bodies, refused.Output) {
			// The last errors are those that count, and the first may be their cause.
			return t.compileError(firstErrors(refused.Output) + outputs[0])
		}
	}
}

func firstErrors(output string) string {
	end := 0
	for range shownErrors - 2 {
		next := strings.Index(output[end:], "error: ")
		if next < 0 {
			return output
		}
		end += next + 1
	}
	line, _, _ := strings.Cut(output[end:], "\n")
	return output[:end] + line + "\n"
}

func (t *translation) rewritten(decls []*cxx.Decl, bodies repairs) string {
	r := newRewriter(t.source)
	for _, d := range decls {
		if !d.Kept {
			r.erase(d.Tokens)
			continue
		}
		r.rewrite(d.Tokens)
		for i, token := range d.Tokens {
			if why, ok := bodies[token.Offset]; ok {
				r.erase(d.Tokens[i+1 : cxx.Closer(d.Tokens, i)])
				r.at(token).after += " ::offstride::rt::unsupported(" + cxx.Quote(why) + ");"
			}
		}
	}
	return r.text()
}

// lacksLibrary tells a missing library, or a part of CUDA that our headers lack, from a mere slip.
func (t *translation) lacksLibrary(output string) bool {
	_, first, _ := strings.Cut(output, "error: ")
	first, _, _ = strings.Cut(first, "\n")
	return len(t.stubbed) > 0 || regexp.MustCompile(`'(cuda|CU|hip|cub|cooperative_groups|nvcuda|tex|surf)`).MatchString(first)
}

// repair acts on the compiler's errors, and reports whether it has changed anything.
func (t *translation) repair(decls []*cxx.Decl, bodies repairs, output string) bool {
	place := regexp.MustCompile(`^(.+?):(\d+):\d+: +(error: |required from here)`)
	unknown := regexp.MustCompile(`not declared|not been declared|not name a type|declared void`)
	changed, instantiation := false, []string(nil)
	for line := range strings.Lines(output) {
		match := place.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		if match[3] != "error: " {
			instantiation = match
			continue
		}
		d, at := keptAt(decls, match)
		if d == nil && instantiation != nil && (strings.HasPrefix(line, t.support) || strings.HasPrefix(line, "/usr/")) {
			d, at = keptAt(decls, instantiation)
		}
		if d == nil || d.Root {
			continue
		}
		if open := bodyAround(d.Tokens, at); open >= 0 && bodies[d.Tokens[open].Offset] == "" {
			why := "this function, which does not compile:\n  " + strings.TrimSpace(line)
			if len(t.stubbed) > 0 {
				why = fmt.Sprintf("%s\n%s", why, stubNote(t.stubbed))
			}
			bodies[d.Tokens[open].Offset], changed = why, true
		} else if open < 0 && unknown.MatchString(line) {
			d.Kept, changed = false, true
		}
	}
	return changed
}

// keptAt returns the kept declaration at a file and line, and the index of its first token there.
func keptAt(decls []*cxx.Decl, place []string) (*cxx.Decl, int) {
	line, _ := strconv.Atoi(place[2])
	for _, d := range decls {
		for i := 0; d.Kept && i < len(d.Tokens); i++ {
			if d.Tokens[i].Line == line && d.Tokens[i].File == place[1] {
				return d, i
			}
		}
	}
	return nil, 0
}

// bodyAround returns the index of the brace that opens the outermost function body around token at, or -1.
func bodyAround(tokens []cxx.Token, at int) int {
	for i := 1; i < at; i++ {
		if tokens[i].Text != "{" {
			continue
		}
		if end := cxx.Closer(tokens, i); end < at {
			i = end
		} else if isFunctionHead(tokens[statementStart(tokens, i):i]) {
			return i
		}
	}
	return -1
}

func isFunctionHead(head []cxx.Token) bool {
	for i := len(head) - 1; i >= 0; i-- {
		switch head[i].Text {
		case ")":
			before := cxx.TextAt(head, cxx.Opener(head, i)-1)
			return before != "alignas" && before != "__attribute__"
		case "struct", "class", "union", "enum", "=":
			return false
		}
	}
	return false
}
