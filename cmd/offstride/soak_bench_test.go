package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/offstride/offstride/corpus"
)

var soakTime = flag.Duration("soak", 15*time.Minute, "the length of BenchmarkSoak")

// footprint is what a soak holds at one moment.
type footprint struct{ own, workers, descriptors, processes int }

func footprintOf(soak int, pids []int) (f footprint) {
	for _, pid := range pids {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		var size, resident int
		if _, err := fmt.Sscan(string(text), &size, &resident); err != nil {
			continue // It has just ended.
		}
		if f.processes++; pid != soak {
			f.workers += resident * os.Getpagesize() >> 20
			continue
		}
		files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		f.own, f.descriptors = resident*os.Getpagesize()>>20, len(files)
	}
	return f
}

func medianAndMost(samples []footprint, of func(footprint) int) (median, most int) {
	var values []int
	for _, sample := range samples {
		values = append(values, of(sample))
	}
	slices.Sort(values)
	return values[len(values)/2], values[len(values)-1]
}

// BenchmarkSoak prints, for each minute of a soak, the median and the most of what it holds.
func BenchmarkSoak(b *testing.B) {
	for b.Loop() {
		dir := b.TempDir()
		args := []string{"soak", "kernels/scatter_add", "kernels/conv", "kernels", "bugs/scatter-stride-zero", "--device", "host", "--jobs", "1", "--json"}
		programSays(b, exitFindings, nil, append(args, "--time", "4s", "--corpus", b.TempDir())...) // So that no compiler is measured.
		mark, alive := descendants(b)
		cmd := programCommand(b, []string{mark}, append(args, "--time", soakTime.String(), "--corpus", dir)...)
		var stdout bytes.Buffer
		cmd.Stdout = &stdout
		mustDo(b, cmd.Start())
		fmt.Println("minute  MiB, own  MiB, workers  descriptors  processes  KiB on disk")
		for minute := 1; minute <= int(soakTime.Minutes()); minute++ {
			var samples []footprint
			for end := time.Now().Add(time.Minute - time.Second/2); time.Now().Before(end); time.Sleep(time.Second) {
				samples = append(samples, footprintOf(cmd.Process.Pid, alive()))
			}
			fmt.Printf("%6d", minute)
			for _, of := range []func(footprint) int{
				func(f footprint) int { return f.own }, func(f footprint) int { return f.workers },
				func(f footprint) int { return f.descriptors }, func(f footprint) int { return f.processes },
			} {
				median, most := medianAndMost(samples, of)
				fmt.Printf("  %4d / %-4d", median, most)
			}
			fmt.Printf("  %d\n", corpus.At(dir).Tidy()>>10)
		}
		_ = cmd.Wait() // The twin has a finding.
		r := decodeReport(b, stdout.String())
		fmt.Print(r.Summary())
		b.ReportMetric(float64(r.Cases)/(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds(), "cases/cpu-s")
	}
}
