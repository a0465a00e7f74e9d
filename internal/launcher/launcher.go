// Package launcher reads the command line of landlock-run.
package launcher

import (
	"errors"
	"fmt"
)

// A Line is the command line of a landlock-run that is to run a command.
type Line struct {
	ReadOnly, ReadWrite []string
	Argv                []string
}

// Parse reads the arguments of landlock-run.
func Parse(args []string) (Line, error) {
	var line Line
	for len(args) > 0 && args[0] != "--" {
		switch flag := args[0]; {
		case flag == "--probe":
			return Line{}, errors.New("--probe takes no other arguments")
		case flag != "--ro" && flag != "--rw":
			return Line{}, fmt.Errorf("unknown argument: %s", flag)
		case len(args) == 1:
			return Line{}, fmt.Errorf("%s requires a path", flag)
		case flag == "--ro":
			line.ReadOnly = append(line.ReadOnly, args[1])
		default:
			line.ReadWrite = append(line.ReadWrite, args[1])
		}
		args = args[2:]
	}
	if len(args) < 2 {
		return Line{}, errors.New("missing `-- <argv>...` command")
	}
	line.Argv = args[1:]
	return line, nil
}
