package main

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

const agentSteps = 200

func init() {
	register(Row{Name: "agent/a whole session", Target: Faster(2), Sides: []Side{
		{Name: ours, Run: func(r *Round) { agentSession(r, newSession(r).disk()) }},
		{Name: ext4, Run: func(r *Round) { agentSession(r, hostDisk(r)) }},
		{Name: "SQLite", Run: func(r *Round) { agentSession(r, sqliteDisk(r)) }},
	}})
}

// under returns a directory of the tree with all beneath it, renamed.
func (tree files) under(dir, newName string) (part files) {
	for _, f := range tree {
		if rest, ok := strings.CutPrefix(f.name, dir); ok && (rest == "" || rest[0] == '/') {
			f.name = newName + rest
			part = append(part, f)
		}
	}
	return part
}

// agentSession works on a project for 200 steps. Each reads ten files, saves one atomically, and
// logs three lines with a Sync each. Every 10th greps the project, every 50th replaces the
// packages and flushes, and every 100th restarts.
func agentSession(r *Round, d disk) {
	project, packages := sourceTree(r).under("/net", "/src"), sourceTree(r).under("/cmd/vendor", "/node_modules")
	project.write(r, d)
	r.Check(d.flush())
	sources, marker, found := project.goFiles(agentSteps), []byte("// edited by the agent\n"), 0
	open := func(name string, flag int) syncer {
		f, err := d.open(d.root+name, flag)
		r.Check(err)
		return f
	}
	r.Time(func() {
		for step := range agentSteps {
			var data []byte
			var err error
			for i := range 10 {
				data, err = d.readFile(d.root + sources[(step+9-i)%agentSteps].name)
				r.Check(err)
			}
			name := sources[step].name
			dir, log := open(name[:strings.LastIndexByte(name, '/')], os.O_RDONLY), open("/session.jsonl", os.O_CREATE|os.O_WRONLY|os.O_APPEND)
			d.save(r, dir, d.root+name, slices.Concat(data, marker))
			for i := range 3 {
				_, err = log.Write(logLine(3*step + i))
				r.Check(err)
				r.Check(log.Datasync())
			}
			r.Check(dir.Close())
			r.Check(log.Close())
			if step%10 == 9 {
				found = 0
				d.eachFile(r, d.root+"/src", func(data []byte) { found += bytes.Count(data, marker) })
			}
			if step%50 == 0 {
				r.Check(d.removeAll(d.root + "/node_modules"))
				packages.write(r, d)
				r.Check(d.flush())
			}
			if step%100 == 99 {
				d = d.restart()
			}
		}
	})
	log, err := d.readFile(d.root + "/session.jsonl")
	r.Check(err)
	require.Equal(r, logLines(3*agentSteps), log)
	require.Equal(r, agentSteps, found)
	installed := 0
	d.eachFile(r, d.root+"/node_modules", func(data []byte) { installed += len(data) })
	require.Equal(r, packages.bytes(), installed)
}
