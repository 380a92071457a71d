package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/offstride/offstride/corpus"
	"github.com/offstride/offstride/fuzz"
)

// corpusRoot is the folder below which each target has its corpus, unless --corpus says otherwise.
const corpusRoot = "offstride-corpus"

func corpusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "corpus",
		Short:   "List, show, merge, minimize and verify saved cases",
		Example: "  offstride corpus ls\n  offstride corpus verify testdata/corpus",
		RunE: func(*cobra.Command, []string) error {
			return errors.New("usage: offstride corpus ls|show|merge|minimize|verify; see offstride corpus --help")
		},
	}
	cmd.AddCommand(corpusListCommand(), corpusShowCommand(), corpusMergeCommand(), corpusMinimizeCommand(), corpusVerifyCommand())
	return cmd
}

// folderArguments gives a command the folders that are named as arguments or by --corpus.
func folderArguments(cmd *cobra.Command, run func(folders []string) error) *cobra.Command {
	flag := cmd.Flags().String("corpus", "", "the `folder`, in place of an argument (default "+corpusRoot+")")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *flag != "" {
			args = append(args, *flag)
		}
		if len(args) == 0 {
			args = []string{corpusRoot}
		}
		return run(args)
	}
	return cmd
}

// eachEntry visits every entry below the paths, and returns all the damage that was met on the way.
func eachEntry(paths []string, visit func(corpus.Entry) error) error {
	var problems []error
	for _, path := range paths {
		contents, err := corpus.Open(path)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		problems = append(problems, contents.Damaged...)
		for _, e := range contents.Entries {
			if err := visit(e); err != nil {
				problems = append(problems, err)
			}
		}
	}
	return errors.Join(problems...)
}

func corpusListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls [DIR ...]", Short: "List the cases, findings first", Example: "  offstride corpus ls -l"}
	long := cmd.Flags().BoolP("long", "l", false, "read every case, and add its element count and ops")
	return folderArguments(cmd, func(folders []string) error {
		out := bufio.NewWriter(cmd.OutOrStdout())
		err := eachEntry(folders, func(e corpus.Entry) error {
			if e.Packed() && !*long {
				fmt.Fprintln(out, e)
				return nil
			}
			c, err := e.Case()
			if err == nil && *long {
				fmt.Fprintf(out, "%s\t%d\t%s\n", e, c.Elements(), strings.Join(c.Ops(), ","))
			} else if err == nil {
				fmt.Fprintln(out, e)
			}
			return err
		})
		return errors.Join(err, out.Flush())
	})
}

func corpusShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show CASE ...",
		Short:   "Print cases as text, named as ls lists them",
		Example: "  offstride corpus show offstride-corpus/kernels-conv",
		Args:    takes(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return eachEntry(args, func(e corpus.Entry) error {
				c, err := e.Case() // Not its own text, whose comments could steer a terminal.
				if err == nil {
					_, err = cmd.OutOrStdout().Write(c.Text())
				}
				return err
			})
		},
	}
}

func corpusMergeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "merge INTO FROM ...",
		Short:   "Copy into one corpus what others have and it lacks",
		Example: "  offstride corpus merge testdata/corpus nightly-1 nightly-2",
		Args:    takes(2, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			into, total := corpus.At(args[0]), 0
			var problems []error
			for _, from := range args[1:] {
				added, err := into.Merge(corpus.At(from))
				total, problems = total+added, append(problems, err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s: cases added: %d\n", args[0], total)
			return errors.Join(problems...)
		},
	}
}

func corpusMinimizeCommand() *cobra.Command {
	var opts fuzz.Options
	cmd := &cobra.Command{
		Use:     "minimize TARGET",
		Short:   "Drop the passing cases that add no coverage",
		Example: "  offstride corpus minimize kernel.toml --corpus testdata/corpus",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			progress := newProgressLine(cmd.ErrOrStderr())
			opts.Target, opts.Progress = args[0], progress.show
			before, after, err := fuzz.MinimizeCorpus(cmd.Context(), opts)
			if progress.clear(); err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "%s: kept %d of %d cases\n", args[0], after, before)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&opts.Corpus, "corpus", "", "the `folder` of cases and findings (default "+corpusRoot+"/TARGET)")
	cmd.Flags().StringArrayVar(&opts.Use, "use", nil, "a `manifest` to run in place of a bundled op, in a target that runs graphs")
	return cmd
}

func corpusVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify [DIR ...]", Short: "Read and check every case, and name those that are damaged", Example: "  offstride corpus verify testdata/corpus"}
	repair := cmd.Flags().Bool("repair", false, "first move the sound cases of damaged packs to new ones, and rename those to *.damaged")
	return folderArguments(cmd, func(folders []string) error {
		for i := 0; *repair && i < len(folders); i++ {
			if err := repairCorpus(cmd, corpus.At(folders[i])); err != nil {
				return err
			}
		}
		sound := 0
		err := eachEntry(folders, func(e corpus.Entry) error {
			_, err := e.Case()
			if err == nil {
				sound++
			}
			return err
		})
		fmt.Fprintf(cmd.OutOrStdout(), "sound cases: %d\n", sound)
		if err == nil && sound == 0 {
			return &exitError{exitUnusable, fmt.Errorf("%s holds no case", strings.Join(folders, ", "))}
		}
		return err
	})
}

func repairCorpus(cmd *cobra.Command, k *corpus.Corpus) error {
	contents, err := k.Read()
	if err != nil || len(contents.Damaged) == 0 {
		return err
	}
	for _, damage := range contents.Damaged {
		what, _, _ := strings.Cut(damage.Error(), "; ")
		fmt.Fprintln(cmd.OutOrStdout(), "repairing", what)
	}
	return k.Repack(contents, func(corpus.Entry) bool { return true })
}
