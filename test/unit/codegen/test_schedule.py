"""One test for each rule of the instruction scheduler. An instruction's comment is its name here."""

from wavecheck.backends.amdgpu.codegen.mir import GLOBAL, SCC, SP, VGPRS, Effect, MachineInstr, MemOperand
from wavecheck.backends.amdgpu.codegen.schedule import schedule_block
from wavecheck.backends.amdgpu.codegen.target import Subtarget
from wavecheck.backends.amdgpu.processors import find_processor

TARGET = Subtarget(find_processor("gfx900"), "amdgcn-amd-amdhsa")
ADDRESS = VGPRS[100:102]


def move(name, result, source=50):
    return MachineInstr("v_mov_b32", [VGPRS[result]], [VGPRS[source]], comment=name)


def load(name, result, op="global_load_dword", volatile=False, effect=Effect.READS):
    access = MemOperand(GLOBAL, volatile=volatile)
    return MachineInstr(op, [VGPRS[result]], [ADDRESS], effect, access=access, comment=name)


def store(name, data=50, volatile=False):
    effect, access = Effect.ORDERED if volatile else Effect.WRITES, MemOperand(GLOBAL, volatile=volatile)
    return MachineInstr("global_store_dword", [], [ADDRESS, VGPRS[data]], effect, access=access, comment=name)


def order(*code):
    return " ".join(each.comment for each in schedule_block(list(code), TARGET))


def test_equals_keep_their_order():
    assert order(move("a", 0), move("b", 1), move("c", 2)) == "a b c"


def test_the_longest_chain_starts_first():
    assert order(move("short", 0), move("long", 1), move("rest", 2, 1)) == "long rest short"


def test_among_equals_the_reader_of_the_last_result_goes_first():
    code = move("a", 0), move("b", 1), move("after-b", 2, 1), move("c", 4), move("after-a", 3, 0)
    assert order(*code) == "a b after-b c after-a"


def test_loads_start_in_the_order_of_their_latency():
    assert order(move("alu", 0), load("lds", 1, "ds_read_b32"), load("global", 2)) == "global lds alu"


def test_other_work_fills_the_wait_for_a_load():
    assert order(load("load", 0), move("use", 1, 0), move("other", 2)) == "load other use"


def test_a_register_is_overwritten_after_its_readers_and_its_last_writer():
    assert order(move("reader", 1, 0), load("load", 0)) == "reader load"
    assert order(move("writer", 0), load("load", 0)) == "writer load"


def test_a_load_stays_after_a_store_unless_its_memory_never_changes():
    assert order(store("store"), load("load", 0)) == "store load"
    assert order(store("store"), load("load", 0, effect=Effect.PINNED)) == "load store"


def test_a_store_stays_after_earlier_loads_and_stores():
    late = load("first", 100), load("second", 1)  # the second needs the first for its address
    other = MachineInstr("ds_write_b32", [], [VGPRS[50], VGPRS[51]], Effect.WRITES, comment="store")
    assert order(*late, other) == "first second store"
    assert order(load("load", 0), store("late", 0), other) == "load late store"


def test_loads_pass_each_other():
    assert order(load("lds", 0, "ds_read_b32"), load("global", 1)) == "global lds"


def test_other_work_fills_the_wait_for_a_volatile_access():
    assert order(store("first"), store("second"), move("other", 0)) == "other first second"
    assert order(store("first", volatile=True), store("second"), move("other", 0)) == "first other second"


def test_moving_the_stack_pointer_is_not_urgent():
    grow = MachineInstr("s_add_u32", [SP], [SP, 1024], implicit_defs=(SCC,), comment="grow")
    assert order(grow, move("other", 0)) == "other grow"


def test_nothing_crosses_a_boundary():
    boundary = MachineInstr("s_barrier", effect=Effect.BOUNDARY, comment="boundary")
    assert order(move("alu", 0), boundary, load("load", 1)) == "alu boundary load"
