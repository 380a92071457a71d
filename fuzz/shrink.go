package fuzz

import (
	"context"
	"fmt"

	"github.com/offstride/offstride/corpus"
	"github.com/offstride/offstride/fuzz/report"
)

// Shrink runs the case in a file and, if it fails, shrinks and explains it, and saves the finding in the corpus.
func Shrink(ctx context.Context, opts Options, path string) (*report.Report, error) {
	s, err := load(opts)
	if err != nil {
		return nil, err
	}
	c, err := corpus.ReadCase(path)
	if err != nil {
		return nil, err
	}
	if c, err = s.target.Admit(c); err != nil {
		return nil, fmt.Errorf("%s is not a case of %s: %w", path, s.Target, err)
	}
	if err := s.build(ctx); err != nil {
		return nil, err
	}
	p := startProbe(ctx, s.program)
	o := p.run(c, s.mode())
	if p.close(); p.err != nil || !s.count(&o) || o.Failure == nil {
		return s.finish(ctx, p.err)
	}
	e, err := s.examine(ctx, c, o.Failure)
	if err == nil {
		s.record(ctx, e)
	}
	return s.finish(ctx, err)
}
