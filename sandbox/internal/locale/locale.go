// Package locale decides whether text is UTF-8 or bytes.
package locale

import "strings"

// UTF8 reports whether the locale that these variables choose reads text as UTF-8. The first of
// LC_ALL, LC_CTYPE and LANG that is not empty counts, and with none it is UTF-8. Any locale with
// another encoding reads bytes, as C does.
func UTF8(getenv func(name string) string) bool {
	for _, variable := range []string{"LC_ALL", "LC_CTYPE", "LANG"} {
		name := getenv(variable)
		if name != "" {
			name, _, _ = strings.Cut(name, "@")
			_, encoding, _ := strings.Cut(name, ".")
			return strings.EqualFold(encoding, "UTF-8") || strings.EqualFold(encoding, "UTF8")
		}
	}
	return true
}
