"""Generated cases get the verdict, and the explanation, that FileCheck 22 gives.

FILECHECK_CASES=20000 makes a longer run. The alphabet is tiny, so that patterns match often and in several ways.
"""

import os
import random
import re
import subprocess

import pytest

CASES = int(os.environ.get("FILECHECK_CASES", 200))

WORDS = [
    "a",
    "b",
    "ab",
    "aab",
    "A",
    "v1",
    "v12",
    "0",
    "1",
    "2",
    "10",
    "-1",
    "0x1f",
    "1F",
    "007",
    "f:",
    "g:",
    "[a]",
    ".",
]
ATOMS = [*"aab1v. ", "[ab]", "[^a]", "[0-9]", "[[:alpha:]]", "[[:space:]]", "[[:upper:]]", "\\.", "[]a]"]
REPEATS = [""] * 5 + ["*", "*", "+", "?", "{2}", "{1,2}", "{0,1}", "{2,}"]
SUFFIXES = [""] * 6 + ["-NEXT", "-SAME", "-NOT", "-NOT", "-DAG", "-DAG", "-DAG", "-LABEL", "-COUNT-2", "{LITERAL}"]
FORMATS = [""] * 5 + ["%u,", "%d,", "%x,", "%X,", "%#x,", "%.2u,", "%.3d,", "%#.2X,", "%.2,"]
FLAGS = [
    *("--match-full-lines", "--strict-whitespace", "--ignore-case", "--enable-var-scope", "--allow-empty", "-v", "-vv"),
    *("--allow-deprecated-dag-overlap", "--implicit-check-not=aab", "--implicit-check-not={{^b}}", "-DX=a", "-DY="),
    *("-D#N=1", "-D#%x,M=10", "-D$G=b", "--dump-input=never", "--dump-input=always", "--dump-input-context=1"),
    *("--dump-input-filter=annotation", "--check-prefixes=CHECK,P", "--allow-unused-prefixes", "--comment-prefixes=P"),
]
DAMAGE = [*"{}[]()#@:,-+*$%\\|^=_ \t\r\n0é", "{{", "}}", "[[", "]]", "CHECK:", "-NOT", "COM:", "{LITERAL}"]


def regex(rng, depth=0):
    anchors = [] if depth else ["^", "$"]  # LLVM miscounts anchors inside a repeated group, and then misses matches

    def piece():
        atom = f"({regex(rng, depth + 1)})" if depth < 2 and rng.random() < 0.2 else rng.choice(ATOMS + anchors)
        return atom if atom in "^$" else atom + rng.choice(REPEATS)

    branches = ["".join(piece() for _ in range(rng.randint(1, 3))) for _ in range(rng.choice([1, 1, 1, 2, 3]))]
    return re.sub("}$", "}()", "|".join(branches))  # or the brace would end the block


def expression(rng, depth=0):
    if depth > 1 or rng.random() < 0.6:
        return rng.choice(["N", "N", "M", "1", "2", "-1", "0x10", "@LINE", "18446744073709551615"])
    shape = rng.choice(["{}+{}", "{} - {}", "({}+{})", "min({},{})", "max({}, {})", "mul({},{})", "div({},{})"])
    return shape.format(expression(rng, depth + 1), expression(rng, depth + 1))


def block(rng):
    name, number = rng.choice(["X", "Y", "$G"]), rng.choice("NM")
    return rng.choice(
        [
            *[rng.choice(WORDS)] * 5,
            *[f"{{{{{regex(rng)}}}}}"] * 3,
            *[f"[[{name}:{regex(rng)}]]"] * 2,
            f"[[{name}]]",
            f"[[#{rng.choice(FORMATS)}{number}:{rng.choice(['', '', expression(rng)])}]]",
            f"[[#{rng.choice(FORMATS)}{rng.choice(['', expression(rng), '==' + expression(rng)])}]]",
            rng.choice(["[[@LINE]]", "[[@LINE+1]]", "[[@LINE-1]]", "{{$}}", "{{^}}", "{{.*}}"]),
        ]
    )


def input_text(rng):
    def line():
        return "".join(rng.choice(WORDS) + rng.choice(["", " ", " ", "\t "]) for _ in range(rng.randint(0, 5)))

    lines = [line() for _ in range(rng.choice([1, 4, 8, 30]))]
    return rng.choice(["\n"] * 9 + ["\r\n"]).join(lines) + rng.choice(["\n", "\n", ""])


def patterns(rng):
    def directive():
        if rng.random() < 0.05:
            return "CHECK-EMPTY:"
        pattern = rng.choice(["", " "]).join(block(rng) for _ in range(rng.choice([1, 1, 1, 2, 3])))
        return f"{rng.choice(['CHECK'] * 12 + ['P', 'COM'])}{rng.choice(SUFFIXES)}: {pattern}"

    return "".join(f"; {directive()}\n" for _ in range(rng.randint(1, 4)))


def orderings(rng):
    lines = [f"CHECK{rng.choice(SUFFIXES)}: {rng.choice(WORDS[:10])}\n" for _ in range(rng.randint(1, 8))]
    return "".join([rng.choice(["", "CHECK: {{^}}\n"]), *lines])


def captures(rng):
    """The last directive fails, and so shows what the first captured."""
    return f"CHECK: {{{{{regex(rng)}}}}}[[X:{regex(rng)}]][[Y:{regex(rng)}]]\nCHECK: never [[X]] [[Y]]\n"


def damaged(rng):
    text = patterns(rng)
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", rng.choice(DAMAGE)]) + text[at + rng.randint(0, 1) :]
    return text


@pytest.mark.parametrize("generate", [patterns, orderings, captures, damaged])
def test_same_as_filecheck(generate, filecheck, check_file, llvm):
    verdicts, explanations, statuses = [], [], set()
    for seed in range(CASES):
        rng = random.Random(seed)
        checks, text, flags = generate(rng), input_text(rng), rng.sample(FLAGS, rng.choice([0, 1, 2, 4]))
        status, said = filecheck(checks, text, *flags)
        real = subprocess.run([llvm("FileCheck"), check_file, *flags], input=text.encode(), capture_output=True)
        statuses.add(status)
        if status != real.returncode:
            verdicts.append((seed, checks, text, flags))
        elif status < 2 and generate is not damaged and said != real.stderr.decode():
            explanations.append((seed, checks, text, flags))
    assert verdicts == []
    assert len(explanations) <= CASES // 2000, explanations  # LLVM's regex engine strays from POSIX now and then
    assert len(statuses) > 1
