//go:build toolchains

package main

import (
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// pageFacts is what testdata/page/probe.js learns of a page.
type pageFacts struct {
	Title, Text           string
	Tags, Attributes      []string
	Overflow, BrokenLinks int
	Drawn                 map[string]int
}

// browse opens a page in a narrow window. The page's policy is taken out, so that it hides no fault of escaping.
func browse(t *testing.T, page, probe string) (facts pageFacts) {
	t.Helper()
	text, policy := textOf(t, page), regexp.MustCompile(`<meta http-equiv="Content-Security-Policy" content="default-src 'none';[^>]*>`)
	if !policy.MatchString(text) {
		t.Error("the page has no policy against scripts and requests")
	}
	dir := t.TempDir()
	putText(t, filepath.Join(dir, "page.html"), policy.ReplaceAllString(text, "")+`<script id="probe">`+probe+"</script>")
	args := strings.Fields("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --window-size=500,800 --dump-dom")
	if os.Geteuid() == 0 { // Chromium does not start as root otherwise.
		args = append(args, "--no-sandbox")
	}
	cmd := exec.CommandContext(t.Context(), "chromium", append(args, "--user-data-dir="+filepath.Join(dir, "profile"), "file://"+filepath.Join(dir, "page.html"))...)
	output, err := cmd.CombinedOutput()
	match := regexp.MustCompile(`FACTS (%\S+) `).FindSubmatch(output)
	if err != nil || match == nil {
		t.Fatalf("chromium, which must be on PATH: %v\n%s", err, output)
	}
	if text, err = url.PathUnescape(string(match[1])); err == nil {
		err = json.Unmarshal([]byte(text), &facts)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, tag := range []string{"script", "img", "marquee", "link", "iframe"} {
		if slices.Contains(facts.Tags, tag) {
			t.Errorf("%s has a <%s>", page, tag)
		}
	}
	if slices.ContainsFunc(facts.Attributes, func(name string) bool { return strings.HasPrefix(name, "on") || name == "src" }) {
		t.Errorf("%s has the attributes %q", page, facts.Attributes)
	}
	if !strings.HasPrefix(facts.Title, "Offstride: <marquee") || facts.Overflow > 0 || facts.BrokenLinks > 0 {
		t.Errorf("%s has the title %q, is %d pixels too wide, and has %d broken links", page, facts.Title, facts.Overflow, facts.BrokenLinks)
	}
	return facts
}

func TestThePageInABrowser(t *testing.T) {
	const script = `</pre><script>document.title = "ran"</script>`
	probe, manifest := textOf(t, "testdata/page/probe.js"), markupFolder(t)
	printed(t, exitFindings, "soak", manifest, twinWithAMap, "--device", "host", "--seed", "1", "--time", "2s")
	printed(t, exitFindings, "report", "--html")
	facts := browse(t, defaultPage, probe)
	holds(t, facts.Text, script, manifest, "Findings by cause", "never ran")
	for selector, count := range facts.Drawn {
		if (count == 0) != (selector == ".error") {
			t.Errorf("%d of %s are drawn", count, selector)
		}
	}

	putText(t, manifest, "defines = ['REFUSE']\n"+textOf(t, manifest))
	fuzzBriefly(t, exitUsage, manifest, "--html", "refused.html")
	facts = browse(t, "refused.html", probe)
	if holds(t, facts.Text, "ended with an error", script); facts.Drawn[".error"] != 1 || strings.Contains(facts.Text, "no findings") {
		t.Errorf("a source that does not compile gives\n%s", facts.Text)
	}
}
