package main

import (
	"encoding/xml"
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leanovate/gopter"

	"github.com/offstride/offstride/corpus"
	"github.com/offstride/offstride/fuzz/gen"
	"github.com/offstride/offstride/fuzz/report"
	"github.com/offstride/offstride/graph"
)

func moodyCase(t testing.TB, n int) *graph.Case {
	t.Helper()
	c, err := graph.Parse(fmt.Appendf(nil, `offstride case 1
size n=%[1]d
input x f32 shape=(%[1]d) strides=(1) values=(1)
one = const() dtype=f32 value=1
sum = add(x, one)
output y f32 from=sum shape=(%[1]d) strides=(1) align=256
end
`, n))
	mustDo(t, err)
	return c
}

// moodyCorpus has findings of 3, 4 and 300 elements, the last of which require forbids, and a pack of 1 to 200.
func moodyCorpus(t *testing.T) (dir string, findings []string) {
	dir = t.TempDir()
	var cases []*graph.Case
	for n := range 200 {
		cases = append(cases, moodyCase(t, n+1))
	}
	mustDo(t, corpus.At(dir).AddCases(cases))
	for _, n := range []int{3, 4, 300} {
		path, err := corpus.At(dir).AddFinding("wrong-result", moodyCase(t, n), "")
		mustDo(t, err)
		findings = append(findings, path)
	}
	return dir, findings
}

func verdictCounts(r *report.Report) string {
	counts := map[report.Verdict]int{}
	for _, one := range r.Replayed {
		counts[one.Verdict] += one.Count
	}
	return fmt.Sprint(counts)
}

// junitCounts returns the tests, failures, errors and skips of a JUnit file, counted from its elements.
func junitCounts(t *testing.T, path string) [4]int {
	t.Helper()
	var file struct {
		Suite struct {
			Tests    int        `xml:"tests,attr"`
			Failures []struct{} `xml:"testcase>failure"`
			Errors   []struct{} `xml:"testcase>error"`
			Skipped  []struct{} `xml:"testcase>skipped"`
		} `xml:"testsuite"`
	}
	mustDo(t, xml.Unmarshal([]byte(fileText(t, path)), &file))
	return [4]int{file.Suite.Tests, len(file.Suite.Failures), len(file.Suite.Errors), len(file.Suite.Skipped)}
}

func TestReplayGivesEachCaseItsVerdict(t *testing.T) {
	dir, findings := moodyCorpus(t)
	junit := filepath.Join(t.TempDir(), "out", "junit.xml")
	args := []string{"replay", moody, "--device", "host", "--corpus", dir, "--jobs", "3", "--junit", junit}
	if got := verdictCounts(programReport(t, exitClean, nil, args...)); got != "map[fixed:2 no longer allowed by the manifest:1 passes:200]" {
		t.Error(got)
	}
	r := programReport(t, exitFindings, []string{"MOODY_WRONG=3", "MOODY_FAULT=9"}, args...)
	if got := verdictCounts(r); got != "map[fails:2 fixed:1 no longer allowed by the manifest:1 passes:198 still fails:1]" || r.Cases != 202 {
		t.Error(got, r.Cases)
	}
	if len(r.Findings) != 2 || r.Findings[0].Case != findings[0] || r.Findings[0].Count != 2 || r.Findings[1].Kind != "out-of-bounds" {
		t.Fatalf("got\n%v", r)
	}
	mustSay(t, fileText(t, r.Findings[1].Case), "size n=9")
	if got := junitCounts(t, junit); got != [4]int{5, 2, 0, 1} {
		t.Errorf("got %v in\n%s", got, fileText(t, junit))
	}
	mustSay(t, programSays(t, exitUnusable, nil, "replay", moody, findings[2], "--device", "host"), "n <= 200")
}

func TestReplayNamesDamageAndRunsTheRest(t *testing.T) {
	dir, findings := moodyCorpus(t)
	packs, _ := filepath.Glob(filepath.Join(dir, "cases", "*"))
	pack := []byte(fileText(t, packs[0]))
	pack[len(pack)/2]++
	mustDo(t, os.WriteFile(packs[0], pack, 0o600), os.WriteFile(findings[1], []byte("offstride case 1\nnonsense\n"), 0o600))
	junit := filepath.Join(t.TempDir(), "junit.xml")
	said := programSays(t, exitUsage, nil, "replay", moody, dir, "--device", "host", "--junit", junit)
	mustSay(t, said, packs[0]+": bytes", findings[1]+": line 2", "in 200 cases")
	if got := junitCounts(t, junit); got[2] != 2 {
		t.Errorf("got %v", got)
	}
	mustSay(t, programSays(t, exitUsage, nil, "replay", moody, findings[0], findings[1]), findings[1]+": line 2")
	mustSay(t, programSays(t, exitUsage, nil, "corpus", "verify", dir), packs[0], findings[1], "sound cases: 201")
	mustSay(t, programSays(t, exitUsage, nil, "corpus", "minimize", moody, "--corpus", dir), "nothing was changed")
	mustDo(t, os.Remove(findings[1]))
	mustSay(t, programSays(t, exitClean, nil, "corpus", "verify", "--repair", dir), "repairing "+packs[0], "sound cases: 201")
}

func TestAnEmptyCorpusNeverPasses(t *testing.T) {
	dir := t.TempDir()
	junit := filepath.Join(t.TempDir(), "junit.xml")
	for _, args := range [][]string{{dir}, {"--corpus", dir}, {"--corpus", filepath.Join(dir, "none")}} {
		mustSay(t, programSays(t, exitUnusable, nil, append([]string{"replay", moody, "--junit", junit}, args...)...), dir)
		if got := junitCounts(t, junit); got != [4]int{1, 0, 1, 0} {
			t.Errorf("got %v", got)
		}
	}
	programSays(t, exitUnusable, nil, "corpus", "verify", dir)
	programSays(t, exitUnusable, nil, "report", dir)
}

func TestAFindingIsPrintedWhenItCannotBeSaved(t *testing.T) {
	blocked := filepath.Join(t.TempDir(), "a file") // Unlike a folder's permissions, this stops root too.
	mustDo(t, os.WriteFile(blocked, nil, 0o600))
	said := programSays(t, exitFindings, []string{"MOODY_WRONG=3"}, "fuzz", moody, "--device", "host", "--corpus", blocked)
	mustSay(t, said, "cannot write to the corpus", "--corpus", "offstride case 1", "size n=3")
	mustSay(t, programSays(t, exitUsage, nil, "soak", moody, "--corpus", blocked), "cannot write", "--corpus")
}

func TestCorpusCommands(t *testing.T) {
	from, findings := moodyCorpus(t)
	dir := filepath.Join(t.TempDir(), "merged")
	mustSay(t, programSays(t, exitClean, nil, "corpus", "merge", dir, from, from), "cases added: 203")
	names := strings.Split(strings.TrimSpace(programSays(t, exitClean, nil, "corpus", "ls", dir)), "\n")
	if len(names) != 203 || !slices.Contains(names[:3], strings.Replace(findings[0], from, dir, 1)) {
		t.Fatalf("got %q", names)
	}
	mustSay(t, programSays(t, exitClean, nil, "corpus", "show", names[202]), "offstride case 1\n")
	mustSay(t, programSays(t, exitClean, nil, "replay", moody, names[202], "--device", "host"), "in 1 case ")

	bug := []string{"MOODY_WRONG=150"}
	programSays(t, exitClean, bug, "corpus", "minimize", moody, "--corpus", dir)
	if r := programReport(t, exitFindings, bug, "replay", moody, "--corpus", dir, "--device", "host"); r.Cases < 4 || r.Cases > 20 || r.Findings[0].Elements != 150 {
		t.Errorf("want the findings, the failing case and a few others; got\n%v", r)
	}
	programSays(t, exitUsage, nil, "corpus")
}

// The repository's own corpus passes on the correct kernels, and each twin fails on its report's cases.
func TestTheFoundingReportsReplay(t *testing.T) {
	for _, c := range []struct {
		target, folder string
		status         int
		want           string
	}{
		{"kernels/scatter_add", "kernels-scatter_add", exitClean, "map[fixed:2]"},
		{"kernels/conv", "kernels-conv", exitClean, "map[fixed:1]"},
		{"kernels", "kernels", exitClean, "map[fixed:2]"},
		{"bugs/scatter-stride-zero", "kernels-scatter_add", exitFindings, "map[still fails:2]"},
		{"bugs/conv-unit-merge", "kernels-conv", exitFindings, "map[still fails:1]"},
		{"bugs/placement-stale-copy", "kernels/findings/llama-mixed-placement.case", exitFindings, "map[still fails:1]"},
	} {
		r := programReport(t, c.status, nil, "replay", c.target, filepath.Join("../../testdata/corpus", c.folder), "--device", "host", "--corpus", t.TempDir())
		if got := verdictCounts(r); got != c.want {
			t.Errorf("%s: got %s, want %s", c.target, got, c.want)
		}
	}
}

func TestTheFrozenCorpusReplays(t *testing.T) {
	r := programReport(t, exitClean, nil, "replay", "kernels/scatter_add", "../../corpus/testdata/format-1/kernels-scatter_add", "--device", "host")
	if len(r.NotRun) > 0 || r.Cases < 10 {
		t.Errorf("got\n%v", r)
	}
}

// BenchmarkReplay replays generated cases of at most 256 elements, and counts the CPU time of workers too.
func BenchmarkReplay(b *testing.B) {
	for _, target := range []string{"kernels/scatter_add", "kernels/conv"} {
		b.Run(filepath.Base(target), func(b *testing.B) {
			g, err := gen.Cases(target, gen.Options{})
			mustDo(b, err)
			params, dir := &gopter.GenParameters{Rng: rand.New(rand.NewSource(1))}, b.TempDir()
			var cases []*graph.Case
			for len(cases) < 30000 {
				if c := g(params).Result.(*graph.Case); c.Elements() <= 256 {
					cases = append(cases, c)
				}
			}
			mustDo(b, corpus.At(dir).AddCases(cases))
			programSays(b, exitClean, nil, "fuzz", target, "--device", "host", "--cases", "1", "--corpus", b.TempDir())
			for b.Loop() {
				cmd := programCommand(b, nil, "replay", target, dir, "--device", "host", "--jobs", "1", "--json")
				stdout, _ := mustExit(b, exitClean, cmd)
				b.ReportMetric(float64(decodeReport(b, stdout).Cases)/(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds(), "cases/cpu-s")
			}
		})
	}
}
