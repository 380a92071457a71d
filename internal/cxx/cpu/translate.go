package cpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/offstride/offstride/internal/cxx"
	"github.com/offstride/offstride/internal/device"
)

const (
	// stubDir holds empty files for the headers that are missing. It is deep, for names that start with "..".
	stubDir       = "stubs/1/2/3/4/5/6"
	maxErrors     = 5
	maxErrorWidth = 400
)

// translation is a source on its way from CUDA to C++, in a folder of the cache.
type translation struct {
	*Toolchain
	dir     string
	name    string // What messages call it.
	options cxx.Options
	missing []string // Headers that were not found, and are empty.
	source  *cxx.Source
}

// codeFlags make g++ take what nvcc takes, and give the arithmetic of the source as written.
func (t *translation) codeFlags() []string {
	return []string{
		"-std=" + strings.Replace(t.options.Standard, "c++", "gnu++", 1), "-w", "-Wno-narrowing", "-fmax-errors=10",
		"-fdiagnostics-color=never", "-fno-diagnostics-show-caret", "-fmessage-length=0",
		"-O1", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno", "-fno-gnu-unique",
		"-fcf-protection=none", "-fno-stack-protector", "-fstack-clash-protection",
		// Lanes reconverge by address, so code must stay in source order, with one copy of each call.
		"-fno-thread-jumps", "-fno-reorder-blocks", "-fno-tree-ch",
	}
}

// preprocess expands the text, which comes after our prelude, and scans the result.
func (t *translation) preprocess(ctx context.Context, text string, stubMissing bool) error {
	if err := writeFiles(t.dir, map[string]string{"unit.cc": text}); err != nil {
		return err
	}
	flags := append(t.codeFlags(), "-ftrack-macro-expansion=0", "-U_FORTIFY_SOURCE", "-Ulinux", "-Uunix",
		"-DOFFSTRIDE_HOST", "-D__CUDACC__", "-I", t.includeDir(), "-include", "offstride/prelude.h", "unit.cc")
	if !t.options.Defines("__CUDA_ARCH__") {
		flags = append(flags, "-D__CUDA_ARCH__=800")
	}
	flags = append(flags, t.options.Macros...)
	for _, dir := range t.options.IncludeDirs {
		flags = append(flags, "-I", dir)
	}
	for _, file := range t.options.Includes {
		flags = append(flags, "-include", file)
	}
	expand := []string{"-E", "-o", "unit.ii", "-idirafter", stubDir}
	err := t.compile(ctx, t.dir, flags, expand)
	if err != nil && stubMissing && strings.Contains(err.Error(), "No such file") {
		if err = t.stub(ctx, flags); err == nil {
			err = t.compile(ctx, t.dir, flags, expand)
		}
	}
	if err != nil {
		return t.explain(err)
	}
	expanded, err := os.ReadFile(filepath.Join(t.dir, "unit.ii"))
	if err != nil {
		return unusable("the compiler left no output: %v", err)
	}
	t.source = cxx.Scan(string(expanded))
	for i := range t.source.Tokens {
		token := &t.source.Tokens[i]
		token.System = token.System || strings.HasPrefix(token.File, t.root)
	}
	return nil
}

// stub makes an empty file for each header that is missing.
func (t *translation) stub(ctx context.Context, flags []string) error {
	// An #error may come of a missing header, and the list is written all the same.
	err := t.compile(ctx, t.dir, flags, []string{"-M", "-MG", "-MF", "unit.d"})
	rule, unread := os.ReadFile(filepath.Join(t.dir, "unit.d"))
	if unread != nil {
		return errors.Join(err, unread)
	}
	stubs := map[string]string{}
	for _, name := range strings.Fields(strings.NewReplacer("\\\n", " ", `\ `, "\x00").Replace(string(rule)))[2:] {
		name = strings.ReplaceAll(name, "\x00", " ")
		if path := filepath.Join(stubDir, name); !filepath.IsAbs(name) && strings.HasPrefix(path, "stubs/") {
			t.missing, stubs[path] = append(t.missing, name), ""
		}
	}
	return writeFiles(t.dir, stubs)
}

// inputs returns the files that were read, and the places where a missing one would be found.
func (t *translation) inputs() cxx.Inputs {
	var inputs cxx.Inputs
	dirs := slices.Clone(t.options.IncludeDirs)
	for _, file := range t.source.Files {
		if filepath.IsAbs(file) && !strings.HasPrefix(file, t.root) {
			inputs.Files, dirs = append(inputs.Files, file), append(dirs, filepath.Dir(file))
		}
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		for _, name := range t.missing {
			inputs.Missing = append(inputs.Missing, filepath.Join(dir, name))
		}
	}
	return inputs
}

// write saves the declarations that are Kept, as C++, in unit.ii.
func (t *translation) write(decls []*cxx.Decl, shared string) error {
	var edits cxx.Edits
	for _, d := range decls {
		if d.Kept {
			(&rewriter{d.Tokens, &edits, shared}).rewrite()
		} else {
			edits.Blank(d.Tokens)
		}
	}
	return writeFiles(t.dir, map[string]string{"unit.ii": edits.Apply(t.source.Text)})
}

// explain turns the compiler's refusal into a *device.SourceError.
func (t *translation) explain(err error) error {
	var refused *cxx.ToolError
	if !errors.As(err, &refused) {
		return err
	}
	var message strings.Builder
	fmt.Fprintf(&message, "%s: the code does not compile for the host device:\n%s", t.name, t.firstErrors(refused.Output))
	if len(t.missing) > 0 {
		fmt.Fprintf(&message, "These headers were not found, and were taken as empty: %s. If the launch needs one, add its folder to include_dirs.\n",
			strings.Join(t.missing, ", "))
	}
	message.WriteString("Correct the source or the launch. If the code is right but needs a GPU library, " +
		"launch a kernel that does not, define what it lacks in prelude, or use --device cuda or --device hip")
	return &device.SourceError{Message: message.String()}
}

// firstErrors keeps the first errors of a compiler's output, each with the user's line that led to it.
func (t *Toolchain) firstErrors(output string) string {
	isError := regexp.MustCompile(`\berror: |undefined reference|multiple definition`)
	var kept []string
	count, origin := 0, ""
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(strings.ReplaceAll(line, t.includeDir()+"/", ""))
		if len(line) > maxErrorWidth {
			line = strings.ToValidUTF8(line[:maxErrorWidth], "") + "..."
		}
		switch {
		case strings.HasSuffix(line, "required from here"):
			origin = line
		case isError.MatchString(line) && !strings.HasPrefix(line, "collect2") && count < maxErrors && !slices.Contains(kept, line):
			kept, count = append(kept, line), count+1
			if origin != "" && !strings.HasPrefix(origin, cxx.LaunchFile) {
				kept = append(kept, "  "+origin)
			}
			origin = ""
		}
	}
	if count == 0 {
		return output
	}
	return "  " + strings.Join(kept, "\n  ") + "\n"
}
