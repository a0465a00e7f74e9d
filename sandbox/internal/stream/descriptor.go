package stream

import (
	"strconv"
	"strings"
)

var standardStreams = map[string]int{"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2}

// DescriptorOf returns the number of the descriptor that a path such as /dev/stdin or /dev/fd/3 names.
func DescriptorOf(resolved string) (int, bool) {
	if number, ok := strings.CutPrefix(resolved, "/dev/fd/"); ok {
		fd, err := strconv.Atoi(number)
		return fd, err == nil
	}
	fd, ok := standardStreams[resolved]
	return fd, ok
}
