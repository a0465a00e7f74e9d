// Command bench measures vfsmirror against its peers and prints a Markdown table.
//
//	go run . [-run REGEXP] [-rounds N] [-dir DIR] [-app DIR] [-cpuprofile FILE]
//
// Each feature has one file, which calls register from an init function; see [Row]. In a profile,
// `go tool pprof -tagfocus side=vfsmirror` keeps one side, and `-tagfocus timed=yes` drops set-up.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/pprof"
)

func main() {
	pattern := flag.String("run", "", "measure only the rows whose names match `REGEXP`")
	rounds := flag.Int("rounds", 5, "take the median of `N` rounds")
	dir := flag.String("dir", os.TempDir(), "put scratch files in `DIR`, on the disk to measure")
	profile := flag.String("cpuprofile", "", "write a CPU profile to `FILE`")
	flag.Parse()
	if err := run(*pattern, *rounds, *dir, *profile); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(pattern string, rounds int, dir, profile string) error {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	if rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	scratch, err = os.MkdirTemp(dir, "vfsmirror-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if profile != "" {
		out, err := os.Create(profile)
		if err != nil {
			return err
		}
		defer out.Close()
		if err := pprof.StartCPUProfile(out); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	report := newReport(os.Stdout)
	var failures []error
	for _, row := range rows {
		if !wanted.MatchString(row.Name) {
			continue
		}
		clear(loadedTrees) // or an earlier row's trees would make this one's collections rare
		results, err := row.measure(rounds)
		report.add(row, results, err)
		if !errors.Is(err, errSkipped) {
			failures = append(failures, err)
		}
	}
	if report.lines == 0 {
		return fmt.Errorf("no row matches %q", pattern)
	}
	report.addMeans()
	return errors.Join(failures...)
}
