package cxx

import (
	"cmp"
	"slices"
	"strings"
)

// Edits are changes to a text, by offsets into the original.
type Edits struct{ list []edit }

type edit struct {
	from, to int
	text     string
}

// Replace puts text in place of the bytes between from and to. Insertions at one offset keep their
// order, and come before a replacement that starts there. Of two replacements that overlap, the one
// that starts first, or else was made first, wins.
func (e *Edits) Replace(from, to int, text string) { e.list = append(e.list, edit{from, to, text}) }

// Blank removes tokens, and keeps the lines and directives between them.
func (e *Edits) Blank(tokens []Token) {
	for _, token := range tokens {
		e.Replace(token.Offset, token.End(), strings.Repeat("\n", strings.Count(token.Text, "\n")))
	}
}

// Apply returns the edited text.
func (e *Edits) Apply(text string) string {
	slices.SortStableFunc(e.list, func(a, b edit) int {
		return cmp.Or(a.from-b.from, min(a.to-a.from, 1)-min(b.to-b.from, 1))
	})
	var out strings.Builder
	out.Grow(len(text))
	at := 0
	for _, change := range e.list {
		if change.from >= at {
			out.WriteString(text[at:change.from])
			out.WriteString(change.text)
			at = change.to
		}
	}
	out.WriteString(text[at:])
	return out.String()
}
