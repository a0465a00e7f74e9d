package crypt

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"filippo.io/age"
)

// scrypt's cost, as a power of two. The first takes 128 MiB; the second bounds what a bucket can ask for.
const (
	passphraseCost    = 17
	maxPassphraseCost = 20
)

// ErrWrongKey fails the opening of a repository with another key than its own, or with none.
var ErrWrongKey = errors.New("wrong key")

// A Secret is what a user holds: age identities or a passphrase.
type Secret struct {
	text       string
	identities []age.Identity
	recipients []age.Recipient
}

// Identities reads the text of a file from age-keygen. Each identity in it can open a repository
// that is made with it.
func Identities(text string) (*Secret, error) {
	identities, err := age.ParseIdentities(strings.NewReader(text))
	if err != nil { // whose text may quote the key
		return nil, errors.New("the key is no age identity; age-keygen makes one, which starts with AGE-SECRET-KEY-")
	}
	s := &Secret{text: "key " + text, identities: identities}
	for _, identity := range identities {
		switch identity := identity.(type) {
		case *age.X25519Identity:
			s.recipients = append(s.recipients, identity.Recipient())
		case *age.HybridIdentity:
			s.recipients = append(s.recipients, identity.Recipient())
		}
	}
	return s, nil
}

// Passphrase makes a secret of a passphrase.
func Passphrase(text string) (*Secret, error) {
	identity, err := age.NewScryptIdentity(text)
	if err != nil {
		return nil, err
	}
	recipient, err := age.NewScryptRecipient(text)
	if err != nil {
		return nil, err
	}
	identity.SetMaxWorkFactor(maxPassphraseCost)
	recipient.SetWorkFactor(passphraseCost)
	return &Secret{text: "passphrase " + text, identities: []age.Identity{identity}, recipients: []age.Recipient{recipient}}, nil
}

// unwrapped remembers results, since a passphrase is slow by design and every session opens its repository.
var unwrapped sync.Map

type unwrapping func() (*Key, error)

func (s *Secret) memo(wrapped []byte) [2][sha256.Size]byte {
	return [2][sha256.Size]byte{sha256.Sum256([]byte(s.text)), sha256.Sum256(wrapped)}
}

// NewKey makes the key of a new repository, and returns it wrapped.
func (s *Secret) NewKey() ([]byte, error) {
	secret := make([]byte, keySize)
	rand.Read(secret)
	var wrapped bytes.Buffer
	w, err := age.Encrypt(&wrapped, s.recipients...)
	if err != nil {
		return nil, err
	}
	if _, err := w.Write(secret); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	unwrapped.Store(s.memo(wrapped.Bytes()), unwrapping(func() (*Key, error) { return newKey(secret), nil }))
	return wrapped.Bytes(), nil
}

// Unwrap returns the key of a repository. s is nil if the user gave no secret, and wrapped if the
// repository is plain. They must agree: whoever gives a key must never send plain data.
func (s *Secret) Unwrap(wrapped []byte) (*Key, error) {
	switch {
	case s == nil && wrapped == nil:
		return nil, nil
	case s == nil:
		return nil, fmt.Errorf("%w: the repository is encrypted; name its key in VFSMIRROR_KEY_FILE, or its passphrase in VFSMIRROR_PASSPHRASE_FILE", ErrWrongKey)
	case wrapped == nil:
		return nil, fmt.Errorf("%w: a key or passphrase was given, but the repository is not encrypted", ErrWrongKey)
	}
	once, _ := unwrapped.LoadOrStore(s.memo(wrapped), unwrapping(sync.OnceValues(func() (*Key, error) { return s.unwrap(wrapped) })))
	return once.(unwrapping)()
}

func (s *Secret) unwrap(wrapped []byte) (*Key, error) {
	r, err := age.Decrypt(bytes.NewReader(wrapped), s.identities...)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, fmt.Errorf("%w: the repository was made with another key or passphrase", ErrWrongKey)
	}
	secret := make([]byte, keySize)
	if err == nil {
		_, err = io.ReadFull(r, secret)
	}
	if err != nil {
		return nil, fmt.Errorf("the repository's key cannot be read: %w", err)
	}
	return newKey(secret), nil
}
