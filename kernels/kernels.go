// Package kernels holds the bundled kernels, their manifests, and twins of them with known bugs.
// It is embedded files only, and imports no other package of Offstride.
package kernels

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

//go:embed *.cu *.cuh *.toml graphs bugs
var files embed.FS

// GraphsSuffix ends the name of a file that describes a target for whole graphs. Every other .toml
// file is an ordinary manifest.
const GraphsSuffix = ".graphs.toml"

// Files returns the bundled files.
func Files() fs.FS { return files }

// Targets returns the file of each bundled target, by the target's name.
func Targets() map[string]string {
	targets := map[string]string{}
	for _, pattern := range []string{"*.toml", "bugs/*.toml"} {
		names, _ := fs.Glob(files, pattern) // The patterns are well formed.
		for _, file := range names {
			name, _, _ := strings.Cut(file, ".")
			if path.Dir(file) == "." && name != "kernels" {
				name = "kernels/" + name
			}
			targets[name] = file
		}
	}
	return targets
}
