import random
import subprocess

import pytest

from jobstore.spec.foreign.shell_script import Script
from jobstore.spec.foreign.shell_words import ShellError

PRELUDE = """A='one two' B=x E=; S=' a  b '; L=(p "q r")\n"""
BARE = [
    "a",
    "-b",
    "=",
    ":",
    "é",
    "x#y",
    "\\ ",
    "\\$A",
    '\\"',
    "\\'",
    "\\\\",
    "\\\n",
    "$'t\\tu'",
    "${U:-'d e'}",
]
EXPANSIONS = ["${A}", "${B}", "${E}", "${S}", "${U:-d e}", "${E:-$B}", "${B:+z}", "$((2*3+1))", "$(echo $A)"]
IN_DOUBLE = [
    "a b",
    "'",
    "\\$B",
    '\\"',
    "\\\\",
    "\\n",
    "\\`",
    "\\\n",
    "\n",
    "#",
    ";|&",
    "${L[@]}",
    "${L[1]}",
    "$ ",
]
IN_SINGLE = ["a b", '"', "$A", "\\", "\\\n", "`x`", "$(x)", "#"]


def by_us(text, **supplied):
    script = Script(supplied, lambda words: words[0] == "show").read(text)
    return [[script.values.written(word.text) for word in command.words[1:]] for command in script.commands]


def by_bash(text):
    show = "show() { printf '%s\\0' \"$@\"; printf '\\1'; }\n"
    output = subprocess.run(["bash"], input=show + text, capture_output=True, text=True, check=True).stdout
    return [line.split("\0")[:-1] for line in output.split("\1")[:-1]]


def test_words_are_split_and_expanded_as_bash_does():
    rng = random.Random(5)

    def some(pieces):
        return "".join(rng.choices(pieces, k=rng.randrange(4)))

    def word():
        return some(
            [*rng.sample(BARE + EXPANSIONS, 3), f'"{some(IN_DOUBLE + EXPANSIONS)}"', f"'{some(IN_SINGLE)}'"]
        )

    lines = [f"show first {word()} {word()} {word()} last # it's over" for _ in range(1500)]
    text = PRELUDE + "\n".join(lines)
    for line, ours, theirs in zip(lines, by_us(text), by_bash(text), strict=True):
        assert ours == theirs, line


@pytest.mark.parametrize(
    "text",
    [
        "N=3\nread -r -d '' c << EOF\n  cd a \\\n && echo \"$N\" '\\$N'\nEOF\nshow \"$c\"",
        "N=3; c=$(cat <<-'END'\n\tit's $N )\n\tEND\n)\nshow \"$c\"",
        'c="a;"; c+=" b"; export d="$c e" f; show "$d"; f=1 show "${f:-none}"',
        'A=(-x "y z" # why\n -w); A+=(v); show "${A[@]}" "${A[*]}"',
        'c="show \\"a b\\""; eval $c more; eval "$c"',
        'if [ -z "$5" ]; then g=8; elif true; then g=1; else g=2; fi; show $g',
        'm=big; if [[ $m == s* ]]; then g=1; elif [ "$m" != big ]; then g=2; else g=3; fi; show $g',
        '[ -n "$U" ] && g=1 || g=2; [ 3 -gt 2 ] || g=4; : ${h:=7}; show $g $h',
        "m=b; case $m in\n a) g=1;;\n b|c) g=2 ;;\n *) g=3;;\nesac; show $g",
        'go() {\n local n=$1; shift; show "$n" "$@" $#\n}\nfunction two { go a "b c"; go d; }\ntwo',
        "n=3; ((n++)); ((++n)); (( n += 2 )); ((m = (n + 1) * 2)); let n--; let 'k = n * m'; show $n $m $k",
        "n=3; show $((n++)) $n $((--n)) $((n *= 1 + 1)) $n; ((n == 6)); (( n <= 9 )); show $n",
        "( (show a); show b )",
        r"""a=`echo 'x  y' \\$B`; b="`echo \"p  q\"`"; show "$a" "$b" `echo c d`""",
        "g=1; while [[ $# -gt 0 ]]; do g=2; shift; done; for x in only; do show $g $x 2>&1; done",
    ],
)
def test_a_script_gives_the_commands_that_bash_would(text):
    assert by_us(text) == by_bash(text) != []


def test_what_only_running_would_tell_stays_open_until_supplied():
    text = "d=$(date); if [ -f x ]; then g=1; else g=2; fi\n"
    text += "for n in 1 2; do s+=$n; show $n; done; show $d $g $s $1"
    assert by_us(text) == [["${n}"], ["$(date)", "${g}", "${s}", "${1}"]]
    assert by_us(text, d="D", g="G", n="N", s="S", **{"1": "P"}) == [["N"], ["D", "G", "S", "P"]]


@pytest.mark.parametrize(
    "change", ["((n <<= 1))", "((n += U))", "let n++,m++", "printf -v n %03d 7", "((n -= 9))"]
)
def test_a_variable_that_was_changed_in_an_unknown_way_does_not_keep_its_old_value(change):
    assert by_us(f"n=3; {change}; show $n") == [["${n}"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a=xx\n" + "a=$a$a\n" * 60, "too much text"),
        ("a=(x)\n" + 'a=("${a[@]}" "${a[@]}")\n' * 60, "too much text"),
        (
            "f0() { :; }\n" + "".join(f"f{n + 1}() {{ f{n}; f{n}; }}\n" for n in range(19)) + "f19",
            "too much text",
        ),
        ("f() { f; }; f", "nested"),
        ("a='eval $a'; eval $a", "nested"),
        ("$(" * 5000, "nested"),
        ("${a:-" * 5000, "nested"),
        ("if x; then " * 5000, "nested"),
        ("ok\nshow 'open", "' on this line is never closed"),
    ],
    ids=range(9),
)
def test_a_script_without_end_is_refused(text, cause):
    with pytest.raises(ShellError, match=cause):
        by_us(text)
