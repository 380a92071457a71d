// Package corpus keeps cases and findings on disk. It imports only graph, and needs no cgo.
package corpus

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/offstride/offstride/graph"
	"github.com/offstride/offstride/internal/textfile"
)

// Corpus is a folder of cases. It is made when the first one is written.
type Corpus struct{ dir string }

// At returns the corpus in a folder.
func At(dir string) *Corpus { return &Corpus{dir} }

func id(c *graph.Case) string { return fmt.Sprintf("%x", sha256.Sum256(c.Text()))[:12] }

func (k *Corpus) write(path string, data []byte) error {
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = renameio.WriteFile(path, data, 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot write to the corpus: %w; make room, or choose another folder with --corpus", err)
	}
	return nil
}

// AddFinding writes a failing case as text, below a comment, and returns its path.
func (k *Corpus) AddFinding(kind string, c *graph.Case, comment string) (string, error) {
	var text []byte
	for line := range strings.Lines(comment) {
		text = append(text, strings.TrimSpace("# "+line)+"\n"...)
	}
	path := filepath.Join(k.dir, "findings", kind+"-"+id(c)+".case")
	return path, k.write(path, append(text, c.Text()...))
}

// AddRepro writes the repro of the finding at that path beside it, and returns the repro's path.
func (k *Corpus) AddRepro(finding, suffix string, program []byte) (string, error) {
	path := strings.TrimSuffix(finding, ".case") + suffix
	return path, k.write(path, program)
}

// AddCases keeps cases that added coverage.
func (k *Corpus) AddCases(cases []*graph.Case) error {
	for _, c := range cases {
		path := filepath.Join(k.dir, "cases", id(c)+".case")
		if _, err := os.Stat(path); err == nil {
			continue
		}
		if err := k.write(path, c.Text()); err != nil {
			return err
		}
	}
	return nil
}

// ReadCase reads the text form of one case. An error names the file and the line.
func ReadCase(path string) (*graph.Case, error) {
	text, err := textfile.Read(path, graph.MaxTextSize)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c, err := graph.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; mend that line, or restore the file", path, err)
	}
	return c, nil
}

// Paths returns the files of all cases in the corpus.
func (k *Corpus) Paths() ([]string, error) {
	var paths []string
	err := filepath.WalkDir(k.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Ext(path) == ".case" {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}
