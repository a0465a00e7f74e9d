# Every block starts with this. It runs in a directory of its own, which stands for the clone.
set -eo pipefail
trap : INT # after Ctrl-C, end with the status of the command

# Stdin closes when the script or the test ends, however it does. Nothing must outlive that.
exec 3<&0 </dev/null
read -r <&3 || kill -KILL 0 &

# make's targets take minutes or never end, and one is this test, so they are only planned.
make() { command make --dry-run -C "$CLONE" "$@"; }

go() {
	case $1 in
	install) command go -C "$CLONE" "$@" ;;
	run) command go -C "$CLONE" run -exec "env -C '$PWD'" "${@:2}" ;;
	test) command go -C "$CLONE" "$@" -list "$(sed 's/.* -run \([^ ]*\).*/\1/' <<<"$*")" ;;
	*) command go "$@" ;;
	esac
}
