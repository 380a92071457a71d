package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// terminalOf returns the columns of the terminal that out is, and whether it may have colour. A file
// or a pipe has 0 columns and no colour.
func terminalOf(out io.Writer) (width int, color bool) {
	f, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) {
		return 0, false
	}
	width, _, _ = term.GetSize(int(f.Fd()))
	asked, _ := strconv.Atoi(os.Getenv("COLUMNS"))
	return cmp.Or(max(asked, 0), max(width, 0), 80), os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// wrapHelp fits the lists of flags to the terminal.
func wrapHelp(root *cobra.Command, out io.Writer) {
	if width, _ := terminalOf(out); width > 0 {
		root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", fmt.Sprintf(".FlagUsagesWrapped %d ", width)))
	}
}
