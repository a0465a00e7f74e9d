package schema

// Whole reports whether the Tree or Notes table has exactly the rows that the header sums up, and
// which transaction wrote that header. It lets a damaged KV choose between two readings of itself.
func Whole(r Reader, t Table) (serial uint64, whole bool) {
	h, headerErr := readHeader(r)
	var sum uint64
	err := r.Scan(t, nil, func(key, value []byte) bool {
		if Intact(key, value) && key[0] != headerPrefix {
			sum += uint64(sumOf(value))
		}
		return true
	})
	return h.serial, headerErr == nil && err == nil && sum == h.sums[t]
}
