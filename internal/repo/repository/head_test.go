package repository

import (
	"context"
	"io/fs"
	"maps"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
	"github.com/vfsmirror/vfsmirror/sink"
)

// pushedOnce returns a repository with a template and a session.
func pushedOnce(t testing.TB) (*memory, *Repository, *modelStore, *Session) {
	objects := newMemory()
	r, err := Open(t.Context(), "memory", objects, Options{Create: true})
	require.NoError(t, err)
	_, err = r.Publish(t.Context(), templateName, templateTree("text"))
	require.NoError(t, err)
	store := newModelStore(r, nil, State{Next: sessionName})
	session := r.Session(store, Holder{})
	store.write("b1")
	require.NoError(t, session.Push(t.Context(), PushOptions{}))
	return objects, r, store, session
}

func overwrite(t testing.TB, objects *memory, key string, data []byte) {
	_, err := objects.Put(t.Context(), key, data, bucket.Condition{})
	require.NoError(t, err)
}

func TestNames(t *testing.T) {
	long := strings.Repeat("X", 100)
	for _, name := range []string{"a", "My-App_1.2", long, conflictName(long, time.Now(), 12), conflictName(conflictName("a", time.Now(), 1), time.Now(), 1)} {
		require.NoError(t, CheckName(name))
		back, ok := unescape(escape(name))
		assert.True(t, ok && back == name, name)
		assert.Less(t, len(sessionRecord(name, 1<<40)), 256, "it must fit a file's name")
	}
	for _, name := range []string{"", ".", "..", "a/b", "-a", "a.", "a b", "é", "a\n", long + "x"} {
		assert.Error(t, CheckName(name), name)
	}
}

func TestGarbageWaitsForItsGraceThoughTheHeadKeepsChanging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, r, store, session := pushedOnce(t)
		rewriteAndCollect := func() Collected {
			store.write("b2")
			require.NoError(t, session.Push(t.Context(), PushOptions{}))
			collected, err := r.Collect(t.Context(), time.Hour, false)
			require.NoError(t, err)
			return collected
		}
		time.Sleep(2 * time.Hour) // the age of a pack says nothing
		assert.Zero(t, rewriteAndCollect().Packs)
		assert.EqualValues(t, 1, rewriteAndCollect().WaitingPacks)
		time.Sleep(59 * time.Minute)
		assert.Zero(t, rewriteAndCollect().Packs)
		time.Sleep(time.Minute)
		assert.EqualValues(t, 1, rewriteAndCollect().Packs)

		time.Sleep(time.Hour)
		collected, err := r.Collect(t.Context(), time.Hour, false)
		require.NoError(t, err)
		assert.Zero(t, collected.WaitingPacks, "the head has not changed for that long")
	})
}

func TestADamagedOrMissingHeadStopsTheCollector(t *testing.T) {
	objects, r, store, session := pushedOnce(t)
	require.NoError(t, r.Delete(t.Context(), templateName, false))
	store.write("c2")
	require.NoError(t, session.Push(t.Context(), PushOptions{}))
	overwrite(t, objects, "packs/app/notes.txt", nil)
	whole, count := objects.objects[headKey(sessionName)].data, len(objects.objects)

	require.NoError(t, objects.Delete(t.Context(), headKey(sessionName)))
	_, err := r.Collect(t.Context(), 0, false)
	assert.ErrorIs(t, err, pack.ErrDamaged)
	overwrite(t, objects, headKey(sessionName), whole[:len(whole)-1])
	_, err = r.Collect(t.Context(), 0, false)
	assert.ErrorIs(t, err, pack.ErrDamaged)
	assert.Len(t, objects.objects, count)
	entries, err := r.List(t.Context())
	require.NoError(t, err)
	assert.ErrorIs(t, entries[0].Err, pack.ErrDamaged)

	assert.ErrorIs(t, r.Delete(t.Context(), sessionName, false), pack.ErrDamaged)
	require.NoError(t, r.Delete(t.Context(), sessionName, true))
	collected, err := r.Collect(t.Context(), 0, false)
	require.NoError(t, err)
	assert.EqualValues(t, 3, collected.Packs)
	assert.Contains(t, objects.objects, "packs/app/notes.txt", "it is not ours")
}

func TestANameThatHasLostItsHeadIsFoundAndCanBeDeleted(t *testing.T) {
	objects, r, store, session := pushedOnce(t)
	store.write("c2")
	require.NoError(t, session.Push(t.Context(), PushOptions{}))
	require.NoError(t, objects.Delete(t.Context(), headKey(sessionName)))
	problems := make(map[string]error)
	require.NoError(t, r.Verify(t.Context(), func(int64) {}, func(c *Checked) error {
		problems[c.Name] = c.Err
		return nil
	}))
	assert.ErrorIs(t, problems[sessionName], pack.ErrDamaged)

	assert.ErrorIs(t, r.Delete(t.Context(), "never", true), fs.ErrNotExist)
	assert.ErrorIs(t, r.Delete(t.Context(), sessionName, false), pack.ErrDamaged)
	require.NoError(t, r.Delete(t.Context(), sessionName, true))
	collected, err := r.Collect(t.Context(), 0, false)
	require.NoError(t, err)
	assert.EqualValues(t, 2, collected.Packs)
}

func TestAConfigThatIsCutOffIsDamage(t *testing.T) {
	objects, _, _, _ := pushedOnce(t)
	whole := objects.objects[configKey].data
	for size := range whole {
		overwrite(t, objects, configKey, whole[:size])
		_, err := Open(t.Context(), "memory", objects, Options{Create: true})
		require.ErrorIs(t, err, pack.ErrDamaged, "%d bytes", size)
	}
}

func TestARetiredVersionTakesNoRecord(t *testing.T) {
	_, r, _, _ := pushedOnce(t)
	ref, _, err := r.Clone(t.Context(), templateName, "first")
	require.NoError(t, err)
	head, err := r.readHead(t.Context(), templateName)
	require.NoError(t, err)
	head.Versions[0].Retired = true // as a delete that was killed leaves it
	_, err = r.swap(t.Context(), templateName, head, head)
	require.NoError(t, err)
	_, err = r.Record(t.Context(), ref, "second")
	assert.ErrorIs(t, err, fs.ErrNotExist)

	_, err = r.Collect(t.Context(), 0, false)
	require.NoError(t, err)
	_, err = r.Record(t.Context(), ref, "second")
	assert.NoError(t, err)
}

// The image of a disk is taken just before the store records its push.
func TestAStoreThatMissedItsPushGoesOnUnlessACopyHas(t *testing.T) {
	for _, copyGoesOn := range []bool{false, true} {
		_, r, store, session := pushedOnce(t)
		store.write("b2")
		var image *modelStore
		store.fails = func() bool {
			if len(store.state.Pending) > 0 {
				image = store.copy()
			}
			return false
		}
		require.NoError(t, session.Push(t.Context(), PushOptions{}))
		if copyGoesOn {
			session.SetLease(Lease{Time: time.Hour})
			require.NoError(t, session.Renew(t.Context()))
		}
		collected, err := r.Collect(t.Context(), 0, false)
		require.NoError(t, err)
		image.fails = func() bool { return false }
		image.write("c3")
		err = r.Session(image, Holder{}).Push(t.Context(), PushOptions{})
		if copyGoesOn {
			assert.ErrorIs(t, err, ErrTakenOver)
		} else {
			assert.NoError(t, err)
			assert.Zero(t, collected.Packs)
		}
	}
}

// The second time, the name is that of the store's own session, which was deleted and collected.
func TestAStoreThatMissedTheStartOfItsSessionResumesIt(t *testing.T) {
	for _, name := range []string{"other", sessionName} {
		_, r, store, session := pushedOnce(t)
		require.NoError(t, r.Delete(t.Context(), sessionName, false))
		_, err := r.Collect(t.Context(), 0, false)
		require.NoError(t, err)
		require.ErrorIs(t, session.Push(t.Context(), PushOptions{Check: true}), ErrTakenOver)
		require.NoError(t, session.Attach(name))
		var image *modelStore
		store.fails = func() bool {
			if len(store.state.Pending) > 0 {
				image = store.copy()
			}
			return false
		}
		require.NoError(t, session.Push(t.Context(), PushOptions{}))

		image.fails = func() bool { return false }
		require.True(t, image.state.Knows(name))
		session = r.Session(image, Holder{})
		owns, err := session.Reclaim(t.Context(), name, false)
		require.NoError(t, err)
		require.True(t, owns)
		image.write("c2")
		require.NoError(t, session.Push(t.Context(), PushOptions{}))
		_, err = r.Collect(t.Context(), 0, false)
		require.NoError(t, err)
		head, err := r.Head(t.Context(), name, SessionKind)
		require.NoError(t, err)
		history, err := (&checker{repo: r}).readTree(name, head.Layers, nil)
		require.NoError(t, err)
		assert.Equal(t, "b1 c2 ", history)
	}
}

func TestAHeadIsNeverTooLargeToRead(t *testing.T) {
	_, r, _, _ := pushedOnce(t)
	_, _, err := r.TakeOver(t.Context(), sessionName, Lease{Holder: Holder{Owner: strings.Repeat("x", bucket.MaxGet)}}, false)
	assert.ErrorIs(t, err, syscall.EFBIG)
}

func TestAStoreThatCannotRecordItsLossStaysFenced(t *testing.T) {
	_, r, store, session := pushedOnce(t)
	_, _, err := r.TakeOver(t.Context(), sessionName, Lease{}, false)
	require.NoError(t, err)
	store.write("b2")
	store.fails = func() bool { return true }
	require.ErrorIs(t, session.Renew(t.Context()), ErrTakenOver)
	store.fails = func() bool { return false }
	require.NoError(t, session.KeepConflict(t.Context()))
	assert.ErrorIs(t, r.Session(store, Holder{}).Push(t.Context(), PushOptions{}), ErrTakenOver)
}

func TestANewerFormatIsNoDamage(t *testing.T) {
	objects := newMemory()
	overwrite(t, objects, configKey, plain.SealDocument(configKey, encode(config{Format: format + 1})))
	_, err := Open(t.Context(), "memory", objects, Options{Create: true})
	assert.ErrorIs(t, err, sink.ErrNewerFormat)
}

// FuzzHead gives any text a valid checksum, as whoever can write to a plain bucket could.
func FuzzHead(f *testing.F) {
	seeds, _, _, _ := pushedOnce(f)
	for _, name := range []string{sessionName, templateName} {
		text, _ := plain.OpenDocument(headKey(name), seeds.objects[headKey(name)].data)
		f.Add(name == sessionName, text)
	}
	f.Fuzz(func(t *testing.T, ofSession bool, text []byte) {
		ctx, objects, name := context.Background(), &memory{objects: maps.Clone(seeds.objects)}, templateName
		if ofSession {
			name = sessionName
		}
		overwrite(t, objects, headKey(name), plain.SealDocument(headKey(name), text))
		r, err := Open(ctx, "memory", objects, Options{})
		require.NoError(t, err)
		_, err = r.List(ctx)
		require.NoError(t, err)
		require.NoError(t, r.Verify(ctx, func(int64) {}, func(*Checked) error { return nil }))
		_, _, _ = r.Clone(ctx, name, "")
		_, _, _ = r.TakeOver(ctx, name, Lease{}, true)
		_, _ = r.Collect(ctx, 0, false)
	})
}
