//go:build unix

package main

import (
	"io"
	"os"
	"regexp"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInterruptedScriptKeepsItsWork(t *testing.T) {
	withShellStores(t, func(t *testing.T, store string) {
		p := launch(t, patiently("sh", store, "-c", "echo kept > /f; echo ready; while :; do :; done"))
		p.stdout.await(t, "ready")
		require.NoError(t, p.Process.Signal(os.Interrupt))
		assert.Equal(t, exitInterrupted, p.wait())
		assert.Equal(t, "kept\n", ctl(t, "", "cat", store, "/f"))
	})
}

func TestInteractiveShell(t *testing.T) {
	withShellStores(t, func(t *testing.T, store string) {
		keyboard, terminal, err := pty.Open()
		require.NoError(t, err)
		defer keyboard.Close()
		cmd := patiently("sh", store)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		p, screen := launch(t, cmd), new(transcript)
		require.NoError(t, terminal.Close())
		go io.Copy(screen, keyboard) //nolint:errcheck // it ends with the terminal

		// The editor draws a prompt again, behind a carriage return, once it has the keyboard.
		const prompt = `\r/\$ `
		exchange := func(keys, want string) {
			t.Helper()
			seen := regexp.QuoteMeta(screen.String())
			_, err := keyboard.WriteString(keys)
			require.NoError(t, err)
			screen.await(t, `(?s)\A`+seen+".*"+want+`\z`)
		}
		screen.await(t, prompt)
		exchange("cho $((6*7))\x01e\r", "42\r\n.*"+prompt) // Ctrl-A goes to the start
		exchange("\x1b[A\r", "42\r\n.*"+prompt)            // Up recalls the line
		exchange("x=kept; echo $((6*8)); sleep 1000\r", "48\r\n")
		exchange("\x03", prompt)
		exchange("if true\r", `\r> `)
		exchange("half typed\x03", prompt)
		exchange("printf 'text: '; cat > /f\r", `\rtext: `)
		exchange("typed\r", `typed\r\n\r`)
		exchange("\x04", prompt)
		exchange("echo $x >> /f; (exit 5)\r", prompt)
		assert.Equal(t, "typed\nkept\n", ctl(t, "", "sh", store, "-c", "cat /f"), "the session is served meanwhile")
		_, err = keyboard.WriteString("\x04")
		require.NoError(t, err)
		assert.Equal(t, 5, p.wait())
	})
}
