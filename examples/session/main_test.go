package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"session": main}) }

// The tests of mirrorctl run it with -follow.
func TestResumes(t *testing.T) { testscript.Run(t, testscript.Params{Dir: "testdata"}) }
