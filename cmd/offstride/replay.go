package main

import (
	"github.com/spf13/cobra"

	"github.com/offstride/offstride/fuzz"
	"github.com/offstride/offstride/fuzz/report"
)

func replayCommand() *cobra.Command {
	var f engineFlags
	cmd := &cobra.Command{
		Use:   "replay TARGET [CASE|DIR ...]",
		Short: "Run saved cases, or the whole corpus",
		Example: `  offstride replay kernel.toml
  offstride replay kernel.toml testdata/cases --device cuda`,
		Args: takes(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.run(cmd, args[0], func(opts fuzz.Options) (*report.Report, error) { return fuzz.Replay(cmd.Context(), opts, args[1:]...) })
		},
	}
	f.register(cmd)
	return cmd
}
