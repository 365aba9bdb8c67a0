"""A program is compiled again exactly when something that it was made from has changed."""

import subprocess

from baikal.cuda import compiler


def test_the_cache_follows_headers_and_flags(tmp_path, monkeypatch):
    folder = tmp_path / "мой проект, v2 #1"
    folder.mkdir()
    source, header = folder / "a b.cu", folder / "значение x.h"
    source.write_text(f'#include "{header.name}"\nint main() {{ return VALUE + EXTRA; }}\n')
    compilations = []
    compile_really = compiler._compile
    monkeypatch.setattr(compiler, "_compile", lambda *args: compilations.append(args) or compile_really(*args))

    def outcome(value, extra):
        header.write_text(f"#define VALUE {value}\n")
        program = compiler.build(source, ("-cudart=none", "-x=c++", f"-DEXTRA={extra}"))
        return subprocess.run(program).returncode, len(compilations)

    assert outcome(1, 10) == (11, 1)
    assert outcome(1, 10) == (11, 1)
    assert outcome(2, 10) == (12, 2)
    assert outcome(2, 20) == (22, 3)
    assert outcome(1, 10) == (11, 3)
