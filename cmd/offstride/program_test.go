package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/offstride/offstride/fuzz/report"
)

// asProgram makes the test binary the offstride program, for tests that need it in a process of its own.
const asProgram = "OFFSTRIDE_TEST_AS_PROGRAM"

// moody is a kernel whose bugs are chosen by the environment, so that one build serves every test.
const moody = "testdata/moody/moody.toml"

func init() {
	if os.Getenv(asProgram) != "" {
		main()
	}
}

func programCommand(t testing.TB, env []string, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{asProgram + "=1"})
	return cmd
}

func mustExit(t testing.TB, status int, cmd *exec.Cmd) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errs
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%q: %v, want exit status %d\n%s\n%s", cmd.Args[1:], err, status, &out, &errs)
	}
	return out.String(), errs.String()
}

// programSays runs the program, and returns all that it printed.
func programSays(t testing.TB, status int, env []string, args ...string) string {
	t.Helper()
	stdout, stderr := mustExit(t, status, programCommand(t, env, args...))
	return stdout + stderr
}

func programReport(t testing.TB, status int, env []string, args ...string) *report.Report {
	t.Helper()
	stdout, _ := mustExit(t, status, programCommand(t, env, append(args, "--json")...))
	return decodeReport(t, stdout)
}

func decodeReport(t testing.TB, text string) *report.Report {
	t.Helper()
	r := &report.Report{}
	if err := json.Unmarshal([]byte(text), r); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return r
}

func mustSay(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

func mustDo(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func fileText(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	mustDo(t, err)
	return string(text)
}

func waitUntil(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// descendants returns a setting that marks a process and all that it starts, and a way to list those
// that are alive.
func descendants(t testing.TB) (setting string, alive func() []int) {
	setting = "OFFSTRIDE_TEST_MARK=" + t.TempDir()
	return setting, func() (pids []int) {
		files, _ := filepath.Glob("/proc/[0-9]*/environ")
		for _, file := range files {
			if text, _ := os.ReadFile(file); bytes.Contains(text, []byte(setting+"\x00")) {
				pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
				pids = append(pids, pid)
			}
		}
		return pids
	}
}
