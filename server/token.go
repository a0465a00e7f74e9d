package server

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

const minTokenLength = 32

// LoadToken reads the operator's token from a file that only its owner can read. It makes a missing one.
func LoadToken(path string) (string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeToken(path); err != nil {
			return "", err
		}
		info, err = os.Stat(path)
	}
	if err != nil {
		return "", err
	}
	if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		return "", fmt.Errorf("other users can read or change the token in %s; give it mode 0600", path)
	}
	data, err := os.ReadFile(path)
	return strings.Trim(string(data), "\ufeff \t\r\n"), err
}

// makeToken links a whole file into place, so that servers which start together agree.
func makeToken(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".token-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err := file.WriteString(rand.Text() + rand.Text() + "\n"); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// tokens are the operator's, and those that are signed with it. So any server that shares it knows
// them all, and changing it revokes them all.
type tokens struct{ operator string }

// A caller is what a token allows.
type caller struct {
	session string // empty for the operator
	id      string // of the session, so that a token is of no use for a later one of that name
	access  live.Access
	expires time.Time
}

type claims struct {
	jwt.RegisteredClaims
	SessionID string       `json:"sid"`
	Mode      sandbox.Mode `json:"mode"`
	Workspace string       `json:"workspace,omitempty"`
}

var tokenParser = jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired())

func (t tokens) mint(c caller) (string, error) {
	signed := claims{jwt.RegisteredClaims{Subject: c.session, ExpiresAt: jwt.NewNumericDate(c.expires)}, c.id, c.access.Mode, c.access.Workspace}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, signed).SignedString([]byte(t.operator))
}

func (t tokens) identify(r *http.Request) (caller, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return caller{}, protocol.Errorf(protocol.ErrUnauthorized, "the request has no bearer token")
	}
	if subtle.ConstantTimeCompare([]byte(token), []byte(t.operator)) == 1 {
		return caller{access: live.Access{Mode: sandbox.FullAccess}}, nil
	}
	var c claims
	_, err := tokenParser.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return []byte(t.operator), nil })
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return caller{}, protocol.Errorf(protocol.ErrUnauthorized, "the token has expired")
	case err != nil || c.Subject == "":
		return caller{}, protocol.Errorf(protocol.ErrUnauthorized, "the token is not one of this server's")
	}
	return caller{c.Subject, c.SessionID, live.Access{Mode: c.Mode, Workspace: c.Workspace}, c.ExpiresAt.Time}, nil
}
