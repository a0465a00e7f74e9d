package main

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVersionIsThatOfTheNpmPackage(t *testing.T) {
	data, err := os.ReadFile("../../web/package.json")
	require.NoError(t, err)
	var npm struct{ Version string }
	require.NoError(t, json.Unmarshal(data, &npm))
	require.Equal(t, npm.Version, version)
}
