"""Random frames, each verified by execution: alignment, size, arguments, and all that a callee must give back."""

from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.harness.toolchain import Builtin, CompileOptions
from wavecheck.harness.verify.module import verify_source
from wavecheck.harness.verify.records import Effort

ATTRIBUTES = ('"stackrealign"', "alignstack=8", '"no-realign-stack"', '"frame-pointer"="all"')
BUDGETS = ("", '"amdgpu-waves-per-eu"="6,6"', '"amdgpu-waves-per-eu"="10"')
CLOBBERS = {
    "scratch SGPRs": [f"s{number}" for number in range(4, 30)],
    "VCC": ["vcc"],
    "return address": ["s30", "s31"],
    "saved SGPRs": [f"s{number}" for number in range(39, 102)],
    "one saved SGPR": ["s36"],
    "scratch VGPRs": [f"v{number}" for number in range(39)],
    "saved VGPRs": ["v40", "v41", "v56"],
}
TARGETS = [(mcpu, "") for mcpu in ("gfx803", "gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200")]
TARGETS += [("gfx1030", "+wavefrontsize64"), ("gfx1100", "+wavefrontsize64")]

objects = st.tuples(st.sampled_from((1, 2, 3, 5, 16, 33, 1100)), st.sampled_from((4, 8, 16, 32, 128, 1024)))
frames = st.fixed_dictionaries(
    {
        "objects": st.lists(objects, max_size=3),
        "attributes": st.lists(st.sampled_from(ATTRIBUTES), max_size=2, unique=True),
        "budget": st.sampled_from(BUDGETS),
        "clobbers": st.lists(st.sampled_from(list(CLOBBERS)), unique=True),
        "byval_words": st.sampled_from((0, 0, 1, 9, 1030)),
    }
)


def parameters(frame):
    words = frame["byval_words"]
    return "i32 %x" + (f", ptr addrspace(5) byval([{words} x i32]) %copy" if words else "")


def function(depth, frame, callee):
    """Writes both ends of each object, lets the callee and the asm do their worst, and sums what it reads back."""
    lines, places = [], []
    for number, (words, align) in enumerate(frame["objects"]):
        lines.append(f"%o{number} = alloca [{words} x i32], align {align}, addrspace(5)")
        lines.append(f"%e{number} = getelementptr i32, ptr addrspace(5) %o{number}, i32 {words - 1}")
        places += [f"%o{number}", f"%e{number}"]
    if callee and callee["byval_words"]:
        lines.append(f"%lent = alloca [{callee['byval_words']} x i32], addrspace(5)")
        lines.append(f"%lent.end = getelementptr i32, ptr addrspace(5) %lent, i32 {callee['byval_words'] - 1}")
        lines.append("store i32 %x, ptr addrspace(5) %lent.end")
    for number, place in enumerate(places):
        lines += [f"%v{number} = add i32 %x, {number}", f"store volatile i32 %v{number}, ptr addrspace(5) {place}"]
    clobbers = ",".join(f"~{{{name}}}" for group in frame["clobbers"] for name in CLOBBERS[group])
    lines.append(f'call void asm sideeffect "", "{clobbers}"()')
    arguments = parameters(callee).replace("%copy", "%lent") if callee else ""
    lines.append(f"%s0 = call i32 @f{depth + 1}({arguments})" if callee else "%s0 = add i32 %x, 1")
    if frame["byval_words"]:
        lines.append(f"%last = getelementptr i32, ptr addrspace(5) %copy, i32 {frame['byval_words'] - 1}")
        places.append("%last")
    for number, place in enumerate(places):
        lines += [
            f"%r{number} = load volatile i32, ptr addrspace(5) {place}",
            f"%s{number + 1} = add i32 %s{number}, %r{number}",
        ]
    body = "\n".join([*lines, f"ret i32 %s{len(places)}"])
    attributes = " ".join(["noinline", *frame["attributes"], frame["budget"]])
    return (
        f"define i32 @f{depth}({parameters(frame)}) #{depth} {{\n{body}\n}}\nattributes #{depth} = {{ {attributes} }}\n"
    )


@settings(max_examples=25)
@given(st.lists(frames, min_size=1, max_size=3), st.sampled_from(TARGETS))
def test_a_chain_of_random_frames_verifies(chain, target):
    source = "".join(map(function, range(len(chain)), chain, [*chain[1:], None]))
    options = CompileOptions("amdgcn-amd-amdhsa", *target, ("-verify-machineinstrs",))
    (record,) = verify_source(source, "frames.ll", Builtin(), options, Effort(["f0"], trials=16))
    assert record.verdict == "verified", f"{record.reason}\n{record.witness}\n{source}"
