package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/netutil"

	"github.com/vfsmirror/vfsmirror/repo"
	"github.com/vfsmirror/vfsmirror/server"
)

const maxConnections = 4096

func init() { register(groupRepo, (*app).serveCommand) }

type serveFlags struct {
	server.Options
	listen, tokenFile, cert, key string
	verbose                      bool
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	var host hostFlags
	cmd := &cobra.Command{
		Use:   "serve REPO",
		Short: "Host a repository's sessions over HTTP",
		Long: `Host the sessions of REPO, which is made if it is missing, until interrupted. Every request needs a
bearer token; the operator's is made at the first start. A signal pushes each session and hands it over.`,
		Example: "  mirrorctl serve repo\n  mirrorctl serve s3://bucket/prefix --listen :443 --url https://a.example.com --tls-cert cert.pem --tls-key key.pem",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			f.Native, err = host.forShell()
			if err != nil {
				return err
			}
			f.MaxBytes, f.Memory = a.maxBytes, cmp.Or(f.Memory, 1<<30)
			return a.host(cmd.Context(), args[0], &f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:7420", "the `address` to listen on")
	flags.StringVar(&f.URL, "url", "", "the `URL` at which clients reach this very server, for redirects")
	flags.StringVar(&f.Dir, "dir", "", "the `directory` of this server's stores (default REPO.serve, or for S3 one in the user's cache)")
	flags.StringVar(&f.tokenFile, "token-file", "", "the `file` with the operator's token (default token in --dir)")
	flags.StringVar(&f.cert, "tls-cert", "", "the `file` with the certificate")
	flags.StringVar(&f.key, "tls-key", "", "the `file` with its key")
	flags.BoolVar(&f.BehindProxy, "behind-proxy", false, "a proxy provides TLS, so plain HTTP may be taken on any address")
	flags.StringArrayVar(&f.Hosts, "host", nil, "another `name` by which clients call; may be repeated")
	flags.StringArrayVar(&f.Origins, "origin", nil, "let the pages of this `origin` call; may be repeated")
	flags.Var((*byteSize)(&f.Memory), "memory", "the budget of all sessions together (default 1GiB)")
	flags.Var((*byteSize)(&f.Quota), "quota", "cap on each session's disk, snapshots included (default 4GiB)")
	flags.Int64Var(&f.MaxEntries, "max-entries", 0, "cap on each session's entries (default 1000000)")
	flags.IntVar(&f.MaxOpen, "max-open", 0, "how many sessions may be open (default 512)")
	flags.DurationVar(&f.Idle, "idle", 0, "how long an unused session stays open (default 5m)")
	flags.DurationVar(&f.CommandLimit, "command-limit", 0, "how long a command may run (default 10m)")
	flags.DurationVar(&f.Lease, "lease", 0, "how long the sessions of a dead server wait (default 30s)")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "log each request")
	host.registerForShell(cmd)
	return cmd
}

func (a *app) host(ctx context.Context, location string, f *serveFlags) error {
	listener, url, err := f.open()
	if err != nil {
		return err
	}
	defer listener.Close()
	r, err := a.openRepo(ctx, location, creating)
	if err != nil {
		return err
	}
	if err := f.loadToken(r); err != nil {
		return err
	}
	f.Logger = a.serverLogger(f.verbose)
	s, err := server.New(r, &f.Options)
	if err != nil {
		return err
	}
	if os.Getenv("GOMEMLIMIT") == "" && f.Memory > 0 {
		debug.SetMemoryLimit(f.Memory / 8 * 7) // the rest is for the program and the mapped stores
	}
	web := &http.Server{
		Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(f.Logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	err = a.printer().print(object{"url": url, "token_file": f.tokenFile}, "serving %s at %s; the token is in %s\n", quote(r.Location()), url, quote(f.tokenFile))
	if err == nil {
		select {
		case <-ctx.Done():
		case err = <-failed:
		}
	}
	err = errors.Join(err, s.Close())
	lastAnswers, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = web.Shutdown(lastAnswers) // the process ends next, whoever is still connected
	return err
}

// open listens, and refuses an address on which tokens could be read. It returns the server's URL.
func (f *serveFlags) open() (_ net.Listener, url string, _ error) {
	address, err := net.ResolveTCPAddr("tcp", f.listen)
	switch {
	case err != nil:
		return nil, "", usagef("--listen: %v", err)
	case (f.cert == "") != (f.key == ""):
		return nil, "", usagef("--tls-cert and --tls-key go together")
	case !address.IP.IsLoopback() && f.cert == "" && !f.BehindProxy:
		return nil, "", usagef("%s is beyond the loopback interface, so it needs --tls-cert and --tls-key, or --behind-proxy", f.listen)
	case (!address.IP.IsLoopback() || f.BehindProxy) && f.URL == "":
		return nil, "", usagef("--url must say where clients reach this server, such as https://a.example.com")
	}
	var config *tls.Config
	if f.cert != "" {
		certificate, err := tls.LoadX509KeyPair(f.cert, f.key)
		if err != nil {
			return nil, "", err
		}
		config = &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}
	}
	tcp, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, "", err
	}
	listener, scheme := netutil.LimitListener(tcp, maxConnections), "http"
	if config != nil {
		listener, scheme = tls.NewListener(listener, config), "https"
	}
	f.URL = cmp.Or(f.URL, fmt.Sprint(scheme, "://", tcp.Addr()))
	return listener, f.URL, nil
}

func (f *serveFlags) loadToken(r *repo.Repo) (err error) {
	if f.Dir == "" && filepath.IsAbs(r.Location()) {
		f.Dir = r.Location() + ".serve"
	} else if f.Dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("name a directory with --dir, since %w", err)
		}
		f.Dir = filepath.Join(cache, "vfsmirror", "serve", r.ID())
	}
	f.tokenFile = cmp.Or(f.tokenFile, filepath.Join(f.Dir, "token"))
	f.Token, err = server.LoadToken(f.tokenFile)
	return err
}

func (a *app) serverLogger(verbose bool) *slog.Logger {
	opts := &slog.HandlerOptions{Level: slog.LevelInfo}
	if verbose {
		opts.Level = slog.LevelDebug
	}
	if a.json {
		return slog.New(slog.NewJSONHandler(a.stderr, opts))
	}
	return slog.New(slog.NewTextHandler(a.stderr, opts))
}
