// Command soak is what `make soak` runs.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/soak"
)

func main() {
	flags := flag.NewFlagSet("soak", flag.ExitOnError)
	duration := flags.Duration("duration", 5*time.Minute, "How long faults go on. Each kind comes once, however short it is.")
	seed := flags.Uint64("seed", uint64(rand.Uint32()), "Seed of the workload and the faults. It is random unless given.")
	programs := flags.String("programs", "", "A copy of bin to run as it is, so that the checkout can be rebuilt meanwhile.")
	keepLogs := flags.Bool("keep-logs", false, "Keep the logs also if nothing went wrong.")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.

	debug.SetGCPercent(400) // The heap is small, and CPU is what a soak costs.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := run(ctx, *seed, *duration, *programs, *keepLogs); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, seed uint64, duration time.Duration, programs string, keepLogs bool) error {
	if programs != "" {
		dir, err := filepath.Abs(programs)
		if err != nil {
			return err
		}
		cluster.UsePrograms(dir, "bin/kube-scheduler", "bin/ebb-controller", "bin/ebb-agent", "bin/test/control-plane", "bin/tools/helm")
	}
	fmt.Printf("Soaking for %s with the seed %d.\n\n", duration, seed)
	rig, err := soak.Start(ctx, seed)
	if err != nil {
		return err
	}
	defer rig.Stop()
	report, err := rig.Run(duration)
	if fmt.Print(report); err == nil && len(report.Violations) > 0 {
		err = fmt.Errorf("rules were broken; to try again: make soak SEED=%d DURATION=%s", seed, duration)
	}
	if err != nil || keepLogs {
		if dir, saveErr := rig.SaveLogs(); saveErr != nil {
			fmt.Fprintln(os.Stderr, "soak: keep the logs:", saveErr)
		} else {
			fmt.Println("\nThe logs are in", dir)
		}
	}
	return err
}
