package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
	Output   string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	Failure *junitText `xml:"failure"`
	Error   *junitText `xml:"error"`
	Skipped *junitText `xml:"skipped"`
}

type junitText struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func newJUnitText(text string) *junitText {
	first, _, _ := strings.Cut(text, "\n")
	return &junitText{first, text}
}

// WriteJUnit writes the report as JUnit XML. A replay has a test for each text file and for each
// verdict in a pack; any other run has one for each finding. If the run ended with an error, that is a
// test too, so the file never shows a pass for a run that did not pass.
func (r *Report) WriteJUnit(w io.Writer, runErr error) error {
	suite := junitSuite{Name: r.Target, Time: fmt.Sprintf("%.3f", r.Seconds), Cases: r.junitCases()}
	if runErr != nil {
		suite.Cases = append(suite.Cases, junitCase{Name: "run", Error: newJUnitText(runErr.Error())})
	} else if len(suite.Cases) == 0 {
		suite.Cases = append(suite.Cases, junitCase{Name: "run"})
	}
	if r.Device != "" {
		suite.Name, suite.Output = r.Target+" on "+r.Device, r.Summary()
	}
	for i := range suite.Cases {
		c := &suite.Cases[i]
		c.Class = suite.Name
		switch suite.Tests++; {
		case c.Failure != nil:
			suite.Failures++
		case c.Error != nil:
			suite.Errors++
		case c.Skipped != nil:
			suite.Skipped++
		}
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

func (r *Report) junitCases() (cases []junitCase) {
	if len(r.Replayed) == 0 {
		for i := range r.Findings {
			f := &r.Findings[i]
			cases = append(cases, junitCase{Name: strings.TrimSpace(f.Kind + " " + f.Case), Failure: newJUnitText(f.String())})
		}
		return cases
	}
	findings, named := map[string]*Finding{}, map[string]bool{}
	for i := range r.Findings {
		findings[r.Findings[i].Case] = &r.Findings[i]
	}
	for _, one := range r.Replayed {
		c, text := junitCase{Name: one.Case}, fmt.Sprintf("%s: %s", one.Verdict, one.Why)
		if named[c.Name] {
			c.Name += " (" + string(one.Verdict) + ")"
		}
		named[c.Name] = true
		switch one.Verdict {
		case StillFails, Fails:
			if f := findings[one.Case]; f != nil {
				text = fmt.Sprintf("%s: %s", one.Verdict, f)
			}
			c.Failure = newJUnitText(text)
		case Damaged:
			c.Error = newJUnitText(text)
		case Known, NotAllowed, NotRun:
			c.Skipped = newJUnitText(text)
		}
		cases = append(cases, c)
	}
	return cases
}
