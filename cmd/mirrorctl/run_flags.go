package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

// hostFlags open parts of the host to native programs.
type hostFlags struct {
	native.Host
	env    []string
	native bool // the shell's --native
}

func (h *hostFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Func("ro", "let native programs read this `path` of the host", addHostPath(&h.ReadOnly))
	flags.Func("rw", "let native programs read and change this `path` of the host", addHostPath(&h.ReadWrite))
	flags.Func("env", "give native programs a variable: `NAME` from this environment, or NAME=VALUE", h.addVariable)
	flags.BoolVar(&h.Network, "net", false, "let native programs use the host's network")
}

func (h *hostFlags) registerForShell(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&h.native, "native", false, "run the commands that the shell lacks, such as git and node, as mirrorctl run would (Linux)")
	h.register(cmd)
}

func addHostPath(to *[]string) func(string) error {
	return func(name string) error {
		if name == "" { // an unset variable must not stand for the working directory
			return errors.New("the path is empty")
		}
		if rest, ok := strings.CutPrefix(name, "~/"); ok { // which a shell leaves as it is in --ro=~/x
			name = filepath.Join(os.Getenv("HOME"), rest)
		}
		name, err := filepath.Abs(name)
		*to = append(*to, name)
		return err
	}
}

func (h *hostFlags) addVariable(text string) error {
	name, value, given := strings.Cut(text, "=")
	if name == "" {
		return errors.New("a variable has a name")
	}
	if !given {
		value, given = os.LookupEnv(name)
	}
	if !given {
		return errors.New("it is not set; set it, or write NAME=VALUE")
	}
	h.env = append(h.env, name+"="+value)
	return nil
}

// forShell returns nil unless the shell may run native programs.
func (h *hostFlags) forShell() (*native.FallbackOptions, error) {
	if h.native {
		path := []string{"PATH=" + os.Getenv("PATH")} // not the owner's
		return &native.FallbackOptions{Env: slices.Concat(path, h.env), Host: h.Host}, native.Check()
	}
	if h.Network || len(h.ReadOnly)+len(h.ReadWrite)+len(h.env) > 0 {
		return nil, usagef("--ro, --rw, --env and --net need --native")
	}
	return nil, nil
}

// A portList is the value of --port.
type portList []native.Port

func (*portList) Type() string   { return "N" }
func (*portList) String() string { return "" }

func (l *portList) Set(text string) error {
	hostText, programText, mapped := strings.Cut(text, ":")
	if !mapped {
		programText = hostText
	}
	host, hostErr := strconv.ParseUint(hostText, 10, 16)
	program, programErr := strconv.ParseUint(programText, 10, 16)
	if hostErr != nil || programErr != nil || program == 0 {
		return errors.New("write a port from 1 to 65535, such as 5173, or two, such as 8080:5173")
	}
	*l = append(*l, native.Port{Host: int(host), Program: int(program)})
	return nil
}
