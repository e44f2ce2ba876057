"""Builds the model from the canonical text that LLVM prints: one statement a line, in a fixed form."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import reduce

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model, types
from wavecheck.backends.ir.model import Block, Instruction, Metadata
from wavecheck.backends.ir.syntax import ModuleNames, Tokens, name_of, shuffle_mask, string_of

FAST_MATH = frozenset({"nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"})
BINARY_OPCODES = frozenset(
    {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"}
    | {"fadd", "fsub", "fmul", "fdiv", "frem"}
)
CAST_OPCODES = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
    | {"ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"}
)
_FLAGS = FAST_MATH | {"fast", "nsw", "nuw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds"}
_FLAGS |= {"volatile", "atomic", "weak", "inalloca", "swifterror"}
_TAIL_MARKS = frozenset({"tail", "musttail", "notail"})
_ASM_FLAGS = frozenset({"sideeffect", "alignstack", "inteldialect", "unwind"})
_ORDERINGS = frozenset({"unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"})
_LINKAGES = frozenset(
    {"private", "internal", "available_externally", "linkonce", "linkonce_odr", "weak", "weak_odr", "common"}
    | {"appending", "extern_weak", "external"}
)
_VISIBILITIES = frozenset({"hidden", "protected"})
_GLOBAL_FLAGS = frozenset(
    {"dso_local", "dllimport", "dllexport", "unnamed_addr", "local_unnamed_addr", "externally_initialized"}
    | {"thread_local"}
)
_CONVENTION = re.compile(r"cc\d*|\w+cc|(amdgpu|spir|ptx|riscv|aarch64|intel)_\w+")
_DEFINITION = re.compile(r'(%"[^"]*"|%\S+) = type (.*)|attributes (#\d+) = (.*)|(!\d+) = (.*)')
_CONTINUATION = re.compile(r"\n    #dbg_.*|\n(?=    |  \])")


def parse(module: model.Module) -> None:
    """Fill the module from its `text`."""
    scope = ModuleNames()
    symbols: list[tuple[str, list[str]]] = []  # each header, and the lines of its body
    named_metadata = []
    for line in _CONTINUATION.sub("", module.text).split("\n"):
        if not line or line[0] in ";}$" or line.startswith(("target ", "source_filename ")):
            continue
        if line.startswith(("@", "define ", "declare ")):
            symbols.append((line, []))
        elif line[0] != " " and (found := _DEFINITION.match(line)):
            name, text = filter(None, found.groups())
            scope.definitions[name] = text
        elif line[0] == "!":
            named_metadata.append(Tokens(line, scope))
        elif line.startswith("module asm "):
            module.assembly += string_of(line) + "\n"
        else:
            symbols[-1][1].append(line)
    # Any symbol may refer to a later one, so all are made before the rest of any is read.
    headers = [Tokens(header, scope) for header, _ in symbols]
    declared = [_declare(tokens, module) for tokens in headers]
    for symbol, tokens, (_, body) in zip(declared, headers, symbols, strict=True):
        _complete(symbol, tokens, body)
    for tokens in named_metadata:
        name = name_of(tokens.take())
        tokens.expect("=")
        if isinstance(node := tokens.metadata(), list):
            module.metadata[name] = node


def _declare(tokens: Tokens, module: model.Module) -> model.Global:
    symbol: model.Global
    if tokens.peek()[0] != "@":
        tokens.take()
        symbol, token = _declare_function(tokens)
        module.functions[symbol.name] = symbol
    else:
        token = tokens.take()
        tokens.expect("=")
        linkage, visibility, flags = _symbol_words(tokens)
        type, kind = types.PointerType(tokens.address_space()), tokens.take()
        if kind == "externally_initialized":
            flags, kind = flags | {kind}, tokens.take()
        name = name_of(token)
        if kind == "ifunc":
            raise Unsupported("an ifunc")
        if kind == "alias":
            symbol = module.aliases[name] = model.Alias(type, name, linkage, visibility, flags)
        else:
            symbol = model.Variable(type, name, linkage, visibility, flags, is_constant=kind == "constant")
            module.variables[name] = symbol
    tokens.scope.globals[token] = symbol
    return symbol


def _symbol_words(tokens: Tokens) -> tuple[str, str, frozenset[str]]:
    """Linkage, visibility and the other keywords that open a symbol."""
    words = set()
    while found := tokens.words(_LINKAGES | _VISIBILITIES | _GLOBAL_FLAGS):
        words.update(found)
        if tokens.peek() == "(":  # the model of a thread-local variable
            tokens.bracketed()
    linkage, visibility = min(words & _LINKAGES, default="external"), min(words & _VISIBILITIES, default="default")
    return linkage, visibility, frozenset(words & _GLOBAL_FLAGS)


def _convention(attributes: dict[str, str]) -> str:
    """Take the calling convention out of the words before a return type."""
    name = next(filter(_CONVENTION.fullmatch, attributes), "")
    return name + attributes.pop(name) if name else "ccc"


def _declare_function(tokens: Tokens) -> tuple[model.Function, str]:
    while tokens.peek()[0] == "!":  # a declaration's metadata
        tokens.take()
    linkage, visibility, flags = _symbol_words(tokens)
    returned = tokens.attributes_before_type()
    return_type, token = tokens.type(), tokens.take()
    function = model.Function(types.PointerType(), name_of(token), linkage, visibility, flags)
    function.return_type, function.convention, function.return_attributes = return_type, _convention(returned), returned
    return function, token


def _complete(symbol: model.Global, tokens: Tokens, body: list[str]) -> None:
    tokens.scope.locals = {}
    if isinstance(symbol, model.Function):
        _parameters(symbol, tokens)
    elif isinstance(symbol, model.Variable):
        symbol.value_type = tokens.type()
        if tokens.peek() not in ("", ",") and tokens.peek()[0] != "#":
            symbol.initializer = tokens.constant(symbol.value_type)
    elif isinstance(symbol, model.Alias):
        tokens.type()
        while not tokens.accept(","):
            tokens.bracketed()  # the parameters of a function type
        symbol.target = tokens.constant(tokens.type() if tokens.at_type() else symbol.type)
        symbol.type = symbol.target.type
    attributes = _symbol_trailer(symbol, tokens)
    if isinstance(symbol, model.Function):
        symbol.attributes = attributes
        if body:
            _FunctionParser(symbol, tokens.scope).read(body)


def _parameters(function: model.Function, tokens: Tokens) -> None:
    tokens.expect("(")
    while tokens.more(")"):
        if tokens.accept("..."):
            function.is_variadic = True
            continue
        function.arguments.append(argument := tokens.parameter())
        if tokens.peek()[0] == "%":
            token = tokens.take()
            argument.name, tokens.scope.locals[token] = name_of(token), argument


def _symbol_trailer(symbol: model.Global, tokens: Tokens) -> dict[str, str]:
    attributes: dict[str, str] = {}
    metadata: dict[str, Metadata] = {}
    symbol.flags |= frozenset(tokens.words(_GLOBAL_FLAGS))
    while tokens.peek() not in ("", "{"):
        if tokens.peek()[0] == "!":
            name = name_of(tokens.take())
            metadata[name] = tokens.metadata()
        elif tokens.peek() in ("personality", "prefix", "prologue"):
            attributes[tokens.take()] = ""
            tokens.typed_value()
        elif not tokens.accept(","):
            tokens.attribute(attributes)
    symbol.align, symbol.section = int(attributes.pop("align", 0)), attributes.pop("section", "")
    symbol.metadata = metadata
    return attributes


class _FunctionParser:
    def __init__(self, function: model.Function, scope: ModuleNames) -> None:
        self.function = function
        self.scope = scope
        self.blocks: dict[str, Block] = defaultdict(lambda: Block(""))

    def read(self, lines: list[str]) -> None:
        if lines[0][0] == " ":  # the entry block's number follows those of the unnamed arguments
            self._start_block(str(sum(argument.name.isdigit() for argument in self.function.arguments)))
        for line in lines:
            tokens = Tokens(line, self.scope)
            if line[0] == " ":
                self.function.blocks[-1].instructions.append(self._instruction(tokens, line.strip()))
            else:
                self._start_block(tokens.take())

    def _start_block(self, label: str) -> None:
        block = self.blocks[f"%{label}"]
        block.name = name_of(f"%{label}")
        self.function.blocks.append(block)

    def _instruction(self, tokens: Tokens, text: str) -> Instruction:
        if text[0] == "%":
            name, instruction = name_of(tokens.peek()), tokens.value(types.VOID)
            assert isinstance(instruction, Instruction)
            instruction.name = name
            tokens.expect("=")
        else:
            instruction = Instruction(types.VOID, "")
        marks = tokens.words(_TAIL_MARKS)
        instruction.opcode, instruction.text = tokens.take(), text
        if marks := marks + tokens.words(_FLAGS):
            instruction.flags = frozenset(marks).union(FAST_MATH if "fast" in marks else ()) - {"fast", "atomic"}
        if instruction.opcode in _FORMS:
            _FORMS[instruction.opcode](self, instruction, tokens)
            self._trailer(instruction, tokens)
        return instruction

    def _trailer(self, instruction: Instruction, tokens: Tokens) -> None:
        if tokens.accept("syncscope"):
            instruction.scope = string_of(tokens.bracketed())
        instruction.ordering, instruction.failure_ordering, *_ = *tokens.words(_ORDERINGS), "", ""
        while tokens.accept(","):
            if tokens.accept("align"):
                instruction.align = int(tokens.take())
            elif tokens.peek() == "addrspace":
                instruction.type = types.PointerType(tokens.address_space())
            else:
                name = name_of(tokens.take())
                instruction.metadata = {**instruction.metadata, name: tokens.metadata()}
        if tokens.peek():
            raise tokens.surprise()

    def _label(self, tokens: Tokens) -> Block:
        tokens.accept(",")
        tokens.expect("label")
        return self.blocks[tokens.take()]

    @staticmethod
    def _comma_before_operand(tokens: Tokens) -> bool:
        after = tokens.peek(1)
        return after[:1] != "!" and after not in ("align", "addrspace", "label") and tokens.accept(",")

    def operands(self, instruction: Instruction, tokens: Tokens) -> None:
        """Typed operands with commas between them."""
        instruction.operands.append(tokens.typed_value())
        while self._comma_before_operand(tokens):
            if tokens.peek().isdigit():
                instruction.indices += (int(tokens.take()),)
            else:
                instruction.operands.append(tokens.typed_value())
        instruction.type = _result_type(instruction)

    def binary(self, instruction: Instruction, tokens: Tokens) -> None:
        instruction.type = tokens.type()
        instruction.operands.append(tokens.value(instruction.type))
        tokens.expect(",")
        instruction.operands.append(tokens.value(instruction.type))

    def compare(self, instruction: Instruction, tokens: Tokens) -> None:
        instruction.operation = tokens.take()
        self.binary(instruction, tokens)
        instruction.type = types.with_scalar(instruction.type, types.I1)

    def cast(self, instruction: Instruction, tokens: Tokens) -> None:
        instruction.operands.append(tokens.typed_value())
        tokens.expect("to")
        instruction.type = tokens.type()

    def shuffle(self, instruction: Instruction, tokens: Tokens) -> None:
        self.operands(instruction, tokens)
        instruction.indices = shuffle_mask(instruction.operands.pop())
        instruction.type = types.VectorType(instruction.type.scalar, len(instruction.indices))

    def addressed(self, instruction: Instruction, tokens: Tokens) -> None:
        """A type, then operands: alloca, load and getelementptr."""
        instruction.element_type, instruction.type = tokens.type(), types.PointerType()
        if self._comma_before_operand(tokens):
            self.operands(instruction, tokens)

    def modify(self, instruction: Instruction, tokens: Tokens) -> None:
        instruction.operation = tokens.take()
        self.operands(instruction, tokens)

    def phi(self, instruction: Instruction, tokens: Tokens) -> None:
        instruction.type = tokens.type()
        while tokens.accept("["):
            instruction.operands.append(tokens.value(instruction.type))
            tokens.expect(",")
            instruction.blocks.append(self.blocks[tokens.take()])
            tokens.expect("]")
            self._comma_before_operand(tokens)

    def branch(self, instruction: Instruction, tokens: Tokens) -> None:
        """br and switch."""
        if tokens.peek() != "label":
            self.operands(instruction, tokens)
        while "label" in (tokens.peek(), tokens.peek(1)):
            instruction.blocks.append(self._label(tokens))
        if tokens.accept("["):
            while not tokens.accept("]"):
                instruction.operands.append(tokens.typed_value())
                instruction.blocks.append(self._label(tokens))

    def ret(self, instruction: Instruction, tokens: Tokens) -> None:
        if not tokens.accept("void"):
            self.operands(instruction, tokens)

    def bare(self, instruction: Instruction, tokens: Tokens) -> None:
        """fence and unreachable have no operands."""

    def call(self, instruction: Instruction, tokens: Tokens) -> None:
        returned = tokens.attributes_before_type()
        returned.pop("addrspace", None)
        instruction.type = tokens.type()
        if tokens.peek() == "(":  # the parameter types of a variadic callee
            tokens.bracketed()
        attributes: dict[str, str] = {}
        instruction.call = model.Call(self._callee(tokens), _convention(returned), [], attributes, returned)
        tokens.expect("(")
        while tokens.more(")"):
            if not tokens.accept("..."):
                instruction.call.parameters.append(parameter := tokens.parameter())
                instruction.operands.append(tokens.value(parameter.type))
        while tokens.peek() not in ("", ",", "["):
            tokens.attribute(attributes)
        if tokens.peek() == "[":
            attributes["bundles"] = tokens.bracketed()

    @staticmethod
    def _callee(tokens: Tokens) -> model.Value:
        if not tokens.accept("asm"):
            return tokens.value(types.PointerType())
        flags, text, _, constraints = tokens.words(_ASM_FLAGS), tokens.take(), tokens.take(), tokens.take()
        return model.InlineAsm(types.PointerType(), string_of(text), string_of(constraints), "sideeffect" in flags)


def _result_type(instruction: Instruction) -> types.Type:
    """The type of an instruction that does not spell it out."""
    operands = [operand.type for operand in instruction.operands]
    match instruction.opcode:
        case "store" | "ret" | "br" | "switch":
            return types.VOID
        case "load":
            return instruction.element_type
        case "alloca":
            return instruction.type
        case "select" | "atomicrmw":
            return operands[1]
        case "cmpxchg":
            return types.StructType((operands[1], types.I1))
        case "extractelement":
            return operands[0].scalar
        case "extractvalue":
            return reduce(types.member, instruction.indices, operands[0])
        case "getelementptr":
            shape = next((type for type in operands if isinstance(type, types.VectorType)), operands[0])
            return types.with_scalar(shape, operands[0].scalar)
    return operands[0]


_FORMS: dict[str, Callable[[_FunctionParser, Instruction, Tokens], None]] = {
    **dict.fromkeys(BINARY_OPCODES, _FunctionParser.binary),
    **dict.fromkeys(CAST_OPCODES, _FunctionParser.cast),
    **dict.fromkeys(("icmp", "fcmp"), _FunctionParser.compare),
    **dict.fromkeys(("fneg", "freeze", "select", "store", "cmpxchg"), _FunctionParser.operands),
    **dict.fromkeys(("extractelement", "insertelement", "extractvalue", "insertvalue"), _FunctionParser.operands),
    **dict.fromkeys(("alloca", "load", "getelementptr"), _FunctionParser.addressed),
    **dict.fromkeys(("br", "switch"), _FunctionParser.branch),
    **dict.fromkeys(("fence", "unreachable"), _FunctionParser.bare),
    "shufflevector": _FunctionParser.shuffle,
    "atomicrmw": _FunctionParser.modify,
    "phi": _FunctionParser.phi,
    "ret": _FunctionParser.ret,
    "call": _FunctionParser.call,
}
