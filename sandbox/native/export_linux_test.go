package native

// PublicPaths returns the paths that publicRules allows.
func PublicPaths(dir string) (names []string) {
	for _, r := range publicRules(dir) {
		names = append(names, r.Path)
	}
	return names
}
