Scripts for jq that need data of their own.

### Reports on a list of records
cat > users.json <<'EOF'
[{"name":"ann","age":31,"tags":["a","b"],"team":{"id":2},"ok":true},
 {"name":"Bob","age":4,"tags":[],"team":null,"ok":false},
 {"name":"cy","age":31,"tags":["b"],"team":{"id":1}}]
EOF
while IFS= read -r filter; do
	echo "== $filter"
	jq -cr "$filter" users.json 2>> errors
done <<'EOF'
.[] | select(.age > 10 and (.tags | index("b"))) | .name
map({name, id: .team.id})
map(.age) | add / length, min, max, unique
sort_by(.age, .name) | reverse | map(.name)
sort_by(-.age) | .[0:2] | map(.name)
group_by(.age) | map({age: .[0].age, count: length, names: map(.name) | join(", ")})
unique_by(.age), min_by(.age), max_by(.age)
map(select(.team != null)) | length
.[] | "\(.name)\t\(.team.id // "none")"
.[] | [.name, .age, .ok, (.tags | join(";"))] | @csv, @tsv, @sh
(.[0] | keys_unsorted) as $k | $k, (.[] | [.[$k[]]])
map({(.name): .age}) | add
INDEX(.name) | map_values(.age)
reduce .[] as {name: $n, age: $a} ({}; .[$a | tostring] += [$n])
[foreach .[] as $u (0; . + $u.age; [$u.name, .])]
map(.tags[]) | group_by(.) | map({key: .[0], value: length}) | from_entries
any(.ok), all(.age > 1), any(.[]; .name == "cy"), (map(.ok) | all)
map(has("ok")), map(.name | IN("ann", "cy")), (.[0].tags | contains(["a"]), inside(["a"]))
(.[] | select(.name == "Bob") | .age) += 1
map(if .ok then "yes" elif .ok == false then "no" else "unknown" end)
del(.[].tags, .[1]), (.[0] | del(.team.id)), (.[0] | pick(.team.id, .name))
del(.[] | select(.age == 31))
[paths(type == "number") | join(".")], [.. | .id? // empty], [.. | strings]
walk(if type == "object" then with_entries(select(.value != null)) else . end)
first(.[] | select(.ok | not)).name, last(.[]).name, nth(1; .[]).name, [limit(2; .[].name)], [skip(2; .[].name)]
to_entries | map(.key), (.[0].value | to_entries | map("\(.key)=\(.value)"))
.[0] | tojson, (tojson | fromjson | keys), @base64, (@base64 | @base64d), @uri, @html
[tostream][:4], fromstream(tostream) == ., [path(.[0].tags[])], getpath([0, "team", "id"])
.[] | .name | ascii_upcase, ascii_downcase, length, test("^b"; "i"), ltrimstr("a"), .[1:]
.[] | try (.team.id + "x") catch .
.name
.[0].tags.a
.[].team[]
.[].team[]?
label $out | .[] | if .age < 10 then break $out else .name end
.[0] as {tags: [$first], $name} | [$first, $name]
.[].tags | . as [$a] ?// $a | $a
EOF

### Modules
mkdir lib
echo 'def double: . * 2; def twice(f): f | f;' > lib/m.jq
echo '{"a": 1} 2' > lib/d.json
jq -nc -L lib 'import "m" as m; import "d" as $d; include "m"; (3 | m::twice(double)), $d'
jq -n 'import "m" as m; 1'; echo $?
jq -n 'import "lib/m" as m; 2 | m::double'
