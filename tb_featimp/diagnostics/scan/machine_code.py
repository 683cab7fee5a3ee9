"""Keeps the compiled kernel as machine code, so that a later process need not load Numba.

Loading Numba takes longer than scanning several gigabytes, even when its own cache spares it the compiling.
"""

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding as llvm
from platformdirs import user_cache_dir

_SYMBOL = "tb_featimp_sweep"
_SOURCE = Path(__file__).with_name("sweep.py")
_CHECKSUM_BYTES = 32
_OLDEST_LLVM = (20,)  # That of Numba 0.62. Earlier ones are driven through other calls.
# Anything else, such as a part of Numba's own runtime, would be missing from a process that only loads.
_FOREIGN_SYMBOL = re.compile(r"^declare [^@]*@(?!llvm\.)|= external ", re.MULTILINE)


def load_sweep() -> tuple[int, object]:
    """Returns the address of `sweep.sweep` as a C function, and an object that must outlive its use."""
    if llvm.llvm_version_info < _OLDEST_LLVM:
        from tb_featimp.diagnostics.scan.sweep import sweep

        return sweep.address, sweep
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), ""
    with suppress(RuntimeError):  # On some systems LLVM goes by the processor's name alone.
        features = llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_default_triple()
    machine = target.create_target_machine(cpu, features, opt=3, codemodel="jitdefault", jit=True)
    recipe = repr((_SOURCE.read_bytes(), llvmlite.__version__, machine.triple, cpu, features))
    path = Path(user_cache_dir("tb-featimp", appauthor=False), f"{_checksum(recipe.encode()).hex()[:24]}.o")
    if (code := _read(path)) is None:
        from tb_featimp.diagnostics.scan.sweep import sweep

        module = _standing_alone(sweep.inspect_llvm(), sweep.native_name, machine)
        if _FOREIGN_SYMBOL.search(str(module)):
            return sweep.address, sweep
        _write(path, code := machine.emit_object(module))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(_SYMBOL), engine


def _standing_alone(assembly: str, name: str, machine: Any) -> Any:
    """Returns a module with just the named function, less the handling of errors that it cannot raise."""
    module = llvm.parse_assembly(assembly)
    for value in (*module.functions, *module.global_variables):
        if value.name == name:
            value.name = _SYMBOL
        elif not value.is_declaration:
            value.linkage = "internal"
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    builder.getModulePassManager().run(module, builder)
    return module


def _read(path: Path) -> bytes | None:
    """Returns the code unless it is missing or damaged, since damaged code would crash the process."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    code = content[_CHECKSUM_BYTES:]
    return code if content[:_CHECKSUM_BYTES] == _checksum(code) else None


def _write(path: Path, code: bytes) -> None:
    with suppress(OSError):  # Then each process compiles it for itself.
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(_checksum(code) + code)
        os.replace(file.name, path)


def _checksum(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=_CHECKSUM_BYTES).digest()
