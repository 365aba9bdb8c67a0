"""Passes over the intermediate form. `baikal.ptx.assembler` lists them in order."""
