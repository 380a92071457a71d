package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/offstride/offstride/fuzz"
	"github.com/offstride/offstride/fuzz/report"
)

func reportCommand() *cobra.Command {
	var f engineFlags
	cmd := &cobra.Command{
		Use:     "report [DIR]",
		Short:   "Merge what the shards of a soak have found, while it runs or after",
		Example: "  offstride report /shared/night --junit night.xml",
	}
	cmd.Flags().BoolVar(&f.json, "json", false, "print the report as one JSON object")
	cmd.Flags().StringVar(&f.junit, "junit", "", "write the report to this `file` as JUnit XML too")
	return folderArguments(cmd, func(folders []string) error {
		if len(folders) > 1 {
			return errors.New("a campaign is one folder; name only that")
		}
		return f.run(cmd, folders[0], func(fuzz.Options) (*report.Report, error) { return fuzz.Campaign(folders[0]) })
	})
}
