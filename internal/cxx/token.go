package cxx

import (
	"strconv"
	"strings"
)

// Kind is the class of a token.
type Kind uint8

// The kinds of token. Keywords are words.
const (
	Word Kind = iota
	Literal
	Punct
)

// Token is a piece of C++ text. Punctuation comes one character at a time, but for "::" and "->".
type Token struct {
	Text   string
	File   string // As the last line marker of preprocessed text says.
	Offset int
	Line   int
	Kind   Kind
	System bool // From a system header.
}

// End returns the offset just past the token.
func (t Token) End() int { return t.Offset + len(t.Text) }

// Directive is a preprocessor line, with its continuations.
type Directive struct {
	Name           string // "include", "if", ...
	Rest           string
	Offset, End    int // End is the offset of its last newline.
	Line, LastLine int
}

// Source is C++ text, split up.
type Source struct {
	Text       string
	Tokens     []Token
	Directives []Directive // Without line markers.
	Files      []string    // The files that line markers entered, other than system headers.
}

type scanner struct {
	Source
	at, line int
	file     string
	system   bool
}

// Scan splits C++ text, preprocessed or not. It never fails: what is wrong with the text is for the
// compiler to say.
func Scan(text string) *Source {
	s := &scanner{Source: Source{Text: text, Tokens: make([]Token, 0, len(text)/6)}, line: 1}
	lineStart := true
	for s.at < len(text) {
		switch c := text[s.at]; {
		case c == '\n':
			s.advance(s.at + 1)
			lineStart = true
		case c <= ' ':
			s.at++
		case s.skipComment():
		case c == '#' && lineStart:
			s.directive()
		default:
			kind, end := tokenAt(text, s.at)
			s.Tokens = append(s.Tokens, Token{text[s.at:end], s.file, s.at, s.line, kind, s.system})
			s.advance(end)
			lineStart = false
		}
	}
	return &s.Source
}

func (s *scanner) advance(to int) {
	s.line += strings.Count(s.Text[s.at:to], "\n")
	s.at = to
}

// skipComment passes over a comment or a line continuation, if one comes next.
func (s *scanner) skipComment() bool {
	rest := s.Text[s.at:]
	switch {
	case strings.HasPrefix(rest, "\\\n"):
		s.advance(s.at + 2)
	case strings.HasPrefix(rest, "/*"):
		s.advance(past(s.Text, s.at+2, "*/"))
	case strings.HasPrefix(rest, "//"):
		end := 2
		for end < len(rest) && (rest[end] != '\n' || rest[end-1] == '\\') {
			end++
		}
		s.advance(s.at + end)
	default:
		return false
	}
	return true
}

func (s *scanner) directive() {
	d := Directive{Offset: s.at, Line: s.line}
	var body strings.Builder
	for s.at++; s.at < len(s.Text) && s.Text[s.at] != '\n'; {
		if s.skipComment() {
			body.WriteByte(' ')
			continue
		}
		_, end := tokenAt(s.Text, s.at)
		body.WriteString(s.Text[s.at:end])
		s.advance(end)
	}
	d.End, d.LastLine = s.at, s.line
	text := strings.TrimSpace(body.String())
	length := wordEnd(text, 0)
	d.Name, d.Rest = text[:length], strings.TrimSpace(text[length:])
	if line, err := strconv.Atoi(d.Name); err == nil {
		s.marker(line, d.Rest)
		return
	}
	s.Directives = append(s.Directives, d)
}

// marker follows `# 12 "file" flags`. The preprocessor also flags the expansion of a system
// header's macro in the user's file, so only a change of file changes whose text it is.
func (s *scanner) marker(line int, rest string) {
	s.line = line - 1
	end := strings.LastIndexByte(rest, '"')
	if end < 1 {
		return
	}
	file := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n").Replace(rest[1:end])
	flags := rest[end+1:]
	if file != s.file {
		s.file, s.system = file, strings.Contains(flags, "3")
	}
	if strings.Contains(flags, "1") && !s.system {
		s.Files = append(s.Files, file)
	}
}

func past(text string, from int, closer string) int {
	if i := strings.Index(text[from:], closer); i >= 0 {
		return from + i + len(closer)
	}
	return len(text)
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z'
}

func wordEnd(text string, at int) int {
	for at < len(text) && isWordByte(text[at]) {
		at++
	}
	return at
}

func tokenAt(text string, at int) (Kind, int) {
	switch c := text[at]; {
	case isDigit(c):
		end := wordEnd(text, at)
		for end+1 < len(text) && (text[end] == '.' || text[end] == '\'' && isWordByte(text[end+1])) {
			end = wordEnd(text, end+1)
		}
		return Literal, end
	case isWordByte(c):
		end := wordEnd(text, at)
		switch text[at:end] {
		case "R", "LR", "uR", "UR", "u8R":
			if open := strings.IndexByte(text[end:], '('); open > 0 && text[end] == '"' {
				return Literal, past(text, end+open, ")"+text[end+1:end+open]+`"`)
			}
		}
		return Word, end
	case c == '"' || c == '\'':
		for end := at + 1; end < len(text) && text[end] != '\n'; end++ {
			if text[end] == c {
				return Literal, end + 1
			}
			if text[end] == '\\' {
				end++
			}
		}
	case strings.HasPrefix(text[at:], "::"), strings.HasPrefix(text[at:], "->"):
		return Punct, at + 2
	}
	return Punct, at + 1
}

// TextAt returns the text of token i, or "" if there is none.
func TextAt(tokens []Token, i int) string {
	if i < 0 || i >= len(tokens) {
		return ""
	}
	return tokens[i].Text
}

// Closer returns the index of the bracket that closes the one at open, or of the last token.
func Closer(tokens []Token, open int) int {
	depth := 0
	for i := open; i < len(tokens); i++ {
		switch tokens[i].Text {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return len(tokens) - 1
}

// Opener returns the index of the bracket that opens the one at closer, or 0.
func Opener(tokens []Token, closer int) int {
	depth := 0
	for i := closer; i > 0; i-- {
		switch tokens[i].Text {
		case ")", "]", "}":
			depth++
		case "(", "[", "{":
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return 0
}
