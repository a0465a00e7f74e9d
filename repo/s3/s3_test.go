package s3_test

import (
	"crypto/rand"
	"encoding/pem"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/s3test"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/repo"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
	"github.com/vfsmirror/vfsmirror/repo/buckettest"
	"github.com/vfsmirror/vfsmirror/repo/s3"
)

func newBucket(t *testing.T, opts *s3.Options) bucket.Bucket {
	b, err := s3.New(s3test.Location(), opts)
	require.NoError(t, err)
	return b
}

func TestConformance(t *testing.T) {
	s3test.OnEach(t, func(t *testing.T) {
		buckettest.Run(t, func(t *testing.T) bucket.Bucket { return newBucket(t, nil) })
	})
}

func TestWrongBucketAndCredentials(t *testing.T) {
	s3test.Setenv(t, s3test.NeedMinIO(t).Endpoint)
	_, err := repo.Open(t.Context(), "s3://missing/x", nil)
	assert.ErrorContains(t, err, `has no bucket "missing"`)

	t.Setenv("AWS_SECRET_ACCESS_KEY", "mistyped-secret")
	_, err = repo.Open(t.Context(), s3test.Location(), nil)
	require.ErrorIs(t, err, fs.ErrPermission)
	assert.ErrorContains(t, err, "refuses the credentials")
	assert.NotContains(t, err.Error(), "mistyped-secret")
}

// serveThrough serves the fake behind before, which reports whether the request is to go on.
func serveThrough(t *testing.T, before func(http.ResponseWriter, *http.Request) bool) string {
	fake := s3test.Handler()
	endpoint := s3test.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if before(w, r) {
			fake.ServeHTTP(w, r)
		}
	}))
	s3test.Setenv(t, endpoint)
	return endpoint
}

func TestRefusesAServerThatIgnoresConditions(t *testing.T) {
	for _, header := range []string{"If-Match", "If-None-Match"} {
		var ignoring atomic.Bool
		serveThrough(t, func(_ http.ResponseWriter, r *http.Request) bool {
			if ignoring.Load() {
				r.Header.Del(header)
			}
			return true
		})
		old, fresh := s3test.Location(), s3test.Location()
		_, err := repo.Open(t.Context(), old, nil)
		require.NoError(t, err)

		ignoring.Store(true)
		_, err = repo.Open(t.Context(), fresh, nil)
		assert.ErrorIs(t, err, repo.ErrUnsafe)
		b, err := s3.New(fresh, nil)
		require.NoError(t, err)
		for object, err := range b.List(t.Context(), "") {
			t.Errorf("it wrote %s (%v)", object.Key, err)
		}

		r, err := repo.Open(t.Context(), old, nil)
		require.NoError(t, err, "reading is safe")
		_, err = r.GC(t.Context(), nil)
		assert.ErrorIs(t, err, repo.ErrUnsafe)
	}
}

// pushEdit is a process that changes a store and pushes it.
func pushEdit(t *testing.T, path string, opts *mirror.PushOptions) error {
	m, err := mirror.Open(t.Context(), path, nil)
	require.NoError(t, err)
	defer m.Close()
	require.NoError(t, m.FS().WriteFile("/f", []byte(rand.Text()), 0o644))
	return m.Push(t.Context(), opts)
}

func startSession(t *testing.T, location string) (path string) {
	r, err := repo.Open(t.Context(), location, nil)
	require.NoError(t, err)
	path = filepath.Join(t.TempDir(), "s.db")
	require.NoError(t, pushEdit(t, path, &mirror.PushOptions{Repo: r, Name: "work"}))
	return path
}

func TestAnOwnerRefusesAnotherServerThatIgnoresConditions(t *testing.T) {
	fake := s3test.Handler()
	s3test.Setenv(t, s3test.Serve(t, fake))
	path := startSession(t, s3test.Location())
	t.Setenv("AWS_ENDPOINT_URL_S3", s3test.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("If-Match")
		fake.ServeHTTP(w, r)
	})))
	assert.ErrorIs(t, pushEdit(t, path, nil), repo.ErrUnsafe)
}

// MinIO takes any tag for an object that is missing.
func TestAPushDoesNotPassOverAMissingHead(t *testing.T) {
	s3test.OnEach(t, func(t *testing.T) {
		location := s3test.Location()
		path := startSession(t, location)
		b, err := s3.New(location, nil)
		require.NoError(t, err)
		require.NoError(t, b.Delete(t.Context(), "heads/work"))
		assert.ErrorIs(t, pushEdit(t, path, nil), repo.ErrDamaged)
	})
}

func TestRetriesWhatMayPass(t *testing.T) {
	var requests atomic.Int32
	serveThrough(t, func(w http.ResponseWriter, _ *http.Request) bool {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			panic(http.ErrAbortHandler)
		case 6:
			w.WriteHeader(http.StatusConflict)
		default:
			return true
		}
		return false
	})
	_, err := repo.Open(t.Context(), s3test.Location(), nil)
	assert.NoError(t, err)
}

func TestABrokenResponseIsNoShortObject(t *testing.T) {
	serveThrough(t, func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		w.Header().Set("Content-Length", "10")
		w.WriteHeader(http.StatusPartialContent)
		_, _ = w.Write([]byte("12345"))
		return false
	})
	_, err := newBucket(t, nil).ReadAt(t.Context(), "k", make([]byte, 10), 0)
	assert.ErrorIs(t, err, bucket.ErrUnavailable)
	_, _, err = newBucket(t, nil).Get(t.Context(), "k")
	assert.ErrorIs(t, err, bucket.ErrUnavailable)
}

func TestGivesUpOnASilentServer(t *testing.T) {
	serveThrough(t, func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return false
	})
	b := newBucket(t, &s3.Options{Timeout: 20 * time.Millisecond})
	_, _, err := b.Get(t.Context(), "k")
	assert.ErrorIs(t, err, bucket.ErrUnavailable)
	for _, err = range b.List(t.Context(), "") {
		assert.ErrorIs(t, err, bucket.ErrUnavailable)
		return
	}
	t.Error("the listing passed for empty")
}

func TestACABundleIsTrusted(t *testing.T) {
	server := httptest.NewUnstartedServer(s3test.Handler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	s3test.Setenv(t, server.URL)
	t.Setenv("AWS_CA_BUNDLE", "")
	_, _, err := newBucket(t, nil).Get(t.Context(), "key")
	assert.ErrorContains(t, err, "certificate")

	bundle := filepath.Join(t.TempDir(), "ca.pem")
	t.Setenv("AWS_CA_BUNDLE", bundle)
	_, err = s3.New(s3test.Location(), nil)
	assert.ErrorContains(t, err, "CA bundle")
	require.NoError(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	_, err = repo.Open(t.Context(), s3test.Location(), nil)
	assert.NoError(t, err)
}

func TestALineEndInACredentialIsNamed(t *testing.T) {
	s3test.Setenv(t, s3test.Serve(t, s3test.Handler()))
	t.Setenv("AWS_SECRET_ACCESS_KEY", s3test.SecretKey+"\r")
	_, err := s3.New(s3test.Location(), nil)
	assert.EqualError(t, err, "AWS_SECRET_ACCESS_KEY has a carriage return or a line break in it")
}

func TestProfiles(t *testing.T) {
	var authorization atomic.Value
	endpoint := serveThrough(t, func(_ http.ResponseWriter, r *http.Request) bool {
		authorization.Store(r.Header.Get("Authorization"))
		return true
	})
	for variable, text := range map[string]string{
		"AWS_CONFIG_FILE":             "[profile work]\r\nregion = eu-west-3\r\nendpoint_url = " + endpoint + "\r\n",
		"AWS_SHARED_CREDENTIALS_FILE": "[work]\naws_access_key_id = from-profile\naws_secret_access_key = secret\n",
	} {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		t.Setenv(variable, path)
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")

	t.Setenv("AWS_PROFILE", "work")
	_, err := repo.Open(t.Context(), s3test.Location(), nil)
	require.NoError(t, err)
	assert.Regexp(t, `Credential=from-profile/\d+/eu-west-3/`, authorization.Load())

	t.Setenv("AWS_PROFILE", "other")
	_, err = s3.New(s3test.Location(), nil)
	assert.ErrorContains(t, err, `the AWS profile "other" gives no credentials`)
}

func TestBadLocationsShowNoSecret(t *testing.T) {
	s3test.Setenv(t, "http://127.0.0.1:1")
	for _, location := range []string{"s3://user:hunter2@bucket/x", "s3://", "s3:/bucket", "s3://127.0.0.1:9000/bucket"} {
		_, err := repo.Open(t.Context(), location, nil)
		require.ErrorContains(t, err, "looks like s3://BUCKET/PREFIX")
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := s3.New("s3://bucket", &s3.Options{Endpoint: "http://user:hunter2@127.0.0.1:1"})
	require.ErrorContains(t, err, "endpoint must look like")
	assert.NotContains(t, err.Error(), "hunter2")
}
