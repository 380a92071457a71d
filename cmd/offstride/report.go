package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/offstride/offstride/fuzz"
	"github.com/offstride/offstride/fuzz/report"
)

// defaultPage is where --html writes if no file is named.
const defaultPage = "offstride-report.html"

func reportCommand() *cobra.Command {
	var f engineFlags
	cmd := &cobra.Command{
		Use:     "report [DIR]",
		Short:   "Show the last run again, or merge what the shards of a soak have found",
		Example: "  offstride report --html\n  offstride report /shared/night --junit night.xml --html night.html",
	}
	cmd.Flags().BoolVar(&f.json, "json", false, "print the report as one JSON object")
	cmd.Flags().StringVar(&f.junit, "junit", "", "write the report to this `file` as JUnit XML too")
	cmd.Flags().StringVar(&f.html, "html", "", "write the report to this `file` as a web page too")
	cmd.Flags().Lookup("html").NoOptDefVal = defaultPage
	folderArguments(cmd, func(folders []string) error {
		if len(folders) > 1 {
			return errors.New("a campaign is one folder; name only that")
		}
		if f.html == defaultPage {
			fmt.Fprintln(cmd.ErrOrStderr(), "writing", f.html)
		}
		return f.run(cmd, folders[0], func(fuzz.Options) (*report.Report, error) { return fuzz.Saved(folders[0]) })
	})
	inFolders := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// A flag whose value is optional does not take the next word, so --html FILE arrives as an argument.
		if at := slices.IndexFunc(args, isPageName); at >= 0 && f.html == defaultPage {
			f.html = args[at]
			args = slices.Delete(args, at, at+1)
		}
		return inFolders(cmd, args)
	}
	return cmd
}

func isPageName(name string) bool {
	return strings.HasSuffix(name, ".html") || strings.HasSuffix(name, ".htm")
}
