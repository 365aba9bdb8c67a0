"""Programs and files that several of these tests need."""

import random
import shutil

import pytest

from baikal.boards.zynqmp import firmware

PAYLOAD = bytes.fromhex("ff" * 32 + "000000bb11220044" + "ff" * 8 + "aa995566") + random.Random(0).randbytes(4044)


def bit_file(payload=PAYLOAD):
    fields = {
        "a": "top;UserID=0XFFFFFFFF;Version=2024.2",
        "b": "xck26-sfvc784-2LV-c",
        "c": "2026/01/02",
        "d": "03:04:05",
    }
    header = b"".join(f"{key}\0{chr(len(text) + 1)}{text}\0".encode() for key, text in fields.items())
    return bytes.fromhex("00090ff00ff00ff00ff0000001") + header + b"e" + len(payload).to_bytes(4) + payload


def device_tree_tool(name):
    return firmware.DTC.prefix() / "bin" / name


def needed(program, package):
    return shutil.which(program) or pytest.skip(f"this needs {program}: apt install {package}")


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
