"""A module's functions and its global and constant variables, at their addresses."""

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.integers import align_up
from wavecheck.backends.ptx.binding.operands import number_as
from wavecheck.backends.ptx.machine.spaces import CONSTANTS
from wavecheck.backends.ptx.syntax.model import Function, Module, Name, Namespace, Number, Pointer, Variable
from wavecheck.backends.simt.masks import Array

_FIRST_FUNCTION, _FUNCTION_STRIDE = 0x1_0000, 16
_GAP = 0x1000  # between variables, so that an access past the end of one is caught
GLOBALS = {32: range(CONSTANTS.stop, 0x4000_0000), 64: range(0x6800_0000_0000, 0x6900_0000_0000)}


class VariableImage:
    def __init__(self, module: Module) -> None:
        self.module = module
        functions = module.functions.values()
        self.addresses: dict[Variable | Function, int] = {
            function: _FIRST_FUNCTION + index * _FUNCTION_STRIDE for index, function in enumerate(functions)
        }
        self._scopes: dict[Variable, Namespace] = dict.fromkeys(module.variables, module.scope)
        for function in functions:
            self._scopes |= dict.fromkeys(
                function.variables, function.body[0].scope if function.body else function.scope
            )
        self._contents: dict[Variable, Array] = {}
        self._lay_out("const", CONSTANTS)
        self._lay_out("global", GLOBALS[module.address_bits])
        self.banks = {
            variable: self._variable(name, scope)
            for variable, scope in self._scopes.items()
            if (name := module.constant_pointers.get(variable.name))
        }
        for variable, bank in self.banks.items():
            self.addresses[variable] = self.addresses[bank] + module.constant_pointers[variable.name].offset
        for variable in self._scopes:
            if variable.initializer:
                self.contents(variable)

    def _lay_out(self, space: str, room: range) -> None:
        end = room.start
        for variable in self._scopes:
            if variable.space == space:
                self.addresses[variable] = align_up(end + _GAP, max(variable.alignment, _GAP))
                end = self.addresses[variable] + variable.size
                if end > room.stop:
                    message = f"the .{space} variables take more than the limit of {len(room)} bytes"
                    raise Unsupported(message, self.module.source.place(variable.at))

    def _variable(self, name: Name, scope: Namespace) -> Variable:
        found = scope.find(name.text)
        if not isinstance(found, Variable) or found not in self.addresses:
            self.module.source.fail(f"'{name.text}' is no .global or .const variable", name.at)
        return found

    def named_by(self, variable: Variable) -> list[Variable | Function]:
        """What must be in memory for the variable to be of use."""
        pointers = (each for each in variable.initializer.values() if isinstance(each, Pointer))
        named = [self._named(each.name, self._scopes[variable]) for each in pointers]
        return [each for each in (*named, self.banks.get(variable)) if each]

    def _named(self, name: Name, scope: Namespace) -> Variable | Function | None:
        """None for a label of PTXPlus."""
        found = scope.find(name.text)
        if isinstance(found, Function):
            return self.module.functions[found.name]
        return None if name.text in self.module.label_addresses else self._variable(name, scope)

    def contents(self, variable: Variable) -> Array:
        """Its bytes, which last from one launch to the next."""
        if variable not in self._contents:
            data = self._contents[variable] = np.zeros(variable.size, np.uint8)
            size = min(variable.type.size, 8)
            values = [self._initial(variable, each) % (1 << 8 * size) for each in variable.initializer.values()]
            data.view(f"u{size}")[:: variable.type.size // size][list(variable.initializer)] = values
        return self._contents[variable]

    def _initial(self, variable: Variable, value: Number | Pointer) -> int:
        if isinstance(value, Pointer):
            named = self._named(value.name, self._scopes[variable])
            address = (
                self.addresses[named] if named else self.module.label_addresses[value.name.text]
            ) + value.name.offset
            return (address & value.mask) >> value.mask.bit_length() - 8 if value.mask else address
        if isinstance(value.value, int) and not value.float_bits and variable.type.kind != "f":
            return value.value
        typed = number_as(value if value.float_bits else Number(value.at, float(value.value)), variable.type)
        if typed is None:
            self.module.source.fail(f"illegal type: this is no {variable.type} value", value.at)
        return int.from_bytes(typed.tobytes(), "little")
