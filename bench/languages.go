package main

import "strings"

// The scripts that make the inputs of awk and jq.
const (
	accessLog = `seq 200000 | awk '{ printf "10.0.%d.%d [05/Jan:%02d] \"GET /page/%d?q=%x\" %d %d\n",
		$1 % 7, $1 * 31 % 251, $1 % 24, $1 * 7919 % 1000, $1, $1 % 11 ? 200 : 404, $1 * 104729 % 99991 }' > log`
	records = `jq -n '[range(40000) | {id: ., name: "user \(. * 7919 % 1000)", score: (. * 31 % 997 / 8),
		tags: ["a\(. % 5)", "b"], team: {id: (. % 50), open: (. % 3 == 0)}}]' > all.json; jq -c '.[]' all.json > lines.json`
	manifest = `jq -n '{name: "app", version: "1.2.3", dependencies: ([range(40) | {key: "lib\(.)", value: "^1.\(.).0"}] | from_entries)}' > package.json`
)

func init() {
	register(
		languageRow("awk, 200 runs on a small file (ours starts no process)", "seq 50 > f", `for i in {1..200}; do awk '$1 % 2 { s += $1 } END { print s }' f; done`),
		languageRow("awk, one field of a large log", accessLog, `awk '{ s += $NF } END { print s }' log; awk '/page.77/ { print $1 }' log`),
		languageRow("awk, counting by key", accessLog, `awk '{ n[$1]++; seen[$4] } END { for (k in n) print k, n[k] }' log | sort`),
		languageRow("awk, rewriting", accessLog, `awk '{ gsub(/[0-9]+/, "N", $4); printf "%-15s %s\n", $1, toupper($4) }' log | tail`),
		languageRow("awk, arrays and calls", "", `awk 'function f(n) { return n < 2 ? n : f(n-1) + f(n-2) }
			BEGIN { for (i = 0; i < 1e6; i++) a[i] = i % 9; for (i in a) s += a[i]; print s, f(28) }'`),
		languageRow("jq, 200 runs on a package.json (ours starts no process)", manifest, `for i in {1..200}; do jq '.dependencies.new = "1"' package.json; done`),
		languageRow("jq, printing a large file", records, `jq . all.json | tail`),
		languageRow("jq, selecting from lines", records, `jq -r 'select(.score > 100 and (.name | test("7$"))) | [.id, .name] | @csv' lines.json`),
		languageRow("jq, grouping and updating", records, `jq -c '.[].score += 1 | group_by(.team.id) | map(map(.score) | add)' all.json`),
		languageRow("jq, building a large object", "", `jq -n 'reduce range(300000) as $i ({}; .["k\($i)"] = $i) | length'`),
		languageRow("patch, 4,000 hunks at an offset", `seq 200000 > a; sed '0~50s/$/x/' a > b; diff -u a b > p || sed -i 1i0 a`, `patch -s a p; tail a`),
	)
}

// languageRow is a scriptRow whose peer is the awk, jq or patch on the PATH.
func languageRow(name, setup, script string) Row {
	row := scriptRow(name, setup, script)
	row.Name = "commands/" + strings.TrimPrefix(row.Name, "shell/")
	return row
}
