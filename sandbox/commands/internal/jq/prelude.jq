# The builtins that are written in jq. Each call is compiled in place, so none may call itself
# except through an inner definition.

def error(message): message | error;
def halt_error: halt_error(5);
def debug(messages): (messages | debug | empty), .;
def have_decnum: true;
def have_literal_numbers: true;

# Selecting
def select(test): if test then . else empty end;
def values: select(. != null);
def nulls: select(. == null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: select(. >= []);
def scalars: select(. < []);
def finites: select(isfinite);
def normals: select(isnormal);
def isfinite: type == "number" and (isinfinite | not);

# Streams of results
def range($end): range(0; $end; 1);
def range($start; $end):
  if [$start, $end] | all(type == "number") then range($start; $end; 1) else error("Range bounds must be numeric") end;
def first(results): limit(1; results);
def nth($n; results): if $n >= 0 then first(skip($n; results)) else error("nth doesn't support negative indices") end;
def isempty(results): [first(results)] == [];
def any(results; test): isempty(results | select(test)) | not;
def all(results; test): isempty(results | select(test | not));
def add(results): reduce results as $next (null; . + $next);
def recurse(children; test): recurse(children | select(test));
def while(test; next): select(test) | recurse(next; test);
def IN(results): . as $wanted | any(results; . == $wanted);
def IN(wanted; results): any(wanted == results; .);
def INDEX(rows; key): reduce rows as $row ({}; setpath([$row | key | tostring]; $row));
def INDEX(key): INDEX(.[]; key);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; key): [JOIN($index; .[]; key)];
def JOIN($index; rows; key; combine): JOIN($index; rows; key) | combine;
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

# Arrays and objects
def map(change): [.[] | change];
def map_values(change): .[] |= change;
def with_entries(change): to_entries | map(change) | from_entries;
def add: add(.[]);
def any(test): any(.[]; test);
def all(test): all(.[]; test);
def any: any(.);
def all: all(.);
def first: .[0];
def last: .[-1];
def nth($n): .[$n];
def in(container): . as $key | container | has($key);
def inside(container): . as $part | container | contains($part);
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1];
def flatten: flatten(infinite);
def sort: _sort_by(.);
def unique: _unique_by(.);
def min: _min_by(.);
def max: _max_by(.);
def sort_by(key): _sort_by(map([key]));
def group_by(key): _group_by(map([key]));
def unique_by(key): _unique_by(map([key]));
def min_by(key): _min_by(map([key]));
def max_by(key): _max_by(map([key]));
def transpose: . as $rows | [range(map(length) | max // 0) as $column | $rows | map(.[$column])];
def combinations: . as $sets | def extend: if length < ($sets | length) then . + ($sets[length][] | [.]) | extend end; [] | extend;
def combinations($n): [limit($n; repeat(.))] | combinations;
def walk(change): def visit: if type == "array" then map(visit) elif type == "object" then map_values(visit) end | change; visit;

# Paths
def paths(test): path(.. | select(test)) | select(. != []);
def paths: paths(true);
def del(targets): delpaths([path(targets)]);
def pick(targets): . as $whole | reduce path(targets) as $path (null; setpath($path; $whole | getpath($path)));

# Text
def trimstr($affix): ltrimstr($affix) | rtrimstr($affix);
def _pattern:
  if type == "string" then [.] elif type == "array" and length > 0 then . else error("\(type) not a string or array") end;
def test($pattern): ($pattern | _pattern) as [$source, $flags] | test($source; $flags);
def match($pattern): ($pattern | _pattern) as [$source, $flags] | match($source; $flags);
def capture($pattern): ($pattern | _pattern) as [$source, $flags] | capture($source; $flags);
def match(source; flags): _matches(source; flags)[];
def capture(source; flags): _captures(source; flags)[];
def scan($source; $flags): _scan($source; "g" + $flags)[];
def scan($source): scan($source; null);
def split($source; $flags): _split($source; "g" + $flags);
def splits($source; $flags): split($source; $flags)[];
def splits($source): splits($source; null);
def sub(source; replacement): sub(source; replacement; "");
def gsub(source; replacement; flags): sub(source; replacement; flags + "g");
def gsub(source; replacement): sub(source; replacement; "g");

# Dates
def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def fromdateiso8601: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todate: todateiso8601;
def fromdate: fromdateiso8601;
