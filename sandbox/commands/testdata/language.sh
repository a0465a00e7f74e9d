# The shell's language and builtins.

### quoting: single, double and backslash
x=1; echo 'a $x' "b $x" c\ \$x "q\"q" 'it'\''s' "\a\\\$" \\

### quoting: backslash in an assignment
x=a\ b; y=\$x; z=\\n; echo "$x|$y|$z"

### quoting: dollar quotes
printf '%s|' $'a\tb' $'\x41\101' $'it\'s' $'\e[0m' $'\ca' $'a\0b' $"plain"; echo

### quoting: empty arguments survive
f() { echo $#; }; e=; f "" '' "$e" $e ""$e $e$e "$e"$e

### quoting: line continuation
echo a\
b "c\
d" 'e\
f' \
g

### quoting: comments
echo a#b #c
echo '#d' \#e $# ${#}

### quoting: bytes that are not UTF-8
x=$'a\xffb'; echo "${#x} ${x:1:1} ${x/$'\xff'/-} ${x#a?}"; case $x in a?b) echo one;; esac

### quoting: UTF-8 is counted in bytes
x=héllo; echo ${#x} "${x^^}" "${x/é/e}"; printf '%6s|%.2s\n' é é

### quoting: a continuation at the very end
echo a \

### splitting: default IFS
x='  a  b	c
d '; printf '<%s>' $x "$x" p${x}q; echo

### splitting: empty fields between separators
IFS=:; x=':a::b:'; printf '<%s>' $x; echo; x=:; printf '<%s>' $x; echo

### splitting: mixed IFS
IFS=', '; x='a , b,,c ,'; printf '<%s>' $x; echo

### splitting: empty and unset IFS
x='a b'; IFS=; printf '<%s>' $x; unset IFS; printf '<%s>' $x; echo

### splitting: newline IFS over command output
IFS=$'\n'; for l in $(printf 'a b\n\nc d\n'); do echo "[$l]"; done

### parameters: at and star
set -- 'a b' '' c; printf '<%s>' "$@"; echo; printf '<%s>' $@; echo; printf '<%s>' "$*"; IFS=-; echo "$*"

### parameters: at inside a longer word
set -- a b c; printf '<%s>' "x$@y" "$@$@"; echo; set --; printf '<%s>' "x$@y" "$@" z; echo

### parameters: slices
set -- a b c d e; echo "${@:2}" / "${@:2:2}" / "${@: -1}" / "${*:4}" / "${!#}" / $#

### parameters: more than nine
set -- 1 2 3 4 5 6 7 8 9 ten eleven; echo $10 ${10} ${11}

### parameters: shift
set -- a b c; shift; echo $@; shift 2; echo $# $?; shift; echo $?

### parameters: last argument
mkdir -p a/b && cd $_ && echo "${PWD##*/}"

### expansion: defaults
e=; s=v; echo "${u-d} ${e-d} ${e:-d} ${s:-d} ${u+a} ${e+a} ${e:+a} ${s:+a}"

### expansion: default is not evaluated when set
s=v; echo ${s:-$(echo x > made)} ${u:+$(echo x > made2)}; test -e made; echo $?

### expansion: quotes inside a default
printf '<%s>' ${u:-a b} ${u:-"a b"} "${u:-"a b"}" "${u:-'a'}" ${u:-} "${u:-}" ${u:-''}; echo

### expansion: assign a default
: ${a:=1} ${b=2} "${a:=3}"; echo $a $b

### expansion: required variable
( : ${need:?is required}; echo no ) 2>&1; echo $?

### expansion: required variable ends the script
echo before; : ${need:?}; echo after

### expansion: prefix and suffix
p=/a/b/c.tar.gz; echo ${p##*/} ${p%/*} ${p%.*} ${p%%.*} ${p#*.} ${p##*.} ${p#x} "${p%"${p##*/}"}"

### expansion: trim white space
v='  a b  '; v="${v#"${v%%[![:space:]]*}"}"; v="${v%"${v##*[![:space:]]}"}"; echo "[$v]"

### expansion: quoted patterns are literal
x='a*b*c'; p='*'; echo "${x#*\*}" "${x#a"$p"}" "${x##a$p}" "${x%'*'*}" "${x//\*/+}"

### expansion: replace
x=aXbXc; echo ${x/X/-} ${x//X/-} ${x//X} ${x/#a/A} ${x/%c/C} ${x/#/pre} ${x/%/post} ${x//[a-c]/.} ${x/X*/} ${x//?/&&}

### expansion: replace slashes and spaces
p='a/b c/d'; echo "${p//\//_}" "${p// /\\ }" "${p//b/\&}" "${p//\//\/\/}"

### expansion: patterns span lines
x=$'a\nb\nc'; echo "${x%%$'\n'*}|${x##*$'\n'}|${x//$'\n'/,}|${x%?c}"

### expansion: substrings
x=abcdef; i=2; echo ${x:2} ${x:2:2} ${x: -2} ${x:(-3):2} ${x:1:-1} ${x::3} ${x:i:i+1} "[${x:9}]" ${#x}

### expansion: case
x='hello World'; echo "${x^} ${x^^} ${x,,} ${x^^[lo]} ${x@U} ${x@u} ${x@L}"

### expansion: indirect
a=1; ab=2; n=a; arr=(x y); r='arr[1]'; all='arr[@]'; echo ${!n} ${!r} "${!all}" ${!a*}; n=none; echo "${!n:-unset}"

### expansion: quote operator
x="it's a"; y=$'a\nb'; echo ${x@Q} ${y@Q}; z='a\tb'; echo "${z@E}"

### expansion: tilde
HOME=/h; x=~/a:~/b; echo ~ ~/x "~" \~ a~ $x ~nosuchuser/x

### expansion: nested
a=x.y; b=.y; echo ${a%$b} ${a%"$b"} "${u:-${a%%.*}}" "${u:-$(echo "p q")}" ${a:+"--flag=$a"} "${a:+ with $a}" ${a/./"*"} "${a//./\\.}" "${a/x/'q'}"

### expansion: line ends
l=$'a\r'; echo "${l%$'\r'}" | wc -c; x='a[1]'; echo "${x%[*}" "${x//[][]/}" "${x/\[/(}"; y='f(x)'; echo "${y%(*}" "${y//[()]/}" ${y#f(}

### expansion: tilde after an equals sign
HOME=/h; echo a=~/x --p=~/x; export p=~/y; echo $p

### braces: lists
echo a{b,c}d {1,2}{x,y} a{,b} {a,{b,c}d} {a} {} "{a,b}" \{a,b}

### braces: sequences
echo {1..5} {5..1} {01..10..3} {a..e} {-2..2} {10..0..5} {1..a}

### braces: a long sequence
n=0; for i in {1..20000}; do n=$((n+i)); done; echo $n

### braces: with variables and files
d=p; mkdir -p $d/{src,doc}/{a,b}; echo x > f; cp f{,.bak}; echo $d/*/* f* ${d}{1,2}

### braces: in assignments and case
x={a,b}; echo $x; echo {a,b}=1 "${x}"{,2} {1..3}.txt {$x,c} x{a..c..2}; n=3; echo {1..$n}

### globs: basics
mkdir g; cd g; : > a.txt; : > b.txt; : > c.md; : > .hid; echo * ; echo *.txt ?.md [ab].* [!a].* [^ab]* .h* *.none "*" \*

### globs: directories
mkdir -p g/d1/s g/d2; cd g; : > f; : > d1/x; ln -s d1 l; echo */ ; echo */x */* ./d* d1/../d*

### globs: in variables
mkdir g; cd g; : > 'a b.c'; : > z.c; p='*.c'; printf '<%s>' $p "$p" 'a b'*; echo

### globs: nullglob and dotglob
mkdir g; cd g; : > .a; shopt -s nullglob; echo [*.x] * end; shopt -s dotglob; echo *; shopt -u nullglob; echo *.x

### globs: globstar
mkdir -p g/a/b g/.h; cd g; : > t.go; : > a/u.go; : > a/b/v.go; : > .h/w.go; echo **/*.go; shopt -s globstar; echo **/*.go; echo **; echo a/**; echo **/

### globs: extglob
mkdir g; cd g; : > a.c; : > b.h; : > c.o
shopt -s extglob
echo !(*.o) @(a|b).* *.+(c|h); x=aaab; echo ${x##+(a)}

### globs: classes and noglob
mkdir g; cd g; : > A1; : > b2; : > '[x]'; echo [[:upper:]]* *[[:digit:]] \[x\] [; set -f; echo *; set +f; echo ?2

### globs: failglob
shopt -s failglob; echo *.none; echo same line
echo next $?

### globs: hidden and dots
mkdir -p g/.d; cd g; : > .f; : > v; echo .* .[!.]* * ./.* ; echo /dev/nul[l] "$PWD"/v* | wc -w

### globs: brackets
mkdir g; cd g; : > a-b; : > 'a]b'; : > a1b; echo a[-]b a[]]b a[0-9]b a[!0-9]b a[b 'a'[1]"b" a[z-a]b

### arithmetic: operators
echo $((1+2*3)) $(((1+2)*3)) $((7/2)) $((-7/2)) $((-7%3)) $((2**10)) $((1<<4)) $((6&3|8^1)) $((~5)) $((!0)) $((1<2&&2<1||3))

### arithmetic: assignment
i=5; echo $((i++)) $((++i)) $((i-=2)) $((i*=3)) $((i%=4)) $((j=k=2)) $((i>0?10:20)) $((i=1,i+1)) $j$k

### arithmetic: bases
m=08; echo $((0x1F)) $((010)) $((2#101)) $((10#$m)) $((36#z)) $((9223372036854775807+1))

### arithmetic: variables hold expressions
a='1+2'; b=a; e=; echo $((a*2)) $((b)) $((e+1)) $((unset_one)) $(( $(echo 4) + ${#a} )); x=' 7 '; echo $((x))

### arithmetic: status
((0)); echo $?; ((2>1)); echo $?; i=0; ((i++)); echo $?; let i+=2 'j = i * 2'; echo $? $i $j; let "k=0"; echo $?

### arithmetic: array elements
a=(1 2 3); i=1; ((a[i]++, a[2]+=5)); echo ${a[@]} $((a[0]+a[i+1])) ${a[i-1]}

### arithmetic: division by zero drops the line
echo $((1/0)); echo same line
echo next $?; ((1/0)); echo $?

### arithmetic: bad numbers
x=09; echo $((x+1))
y='1 2'; echo $((y))
z=1.5; echo $((z))
echo $?

### arithmetic: integer variables
declare -i n=2+3; n+=4; echo $n; n='n*2'; echo $n; s=1; s+=1; echo $s

### arithmetic: let
let x=1+2 y=x*2; let x++; let "z = (x+y)*2"; echo $x $y $z

### arrays: basics
a=(x 'y z' ''); echo ${#a[@]} ${a[1]} ${#a[1]} $a "${a[-2]}"; printf '<%s>' "${a[@]}" ${a[@]} "${a[*]}"; echo

### arrays: append and sparse
a=(1); a+=(2 3); a[7]=8; a+=(9); a[0]+=x; unset 'a[1]'; echo "${!a[@]}" / "${a[@]}" / "${a[@]:3}"; declare -p a

### arrays: operators on each element
a=(a.c b.c d.h); echo "${a[@]%.c}" "${a[@]/#/-I}" "${a[@]^^}" "${a[@]:1:1}" "${a[@]: -1}"; printf '<%s>' "p${a[@]}s"; echo

### arrays: empty under nounset
set -u; a=(); f() { echo $#; }; f "${a[@]}"; f "${a[@]:-}"; f ${a[@]+"${a[@]}"}; a=('x y' z); f ${a[@]+"${a[@]}"}; f "${a[@]:-}"

### arrays: from commands and globs
mkdir g; : > g/1; : > 'g/2 3'; a=(g/*); b=($(echo p q r)); c=("${a[@]}" "${b[@]}"); echo ${#a[@]} ${#b[@]} ${#c[@]}

### arrays: join
a=(a b c); (IFS=,; echo "${a[*]}"); join() { local IFS=$1; shift; echo "$*"; }; join / "${a[@]}"

### arrays: associative
declare -A m=([one]=1 [two]=2 ['a b']=3); m[x-y]=4; k=two; echo ${m[$k]} ${m[x-y]} "${m["a b"]}" ${#m[@]}; unset 'm[one]'; for k in "${!m[@]}"; do echo "$k=${m[$k]}"; done

### arrays: counting words
declare -A n; for w in a b a c a b; do ((n[$w]++)); n[t]=$((${n[t]:-0}+1)); done; declare -p n; [[ -v n[a] ]] && echo has; [[ -v n[z] ]] || echo lacks

### arrays: keys that look like paths
declare -A m; m["a/b.txt"]=1; m[a/b]=2; f=a/b.txt; echo ${m[$f]} ${m[a/b]}; unset "m[$f]"; echo ${#m[@]}

### arrays: subshells get a copy
a=(1 2); declare -A m=([k]=v); (a[0]=x; m[k]=w; a+=(3)); echo | { a[1]=y; }; echo ${a[@]} ${m[k]}

### arrays: index expressions
a=(a b c d); i=1; echo ${a[i+1]} ${a[$i]} ${a[${#a[@]}-1]} ${a[@]: -2} ${a[$((i*2))]} "${a[@]:1:2}"; a[i+1]=X; a[-1]=Y; a=("${a[@]:1}"); echo ${a[@]}; unset 'a[-1]'; echo ${a[@]}; a=z; echo ${a[@]}

### arrays: over several lines
a=(
  one # first
  "two 2"
  {3,4}
); printf '<%s>' "${a[@]}"; declare -A m=(
  [a]="x y"
  ["b c"]=2
); echo "${m[a]}" "${m[b c]}"

### arrays: keys with dots
declare -A m=([a.txt]=1); echo ${m[a.txt]}

### arrays: elements inside other expansions
a=(1 2); x=abcd; declare -A m=([k.1]=b); echo ${x:${a[0]}:${a[1]}} ${x/${m[k.1]}/${a[1]}} ${u:-${a[1]}} $((${a[0]}+a[1])); [[ a=1 == @([a-z]=1) ]] && echo '[a]=b' "[c.d]+=e"

### variables: in front of a command
x=1; x=2 printenv x; echo $x; f() { echo $x; printenv x; }; x=3 f; echo $x; x=4 y=$x printenv y; x=5 echo $x

### variables: export
a=1; export b=2 c; c=3; bash -c 'echo "$a|$b|$c"'; export -n b; unset c; printenv b c; echo $?; set -a; d=4; printenv d

### variables: export keeps spaces
v='a  b'; export x=$v; declare y=$v; f() { local z=$v; echo "$x|$y|$z"; }; f; export $(echo k=1 l=2); echo $k$l

### variables: readonly
readonly r=1; (r=2) 2>/dev/null; echo $?; unset r 2>/dev/null; echo $? $r; declare -p r
r=3; echo same line
echo next

### variables: declare
declare -x e=1; declare -l lo=ABC; declare -u up=abc; declare -a a; q='a"$b'; declare -p e lo up a q; declare -p none 2>/dev/null; echo $?

### variables: references
f() { local -n out=$1; out=(a b); out+=(c); }; f res; echo ${res[@]}; declare -n r=x; r=5; echo $x ${!r}

### variables: invalid names
export "1a=2" 2>/dev/null; echo $?; read 'a b' <<< x 2>/dev/null; echo $?

### variables: line numbers and function names
f() { echo ${FUNCNAME[@]:0:2} $LINENO; }
g() { f; }
g; echo $LINENO

### variables: a local array and integer
f() { local -a a=(1 2); local -A m=([k]=v); local -i n=1+1; local -r c=3; local b=("$@"); echo ${a[1]} ${m[k]} $n $c ${#b[@]}; }; f x y; echo "${a-gone}"

### variables: special
echo $((RANDOM >= 0 && RANDOM < 32768)) $(($$ > 0)) $((SECONDS < 60)); [ $$ = $(echo $$) ] && echo same; [ -n "$BASH_VERSION" ] && echo bash

### functions: arguments and status
f() { echo "$# $1"; return 3; }; f a b; echo $? $#; function g { false; return; }; g; echo $?; h() ( exit 4 ); h; echo $?

### functions: dynamic scope
x=g; i() { echo $x; x=changed; }; o() { local x=l; i; echo $x; }; o; echo $x

### functions: local
x=g; f() { local x; echo "[${x-unset}]"; local a=1 b=2; declare c=3; declare -g d=4; unset a; echo "[$a]"; }; f; echo "$b$c$d"; local z 2>/dev/null; echo $?

### functions: local hides a status
f() { local a=$(false); echo $?; local b; b=$(false); echo $?; }; f

### functions: recursion
fact() { if (($1 < 2)); then echo 1; else echo $(($1 * $(fact $(($1-1))))); fi; }; fact 12; d() { (($1)) && d $(($1-1)) || :; }; d 500; echo ok

### functions: redirected body
log() { echo "$@"; } >> log.txt; log a; log b; cat log.txt

### functions: override and unset
echo() { builtin echo "<$*>"; }; echo a; command echo b; unset -f echo; echo c; my-fn() { echo d; }; my-fn; declare -F my-fn; declare -F

### functions: exported to a child shell
f() { echo "f $1"; }; g() { :; }; export -f f; bash -c 'f 1; g' 2>/dev/null; echo $?; echo 2 | xargs -I{} bash -c 'f {}'

### functions: return from a loop
f() { for i in 1 2 3; do while :; do [ $i = 2 ] && return 7; break; done; done; }; f; echo $? $i; return 2>/dev/null; echo $?

### functions: global from inside a local's reach
f() { local x=l; declare -g x=g; echo $x; }; f; echo $x

### functions: unset reaches the caller
x=1; f() { unset x; }; f; echo "${x-gone}"; g() { local y=1; h; echo "${y-gone}"; }; h() { unset y; }; g

### control: if
for n in 1 2 3; do if [ $n = 1 ]; then echo one; elif [ $n = 2 ]; then echo two; else echo many; fi; done; if false; then :; fi; echo $?

### control: and, or, not
true && echo a || echo b; false && echo c || echo d; ! true; echo $?; ! false | false; echo $?; false || false && echo e; echo $?

### control: while and until
i=0; while ((i<3)); do echo $i; ((i++)); done; until [ $i -eq 0 ]; do i=$((i-1)); false; done; echo $? $i

### control: for
set -- p q; for x; do echo $x; done; for x in; do echo no; done; for ((i=0, j=5; i<j; i+=2, j--)); do echo $i$j; done; for ((;;)); do break; done

### control: break and continue levels
for a in 1 2 3; do for b in 1 2 3; do [ $b = 2 ] && continue 2; [ $a = 3 ] && break 2; echo $a$b; done; echo no; done; for ((i=0;i<3;i++)); do continue; done; echo $i

### control: case
for w in a.c b.H 'x y' '' -v 7 '*'; do case $w in *.c|*.[hH]) echo src;; *\ *) echo space;; '') echo empty;; -*) echo flag;; [0-9]) echo digit;; "*") echo star;; esac; done

### control: case falls through
case a in a) echo 1;& b) echo 2;;& c) echo 3;; *) echo 4;; esac; false; case z in a) ;; esac; echo $?; p='a*'; case ab in "$p") echo q;; $p) echo u;; esac

### control: subshells and groups
x=1; (x=2; cd /; exit 3); echo $? $x; { x=4; }; echo $x $BASH_SUBSHELL $(echo $BASH_SUBSHELL)

### control: exit status wraps
(exit 256); echo $?; (exit -1); echo $?; (exit abc) 2>/dev/null; echo $?; false; exit

### control: syntax error stops at its line
echo first
if then fi
echo never

### control: unknown command
nosuch arg 2>err; echo $?; head -1 err; rm err; ./nosuch 2>&1; echo $?; : > plain; ./plain 2>&1; echo $?; mkdir dd; ./dd 2>&1; echo $?

### control: negation inside errexit
set -e; f() { return 1; }; ! f; if ! f; then echo a; fi; x=$(f) || echo b; local_ok() { local v=$(f); echo c; }; local_ok; [[ 1 = 2 ]] || echo d; [[ 1 = 2 ]]; echo never

### errexit: stops
set -e; echo a; false; echo b

### errexit: tested commands
set -e; false || true; false && true; ! true; if false; then :; fi; while false; do :; done; f() { false; echo in; }; f && echo ok; { false && true; }; echo end

### errexit: functions and subshells
set -e; (false; echo no) || echo caught; f() { false && true; }; f; echo never

### errexit: substitutions
set -e; echo "$(false; echo goes on)"; x=$(exit 5); echo never

### errexit: pipefail
set -euo pipefail; false | true || echo $?; (exit 2) | (exit 3) | true; echo never

### errexit: arithmetic
set -e; i=0; ((++i)); echo $i; ((i--)); ((i++)); echo never

### errexit: can be turned off
set -e; set +e; false; echo $?; set -o errexit; case $- in *e*) echo on;; esac; [[ -o errexit ]] && echo yes; set -o nosuch

### errexit: inside a piped loop
set -e; printf '1\n2\n' | while read n; do echo $n; false; done; echo never

### errexit: a failed redirection
set -e; { echo a; } 2>/dev/null < none; echo never

### errexit: status inside the exit trap
set -e; c() { rc=$?; echo $rc; exit $rc; }; trap c EXIT; (exit 4)

### nounset
set -u; echo "${x:-d}" "$@" "$*"; (echo $1) 2>&1; (echo $((y+1))) 2>&1; echo $x; echo never

### xtrace
{ set -x; a='b c'; echo "$a" d ''; set +x; } 2>&1

### traps: exit
trap 'echo bye $?' EXIT; (echo sub); echo hi; exit 3

### traps: cleanup after a failure
set -e; mkdir t; trap 'rm -rf t; echo cleaned' EXIT INT TERM; false

### traps: err
trap 'echo err $? $LINENO' ERR
false; false || true; f() { false; true; }; f; set -E; f; trap - ERR; false

### traps: print and subshell
trap 'echo x' INT; trap -p | grep -v SIGHUP; (trap 'echo inner' EXIT; :); trap 'exit 9' 0

### traps: saved from a subshell and put back
trap 'echo first' EXIT; saved=$(trap -p EXIT); trap 'echo second' EXIT; eval "$saved"
( (trap -p EXIT); trap : TERM; trap -p EXIT TERM )

### traps: exit with no argument
trap 'false; exit' EXIT; exit 3

### traps: in a substitution
trap 'echo bye' EXIT; x=$(echo a); echo $x | cat

### pipelines: stages are subshells
n=0; printf 'a\nb\n' | while read l; do n=$((n+1)); done; echo $n; echo x | read v; echo "[$v]"; echo | exit 3; echo $?

### pipelines: statuses
true | false | (exit 4); echo ${PIPESTATUS[@]}; false; echo ${PIPESTATUS[@]}

### pipelines: producers stop
yes | head -n 2; echo ${PIPESTATUS[@]}; yes a b | { read x; echo $x; }

### pipelines: standard error too
{ echo o; echo e >&2; } |& cat; { echo e >&2; } 2>&1 >/dev/null | tr e E

### pipelines: large data
seq 20000 | while read n; do echo $n; done | tail -n 1; x=$(seq 50000); echo ${#x}

### pipelines: a reader leaves the rest
printf '1\n2\n3\n' | { read a; echo "first $a"; cat; }

### pipelines: negated and listed
! echo a | grep -q b && echo none; echo a | cat && echo b | cat || echo c; echo a | { cat; echo b; } | (cat; echo c) | wc -l

### substitution: commands
x=$(printf 'a\n\n\n'); echo "[$x]" "$(echo "$(echo "n  n")")" `echo b` "`echo \`echo c\``" $(); echo $(echo '*.none   z')

### substitution: status
x=$(exit 3); echo $?; $(exit 4); echo $?; echo $(exit 5); echo $?; false; x=1; echo $?

### substitution: a file
printf 'a\nb\n' > in; echo "$(<in)"; { x=$(<none); } 2>/dev/null; echo $?

### substitution: case inside
echo $(case a in a) echo yes;; esac) "$(echo ")")"

### substitution: processes
cat <(echo a) <(echo b); while read l; do n=$l; done < <(printf '1\n2\n'); echo $n; diff <(echo x) <(echo x) && echo same; source <(echo v=7); echo $v

### substitution: writing to a process
echo hi | tee >(tr a-z A-Z) >/dev/null | cat

### substitution: status within the command
false; echo "$(true) $?"; false; x=$?$(exit 2); echo $x $?

### redirection: write, append, read
echo a > o; echo b >> o; cat < o; > empty; echo c 1>o2 >o3; < o cat

### redirection: order
f() { echo out; echo err >&2; }; f > a 2>&1; f 2>&1 > b; f &> c; f &>> c; f >& d; f 2>/dev/null; f 3>&1 1>&2 2>&3

### redirection: numbered descriptors
exec 3> o; echo a >&3; echo b >&3; exec 3>&-; echo c 2>/dev/null >&3; echo $?; exec 4< o; read -u 4 x; read y <&4; echo $x$y

### redirection: save and restore output
exec 3>&1 > log; echo hidden; exec >&3 3>&-; echo shown; cat log

### redirection: named descriptors
exec {fd}> o; echo $((fd >= 10)) >&$fd; exec {fd}>&-; cat o

### redirection: loop on another descriptor
printf 'a\nb\n' > in; while read -r l <&3; do read -r m; echo $l$m; done 3< in <<< $'1\n2'

### redirection: failures
echo a 2>&1 > no/f; echo $?; cat 2>&1 < none; echo $?; mkdir dd; { echo a > dd; } 2>&1; f='a b'; { echo a > $f; } 2>&1; { echo a; } 2>/dev/null > no/f; echo $?

### redirection: noclobber
echo a > o; set -C; echo b 2>/dev/null > o; echo $?; echo c >| o; echo d > /dev/null; echo e > new; cat o

### redirection: devices
echo a > /dev/stdout | cat; echo b 2>&1 > /dev/stderr | cat; echo c | cat /dev/stdin; cat /dev/null; head -c 3 /dev/zero | wc -c

### redirection: words are expanded first
echo old > o; echo "$(cat o) new" > o; cat o

### redirection: read and write
echo abcd > o; printf X 1<> o; cat o

### redirection: closed output
echo a 2>/dev/null >&-; echo $?

### redirection: umask
umask 077; : > private; mkdir pd; umask; umask 022; : > public

### redirection: in front and between
>o echo a 2>&1 b; cat o; echo 1>o; cat o; echo a2>o; cat o; x=1 >o2; for i in 1 2; do echo $i; done > o; if true; then cat; fi < o

### here-documents: expansion
x=1; cat <<END
$x \$x $(echo c) $((x+1)) "q" 'q' \" \\ \n ~ * ${u:-"d"}
a\
b
END

### here-documents: quoted
cat <<'END' > s; cat <<"E"; cat <<\E
$x `y` \\ \
z
END
$a
E
$b
E

### here-documents: tabs
x=1; if true; then
	cat <<-END
		a	$x	b
	  c
	END
fi

### here-documents: in pipes, loops and substitutions
cat <<E | tr a b
aa
E
while read a b; do echo $b$a; done <<E
1 2
3 4
E
x=$(cat <<'E'
it's (fine)
E
); echo "$x"; cat <<E
E

### here-documents: followed by a command
cat > a <<E && echo done; echo more
text
E

### here-documents: inside a function and a loop
f() { cat <<E
$1
E
}; for i in 1 2; do f $i; done; cat <<A <<B
a
A
b
B

### here-documents: inside double quotes in a substitution
echo "$(cat <<'EOF'
fix: don't "break" `things` (#12)

$HOME \n
EOF
)"

### here-documents: backquotes and dollars
cat <<E
`echo a` \` $ $. ${u:-a b} $'x' a\b
E

### here-documents: no final newline
bash -c $'cat <<E\na\nE'

### here-strings
x='a  b'; cat <<< $x; wc -c <<< ''; read p q <<< "$x"; echo $q

### read: fields
read a b <<< '  1  2  3  '; echo "[$a][$b]"; read a b c <<< 1; echo "[$a][$b][$c]"; read <<< ' r '; echo "[$REPLY]"; IFS= read -r l <<< ' k '; echo "[$l]"

### read: separators
IFS=: read a b c <<< 'x::y:z'; echo "[$a][$b][$c]"; IFS=, read -ra v <<< 'a,,b,'; echo ${#v[@]}; IFS== read k w <<< 'k=v='; echo "[$w]"

### read: backslashes
read a b <<< 'x\ y z\\'; echo "[$a][$b]"; read -r a b <<< 'x\ y'; echo "[$a][$b]"; printf 'a\\\nb\n' | { read l; echo $l; }

### read: no final newline
printf 'a\nb' | while read -r l || [ -n "$l" ]; do echo "<$l>"; done; read x < /dev/null; echo $?

### read: delimiters and counts
printf 'a b\0c\0' | while IFS= read -r -d '' f; do echo "<$f>"; done; read -n 2 x <<< abc; read -N 3 y <<< $'a\nbc'; read -d , z <<< p,q; echo "$x|$y|$z"

### read: whole text
read -r -d '' t <<E
one
two
E
echo $? "$t"

### read: in a loop from a file of fields
printf 'a,b c,\n,,z\n' > in; while IFS=, read -r p q r; do echo "[$p|$q|$r]"; done < in; echo "${#IFS}"

### read: tabs
printf 'a\t\tb\n' | { IFS=$'\t' read -r x y z; echo "[$x|$y|$z]"; }

### mapfile
mapfile -t a < <(printf 'x y\n\nz'); declare -p a; readarray b <<< q; echo "[${b[0]}]"; mapfile -t -s 1 -n 2 < <(seq 5); echo ${MAPFILE[@]}
declare -A h; mapfile h <<< x 2> /dev/null; echo $?; declare -ai n=(7 8 9); declare -n r=n; mapfile -t r < <(printf "1+1\n3\n"); declare -p n; mapfile -s 3 a < <(seq 2); echo ${#a[@]}
mapfile -t a < <(seq 1000); a+=(x y); unset "a[300]"; a[2000]=z; a[1500]=w; a[300]=v; echo "${!a[*]} ${a[*]}"

### mapfile and read: bad arguments change nothing
a=(old); declare -n r='a[1]'; declare -A h=([k]=v)
for args in '-n -1 a' '-s -1 a' '-u 7 a' 'a[1]' r; do mapfile $args <<< new 2> /dev/null; echo $? "${a[@]}"; done
for args in '-n -1 a' '-N -1 a' '-u 7 a' '-a a[1]' '-a h'; do read $args <<< new 2> /dev/null; echo $? "${a[@]}" "${h[@]}"; done

### echo: options
echo -n a; echo -e 'b\tc\\n\x41\0101\101'; echo -E 'd\n'; echo -ne 'e\n'; echo -x -- -n; echo -; echo -e 'f\cg'; echo 'h\n'

### printf: strings
printf '%s-%s\n' a b c; printf '[%5s][%-5s][%.2s][%*s][%c]%%\n' a b cde 3 f gh; printf 'x\n' extra; printf '%s\n'; printf -- '-%s\n' a

### printf: integers
printf '%d %5d %-5d| %05d %+d %x %X %#x %o %u %.3d %i\n' 1 2 3 -4 5 255 255 255 8 -1 7 0x10; printf '%d %d %d\n' "'A" 010 ''

### printf: floats
printf '%f %.2f %8.3f %e %g %g %g %.0f %05.1f %.2f\n' 1 3.14159 2.5 12345.678 0.0001 100000 1e6 2.5 -1.25 2.675

### printf: escapes
printf 'a\tb\101\x41\\\"\n'; printf '%b|%s\n' 'a\nb\0101' 'a\nb'; printf '\0' | wc -c; printf '\045s\n'

### printf: quoting
printf '%q ' 'a b' '' "it's" $'a\nb' 'a*$x' plain/path.c '~x' a=b; echo

### printf: into a variable
printf -v x '%03d' 7; printf -v 'a[1]' %s y; printf -v pad '%*s' 3 ''; echo $x ${a[1]} "${pad// /=}"; printf '=%.0s' {1..5}; echo

### printf: errors
printf '%d\n' 12abc 2>/dev/null; echo $?; printf 2>/dev/null; echo $?; printf 'a%y' 2>/dev/null; echo $?

### printf: more
printf '%5.1s|%-3d|%%|%s\n' abc 1; printf '%s %s\n' a; printf '%x\n' -1; printf '%08.3f|% d|%#o\n' 3.14159 5 8; printf '%s' ; printf '\n'; printf '%.1f %d\n' '' ''; printf '%03s|%b\n' a 'x\c' y

### test: strings and numbers
t() { "$@" 2>/dev/null; printf %s $?; }; t [ a = a ]; t [ a != a ]; t [ -z '' ]; t [ -n '' ]; t [ ]; t [ -n ]; t [ 2 -lt 10 ]; t [ 2 \< 10 ]; t [ a -eq 1 ]; t [ ' 1' -eq 1 ]; t [ a; t [ a b ]; t [ = = = ]; t test ! a; echo

### test: connectives
t() { "$@" 2>/dev/null; printf %s $?; }; t [ a -a '' ]; t [ a -o '' ]; t [ ! a = b ]; t [ a = a -a b = c -o d = d ]; t [ \( a = b -o 1 -eq 1 \) -a ! -z x ]; t [ a b c d e ]; echo

### test: files
mkdir dd; : > e; echo x > f; chmod +x f; ln -s f l; ln -s none b; ln f h; for p in dd e f l b none /dev/null; do for o in e f d s x L r w c; do test -$o $p; printf %s $?; done; echo; done; [ f -ef h ] && [ f -ef l ] && ! [ f -ef e ] && echo same

### test: newer and older
touch -d '2020-01-01' old; touch new; [ new -nt old ] && [ old -ot new ] && [ new -nt none ] && echo yes

### conditions: patterns
x='a b.c'; p='*.c'; [[ $x == *.c ]]; echo $?; [[ $x == "*.c" ]]; echo $?; [[ $x == $p && $x != b* ]]; echo $?; [[ $x == @(a*|z) ]]; echo $?; [[ -z $u && a < b ]]; echo $?

### conditions: precedence
[[ a = b && a = b || a = a ]]; echo $?; [[ ! a = a || a = a ]]; echo $?; [[ ! -e none && a = b ]]; echo $?; [[ a = a || a = b && a = b ]]; echo $?; [[ ! (a = a && b = c) ]]; echo $?

### conditions: regular expressions
[[ v1.22.3 =~ ^v([0-9]+)\.([0-9]+)(-rc)? ]] && printf '<%s>' "${BASH_REMATCH[@]}"; re='^[[:alpha:]]+ [0-9]{2}$'; [[ 'ab 12' =~ $re ]]; echo $?; [[ abc =~ "a.c" ]]; echo $?; [[ 'a b' =~ ^(a|x)\ b$ ]]; echo $?

### conditions: arithmetic operands
n=3; [[ n -eq 3 && 1+1 -lt $n && '' -eq 0 ]]; echo $?; shopt -s nocasematch; [[ ABC == a* ]]; echo $?

### conditions: regular expression escapes
[[ a.b =~ ^a\.b$ ]]; echo $?; [[ 'a b' =~ a[[:space:]]b ]]; echo $?; [[ a/b =~ ^[^/]+/[a-z_-]+$ ]]; echo $?; re='\s*(\w+)'; [[ ' k1' =~ $re ]]; echo ${BASH_REMATCH[1]}; [[ 'x(' =~ \($ ]]; echo $?; re='^[\.a]+$'; [[ 'a\' =~ $re ]]; echo $?; [[ a-b =~ ^[a\-]+b ]]; echo $?;  [[ '#x' =~ ^\#|^$ ]]; echo $?

### conditions: over several lines
if [[ -n a &&
  -z '' ]] &&
  [ 1 -eq 1 ]; then echo y; fi; echo a |
  cat

### getopts
f() { local OPTIND o; while getopts 'ab:c' o; do echo "$o ${OPTARG-}"; done; shift $((OPTIND-1)); echo "rest $*"; }; f -a -b x y; f -acbz -- -a; f -q 2>/dev/null

### getopts: silent
while getopts ':a:' o -x -a; do echo "$o $OPTARG"; done

### options parsed by hand
set -- --name=x -v -o out in; while [[ $# -gt 0 ]]; do case "$1" in --name=*) n=${1#*=};; -v) v=1;; -o) o=$2; shift;; *) r+=("$1");; esac; shift; done; echo $n $v $o $r

### eval
n=v; eval "$n='a b'"; eval echo \$$n; eval 'f() { echo f; }'; f; eval; echo $?; eval 'if' 2>/dev/null; echo $?; for i in 1 2; do eval break; done; echo $i

### source
printf 'v=$1\nf() { echo f; }\necho ${BASH_SOURCE[0]}\nreturn 4\necho no\n' > lib.sh; . ./lib.sh arg; echo $? $v $#; f; source ./none 2>/dev/null; echo $?

### source: an env file
printf '# c\nA=1\nB="x y"\n' > .env; set -a; source .env; set +a; printenv A B

### cd
top=$PWD; mkdir -p a/b; cd a/b; cd ..; echo ${PWD#$top}; cd - > /dev/null; echo ${PWD#$top} ${OLDPWD#$top}; cd none 2>/dev/null; echo $?; HOME=$top; cd; [ "$(pwd)" = "$top" ] && echo home

### cd: through a symlink
top=$(pwd -P); cd "$top"; mkdir -p real/sub; ln -s real/sub l; cd l; p=$(pwd -P); echo ${PWD#$top} ${p#$top}; cd ..; echo "[${PWD#$top}]"; cd -P l; echo ${PWD#$top}

### cd: the directory is renamed
mkdir a; cd a; mv ../a ../b; echo x > f; cat ../b/f

### cd: errors
: > f; cd f 2>&1; cd a b 2>&1; cd '' ; echo $?; cd none/.. 2>&1

### pushd and popd
HOME=$PWD; mkdir -p a/b; pushd a; pushd b; dirs; popd; popd; popd 2>/dev/null; echo $?

### type and command
f() { :; }; type -t f cd if cat; type cd; command -v f cd; command -v nosuch; echo $?; type nosuch 2>/dev/null; echo $?; command -v cat > /dev/null && which cat > /dev/null && hash cat && echo found; which nosuch; echo $?

### scripts: run by path
printf '#!/bin/bash\necho "$0 $# $1"\nexit 3\n' > s.sh; chmod +x s.sh; ./s.sh 'a b' c; echo $?; bash s.sh x; sh ./s.sh; bash none.sh 2>/dev/null; echo $?

### scripts: interpreter lines
printf '#!/usr/bin/env bash\necho env\n' > a; printf 'echo bare\n' > b; printf '#!/bin/sh -e\nfalse\necho no\n' > c; printf '#!/bin/cat\ntext\n' > d; chmod +x a b c d; ./a; ./b; ./c; echo $?; ./d

### scripts: found by PATH
mkdir bin; printf '#!/bin/sh\necho mine\n' > bin/tool; cp bin/tool bin/cat; chmod +x bin/*; PATH=$PWD/bin:$PATH; tool; cat; p=$(command -v tool); echo ${p#$PWD}

### scripts: their own directory
mkdir lib; printf 'd=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd); echo ${d##*/}; [[ ${BASH_SOURCE[0]} == "$0" ]] && echo main\n' > lib/s; bash lib/s; . lib/s

### scripts: from standard input
printf 'read x\nline\necho $x $1\n' | bash -s arg; echo 'echo piped' | sh

### bash -c
bash -c 'echo $0 $1 $#' name a b; bash -ec 'false; echo no'; echo $?; bash -o pipefail -c 'false | true'; echo $?; sh -c 'exit 7'; echo $?; bash -n -c 'echo no'; bash -nc 'if' 2>/dev/null; echo $?

### programs by path
/bin/echo a; /usr/bin/env printf '%s\n' b; /usr/bin/test 1 = 2; echo $?; /bin/sh -c 'echo c'; /bin/true && /bin/false

### env
env -i A=1 B=2 env; A=1 env -u A printenv A; echo $?; env X=y sh -c 'echo $X'; env nosuch 2>/dev/null; echo $?; mkdir dd; env -C dd touch f

### exec
(exec echo replaced; echo no); exec sh -c 'exit 6'; echo no

### jobs: wait
(exit 3) & p=$!; wait $p; echo $?; for i in 1 2 3; do echo $i > f$i & done; wait; cat f1 f2 f3; x=1; x=2 & wait; echo $x

### jobs: keep their redirections
{ (sleep 0.02; echo late) & } > o; wait; cat o; echo "$( (sleep 0.02; echo inner) & )"

### jobs: kill
sleep 5 & kill $!; wait $! 2>/dev/null; echo $?

### jobs: wait for the next
sleep 0.01 & wait -n; echo $?

### timeout
timeout 0.05 sleep 5; echo $?; timeout 5 sh -c 'exit 2'; echo $?

### time
{ time echo timed; } 2>/dev/null; { time false; } 2>/dev/null; echo $?

### set: positional edge cases
set -- -a; echo $1; set a b; echo $#; set -e; echo $#; set --; echo $#; f() { set -- x; }; set -- k; f; echo $1

### comments: a backslash at the end joins nothing
echo kept > keep; touch old
rm -f old # was in C:\tmp\
cat keep
x=(a # it's \
  b)
echo "${x[@]}" $(echo c # )
)

### aliases
shopt -s expand_aliases
alias say='echo said' each='for i in' twice='say ' word=it echo='echo -n'
say a; each 1 2; do twice word; done
f() { say b; }
unalias say; f; \echo; alias; type twice

### here-documents: to the end of the script
cat <<E
no $((1 + 1)) end
