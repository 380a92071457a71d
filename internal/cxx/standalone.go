package cxx

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/offstride/offstride/internal/device"
)

// Standalone returns a unit's Prelude, Sources and Postlude as one text that nvcc or hipcc can take,
// with the unit's Defines and Flags. It is not preprocessed. Local includes are inlined, other
// includes count only if they exist, and main and all that the launch does not reach are blanked.
// Every line keeps its file and number through #line.
//
// The text is to serve compilers that take other branches of #if than g++ does, so a name counts as
// used in whichever branch it stands. An error is ctx's, a *SourceError or an *UnusableError.
func Standalone(ctx context.Context, unit device.Unit) (string, error) {
	options := OptionsOf(unit)
	prelude, sources, postlude, err := flatten(unit, options)
	if err != nil {
		return "", err
	}
	own := prelude + sources + postlude
	p := &pruner{raw: Scan(own + clean(unit.Launch)), macros: map[string][]string{}}
	p.lines = strings.Split(p.raw.Text, "\n")
	expanded, err := p.expand(ctx, unit, options)
	if err != nil {
		return "", err
	}
	first := strings.Count(prelude, "\n") + 1
	p.prune(expanded, first, first+strings.Count(sources, "\n"))
	return p.text(len(own)), nil
}

// pruner works on the flat text, whose lines it numbers from 1 whatever #line says.
type pruner struct {
	raw     *Source
	lines   []string
	macros  map[string][]string // The words in all definitions of each macro.
	dropped []span
}

// span is a range of lines, with both ends.
type span struct{ first, last int }

const activeMark = "offstride_active"

// expand preprocesses the text without its includes, and with a pragma after each conditional that
// shows whether the lines after it are taken.
func (p *pruner) expand(ctx context.Context, unit device.Unit, options Options) (*Source, error) {
	lines := slices.Clone(p.lines)
	for _, d := range p.raw.Directives {
		switch {
		case isConditional(d):
			lines[d.LastLine-1] += fmt.Sprintf("\n#pragma %s %d\n#line %d", activeMark, d.LastLine, d.LastLine+1)
		case d.Name == "define":
			words := usedNames(Scan(d.Rest).Tokens)
			name := d.Rest[:wordEnd(d.Rest, 0)]
			p.macros[name] = append(p.macros[name], words...)
		case d.Name != "undef":
			clear(lines[d.Line-1 : d.LastLine])
		}
	}
	compiler, err := HostCompiler()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "offstride-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "flat.cc"), []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		return nil, err
	}
	args := []string{"-E", "-w", "-std=" + options.Standard, "-ftrack-macro-expansion=0", "-D__CUDACC__", "-D__CUDA_ARCH__=800"}
	args = append(append(args, options.Macros...), "flat.cc")
	// A condition that calls a macro of some header is an error here, and is taken as false. The
	// output is whole all the same, if it goes to a file that the driver does not delete.
	_, err = Run(ctx, dir, "sh", append([]string{"-c", `exec "$0" "$@" > flat.ii`, compiler}, args...)...)
	text, _ := os.ReadFile(filepath.Join(dir, "flat.ii"))
	if refused := (*ToolError)(nil); errors.As(err, &refused) && len(text) == 0 {
		return nil, &device.SourceError{Message: fmt.Sprintf("%s: cannot be preprocessed; check `defines` and `flags`:\n%v", unit.Name, err)}
	} else if err != nil && refused == nil {
		return nil, err
	}
	return Scan(string(text)), nil
}

// skipped returns the runs of raw tokens that the preprocessor left out.
func (p *pruner) skipped(expanded *Source) [][]Token {
	active := map[int]bool{}
	for _, d := range expanded.Directives {
		if digits, ok := strings.CutPrefix(d.Rest, activeMark+" "); ok {
			line, _ := strconv.Atoi(digits)
			active[line] = true
		}
	}
	conditionals := slices.DeleteFunc(slices.Clone(p.raw.Directives), func(d Directive) bool { return !isConditional(d) })
	var runs [][]Token
	for i := 0; i < len(conditionals); i++ {
		first := conditionals[i].LastLine
		if active[first] {
			continue
		}
		for i+1 < len(conditionals) && !active[conditionals[i+1].LastLine] {
			i++
		}
		if i+1 < len(conditionals) {
			if run := p.tokensIn(span{first, conditionals[i+1].Line}); len(run) > 0 {
				runs = append(runs, run)
			}
		}
	}
	return runs
}

func (p *pruner) tokenAt(line int) int {
	i, _ := slices.BinarySearchFunc(p.raw.Tokens, line, func(t Token, line int) int { return t.Line - line })
	return i
}

func (p *pruner) tokensIn(s span) []Token {
	return p.raw.Tokens[p.tokenAt(s.first):p.tokenAt(s.last+1)]
}

// spanOf returns a declaration's lines. All that a macro makes is on the line of its name, so the
// span goes on to the end of the macro's arguments.
func (p *pruner) spanOf(d *Decl) span {
	s := span{d.Tokens[0].Line, d.Tokens[len(d.Tokens)-1].Line}
	tokens := p.raw.Tokens
	for i := p.tokenAt(s.last); i < len(tokens) && tokens[i].Line <= s.last; i++ {
		if _, macro := p.macros[tokens[i].Text]; macro && TextAt(tokens, i+1) == "(" {
			i = Closer(tokens, i+1)
			s.last = max(s.last, tokens[i].Line)
		}
	}
	return s
}

// withMacros adds the words that the names can expand to.
func (p *pruner) withMacros(names []string) []string {
	seen := map[string]bool{}
	for i := 0; i < len(names); i++ {
		if !seen[names[i]] {
			seen[names[i]] = true
			names = append(names, p.macros[names[i]]...)
		}
	}
	return names
}

// skippedDecls splits tokens that were not preprocessed. What does not look like whole
// declarations is kept as it is.
func (p *pruner) skippedDecls(run []Token) []*Decl {
	var decls []*Decl
	for i := 0; i < len(run); {
		if end := structureEnd(run, i); end > i {
			i = end
			continue
		}
		end := declEnd(run, i)
		d := describe(run[i:end])
		if _, macro := p.macros[run[i].Text]; macro && TextAt(run, i+1) == "(" && TextAt(run, Closer(run, i+1)+1) != "{" {
			// It may declare any name among its arguments.
			end = Closer(run, i+1) + 1
			d = &Decl{Tokens: run[i:end], Uses: usedNames(run[i:end]), Names: lastingNames(run[i+1 : end])}
		} else if last := run[end-1].Text; last != ";" && last != "}" {
			d.Root = true
		}
		decls = append(decls, d)
		i = end
	}
	return decls
}

// lastingNames returns the words that are whole arguments of a macro, and not the toolkit's types.
func lastingNames(arguments []Token) []string {
	var names []string
	for i, token := range arguments {
		before, after := TextAt(arguments, i-1), TextAt(arguments, i+1)
		whole := (before == "(" || before == ",") && (after == ")" || after == ",")
		if whole && token.Kind == Word && !isKeyword(token.Text) && !strings.HasPrefix(token.Text, "__") && !strings.HasSuffix(token.Text, "_t") {
			names = append(names, token.Text)
		}
	}
	return names
}

// prune finds the spans to drop among the lines of the sources, from first to before end.
func (p *pruner) prune(expanded *Source, first, end int) {
	decls, structure := Declarations(expanded.Tokens)
	spans := map[*Decl]span{}
	owner := map[int]*Decl{}
	claim := func(d *Decl) {
		s := p.spanOf(d)
		spans[d] = s
		d.Uses = append(d.Uses, p.withMacros(usedNames(p.tokensIn(s)))...)
		d.Root = d.Root || s.first < first || s.last >= end
		// Lines are kept or dropped whole, so what shares one shares its fate.
		for line := s.first; line <= s.last; line++ {
			if other := owner[line]; other != nil {
				d.linked, other.linked = append(d.linked, other), append(other.linked, d)
			}
			owner[line] = d
		}
	}
	for _, d := range decls {
		claim(d)
	}
	for _, run := range p.skipped(expanded) {
		if owner[run[0].Line] == nil {
			for _, d := range p.skippedDecls(run) {
				claim(d)
				decls = append(decls, d)
			}
		}
	}
	for _, token := range structure {
		if d := owner[token.Line]; d != nil {
			d.Root = true
		}
	}
	Reach(decls, slices.Concat(toolkitNamespaces(), expanded.Tokens))
	for _, d := range decls {
		if !d.Kept {
			p.dropped = append(p.dropped, spans[d])
		}
	}
}

// toolkitNamespaces stands for the headers that expand left out.
func toolkitNamespaces() []Token {
	var tokens []Token
	for _, name := range []string{"cooperative_groups", "cub", "hipcub", "nvcuda", "wmma", "cuda", "thrust", "chrono", "literals", "chrono_literals"} {
		tokens = append(tokens, Token{Text: "namespace"}, Token{Text: name}, Token{Text: "{", Kind: Punct})
	}
	return tokens
}

// text returns the first length bytes of the flat text without the dropped spans, in which only
// directives and line breaks stay.
func (p *pruner) text(length int) string {
	text := []byte(p.raw.Text[:length])
	blank := func(from, to int) {
		for i := from; i < min(to, length); i++ {
			if text[i] != '\n' {
				text[i] = ' '
			}
		}
	}
	for _, s := range p.dropped {
		tokens := p.tokensIn(s)
		if len(tokens) == 0 {
			continue
		}
		from, to := tokens[0].Offset, tokens[len(tokens)-1].End()
		for _, d := range p.raw.Directives {
			// A pragma such as unroll would be left without its loop.
			if d.Offset > from && d.Offset < to && d.Name != "pragma" {
				blank(from, d.Offset)
				from = d.End
			}
		}
		blank(from, to)
	}
	var out strings.Builder
	for line := range strings.Lines(string(text)) {
		if strings.TrimSpace(line) == "" {
			line = "\n"
		}
		out.WriteString(line)
	}
	return out.String()
}
