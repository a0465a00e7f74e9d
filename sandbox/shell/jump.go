package shell

// A jump leaves the commands in progress, as a panic that catch stops.
type jump struct {
	kind   jumpKind
	levels int // of loops
}

type jumpKind uint8

const (
	jumpBreak jumpKind = 1 << iota
	jumpContinue
	jumpReturn
	jumpFail    // the rest of a builtin, or else as jumpDiscard
	jumpDiscard // the rest of the command line
	jumpExit
	anyJump  = 1<<iota - 1
	anyError = jumpFail | jumpDiscard
)

func (sh *shell) leave(kind jumpKind, status int) {
	sh.jump.kind, sh.status = kind, status
	panic(&sh.jump)
}

// catch runs body, and returns the kind of jump that left it if that is one of kinds.
func (sh *shell) catch(kinds jumpKind, body func()) (caught jumpKind) {
	nesting, tested, builtin := sh.nesting, sh.tested, sh.builtin
	defer func() {
		if sh.jump.kind&kinds != 0 {
			_ = recover()
			caught, sh.jump.kind = sh.jump.kind, 0
			sh.nesting, sh.tested, sh.builtin = nesting, tested, builtin
		}
	}()
	body()
	return 0
}

// attempt runs one step of a builtin, and reports whether that went without an error.
func (sh *shell) attempt(step func()) bool { return sh.catch(jumpFail, step) == 0 }
