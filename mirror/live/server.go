package live

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/mirror"
)

// headerLimit is how long a peer that has connected may take to speak.
const headerLimit = 5 * time.Second

// A Server serves one mirror on the socket beside its store.
type Server struct {
	service *Service
	socket  string
	http    http.Server
	serving sync.WaitGroup
	close   func() error
}

type connKey struct{}

// Serve lets clients work on m, which must come from [mirror.Open], until Close. Close the server
// before the mirror. Nil options are the defaults.
//
// The socket has mode 0600 and belongs to the store's owner from the moment it can be reached; on
// Windows, its access list has only that user. A client refuses a socket that belongs to neither that
// user nor itself. A path that is too long for a socket address is reached through a short-lived symlink
// in /tmp. A socket that a killed owner left is ignored by clients, and replaced here.
//
// No client is waited for under the tree's lock or in a flush. One that stops reading a watch gets an
// overflow event. One that pauses for [Options.StallLimit] in an upload of over 4 MiB gets ETIMEDOUT.
// A call that comes while 256 are under way gets [ErrNotServing].
func Serve(m *mirror.Mirror, opts *Options) (*Server, error) {
	if m.Path() == "" {
		return nil, errors.New("serve: the mirror has no store file to put a socket beside")
	}
	listener, err := listen(m.Path())
	if err != nil {
		return nil, fmt.Errorf("serve: %w", err)
	}
	s := &Server{service: NewService(m, opts), socket: socketPath(m.Path())}
	s.service.closesConnections = true
	s.http = http.Server{
		Handler: s.service, ReadHeaderTimeout: headerLimit, IdleTimeout: time.Minute,
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
	}
	s.close = sync.OnceValue(s.stop)
	s.serving.Go(func() { _ = s.http.Serve(listener) }) // it ends only with Close
	return s, nil
}

// Session is [Service.Session]. Unlike in a [Local] one, a script's jobs outlast its call.
func (s *Server) Session() Session { return s.service.Session() }

// Close removes the socket, cancels the calls under way and waits for them. Closing twice is fine.
func (s *Server) Close() error { return s.close() }

func (s *Server) stop() error {
	err := os.Remove(s.socket) // while it still answers, so that it cannot be another server's
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	s.service.Close()
	s.http.Close()
	s.serving.Wait()
	return err
}

func (q *request) checkPeer() error {
	conn, ok := q.Context().Value(connKey{}).(*net.UnixConn)
	if !ok {
		return errors.New("the client is not on the store's socket")
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var refusal error
	if err := raw.Control(func(socket uintptr) { refusal = checkPeer(int(socket)) }); err != nil {
		return err
	}
	return refusal
}
