package logstore_test

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/store/logstore"
	"github.com/vfsmirror/vfsmirror/internal/store/storecopy"
	"github.com/vfsmirror/vfsmirror/internal/testing/crashsim"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func TestTortureCrashStates(t *testing.T) { crashsim.Crashes(t, boot, nil, testenv.Size(250, 20_000)) }

func TestTortureFaults(t *testing.T) {
	crashsim.Faults(t, boot, nil, 2, testenv.Size(121, 1))
}

func TestTortureForks(t *testing.T) {
	crashsim.Forks(t, boot, testenv.Size(2, 16), testenv.Size(97, 5))
}

func TestTortureUpgrade(t *testing.T) {
	old := crashsim.ReadImage(t, "../../../testdata/stores/log-1.zip", map[string]string{"first": "1", "second": "2"})
	crashsim.Crashes(t, boot, old, testenv.Size(1, 3000))
}

// headers aims at the blocks that hold a file's header.
func headers(v crashsim.Victim) []crashsim.Place {
	return v.Places(func(p crashsim.Place) bool { return p.Block < 2 })
}

// tail aims at the last few frames.
func tail(v crashsim.Victim) []crashsim.Place {
	return v.Places(func(p crashsim.Place) bool { return (p.Block+12)*crashsim.BlockSize > len(v.Image[p.Name]) })
}

func TestTortureDamage(t *testing.T) {
	harms := slices.Concat(crashsim.Harms, crashsim.Harms, crashsim.Harms,
		crashsim.BlockHarms("a header", headers), crashsim.BlockHarms("a recent frame", tail))
	crashsim.Damages(t, boot, nil, testenv.Size(30, 5000), harms)
}

// host is a crashsim.Host.
type host struct {
	*crashsim.Machine
	minWaste int64
}

func boot(m *crashsim.Machine, variant uint64) (crashsim.Host, error) {
	return host{m, []int64{16 << 10, 64 << 10, 1 << 20}[variant%3]}, nil
}

func (h host) files() (first, second logstore.File) { return h.Machine.Open("1"), h.Machine.Open("2") }

func (h host) store(readOnly bool) (*logstore.Store, error) {
	first, second := h.files()
	return logstore.Open(first, second, logstore.Eager(h.minWaste, readOnly))
}

func (h host) Open(setup crashsim.Setup) (crashsim.Session, error) {
	store, err := h.store(setup.ReadOnly)
	if err != nil {
		return nil, err
	}
	m, err := mirror.OpenStore(context.Background(), store, &mirror.Options{
		ReadOnly: setup.ReadOnly, Roots: setup.Roots, Cache: setup.Cache,
		Logger: slog.New(slog.DiscardHandler), After: func(time.Duration, func()) {},
	})
	return session{m}, err
}

type session struct{ *mirror.Mirror }

func (s session) RestoreAll(ctx context.Context, name string) (backup string, err error) {
	restored, err := s.Restore(ctx, name, nil)
	return cmp.Or(restored, &mirror.Restored{}).Backup, err
}

func (h host) Verify() ([]mirror.Damage, error) {
	damaged, err := logstore.OpenDamaged(h.files())
	if err != nil {
		return nil, err
	}
	report, err := storecopy.Verify(context.Background(), damaged)
	if report == nil {
		return nil, err
	}
	return report.Damage, nil
}

func (h host) Salvage() (crashsim.Host, []mirror.Damage, error) {
	target := host{Machine: crashsim.NewMachine(crashsim.NewDisk(nil), nil)}
	damaged, err := logstore.OpenDamaged(h.files())
	fresh, freshErr := target.store(false)
	err = errors.Join(err, freshErr)
	if err != nil {
		return nil, nil, err
	}
	report, err := storecopy.Salvage(context.Background(), damaged, fresh)
	return target, cmp.Or(report, &mirror.Report{}).Damage, err
}

func (h host) Fork(entries []memvfs.Entry, roots []string) error {
	fresh, err := h.store(false)
	if err != nil {
		return err
	}
	return storecopy.Fork(context.Background(), fresh, entries, roots, nil)
}

func (h host) Compact() error {
	store, err := h.store(false)
	if err != nil {
		return err
	}
	err = store.Load(memvfs.NewBuilder(nil))
	if err == nil {
		err = store.Compact()
	}
	return errors.Join(err, store.Close())
}

func (h host) Image() (crashsim.Image, error) { return h.Visible().Clone(), nil }
func (h host) Close() error                   { return nil }
