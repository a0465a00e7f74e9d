//go:build !js

package repo

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/repo/replica"
	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
)

// VerifyOptions configure [Repo.Verify].
type VerifyOptions struct {
	// Progress is told how many bytes of content have been checked so far.
	Progress func(bytes int64)
}

// A Report is the result of [Repo.Verify].
type Report struct {
	Sessions, Versions int   // that were checked
	Bytes              int64 // of content that passed its hash
	Damage             []Damage
}

// Damage is one problem of a session, or of a version of a template.
type Damage struct {
	Name     string
	Version  uint64 // 0 for a session
	Snapshot string // empty unless the path is in one
	Path     string // empty if it concerns the whole
	Problem  string
}

// Verify reads all that the templates and sessions need, from the bucket itself, and changes
// nothing. If it finds damage, it returns the report together with an error that matches
// [ErrDamaged]. Nil options are the defaults.
func (r *Repo) Verify(ctx context.Context, opts *VerifyOptions) (*Report, error) {
	opts = cmp.Or(opts, &VerifyOptions{})
	var mu sync.Mutex
	var total int64
	progress := func(bytes int64) {
		mu.Lock()
		defer mu.Unlock()
		total += bytes
		if opts.Progress != nil {
			opts.Progress(total)
		}
	}
	report := new(Report)
	err := r.inner().Verify(ctx, progress, func(checked *repository.Checked) error { return r.addTo(ctx, report, checked) })
	switch {
	case err != nil:
		return nil, err
	case len(report.Damage) > 0:
		return report, fmt.Errorf("%s: %w", r.Location(), ErrDamaged)
	}
	return report, nil
}

func (r *Repo) addTo(ctx context.Context, report *Report, checked *repository.Checked) error {
	whole := Damage{Name: checked.Name}
	if checked.Version != nil {
		whole.Version = checked.Version.Number
		report.Versions++
	} else {
		report.Sessions++
	}
	report.Bytes += checked.Bytes
	problem := checked.Err
	if len(checked.Damaged) > 0 {
		files, err := replica.NameDamage(ctx, r.inner(), checked)
		if err != nil {
			return err
		}
		for _, file := range files {
			report.Damage = append(report.Damage, Damage{whole.Name, whole.Version, file.Snapshot, file.Path, file.Problem})
		}
		if len(files) == 0 { // only an open file of its owner uses them
			problem = checked.Damaged[slices.Min(slices.Collect(maps.Keys(checked.Damaged)))]
		}
	}
	if problem != nil {
		whole.Problem = problem.Error()
		report.Damage = append(report.Damage, whole)
	}
	return nil
}
