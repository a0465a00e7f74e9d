package main

import (
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func (a *app) diffCommand() *cobra.Command {
	var selection mirror.Selection
	var patch bool
	split := func(cmd *cobra.Command, args []string) (names, paths []string) {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			return args[:dash], args[dash:]
		}
		return args, nil
	}
	cmd := &cobra.Command{
		Use:   "diff STORE NAME [NAME] [-- PATH...]",
		Short: "Compare a snapshot with the session, or with another",
		Long: `List what was added, removed, changed or moved from the first snapshot to the second, or to
the session as it is now. Times do not count.`,
		Example: "  mirrorctl diff session.db good\n  mirrorctl diff -p session.db good -- /src | git apply",
		Args: func(cmd *cobra.Command, args []string) error {
			names, _ := split(cmd, args)
			if patch && a.json {
				return usagef("stdout cannot take both the patch and --json")
			}
			return operands(&cobra.Command{Use: "diff STORE NAME [NAME]"}, names)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			names, paths := split(cmd, args)
			from, to := names[1], ""
			selection.Paths = paths
			if len(names) > 2 {
				to = names[2]
			}
			return a.read(cmd.Context(), names[0], func(s live.Session, out printer) error {
				if patch {
					return s.WritePatch(cmd.Context(), out, from, to, &selection)
				}
				differences, err := s.Diff(cmd.Context(), from, to, &selection)
				if err != nil {
					return err
				}
				return out.printDifferences(differences)
			})
		},
	}
	excludeFlag(cmd, &selection.Exclude)
	cmd.Flags().BoolVarP(&patch, "patch", "p", false, "print a patch that git apply accepts")
	return cmd
}

// printDifferences prints each as JSON. As text, it leaves out the entries that merely moved with their directory.
func (p printer) printDifferences(differences []live.Difference) error {
	movedDirs := make(map[string]string)
	for _, d := range differences {
		text, notes := quote(d.Path), []string(nil)
		if d.Mode.IsDir() && d.Path != "/" {
			text = quote(d.Path + "/")
		}
		switch {
		case d.Mode.Type() != d.OldMode.Type():
			notes = append(notes, "was a "+protocol.TypeName(d.OldMode))
		case d.Mode != d.OldMode:
			notes = append(notes, "mode "+posix.ModeOctal(d.OldMode)+" to "+posix.ModeOctal(d.Mode))
		}
		if d.ContentChanged && d.Mode.Type() == d.OldMode.Type() && (len(notes) > 0 || d.Kind == mirror.Moved) {
			notes = append(notes, "content changed")
		}
		if d.Kind == mirror.Moved {
			text += " from " + quote(d.From)
			if d.Mode.IsDir() {
				movedDirs[d.Path] = d.From
			}
			if dir := movedDirs[path.Dir(d.Path)]; !p.json && len(notes) == 0 && dir != "" && d.From == path.Join(dir, path.Base(d.Path)) {
				continue
			}
		}
		if len(notes) > 0 {
			text += " (" + strings.Join(notes, ", ") + ")"
		}
		if err := p.print(d, "%-7s %s\n", d.Kind, text); err != nil {
			return err
		}
	}
	return nil
}
