//go:build !js

// Package s3 keeps a repository in Amazon S3, or on a server that speaks its protocol and enforces
// conditional writes. Importing it makes locations such as s3://BUCKET/PREFIX work:
//
//	import _ "github.com/vfsmirror/vfsmirror/repo/s3"
package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

// slowestRate, in bytes a second, gives a large request more time than a small one.
const slowestRate = 64 << 10

func init() {
	bucket.Register("s3", func(location string) (bucket.Bucket, error) { return New(location, nil) })
}

type s3Bucket struct {
	client  minio.Core
	name    string
	prefix  string // empty, or ends in a slash
	timeout time.Duration
}

// String names the server, so that a proof of its conditional writes counts for no other.
func (b *s3Bucket) String() string { return b.client.EndpointURL().String() }

// bound limits the time of a request that moves size bytes.
func (b *s3Bucket) bound(ctx context.Context, size int) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, b.timeout+time.Duration(size/slowestRate)*time.Second)
}

func (b *s3Bucket) Get(ctx context.Context, key string) ([]byte, string, error) {
	bounded, cancel := b.bound(ctx, 0)
	defer cancel()
	body, info, _, err := b.client.GetObject(bounded, b.name, b.prefix+key, minio.GetObjectOptions{})
	if err != nil {
		return nil, "", b.explain(ctx, err)
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, bucket.MaxGet+1))
	if err != nil {
		return nil, "", b.explain(ctx, err)
	}
	if len(data) > bucket.MaxGet {
		return nil, "", fmt.Errorf("%s is too large", key)
	}
	return data, info.ETag, nil
}

func (b *s3Bucket) ReadAt(ctx context.Context, key string, p []byte, off int64) (int, error) {
	bounded, cancel := b.bound(ctx, len(p))
	defer cancel()
	var opts minio.GetObjectOptions
	if err := opts.SetRange(off, off+int64(len(p))-1); err != nil {
		return 0, err
	}
	body, info, _, err := b.client.GetObject(bounded, b.name, b.prefix+key, opts)
	if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return 0, io.EOF
	}
	if err != nil {
		return 0, b.explain(ctx, err)
	}
	defer body.Close()
	if info.Size < 0 || info.Size > int64(len(p)) {
		return 0, errors.New("the server does not send the range that was asked for")
	}
	n, err := io.ReadFull(body, p[:info.Size])
	if err != nil {
		return 0, b.explain(ctx, err)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (b *s3Bucket) Put(ctx context.Context, key string, data []byte, when bucket.Condition) (string, error) {
	bounded, cancel := b.bound(ctx, len(data))
	defer cancel()
	// MD5 is the one checksum that every server checks, and signing the body would hash it again.
	sum := md5.Sum(data)
	opts := minio.PutObjectOptions{DisableContentSha256: true}
	if when.Absent {
		opts.SetMatchETagExcept("*")
	} else if when.Tag != "" {
		opts.SetMatchETag(when.Tag)
	}
	info, err := b.client.PutObject(bounded, b.name, b.prefix+key, bytes.NewReader(data), int64(len(data)),
		base64.StdEncoding.EncodeToString(sum[:]), "", opts)
	return info.ETag, b.explain(ctx, err)
}

func (b *s3Bucket) List(ctx context.Context, prefix string) iter.Seq2[bucket.Object, error] {
	return func(yield func(bucket.Object, error) bool) {
		idle, cancel := context.WithCancel(ctx) // ends if a page takes too long
		defer cancel()
		timer := time.AfterFunc(b.timeout, cancel)
		defer timer.Stop()
		for info := range b.client.ListObjectsIter(idle, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}) {
			timer.Stop()
			if info.Err != nil {
				yield(bucket.Object{}, b.explain(ctx, info.Err))
				return
			}
			isFolder := strings.HasSuffix(info.Key, "/") // as a console makes them
			if !isFolder && !yield(bucket.Object{Key: strings.TrimPrefix(info.Key, b.prefix), Size: info.Size, Written: info.LastModified}, nil) {
				return
			}
			timer.Reset(b.timeout)
		}
		if idle.Err() != nil { // which ends minio's listing as if it were whole
			yield(bucket.Object{}, b.explain(ctx, context.DeadlineExceeded))
		}
	}
}

func (b *s3Bucket) Delete(ctx context.Context, key string) error {
	bounded, cancel := b.bound(ctx, 0)
	defer cancel()
	return b.explain(ctx, b.client.RemoveObject(bounded, b.name, b.prefix+key, minio.RemoveObjectOptions{}))
}

// explain turns an error of a request into one of package bucket.
func (b *s3Bucket) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	response := minio.ToErrorResponse(err)
	status := response.StatusCode
	switch {
	case response.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case response.Code == minio.NoSuchBucket:
		return fmt.Errorf("%s has no bucket %q", b.client.EndpointURL().Host, b.name)
	case status == http.StatusPreconditionFailed:
		return bucket.ErrCondition
	case status == http.StatusForbidden || status == http.StatusUnauthorized:
		return fmt.Errorf("%s refuses the credentials (%s): %w", b.client.EndpointURL().Host, response.Code, fs.ErrPermission)
	case status == http.StatusNotImplemented:
		return fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	case status == 0 || status >= 500 || status == http.StatusConflict || status == http.StatusTooManyRequests,
		status == http.StatusRequestTimeout || response.Code == "RequestTimeout" || response.Code == "BadDigest":
		// As text: a broken connection must not pass for the end of an object, nor lend its errno to a read.
		return fmt.Errorf("%w: %v", bucket.ErrUnavailable, err) //nolint:errorlint
	}
	return fmt.Errorf("%s answers %s: %w", b.client.EndpointURL().Host, response.Code, err)
}
