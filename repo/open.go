//go:build !js

package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vfsmirror/vfsmirror/internal/repo/crypt"
	"github.com/vfsmirror/vfsmirror/internal/repo/dirbucket"
	"github.com/vfsmirror/vfsmirror/internal/repo/diskcache"
	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

const (
	defaultCacheBytes = 4 << 30
	maxSecretFile     = 1 << 20
)

// Options configure [Open]. The zero value of each field is its default.
type Options struct {
	// MustExist makes a missing repository an error instead of creating it.
	MustExist bool
	// ID is that of the only repository that will do, which must exist. One that this machine has
	// opened before then opens with no request.
	ID string

	// One of these encrypts a new repository, and opens an encrypted one. A key is an age identity,
	// as age-keygen writes it. If none is set, the files are those that VFSMIRROR_KEY_FILE and
	// VFSMIRROR_PASSPHRASE_FILE name.
	Key, KeyFile, Passphrase, PassphraseFile string

	// CacheDir keeps what has been fetched from a bucket, for all sessions and processes. The default
	// is VFSMIRROR_CACHE_DIR, or vfsmirror/repositories in the user's cache directory.
	CacheDir string
	// CacheBytes bounds it. The default is VFSMIRROR_CACHE_SIZE, or 4 GiB.
	CacheBytes int64

	// Bucket is the storage. With it, the location is only a name.
	Bucket Bucket
}

// A Bucket is the storage beneath a repository.
type Bucket = bucket.Bucket

// A Repo is an open repository. It is safe for concurrent use, and needs no closing.
type Repo repository.Repository

func (r *Repo) inner() *repository.Repository { return (*repository.Repository)(r) }

// Location is the repository's URL, or its absolute path.
func (r *Repo) Location() string { return r.inner().Location() }

// ID is random, and stays the same wherever the repository moves.
func (r *Repo) ID() string { return r.inner().ID() }

// A URL with one slash is what a path's cleaning leaves of one, and no directory that anybody means.
var urlScheme = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+):/`)

// Open opens the repository in a directory or at s3://BUCKET/PREFIX. It creates one if that is
// missing or empty. Nil options are the defaults.
func Open(ctx context.Context, location string, opts *Options) (*Repo, error) {
	o := *cmp.Or(opts, &Options{})
	secret, err := o.secret()
	if err != nil {
		return nil, err
	}
	inner := repository.Options{Secret: secret, Create: !o.MustExist && o.ID == "", ID: o.ID}
	scheme := urlScheme.FindStringSubmatch(location)
	switch {
	case location == "":
		err = fmt.Errorf("a repository needs a location: %w", syscall.EINVAL)
	case o.Bucket == nil && scheme == nil:
		return openDirectory(ctx, location, inner)
	case o.Bucket == nil:
		o.Bucket, err = openURL(scheme[1], location)
	}
	if err != nil {
		return nil, err
	}
	inner.Cache, err = o.cache()
	if err != nil {
		return nil, err
	}
	r, err := repository.Open(ctx, strings.TrimRight(location, "/"), o.Bucket, inner)
	return (*Repo)(r), err
}

func openURL(scheme, location string) (Bucket, error) {
	open := bucket.Registered(scheme)
	switch {
	case open != nil:
		return open(location)
	case scheme == "s3":
		return nil, fmt.Errorf("this program must import github.com/vfsmirror/vfsmirror/repo/s3 to open a repository in S3: %w", errors.ErrUnsupported)
	}
	return nil, fmt.Errorf("a repository is a directory or s3://BUCKET/PREFIX, not %s://: %w", scheme, errors.ErrUnsupported)
}

func openDirectory(ctx context.Context, path string, opts repository.Options) (*Repo, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%w at %s: it is a file, not a directory", ErrNoRepository, path)
	}
	if err != nil && opts.Create {
		if err := dirbucket.Create(path); err != nil {
			return nil, err
		}
	}
	r, err := repository.Open(ctx, path, dirbucket.New(path), opts)
	return (*Repo)(r), err
}

func (o *Options) cache() (*diskcache.Cache, error) {
	dir := cmp.Or(o.CacheDir, os.Getenv("VFSMIRROR_CACHE_DIR"))
	if dir == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("name a directory for the cache in VFSMIRROR_CACHE_DIR, since %w", err)
		}
		dir = filepath.Join(user, "vfsmirror", "repositories")
	}
	limit := o.CacheBytes
	if text := os.Getenv("VFSMIRROR_CACHE_SIZE"); limit == 0 && text != "" {
		size, err := humanize.ParseBytes(text)
		if err != nil || int64(size) <= 0 {
			return nil, fmt.Errorf("VFSMIRROR_CACHE_SIZE is %q, not a size such as 10GiB", text)
		}
		limit = int64(size)
	}
	dir, err := filepath.Abs(dir)
	return diskcache.New(dir, cmp.Or(limit, defaultCacheBytes)), err
}

// secret returns nil if there is none.
func (o *Options) secret() (*crypt.Secret, error) {
	if o.Key+o.KeyFile+o.Passphrase+o.PassphraseFile == "" {
		o.KeyFile, o.PassphraseFile = os.Getenv("VFSMIRROR_KEY_FILE"), os.Getenv("VFSMIRROR_PASSPHRASE_FILE")
	}
	var err error
	switch o.Key + o.KeyFile + o.Passphrase + o.PassphraseFile {
	case "":
		return nil, nil
	case o.Key, o.Passphrase:
	case o.KeyFile:
		o.Key, err = readSecret(o.KeyFile)
	case o.PassphraseFile:
		o.Passphrase, err = readSecret(o.PassphraseFile)
	default:
		err = errors.New("a repository takes one key or one passphrase, but several were given")
	}
	switch {
	case err != nil:
		return nil, err
	case o.Key != "":
		return crypt.Identities(o.Key)
	}
	return crypt.Passphrase(o.Passphrase)
}

// readSecret gives the same text however an editor or a shell has saved it.
func readSecret(path string) (string, error) {
	if strings.Contains(path, "AGE-SECRET-KEY-") { // which the error of opening it would print
		return "", errors.New("the key itself was given, instead of the name of its file")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the key or passphrase: %v", err) //nolint:errorlint // it is no missing store or name
	}
	defer file.Close()
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxSecretFile), unicode.BOMOverride(transform.Nop)))
	text := strings.TrimRight(string(data), "\r\n")
	if err == nil && text == "" {
		err = fmt.Errorf("%s holds no key or passphrase", path)
	}
	return text, err
}
