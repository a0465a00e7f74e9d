module=github.com/vfsmirror/vfsmirror

git init -q --bare origin
release() { git --git-dir="$PWD/origin" --work-tree="$CLONE" -c user.name=test -c user.email=test@example.com "$@"; }
release add "$CLONE"
release commit -qm Release
release tag v0.1.0

# Git finds the module in origin, and can reach nothing else. The rest comes from the module cache,
# which stays as it is. With -trimpath, a later run finds the build in the cache.
export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1
export GIT_CONFIG_KEY_0="url.file://$PWD/origin.insteadOf" GIT_CONFIG_VALUE_0="https://$module"
GOPROXY="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)" GOPRIVATE=$module GOSUMDB=off GOMODCACHE=$PWD/modules \
	command go install -modcacherw -trimpath $module/cmd/mirrorctl@v0.1.0

mirrorctl import session.db project
mirrorctl export session.db out
diff -r project out
mirrorctl version
