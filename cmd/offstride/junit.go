package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/offstride/offstride/fuzz/report"
)

// writeFiles writes a run to the files that --junit and --html name. A run that failed before it had a
// report gets them too, so that nobody reads those of an earlier run.
func (f *engineFlags) writeFiles(target string, r *report.Report, runErr error) error {
	if r == nil {
		r = &report.Report{Target: target}
	}
	return errors.Join(writeFile("--junit", f.junit, r.WriteJUnit, runErr), writeFile("--html", f.html, r.WriteHTML, runErr))
}

func writeFile(flag, path string, write func(io.Writer, error) error, runErr error) error {
	if path == "" {
		return nil
	}
	var text bytes.Buffer
	err := write(&text, runErr)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	if err == nil {
		err = os.WriteFile(path, text.Bytes(), 0o666)
	}
	if err != nil {
		return fmt.Errorf("%s: %w; name a file that can be written", flag, err)
	}
	return nil
}
