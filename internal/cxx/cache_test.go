package cxx

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// copier is a build that joins two files, of which the second may be missing.
type copier struct {
	*testing.T
	source, optional string
	builds           atomic.Int32
}

func newCopier(t *testing.T) *copier {
	t.Setenv("OFFSTRIDE_CACHE", t.TempDir())
	dir := t.TempDir()
	c := &copier{T: t, source: filepath.Join(dir, "source"), optional: filepath.Join(dir, "optional")}
	c.write(c.source, "one")
	return c
}

func (c *copier) write(path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		c.Error(err)
	}
}

func (c *copier) expect(want string, builds int32, meanwhile func()) {
	c.Helper()
	dir, err := Cached(c.Context(), []string{"copy"}, func(dir string) (Inputs, error) {
		c.builds.Add(1)
		first, err := os.ReadFile(c.source)
		second, _ := os.ReadFile(c.optional)
		meanwhile()
		c.write(filepath.Join(dir, "out"), string(first)+string(second))
		return Inputs{Files: []string{c.source}, Missing: []string{c.optional}}, err
	})
	got, _ := os.ReadFile(filepath.Join(dir, "out"))
	if err != nil || string(got) != want || c.builds.Load() != builds {
		c.Errorf("got %q and %v after %d builds, want %q after %d", got, err, c.builds.Load(), want, builds)
	}
}

func TestCacheFollowsContents(t *testing.T) {
	c := newCopier(t)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { c.expect("one", 1, func() {}) })
	}
	group.Wait()
	c.write(c.source, "two")
	c.expect("two", 2, func() {})
	c.write(c.source, "one")
	c.expect("one", 2, func() {})
	c.write(c.optional, " more")
	c.expect("one more", 3, func() {})
}

func TestCacheDistrustsAFileSavedDuringTheBuild(t *testing.T) {
	c := newCopier(t)
	c.expect("one", 1, func() {
		c.write(c.source, "two")
		if err := os.Chtimes(c.source, time.Time{}, time.Now()); err != nil {
			t.Error(err)
		}
	})
	c.expect("two", 2, func() {})
}

func TestCacheKeepsNoFailure(t *testing.T) {
	c := newCopier(t)
	failure := errors.New("failure")
	if _, err := Cached(t.Context(), []string{"copy"}, func(string) (Inputs, error) { return Inputs{}, failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	c.expect("one", 1, func() {})
}
