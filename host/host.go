// Package host is the device that needs no GPU. It runs CUDA and HIP source on the CPU and checks
// every access, so it shows what a GPU hides: the line and thread of a stray access, races,
// uninitialized reads, divergent barriers and hangs. It also gives the search its coverage.
//
// It needs no cgo, and imports only internal packages of Offstride.
package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/offstride/offstride/internal/cxx/cpu"
	"github.com/offstride/offstride/internal/device"
	"github.com/offstride/offstride/internal/worker"
)

// New returns the host device. It compiles with the g++ that OFFSTRIDE_CXX names, or else the one on
// PATH, and fails with the command that installs one if there is none.
func New() (device.Device, error) {
	toolchain, err := cpu.Open(context.Background())
	if err != nil {
		return nil, err
	}
	return &host{toolchain}, nil
}

type host struct{ toolchain *cpu.Toolchain }

func (h *host) Identity() device.Identity {
	compiler := h.toolchain.Compiler
	return device.Identity{Kind: "host", Compiler: &compiler}
}

func (h *host) Build(ctx context.Context, units []device.Unit) (device.Program, error) {
	built, err := h.toolchain.BuildWorker(ctx, units)
	if err != nil {
		return nil, err
	}
	return newProgram(built), nil
}

// deadline is only a backstop for a worker that sleeps: the worker bounds its own steps and CPU time.
func deadline(work int) time.Duration {
	return time.Minute + time.Duration(min(work, 1<<32))*40*time.Microsecond
}

func (p *program) Start(ctx context.Context, _ int) (device.Runner, error) {
	r, err := worker.Start(ctx, worker.Config{Path: p.path, Deadline: deadline, Locate: p.locate, Explain: p.explain})
	if err != nil {
		return nil, p.withLine(err)
	}
	return &runner{r, p}, nil
}

type runner struct {
	*worker.Runner
	program *program
}

func (r *runner) Run(ctx context.Context, jobs []*device.Job) ([]device.Result, error) {
	results, err := r.Runner.Run(ctx, jobs)
	return results, r.program.withLine(err)
}

// explain returns the fault that a dying worker printed, if it did.
func (p *program) explain(death worker.Death, _ *device.Job) *device.Fault {
	fault := p.lastWords(death.Output)
	if fault != nil {
		fault.Step = death.Step
	}
	return fault
}

// withLine puts a worker's refusal to run some code into words.
func (p *program) withLine(err error) error {
	var refusal *device.SourceError
	if !errors.As(err, &refusal) {
		return err
	}
	fault := p.lastWords(refusal.Message)
	if fault == nil {
		return err
	}
	message := fmt.Sprintf("the host device cannot run %s: use --device cuda or --device hip, "+
		"or keep the launch from reaching it with require or defines", fault.Detail)
	if fault.Source.File != "" {
		message = fault.Source.String() + ": " + message
	}
	return &device.SourceError{Message: message}
}
