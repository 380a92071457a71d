package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/offstride/offstride/fuzz/report"
)

// writeJUnit writes a run to a file, if one is named. A run that failed before it had a report gets a
// file too, so that CI never reads that of an earlier run.
func writeJUnit(path, target string, r *report.Report, runErr error) error {
	if path == "" {
		return nil
	}
	if r == nil {
		r = &report.Report{Target: target}
	}
	var text bytes.Buffer
	err := r.WriteJUnit(&text, runErr)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	if err == nil {
		err = os.WriteFile(path, text.Bytes(), 0o666)
	}
	if err != nil {
		return fmt.Errorf("--junit: %w; name a file that can be written", err)
	}
	return nil
}
