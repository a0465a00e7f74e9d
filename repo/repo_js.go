package repo

// Repositories do not exist on js. These types only let mirror.Options have the same fields there.
type (
	Repo    struct{}
	Options struct{}
)
