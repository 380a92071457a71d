package fuzz

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/offstride/offstride/corpus"
	"github.com/offstride/offstride/fuzz/report"
	"github.com/offstride/offstride/graph"
	"github.com/offstride/offstride/internal/device"
	"github.com/offstride/offstride/internal/target"
)

const (
	replayChunk  = 64 // Packed cases in one trip to a worker.
	shownDamaged = 20
)

// Replay runs saved cases as they are: those in the given files and folders, or else those of the
// corpus. A damaged file that is named is an error at once. One inside a folder is an error that comes
// with the report of all the rest.
func Replay(ctx context.Context, opts Options, paths ...string) (*report.Report, error) {
	s, err := load(opts)
	if err != nil {
		return nil, err
	}
	contents, err := s.savedCases(paths)
	if err != nil {
		return nil, err
	}
	if err := s.build(ctx); err != nil {
		return nil, err
	}
	err = s.replay(ctx, contents)
	if ctx.Err() != nil { // Unlike a search, a replay has not passed until it is complete.
		err = &device.UnusableError{Message: "interrupted before every case was replayed"}
	}
	return s.finish(ctx, err)
}

func (s *session) savedCases(paths []string) (*corpus.Contents, error) {
	if len(paths) == 0 {
		if _, err := os.Stat(s.Corpus); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w: there is no corpus at %s; name cases, or a folder with --corpus", ErrNothingRan, s.Corpus)
		}
		paths = []string{s.Corpus}
	}
	all := &corpus.Contents{}
	for _, path := range paths {
		contents, err := corpus.Open(path)
		if err != nil {
			return nil, err
		}
		all.Entries, all.Damaged = append(all.Entries, contents.Entries...), append(all.Damaged, contents.Damaged...)
	}
	if len(all.Entries)+len(all.Damaged) == 0 {
		return nil, fmt.Errorf("%w: %s holds no case; offstride fuzz saves some", ErrNothingRan, paths[0])
	}
	return all, nil
}

// saved is an entry of a corpus on its way through a worker.
type saved struct {
	corpus.Entry
	damage, refusal error
	c               *graph.Case // Nil if there is damage or a refusal.
	outcome         target.Outcome
}

// runSaved reads entries, and runs those that the target allows.
func (s *session) runSaved(ctx context.Context, runner target.Runner, entries []corpus.Entry, mode target.Mode) ([]saved, error) {
	list := make([]saved, len(entries))
	var cases []*graph.Case
	for i, entry := range entries {
		one := &list[i]
		one.Entry = entry
		c, err := entry.Case()
		if one.damage = err; err != nil {
			continue
		}
		if c, one.refusal = s.target.Admit(c); one.refusal == nil {
			one.c, cases = c, append(cases, c)
		}
	}
	outcomes, err := runner.Run(ctx, cases, target.Whole|mode)
	if err != nil {
		return nil, err
	}
	for i := range list {
		if list[i].c != nil {
			list[i].outcome, outcomes = outcomes[0], outcomes[1:]
		}
	}
	return list, nil
}

// chunksOf splits entries into trips. A text file, which may well be large or hang, goes alone.
func chunksOf(entries []corpus.Entry) (chunks [][]corpus.Entry) {
	for len(entries) > 0 {
		n := 1
		for entries[0].Packed() && n < min(len(entries), replayChunk) && entries[n].Packed() {
			n++
		}
		chunks, entries = append(chunks, entries[:n]), entries[n:]
	}
	return chunks
}

// eachSaved runs entries on all workers, and passes them to take in order, on the caller's goroutine.
func (s *session) eachSaved(ctx context.Context, entries []corpus.Entry, jobs int, mode target.Mode, take func(*saved)) error {
	chunks := chunksOf(entries)
	results := make([]chan []saved, len(chunks))
	for i := range results {
		results[i] = make(chan []saved, 1)
	}
	ahead := make(chan struct{}, 16*jobs) // Bounds what waits behind a slow chunk.
	var next atomic.Int64
	workers, ctx := errgroup.WithContext(ctx)
	for slot := range min(jobs, len(chunks)) {
		workers.Go(func() error {
			runner, err := s.program.Start(ctx, slot)
			if err != nil {
				return err
			}
			defer runner.Close()
			for {
				select {
				case ahead <- struct{}{}:
				case <-ctx.Done():
					return ctx.Err()
				}
				i := int(next.Add(1)) - 1
				if i >= len(chunks) {
					return nil
				}
				list, err := s.runSaved(ctx, runner, chunks[i], mode)
				if err != nil {
					return err
				}
				results[i] <- list
			}
		})
	}
	for _, result := range results {
		select {
		case list := <-result:
			for i := range list {
				take(&list[i])
			}
			<-ahead
		case <-ctx.Done():
			_ = workers.Wait() // Its error, if it has one, is the cause.
			return context.Cause(ctx)
		}
	}
	return workers.Wait()
}

// replayer turns what became of saved cases into a report.
type replayer struct {
	*session
	damaged []error
	rows    map[report.Replayed]int     // Where the report lists a file and verdict.
	packed  map[target.Signature]*cause // Where a packed case that fails so is counted.
}

func (s *session) replay(ctx context.Context, contents *corpus.Contents) error {
	r := &replayer{session: s, damaged: slices.Clone(contents.Damaged), rows: map[report.Replayed]int{}, packed: map[target.Signature]*cause{}}
	err := s.eachSaved(ctx, contents.Entries, s.Jobs, target.Explain, func(one *saved) {
		s.progress("replaying", 0)
		verdict, why := r.judge(ctx, one)
		key := report.Replayed{Case: one.Path, Verdict: verdict}
		if _, listed := r.rows[key]; !listed {
			r.rows[key] = len(s.report.Replayed)
			s.report.Replayed = append(s.report.Replayed, report.Replayed{Case: one.Path, Verdict: verdict, Why: why})
		}
		s.report.Replayed[r.rows[key]].Count++
	})
	return errors.Join(err, damageError(r.damaged))
}

func damageError(damaged []error) error {
	if len(damaged) > shownDamaged {
		damaged = append(damaged[:shownDamaged:shownDamaged], fmt.Errorf(`and %d more; "offstride corpus verify" lists them all`, len(damaged)-shownDamaged))
	}
	return errors.Join(damaged...)
}

func (r *replayer) judge(ctx context.Context, one *saved) (verdict report.Verdict, why string) {
	passes, fails := report.Fixed, report.StillFails
	if one.Packed() {
		passes, fails = report.Passes, report.Fails
	}
	switch {
	case one.damage != nil:
		r.damaged = append(r.damaged, one.damage)
		return report.Damaged, one.damage.Error()
	case one.refusal != nil:
		r.report.NotRun["not allowed by the manifest: "+one.refusal.Error()]++
		return report.NotAllowed, one.refusal.Error()
	case !r.count(&one.outcome):
		return report.NotRun, one.outcome.Why
	case one.outcome.Failure == nil:
		return passes, ""
	}
	f := one.outcome.Failure
	if r.causeOf(ctx, one).known {
		fails = report.Known
	}
	return fails, f.Kind + ": " + f.Detail
}

func (r *replayer) causeOf(ctx context.Context, one *saved) *cause {
	e := &examined{failing: failing{one.c, one.outcome.Failure}}
	signature := e.failure.Signature()
	if old := r.packed[signature]; old != nil && one.Packed() {
		old.Count++
		return old
	}
	if len(r.target.Known) > 0 { // A known finding may be told by its trigger.
		r.explain(ctx, e)
	}
	if one.Packed() {
		e.notes = append(e.notes, fmt.Sprintf("it is %s, and is not shrunk; offstride shrink does that", one.Entry))
		r.record(ctx, e)
	} else {
		c := r.addCause(e)
		c.Case, c.Replay = one.Path, r.replayCommand(one.Path)
	}
	c := r.causes[len(r.causes)-1]
	if !c.known && r.packed[signature] == nil {
		r.packed[signature] = c
	}
	return c
}
