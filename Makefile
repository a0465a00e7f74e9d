# `make test` needs only Go. Tests that need root, FUSE or another program skip without it.

GOTESTFLAGS ?=
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64
BINARIES := $(PLATFORMS:%=dist/mirrorctl-%)

.PHONY: test test-go test-race test-web test-wine lint torture torture-stores torture-models torture-web bench bench-go bench-web demo dist dist-web $(BINARIES) clean

test: test-go test-web

# The test of examples/preview skips until `make examples/preview/testdata/node_modules`.
test-go:
	go test $(GOTESTFLAGS) ./...

# The packages that goroutines share. The simulations are left out: the detector makes them ten times slower.
test-race:
	go test -race -p 3 -skip 'Torture' ./memvfs ./watch ./mirror ./mirror/live... ./server/... ./sandbox ./adapter/... \
		./repo ./internal/content ./internal/repo/... ./internal/store/writeback ./internal/host/dirstore

test-web:
ifeq ($(shell command -v npm)$(CI),)
	@echo "skipping the tests of web/: they need Node.js and npm"
else
	$(MAKE) web/node_modules
	cd web && npm test
endif

# The Windows build. The script says what it needs.
test-wine:
	internal/testing/wine/run

%/node_modules: %/package-lock.json
	cd $* && npm ci
	touch $@

lint: web/node_modules
	go vet ./...
	GOOS=darwin go vet ./...
	GOOS=windows go vet ./...
	GOOS=js GOARCH=wasm go vet -tags full,noslog ./web/... ./internal/plumbing/logs
	golangci-lint run ./...
	GOOS=js GOARCH=wasm golangci-lint run --build-tags full --disable unused ./web/engine # unused cannot see wasm exports
	cd bench && go vet ./... && golangci-lint run ./...
	cd web && npm run build && npm run lint

# The crash, power-cut, damage and model tests at full size, each with its counts. Run it as root.
torture: torture-stores torture-models torture-web
torture-%: export VFSMIRROR_TORTURE = 1

torture-stores: SHELL := bash
torture-stores:
	set -o pipefail; go test -p 1 -v -timeout 3h -run 'Torture|HeapStaysBounded' ./... | \
		grep --line-buffered -Ev '^=== |^ +--- PASS|^PASS$$|no test'

torture-models:
	go test -timeout 3h ./memvfs ./watch ./mirror ./mirror/dirsync ./internal/host/dirstore ./adapter/fusefs ./sandbox/...

torture-web: web/node_modules
	cd web && npm run build && node --test test/browser.test.js

bench: bench-go bench-web

# Linux only. SQLite, one of the peers, needs a C compiler.
bench-go:
	cd bench && go run . $(BENCHFLAGS)

bench-web: web/node_modules
	cd web && npm run bench

demo: web/node_modules
	cd web && npm run demo

# $(call notices,ARGS) prints the licences of Go and of the modules that `go build ARGS` links in.
notices = { \
	echo "==> Go <=="; cat "$$(go env GOROOT)/LICENSE"; \
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' $(1) | sort -u | \
	while read -r module dir; do printf '\n==> %s <==\n' $$module; cat "$$dir"/L[Ii][Cc]* || exit; done; }

dist: $(BINARIES) dist-web

# -buildvcs gives `mirrorctl version` the commit.
dist/mirrorctl-%: export GOOS = $(firstword $(subst -, ,$*))
dist/mirrorctl-%: export GOARCH = $(lastword $(subst -, ,$*))
dist/mirrorctl-%: export CGO_ENABLED = 0
$(BINARIES): dist/mirrorctl-%:
	go build -trimpath -buildvcs=auto -ldflags=-s -o $@/ ./cmd/mirrorctl
	cp LICENSE $@/
	$(call notices,./cmd/mirrorctl) >$@/NOTICES

dist-web: web/node_modules
	rm -rf web/dist # or what earlier builds left is packed too
	mkdir -p dist web/dist
	export GOOS=js GOARCH=wasm; $(call notices,-tags full ./web/engine) >web/dist/NOTICES
	cd web && npm pack --pack-destination ../dist

clean:
	rm -rf dist web/dist web/node_modules examples/preview/testdata/node_modules
