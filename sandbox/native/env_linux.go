package native

import (
	"fmt"
	"maps"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

// These variables are passed on from this process, as are those that start with LC_.
var (
	commonVariables = []string{"PATH", "TERM", "COLORTERM", "NO_COLOR", "LANG", "LANGUAGE", "TZ"}
	// With the network: the certificates to trust, whose files are shown too.
	certificateVariables = []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
	}
	// With the network, unless they hold a password.
	proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"}
)

// environment returns the variables of a program that starts in dir.
func environment(c *Cmd, dir string) (map[string]string, error) {
	env := map[string]string{
		"PATH": sandbox.DefaultPath, "HOME": HomeDir, "TMPDIR": "/tmp", "PWD": dir, "USER": userName(), "LOGNAME": userName(),
	}
	if os.Geteuid() == 0 { // root's tar gives files to the archive's users, and a run has no other user
		env["TAR_OPTIONS"] = "--no-same-owner"
	}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		common := slices.Contains(commonVariables, name) || strings.HasPrefix(name, "LC_")
		network := slices.Contains(certificateVariables, name) || slices.Contains(proxyVariables, name) && !strings.Contains(value, "@")
		if common || network && c.Host.Network {
			env[name] = value
		}
	}
	for _, pair := range c.Env {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("the variable %q is not of the form NAME=value", pair)
		}
		env[name] = value
	}
	return env, nil
}

// moveCaches sends the caches of a program whose HOME is read-only to its /tmp.
func moveCaches(env map[string]string) {
	for name, dir := range map[string]string{"XDG_CACHE_HOME": "/tmp/.cache", "npm_config_cache": "/tmp/.npm"} {
		if env[name] == "" {
			env[name] = dir
		}
	}
}

func pairs(env map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// networkFiles returns the host's files that a program needs to use the network.
func networkFiles() []string {
	names := []string{"/etc/resolv.conf"} // often a symlink into /run
	for _, variable := range certificateVariables {
		if name := os.Getenv(variable); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func userName() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "user"
}

// shellQuote quotes a word for a command that the user may paste.
func shellQuote(word string) string {
	if plain, _ := regexp.MatchString(`^[\w./@+-]+$`, word); plain {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
