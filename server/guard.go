package server

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
)

const (
	allowedMethods = "GET, HEAD, PUT, POST, PATCH, DELETE"
	allowedHeaders = "Authorization, Content-Type, If-Match, If-None-Match, Range, Mcp-Session-Id, Mcp-Protocol-Version, Mcp-Method, Mcp-Name, " +
		protocol.VersionHeader + ", " + redirectHeader
	exposedHeaders = "ETag, Content-Range, Location, Retry-After, " + protocol.VersionHeader + ", " + protocol.CallHeader
)

// A guard refuses a request that came the wrong way, whatever its token.
type guard struct {
	hosts, origins []string
	behindProxy    bool
}

func newGuard(o *Options) (*guard, error) {
	g := &guard{hosts: []string{"localhost"}, behindProxy: o.BehindProxy}
	for _, host := range o.Hosts {
		if strings.ContainsAny(host, "/*") {
			return nil, fmt.Errorf("%q is not a host's name, such as files.example.com", host)
		}
		g.hosts = append(g.hosts, hostName(host))
	}
	if o.URL != "" {
		u, err := parseWebURL(o.URL)
		if err != nil {
			return nil, err
		}
		g.hosts = append(g.hosts, hostName(u.Host))
	}
	for _, origin := range o.Origins {
		u, err := parseWebURL(origin)
		if err != nil {
			return nil, err
		}
		defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme] // which a browser leaves out
		g.origins = append(g.origins, u.Scheme+"://"+strings.ToLower(strings.TrimSuffix(u.Host, defaultPort)))
	}
	return g, nil
}

func parseWebURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.ContainsAny(text, "*?#@") {
		return nil, fmt.Errorf("%q is not a URL such as https://app.example.com", text)
	}
	return u, nil
}

func hostName(hostPort string) string { return strings.ToLower((&url.URL{Host: hostPort}).Hostname()) }

// check answers a browser's preflight itself.
func (g *guard) check(w http.ResponseWriter, r *http.Request) (answered bool, _ error) {
	local, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if isTCP && !local.IP.IsLoopback() && r.TLS == nil && !g.behindProxy {
		return false, protocol.Errorf(syscall.EACCES, "beyond the loopback interface, this server takes only TLS")
	}
	host := hostName(r.Host)
	address, _ := netip.ParseAddr(host) // a name is no loopback address
	if !address.IsLoopback() && !slices.Contains(g.hosts, host) {
		return false, protocol.Errorf(syscall.EACCES, "the operator has not allowed the host name %q", host)
	}
	origin := r.Header.Get("Origin")
	if origin == "" {
		return false, nil
	}
	if !slices.Contains(g.origins, origin) {
		return false, protocol.Errorf(syscall.EACCES, "the operator has not allowed the origin %q", origin)
	}
	header := w.Header()
	header.Set("Vary", "Origin")
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", exposedHeaders)
	if r.Method != http.MethodOptions {
		return false, nil
	}
	header.Set("Access-Control-Allow-Methods", allowedMethods)
	header.Set("Access-Control-Allow-Headers", allowedHeaders)
	header.Set("Access-Control-Max-Age", "3600")
	w.WriteHeader(http.StatusNoContent)
	return true, nil
}
