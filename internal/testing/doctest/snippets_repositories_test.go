package doctest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/repo"
)

func TestPublishAndClone(t *testing.T) {
	ctx, m, _ := session(t, "/main.go")
	r, err := repo.Open(ctx, "./repo", nil)
	require.NoError(t, err)
	version, err := m.Publish(ctx, r, "app", nil)
	require.NoError(t, err)
	alice, err := mirror.Clone(ctx, r, "app", "alice.db", nil)
	require.NoError(t, err)
	require.Equal(t, version, alice.Info().TemplateVersion)
	require.Equal(t, mainGo, text(t, alice.FS(), "/main.go"))
	require.NoError(t, alice.Close())
}

func TestReplicateAndResume(t *testing.T) {
	ctx, data := enter(t), []byte("notes")
	r, err := repo.Open(ctx, "./repo", nil)
	require.NoError(t, err)

	opts := mirror.Options{Repo: r, Replicate: &mirror.Replication{Name: "alice"}}
	m, err := mirror.Open(ctx, "alice.db", &opts) // Clone takes the same options
	require.NoError(t, err)
	err = m.FS().WriteFile("/notes.txt", data, 0o644)
	require.NoError(t, err)
	err = m.Push(ctx, nil) // returns once the repository has it
	require.NoError(t, err)
	err = m.Close() // pushes what is left, and lets the lease go
	require.NoError(t, err)

	there, err := mirror.Resume(ctx, r, "alice", "there.db", &mirror.ResumeOptions{Options: opts})
	require.NoError(t, err)
	require.Equal(t, "notes", text(t, there.FS(), "/notes.txt"))
	require.NoError(t, there.Close())
}
