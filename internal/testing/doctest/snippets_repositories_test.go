package doctest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/repo"
)

func TestCloneAndResume(t *testing.T) {
	ctx, m, _ := session(t, "/main.go")
	data := []byte("notes")
	r, err := repo.Open(ctx, "./repo", nil)
	require.NoError(t, err)
	version, err := m.Publish(ctx, r, "app", nil)
	require.NoError(t, err)

	opts := mirror.Options{Replicate: &mirror.Replication{Name: "alice"}} // as push --follow
	alice, err := mirror.Clone(ctx, r, "app", "alice.db", &opts)
	require.NoError(t, err)
	require.Equal(t, version, alice.Info().TemplateVersion)
	err = alice.FS().WriteFile("/notes.txt", data, 0o644)
	require.NoError(t, err)
	err = alice.Close() // pushes what is left
	require.NoError(t, err)

	there, err := mirror.Resume(ctx, r, "alice", "there.db", &mirror.ResumeOptions{Options: opts})
	require.NoError(t, err)
	require.Equal(t, mainGo+"notes", text(t, there.FS(), "/main.go")+text(t, there.FS(), "/notes.txt"))
	require.NoError(t, there.Close())
}
