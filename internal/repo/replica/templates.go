//go:build !js

package replica

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// linger keeps a template decoded between one session and the next.
const linger = time.Minute

// templates are the versions that this process has decoded.
var templates = struct {
	sync.Mutex
	byKey map[templateKey]*sharedTemplate
}{byKey: make(map[templateKey]*sharedTemplate)}

type templateKey struct {
	location, repo, name, layer string
	preloaded                   bool
}

type sharedTemplate struct {
	users int         // guarded by templates
	idle  *time.Timer // likewise

	loading  chan struct{} // holds a token while one user loads
	template *schema.Template
}

// useTemplate returns a version of a template, which it decodes unless another store has.
func useTemplate(ctx context.Context, r *repository.Repository, ref repository.TemplateRef, config Config) (_ *schema.Template, release func(), _ error) {
	key := templateKey{r.Location(), r.ID(), ref.Name, string(ref.Layer.Place), config.Preload}
	templates.Lock()
	shared := templates.byKey[key]
	if shared == nil {
		shared = &sharedTemplate{loading: make(chan struct{}, 1)}
		templates.byKey[key] = shared
	}
	shared.users++
	templates.Unlock()

	release = sync.OnceFunc(func() { shared.release(key) })
	template, err := shared.load(ctx, r, ref, config)
	if err != nil {
		release()
		return nil, nil, err
	}
	return template, release, nil
}

func (s *sharedTemplate) load(ctx context.Context, r *repository.Repository, ref repository.TemplateRef, config Config) (*schema.Template, error) {
	select {
	case s.loading <- struct{}{}:
		defer func() { <-s.loading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.template != nil {
		return s.template, nil
	}
	rows, err := r.Packs(ref.Name).Layer(ctx, ref.Layer)
	if err != nil {
		return nil, err
	}
	if config.Preload {
		config.Cache = memvfs.NewCache(math.MaxInt64)
	}
	s.template, err = schema.NewTemplate(rows, chunksIn(r, ref.Name), config.Cache)
	return s.template, err
}

func (s *sharedTemplate) release(key templateKey) {
	templates.Lock()
	defer templates.Unlock()
	s.users--
	if s.users > 0 {
		return
	}
	if s.idle != nil {
		s.idle.Stop()
	}
	s.idle = time.AfterFunc(linger, func() {
		templates.Lock()
		defer templates.Unlock()
		if s.users > 0 || templates.byKey[key] != s {
			return
		}
		delete(templates.byKey, key)
		if s.template != nil {
			s.template.Close()
		}
	})
}
