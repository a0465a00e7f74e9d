// Package repo opens and looks after a repository: a directory or a bucket that holds templates, and
// sessions that outlive their machines. Package mirror publishes to it, clones from it, pushes to it
// and resumes from it.
//
//	r, err := repo.Open(ctx, "./templates", nil)
//	_, err = m.Publish(ctx, r, "app", nil)
//	session, err := mirror.Clone(ctx, r, "app", "session.db", nil)
//
// For s3://BUCKET/PREFIX, import package [github.com/vfsmirror/vfsmirror/repo/s3] too.
package repo
