//go:build !js

// Package replica ties a store to its repository: it gives the store its template and the content
// that it has not fetched, makes stores from what a repository holds, and pushes them.
package replica

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A link is a [schema.Link], decoded. Each of its three strings is JSON, or empty.
type link struct {
	repo     address
	template *repository.TemplateRef
	state    repository.State
}

// An address says which repository a store has, and where. It holds no secret.
type address struct {
	ID       string `json:"id"`
	Location string `json:"location"`
	// Relative leads to a directory from that of the store, so that the two can move together.
	Relative string `json:"relative,omitempty"`
}

func addressOf(r *repository.Repository, storePath string) address {
	a := address{ID: r.ID(), Location: r.Location()}
	if r.Cache() != nil {
		return a
	}
	resolved, err := filepath.EvalSymlinks(a.Location) // as the store's path is
	if err == nil {
		a.Relative, _ = filepath.Rel(filepath.Dir(storePath), resolved) // there is none to another drive
	}
	a.Relative = filepath.ToSlash(a.Relative)
	return a
}

// locations returns the places to look in, the likeliest first.
func (a address) locations(storePath string) []string {
	beside := filepath.Join(filepath.Dir(storePath), filepath.FromSlash(a.Relative))
	if a.Relative == "" || beside == a.Location {
		return []string{a.Location}
	}
	if _, err := os.Stat(beside); err != nil {
		return []string{a.Location}
	}
	return []string{beside, a.Location}
}

func decodeLink(stored schema.Link) (l link, _ error) {
	texts := []string{stored.Repo, stored.Template, stored.Replica}
	for i, target := range []any{&l.repo, &l.template, &l.state} {
		if texts[i] != "" && json.Unmarshal([]byte(texts[i]), target) != nil {
			return link{}, sink.Damaged("its link to a repository cannot be read")
		}
	}
	return l, nil
}

func (l link) encode() schema.Link {
	text := func(value any) string {
		data, _ := json.Marshal(value) // these types cannot fail
		return string(data)
	}
	stored := schema.Link{Repo: text(l.repo)}
	if l.template != nil {
		stored.Template = text(l.template)
	}
	if l.hasSession() {
		stored.Replica = text(l.state)
	}
	return stored
}

// hasSession reports whether the store has been pushed, or is to be.
func (l link) hasSession() bool { return l.state.Name != "" || l.state.Next != "" }

// whereIs names a store for people on other machines.
func whereIs(storePath string) string {
	host, _ := os.Hostname() // the path alone says something
	return host + ":" + storePath
}
