package fuzz

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/offstride/offstride/corpus"
	"github.com/offstride/offstride/fuzz/report"
	"github.com/offstride/offstride/graph"
	"github.com/offstride/offstride/internal/target"
)

// Replay runs saved cases as they are: those in the given files and folders, or else those of the corpus.
func Replay(ctx context.Context, opts Options, paths ...string) (*report.Report, error) {
	s, err := load(opts)
	if err != nil {
		return nil, err
	}
	files, err := s.caseFiles(paths)
	if err != nil {
		return nil, err
	}
	cases := make([]*graph.Case, len(files))
	for i, file := range files {
		if cases[i], err = corpus.ReadCase(file); err != nil {
			return nil, err
		}
	}
	if err := s.build(ctx); err != nil {
		return nil, err
	}
	p := startProbe(ctx, s.program)
	defer p.close()
	for i := 0; i < len(cases) && p.err == nil; i++ {
		s.progress("replaying", 0)
		c, err := s.target.Admit(cases[i])
		if err != nil {
			s.report.NotRun["not allowed by the manifest: "+err.Error()]++
			continue
		}
		if o := p.run(c, target.Explain); p.err == nil && s.count(&o) && o.Failure != nil {
			f := s.addCause(&examined{failing: failing{c, o.Failure}})
			f.Case, f.Replay = files[i], s.replayCommand(files[i])
		}
	}
	return s.finish(ctx, p.err)
}

func (s *session) caseFiles(paths []string) ([]string, error) {
	if len(paths) == 0 {
		files, err := s.corpus.Paths()
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w: there is no corpus at %s; name cases, or a folder with --corpus", ErrNothingRan, s.Corpus)
		}
		return files, err
	}
	var files []string
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		inside, err := corpus.At(path).Paths()
		if files = append(files, inside...); err != nil {
			return nil, err
		}
	}
	return files, nil
}
