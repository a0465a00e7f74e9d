package reconcile

import "fmt"

// Kind says what an [Event] is.
type Kind string

// The kinds of event.
const (
	Added    Kind = "added"
	Changed  Kind = "changed"
	Removed  Kind = "removed"
	Moved    Kind = "moved"    // from From
	Chmod    Kind = "chmod"    // the mode or a file's mtime
	Conflict Kind = "conflict" // the version of Side is now at Aside; or, without Aside, see Err
	Skipped  Kind = "skipped"  // no tree can hold it, or it is held back; see Err and Aside
	Failed   Kind = "failed"   // the entry stays out of step; see Err
	Warning  Kind = "warning"  // about the sync as a whole; see Err
)

// Side is one of the two.
type Side string

// The sides.
const (
	Session   Side = "session"
	Directory Side = "directory"
)

// An Event is something that a sync did, or in a dry run would do.
type Event struct {
	Kind  Kind
	Side  Side   // that was changed
	Path  string // relative to the top, with slashes
	From  string // of a move
	Aside string // of a conflict, or of what is held back
	Err   error
}

func (e Event) String() string {
	switch {
	case e.Kind == Warning:
		return fmt.Sprintf("warning: %v", e.Err)
	case e.Kind == Skipped && e.Aside != "":
		return fmt.Sprintf("skipped %q: %v; the session's version is kept as %q", e.Path, e.Err, e.Aside)
	case e.Err != nil:
		return fmt.Sprintf("%s %q: %v", e.Kind, e.Path, e.Err)
	case e.Kind == Conflict:
		return fmt.Sprintf("conflict %q: both sides changed it; the %s's version is %q", e.Path, e.Side, e.Aside)
	case e.Kind == Moved:
		return fmt.Sprintf("moved %q to %q in the %s", e.From, e.Path, e.Side)
	}
	return fmt.Sprintf("%s %q in the %s", e.Kind, e.Path, e.Side)
}
