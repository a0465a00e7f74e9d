//go:build !js

package s3

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"gopkg.in/ini.v1"

	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

const defaultTimeout = 30 * time.Second

// Options configure a bucket. The zero value of each field is its default.
type Options struct {
	// Endpoint is the server's URL, such as http://127.0.0.1:9000. The default comes from
	// AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or the profile, and is otherwise Amazon's.
	Endpoint string
	// Region defaults to AWS_REGION, AWS_DEFAULT_REGION or that of the profile.
	Region string
	// The credentials default to AWS_ACCESS_KEY_ID and the variables that go with it, then to the
	// profile, then to the role of the machine or container.
	AccessKeyID, SecretAccessKey, SessionToken string
	// Timeout bounds a small request. A large one gets a second more for each 64 KiB. Default 30 s.
	Timeout time.Duration
	// Transport sends the requests. The default is shared by the whole process, and trusts the
	// certificates in AWS_CA_BUNDLE or the profile's ca_bundle, or else the system's.
	Transport http.RoundTripper
}

// transports are shared by the whole process, by their transportKey.
var transports sync.Map

type transportKey struct {
	secure   bool // without TLS, no time goes to reading certificates
	caBundle string
}

func sharedTransport(key transportKey) (*http.Transport, error) {
	if shared, ok := transports.Load(key); ok {
		return shared.(*http.Transport), nil
	}
	transport, err := minio.DefaultTransport(key.secure)
	if err != nil {
		return nil, err
	}
	if key.secure && key.caBundle != "" {
		pem, err := os.ReadFile(key.caBundle)
		if err != nil {
			return nil, fmt.Errorf("cannot read the CA bundle: %v", err) //nolint:errorlint // it is no missing repository
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the CA bundle %s has no certificate in PEM form", key.caBundle)
		}
	}
	shared, _ := transports.LoadOrStore(key, transport)
	return shared.(*http.Transport), nil
}

// New returns the bucket at s3://BUCKET/PREFIX. It asks nothing of the server. Nil options are the defaults.
func New(location string, opts *Options) (bucket.Bucket, error) {
	o := *cmp.Or(opts, &Options{})
	name, prefix, err := parseLocation(location)
	if err != nil {
		return nil, err
	}
	profile, err := readProfile()
	if err != nil {
		return nil, err
	}
	o.Endpoint = cmp.Or(o.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), profile["endpoint_url"])
	o.Region = cmp.Or(o.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"])
	if o.Endpoint == "" {
		o.Endpoint = "https://s3.amazonaws.com"
	} else if o.Region == "" {
		o.Region = "us-east-1" // which such servers take, and which spares asking them
	}
	endpoint, err := url.Parse(o.Endpoint)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the S3 endpoint must look like https://HOST or http://HOST:PORT")
	}
	secure := endpoint.Scheme == "https"
	if o.Transport == nil {
		o.Transport, err = sharedTransport(transportKey{secure, cmp.Or(os.Getenv("AWS_CA_BUNDLE"), profile["ca_bundle"])})
		if err != nil {
			return nil, err
		}
	}
	creds, err := findCredentials(&o)
	if err != nil {
		return nil, err
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: creds, Secure: secure, Region: o.Region, Transport: o.Transport,
		MaxRetries: 1, // the repository tries again, and knows what a repeat means
	})
	if err != nil {
		return nil, err
	}
	return &s3Bucket{client: *client, name: name, prefix: prefix, timeout: cmp.Or(o.Timeout, defaultTimeout)}, nil
}

func parseLocation(location string) (name, prefix string, err error) {
	rest, ok := strings.CutPrefix(location, "s3://")
	name, prefix, _ = strings.Cut(rest, "/")
	if !ok || s3utils.CheckValidBucketName(name) != nil || strings.Contains(name, ":") {
		return "", "", errors.New("a location in S3 looks like s3://BUCKET/PREFIX; the server's address goes in AWS_ENDPOINT_URL")
	}
	prefix = strings.Trim(prefix, "/")
	if prefix != "" {
		prefix += "/"
	}
	return name, prefix, nil
}

// readProfile returns the settings of the chosen profile in ~/.aws/config, if there are any.
func readProfile() (map[string]string, error) {
	home, _ := os.UserHomeDir() // without one, there is no such file
	path := cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config"))
	file, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true}, path)
	if err != nil { // whose text may quote a secret
		return nil, fmt.Errorf("%s cannot be read as settings", path)
	}
	section := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	if file.HasSection("profile " + section) {
		section = "profile " + section
	}
	return file.Section(section).KeysHash(), nil
}

// findCredentials picks one source. A chain would hide why the chosen one failed, and go on as nobody.
func findCredentials(o *Options) (*credentials.Credentials, error) {
	if o.AccessKeyID != "" {
		return credentials.NewStaticV4(o.AccessKeyID, o.SecretAccessKey, o.SessionToken), nil
	}
	if os.Getenv("AWS_ACCESS_KEY_ID") != "" {
		if os.Getenv("AWS_SECRET_ACCESS_KEY") == "" {
			return nil, errors.New("AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not")
		}
		for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"} {
			if strings.ContainsAny(os.Getenv(name), "\r\n") { // as a file of variables from Windows leaves
				return nil, fmt.Errorf("%s has a carriage return or a line break in it", name)
			}
		}
		return credentials.NewEnvAWS(), nil
	}
	fromProfile := credentials.NewFileAWSCredentials("", "")
	value, err := fromProfile.GetWithContext(nil)
	if value.AccessKeyID != "" {
		return fromProfile, nil
	}
	if name := os.Getenv("AWS_PROFILE"); name != "" {
		if err == nil {
			err = errors.New("it has no keys, SSO role or credential_process")
		}
		if ini.IsErrDelimiterNotFound(err) { // whose text quotes the line
			err = errors.New("its file cannot be read as settings")
		}
		return nil, fmt.Errorf("the AWS profile %q gives no credentials: %v", name, err) //nolint:errorlint // a missing file is no missing repository
	}
	hasRole := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")+os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != ""
	if !hasRole && strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		return nil, errors.New("no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	}
	return credentials.New(role{&credentials.IAM{Client: &http.Client{Timeout: roleTimeout}}}), nil
}

const roleTimeout = 5 * time.Second

// role says, where a machine has none, what its user most likely forgot.
type role struct{ *credentials.IAM }

func (r role) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	value, err := r.IAM.RetrieveWithCredContext(cc)
	if err != nil {
		return value, fmt.Errorf("no AWS credentials: neither AWS_ACCESS_KEY_ID nor AWS_PROFILE is set, and this machine's role gives none: %w", err)
	}
	return value, nil
}
