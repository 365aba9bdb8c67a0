"""The back end: from the intermediate form to bytes.

operands    makes each operand fit its field, and fills the constant bank
liveness    finds the live ranges
webs        coalesces values that are to share a register, and lines up vectors
allocate    gives each web registers or spill words
linear      leaves SSA, and writes the blocks out as a list of `steps`
spill       turns spill words into loads and stores
branches    threads jumps, and turns short branches into guards
generate    runs the allocator over the call graph, and links the functions
rejections  adds the stubs that report an address outside the window
encode      gives the steps addresses and bytes
"""
