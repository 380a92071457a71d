package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/offstride/offstride/fuzz"
)

// progressLine shows how far a run is: on a terminal as one line that is redrawn, and elsewhere as a
// plain line now and then.
type progressLine struct {
	out      io.Writer
	terminal *os.File // Nil if out is none.
	every    time.Duration
	last     time.Time
	stage    string
}

func newProgressLine(out io.Writer) *progressLine {
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		return &progressLine{out: out, terminal: f, every: 100 * time.Millisecond}
	}
	return &progressLine{out: out, every: 5 * time.Second, last: time.Now()}
}

func (l *progressLine) show(p fuzz.Progress) {
	if time.Since(l.last) < l.every && (l.terminal == nil || p.Stage == l.stage) {
		return
	}
	l.last, l.stage = time.Now(), p.Stage
	text := p.Stage
	switch {
	case p.Elements > 0:
		text += fmt.Sprintf(": down to %d elements", p.Elements)
	case p.Cases > 0:
		text += fmt.Sprintf(": %d cases, %.0f a second, %d found, %.0f s", p.Cases, float64(p.Cases)/p.Elapsed.Seconds(), p.Findings, p.Elapsed.Seconds())
	}
	if l.terminal == nil {
		fmt.Fprintln(l.out, text)
		return
	}
	if width, _, err := term.GetSize(int(l.terminal.Fd())); err == nil && width > 1 {
		text = text[:min(len(text), width-1)]
	}
	fmt.Fprint(l.out, "\r\x1b[K"+text)
}

func (l *progressLine) clear() {
	if l.terminal != nil {
		fmt.Fprint(l.out, "\r\x1b[K")
	}
}
