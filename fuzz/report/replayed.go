package report

import (
	"fmt"
	"strings"
)

// Verdict says what became of a saved case.
type Verdict string

// The verdicts. A case that is saved as text is taken to have failed once; a packed one, to have passed.
const (
	StillFails Verdict = "still fails"
	Fails      Verdict = "fails"
	Known      Verdict = "known" // It fails in a way that the manifest lists as known.
	Fixed      Verdict = "fixed"
	Passes     Verdict = "passes"
	NotAllowed Verdict = "no longer allowed by the manifest"
	NotRun     Verdict = "not run"
	Damaged    Verdict = "damaged"
)

// Replayed is the verdict on one text file, or on all the cases of a pack that share it.
type Replayed struct {
	Case    string  `json:"case"` // The path of the file.
	Verdict Verdict `json:"verdict"`
	Count   int     `json:"count"`
	Why     string  `json:"why,omitempty"` // The first failure, or why the case did not run.
}

const shownFiles = 10 // For one verdict.

// describeReplayed counts the cases of each verdict, and names the files that a user may want to act on.
func describeReplayed(list []Replayed) string {
	var b strings.Builder
	for _, verdict := range []Verdict{StillFails, Fails, Known, Fixed, Passes, NotAllowed, NotRun, Damaged} {
		count, files := 0, []string{}
		for _, r := range list {
			if r.Verdict == verdict {
				count, files = count+r.Count, append(files, r.Case)
			}
		}
		if count == 0 {
			continue
		}
		fmt.Fprintf(&b, "%s: %d\n", verdict, count)
		if len(files) > shownFiles {
			files = append(files[:shownFiles], fmt.Sprintf("and %d more files", len(files)-shownFiles))
		}
		if verdict != Passes && verdict != Damaged { // The run's error names those that are damaged.
			fmt.Fprintf(&b, "  %s\n", strings.Join(files, "\n  "))
		}
	}
	return b.String()
}
