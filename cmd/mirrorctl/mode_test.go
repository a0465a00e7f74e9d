package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

func TestChooseMode(t *testing.T) {
	for choice, want := range map[[2]string]sandbox.Mode{
		{"", ""}: sandbox.FullAccess, {"", "/w"}: sandbox.WorkspaceWrite, {"read-only", "/w"}: sandbox.ReadOnly,
		{"danger-full-access", ""}: sandbox.FullAccess, {"workspace-write", ""}: "", {"readonly", ""}: "",
	} {
		mode, err := chooseMode(choice[0], choice[1])
		assert.Equal(t, want, mode)
		assert.Equal(t, want == "", err != nil)
	}
}
