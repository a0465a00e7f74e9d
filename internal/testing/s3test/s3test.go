// Package s3test starts S3 servers on loopback for tests: a fake in the process, and MinIO.
package s3test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

// What every server here has.
const (
	Bucket    = "sessions"
	AccessKey = "test-user"
	SecretKey = "test-password"
	Region    = "us-east-1"
)

// Location returns a place in the bucket that no other test has.
func Location() string { return "s3://" + Bucket + "/" + strings.ToLower(rand.Text()) }

// Env returns the variables that lead a client to a server, and to nothing else.
func Env(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_S3=" + endpoint, "AWS_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey, "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
	}
}

// Setenv sets them for the rest of a test, with a cache of its own.
func Setenv(t testing.TB, endpoint string) {
	for _, variable := range Env(endpoint) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	t.Setenv("VFSMIRROR_CACHE_DIR", t.TempDir())
}

// Handler returns a fake server with the bucket.
func Handler() http.Handler {
	backend := s3mem.New()
	_ = backend.CreateBucket(Bucket) // it is new
	return gofakes3.New(backend).Server()
}

// Serve serves a handler until the test ends, and returns its endpoint.
func Serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// OnEach runs a test on the fake and on MinIO, with the variables set.
func OnEach(t *testing.T, test func(t *testing.T)) {
	t.Run("fake", func(t *testing.T) {
		Setenv(t, Serve(t, Handler()))
		test(t)
	})
	t.Run("minio", func(t *testing.T) {
		Setenv(t, NeedMinIO(t).Endpoint)
		test(t)
	})
}

// A MinIO is a real server.
type MinIO struct {
	Endpoint     string
	address, dir string
	process      *exec.Cmd
}

// NeedMinIO starts one for the rest of a test.
func NeedMinIO(t testing.TB) *MinIO {
	testenv.NeedPrograms(t, "minio")
	m, err := StartMinIO(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(m.Kill)
	return m
}

// StartMinIO starts one that keeps its data in dir. The caller must kill it.
func StartMinIO(dir string) (*MinIO, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &MinIO{address: listener.Addr().String(), dir: dir}
	m.Endpoint = "http://" + m.address
	if err := listener.Close(); err != nil {
		return nil, err
	}
	return m, m.Start()
}

// Start starts it again after Kill, and waits until it serves the bucket.
func (m *MinIO) Start() error {
	m.process = exec.Command("minio", "server", "--quiet", "--address", m.address, "--certs-dir", filepath.Join(m.dir, "certs"), filepath.Join(m.dir, "data"))
	m.process.Env = []string{"HOME=" + m.dir, "MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey, "MINIO_UPDATE=off", "MINIO_BROWSER=off"}
	if err := m.process.Start(); err != nil {
		return err
	}
	client, err := minio.New(m.address, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: Region, MaxRetries: 1})
	if err == nil {
		err = backoff.Retry(func() error {
			exists, err := client.BucketExists(context.Background(), Bucket)
			if err == nil && !exists {
				err = client.MakeBucket(context.Background(), Bucket, minio.MakeBucketOptions{})
			}
			return err
		}, backoff.WithMaxRetries(backoff.NewConstantBackOff(50*time.Millisecond), 1200))
	}
	if err != nil {
		m.Kill()
		return fmt.Errorf("start MinIO: %w", err)
	}
	return nil
}

// Kill ends it at once.
func (m *MinIO) Kill() {
	_ = m.process.Process.Kill() // it may be dead already
	_ = m.process.Wait()
}
