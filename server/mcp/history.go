package mcp

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

const snapshotHelp = `Take a snapshot of the session, to diff against or restore later. It is quick, and costs only what changes after it.`

type snapshotArgs struct {
	Name string `json:"name,omitempty" jsonschema:"The default is the time"`
	List bool   `json:"list,omitempty" jsonschema:"List the snapshots, newest first, and take none"`
	window
}

func (c *call) snapshot(args snapshotArgs) ([]sdk.Content, error) {
	if args.List {
		list, err := c.listSnapshots(args.window)
		return text("%s", list), err
	}
	snapshot, err := c.session.CreateSnapshot(c.ctx, args.Name)
	return text("Took the snapshot %s", shown(snapshot.Name)), err
}

func (c *call) listSnapshots(w window) (string, error) {
	p, err := w.page(usualResults)
	if err != nil {
		return "", err
	}
	snapshots, err := c.session.Snapshots(c.ctx)
	for _, s := range slices.Backward(snapshots) {
		fmt.Fprintf(p, "%s\t%s\n", shown(s.Name), s.Time.UTC().Format(time.RFC3339))
	}
	return p.finish("[There are no snapshots.]"), err
}

// suggestSnapshots adds the newest names to the error for a missing snapshot.
func (c *call) suggestSnapshots(err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	snapshots, _ := c.session.Snapshots(c.ctx) // it is only a hint
	var newest []string
	for _, s := range snapshots[max(0, len(snapshots)-10):] {
		newest = append(newest, s.Name)
	}
	return fmt.Errorf("%w; the newest snapshots are %q", err, newest)
}

// selection leaves out the shell's temporary files, unless they are asked for.
func (c *call) selection(paths []string) (*mirror.Selection, error) {
	if paths == nil {
		return &mirror.Selection{Paths: []string{c.Workspace}, Exclude: []string{"/dsh/tmp"}}, nil
	}
	if len(paths) == 0 { // a list that came out empty must not restore everything
		return nil, errors.New("paths is empty; leave it out to take the whole workspace")
	}
	selection := new(mirror.Selection)
	for _, name := range paths {
		name, err := c.locate(name)
		if err != nil {
			return nil, err
		}
		selection.Paths = append(selection.Paths, name)
	}
	return selection, nil
}

const diffHelp = `Show what has changed since a snapshot, as a unified diff.`

type diffArgs struct {
	Snapshot  string   `json:"snapshot"`
	To        string   `json:"to,omitempty" jsonschema:"Compare with this snapshot, and not with the files as they are now"`
	Paths     []string `json:"paths,omitempty" jsonschema:"Only these files and directories. The default is the workspace"`
	NamesOnly bool     `json:"names_only,omitempty" jsonschema:"Only list what was added, removed, changed or moved, directories too"`
	window
}

func (c *call) diff(args diffArgs) ([]sdk.Content, error) {
	p, err := args.page(maxLines)
	if err != nil {
		return nil, err
	}
	if args.Snapshot == "" {
		return nil, c.suggestSnapshots(fmt.Errorf("a snapshot with no name: %w", fs.ErrNotExist))
	}
	selection, err := c.selection(args.Paths)
	if err != nil {
		return nil, err
	}
	if args.NamesOnly {
		var differences []live.Difference
		differences, err = c.session.Diff(c.ctx, args.Snapshot, args.To, selection)
		writeDifferences(p, differences)
	} else {
		err = c.session.WritePatch(c.ctx, p, args.Snapshot, args.To, selection)
	}
	if err != nil && !p.full {
		return nil, c.suggestSnapshots(err)
	}
	return text("%s", p.finish("[No file differs.]")), nil
}

func writeDifferences(p *page, differences []live.Difference) {
	for _, d := range differences {
		line := fmt.Sprint(d.Kind, " ", shown(d.Path))
		if d.Mode.IsDir() {
			line = strings.TrimSuffix(line, "/") + "/"
		}
		if d.From != "" {
			line += " from " + shown(d.From)
		}
		fmt.Fprintln(p, line)
	}
}

const restoreHelp = `Make the workspace, or some paths, as they were in a snapshot, in one step. Files that were made since are removed.
What it replaces is first kept in a new snapshot, so a restore can itself be undone.`

type restoreArgs struct {
	Snapshot string   `json:"snapshot"`
	Paths    []string `json:"paths,omitempty" jsonschema:"Only these files and directories. The default is the workspace"`
}

func (c *call) restore(args restoreArgs) ([]sdk.Content, error) {
	const listed = 50
	selection, err := c.selection(args.Paths)
	if err != nil {
		return nil, err
	}
	restored, err := c.session.Restore(c.ctx, args.Snapshot, &mirror.RestoreOptions{Selection: *selection})
	if err != nil {
		return nil, c.suggestSnapshots(err)
	}
	if restored.Backup == "" {
		return text("Nothing differed from the snapshot."), nil
	}
	p := &page{first: 1, limit: listed}
	writeDifferences(p, restored.Differences)
	if p.full {
		p.out = fmt.Appendf(p.out, "[And %d more, which diff shows against the snapshot below.]\n", len(restored.Differences)-p.kept)
	}
	return text("%sRestored. What it replaced is in the snapshot %s", p.out, shown(restored.Backup)), nil
}
