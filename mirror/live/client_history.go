package live

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// CreateSnapshot implements [Session].
func (c *Client) CreateSnapshot(ctx context.Context, name string) (mirror.Snapshot, error) {
	var snapshot protocol.Snapshot
	body := protocol.SnapshotName{Name: name, NameBase64: protocol.Exact(name)}
	if err := c.ask(ctx, call{method: http.MethodPost, route: "snapshots", json: body}, &snapshot); err != nil {
		return mirror.Snapshot{}, err
	}
	return snapshot.Decode(), nil
}

// DeleteSnapshot implements [Session].
func (c *Client) DeleteSnapshot(ctx context.Context, name string) error {
	return c.ask(ctx, call{method: http.MethodDelete, route: "snapshots", operand: name}, nil)
}

// Snapshots implements [Session].
func (c *Client) Snapshots(ctx context.Context) (list []mirror.Snapshot, _ error) {
	var result protocol.Snapshots
	err := c.ask(ctx, call{method: http.MethodGet, route: "snapshots"}, &result)
	for _, s := range result.Snapshots {
		list = append(list, s.Decode())
	}
	return list, err
}

// Restore implements [Session].
func (c *Client) Restore(ctx context.Context, name string, opts *mirror.RestoreOptions) (*Restored, error) {
	opts = cmp.Or(opts, &mirror.RestoreOptions{})
	query := flags(map[string]bool{"dry_run": opts.DryRun})
	query["path"], query["exclude"] = opts.Paths, opts.Exclude
	var result protocol.Differences
	if err := c.ask(ctx, call{method: http.MethodPost, route: "restore", operand: name, query: query}, &result); err != nil {
		return nil, err
	}
	differences, err := decodeDifferences(result.Differences)
	if err != nil {
		return nil, err
	}
	return &Restored{differences, result.Backup}, nil
}

func diffQuery(from, to string, selection *mirror.Selection) url.Values {
	selection = cmp.Or(selection, &mirror.Selection{})
	return url.Values{"from": {from}, "to": {to}, "path": selection.Paths, "exclude": selection.Exclude}
}

// Diff implements [Session].
func (c *Client) Diff(ctx context.Context, from, to string, selection *mirror.Selection) ([]Difference, error) {
	var result protocol.Differences
	if err := c.ask(ctx, call{method: http.MethodGet, route: "diff", query: diffQuery(from, to, selection)}, &result); err != nil {
		return nil, err
	}
	return decodeDifferences(result.Differences)
}

// WritePatch implements [Session].
func (c *Client) WritePatch(ctx context.Context, w io.Writer, from, to string, selection *mirror.Selection) error {
	response, err := c.do(ctx, call{method: http.MethodGet, route: "patch", query: diffQuery(from, to, selection), header: http.Header{"Te": {"trailers"}}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var writeErr error
	_, err = io.Copy(output(func(data []byte) error {
		_, writeErr = w.Write(data)
		return writeErr
	}), response.Body)
	trailer := response.Trailer.Get(protocol.ErrorTrailer)
	switch {
	case writeErr != nil:
		return writeErr
	case err != nil:
		return lost(ctx, err)
	case trailer == "":
		return nil
	}
	var failure protocol.Failure
	text, _ := url.QueryUnescape(trailer) // then it is no JSON either
	if json.Unmarshal([]byte(text), &failure) != nil || failure.Problem == nil {
		return errProtocol
	}
	return failure.Problem
}
