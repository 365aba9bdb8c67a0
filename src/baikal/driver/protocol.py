"""What a CUDA library may ask of the driver, and how it travels. The C side's stubs are made from `REQUESTS`.

A message is a `HEADER`, a 64-bit word for each argument, then the contents of the `Bytes` arguments, whose words are
their sizes. A request with the tag 0 is posted: it gets no reply. A reply has its request's tag and is laid out
likewise. Just before a reply may come text for the program to print, tagged with its file descriptor.
"""

import enum
import hashlib
import re
import struct
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

SOCKET_VARIABLE = "BAIKAL_SOCKET"
"""Holds the name of the driver's socket, in Linux's abstract namespace."""
STARTER = "baikal-driver"
"""Without that variable, the library runs this script, which lies beside it, with its `VERSION` and process id."""
INHERITED_SOCKET = 3
"""The file descriptor by which a driver that was started so reaches its program."""
VERSION = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:16]
"""A new connection is sent this and a zero, with the memory's files."""

HEADER = struct.Struct("<QQII")
"""Bytes that follow, and the tag. Then in a request its number and the thread's; in a reply its status, and the
context's sticky error or else `CAUTIOUS`."""
CAUTIOUS = 1 << 31
"""Until a reply says otherwise, any request may fail, so none is to be posted."""

MAX_PAYLOAD_BYTES = 1 << 32
STAGING_CHUNK_BYTES = 4 << 20
"""The most that one `stage` or `download` may ask for."""
ALLOCATION_ALIGNMENT = 512
COMPUTE_CAPABILITY = 87
MAX_GRID_X = (1 << 31) - 1
MAX_GRID_YZ = 65535
MAX_BLOCK_Z = 64
INTERNAL_STREAM = 3
"""Where the library makes a graph's copies of pageable memory. CUDA has taken the handles below it."""


class Kind(enum.IntEnum):
    """Of an allocation. The first three are numbered as `cudaMemoryType`."""

    HOST = 1
    DEVICE = 2
    MANAGED = 3
    INTERNAL = 4
    """Device memory that the driver frees: variables, arrays and its own."""
    MAPPED = 5
    """Device memory that the program has mapped with `cuMemMap`."""


class Access(enum.IntEnum):
    """What the device may do with an allocation, numbered as `CUmemAccess_flags`."""

    NONE = 0
    READ = 1
    READ_WRITE = 3


class Field(NamedTuple):
    type: str
    """In C."""
    name: str


Values = tuple[int | bytes, ...]
_NARROW_WORDS = {"int": "i4x", "unsigned": "I4x"}


@dataclass(frozen=True)
class Request:
    part: str
    """The part of a context that has a method of this name."""
    name: str
    arguments: tuple[Field, ...]
    results: tuple[Field, ...]

    @cached_property
    def _words(self) -> struct.Struct:
        return struct.Struct("<" + "".join(_NARROW_WORDS.get(field.type, "Q") for field in self.arguments))

    def decode(self, payload: bytes) -> Values | None:
        """None if the payload is not as long as the arguments."""
        if len(payload) < self._words.size:
            return None
        values, start = list(self._words.unpack_from(payload)), self._words.size
        for n, field in enumerate(self.arguments):
            if field.type == "Bytes":
                end = start + values[n]
                values[n], start = payload[start:end], end
        return tuple(values) if start == len(payload) else None


def encode(values: Values) -> bytes:
    words = (len(value) if isinstance(value, bytes) else value % (1 << 64) for value in values)
    return struct.pack(f"<{len(values)}Q", *words) + b"".join(value for value in values if isinstance(value, bytes))


_ROWS = "size_t width, size_t height, void *stream"
_BOX = "void *destination, size_t pitch, size_t slice_bytes"
_EXTENT = "size_t width, size_t height, size_t depth, void *stream"
_CONTENT = "int kind, Bytes words, Bytes parameters"
_TABLE = {
    "session": (
        "open(void *window) -> size_t staging_offset, size_t staging_bytes",
        "describe_device() -> size_t memory_bytes, Bytes name",
        "attribute(int attribute) -> int value",
        "reset()",
        "check_health()",
        "refuse(Bytes why)",
    ),
    "services": (
        "set_limit(int limit, size_t value)",
        "get_limit(int limit) -> size_t value",
    ),
    "memory": (
        "allocate(size_t size_bytes, int kind, unsigned flags) -> void *address",
        "free(const void *address, int kind) -> size_t mapped_bytes",
        "find_allocation(const void *address)"
        " -> char *base, size_t size_bytes, int kind, unsigned flags, int synchronous, int access",
        "identify(const void *address) -> unsigned long long identity",
        "set_synchronous(const void *address, int synchronous)",
        "locate(const void *address) -> int is_managed, size_t file_offset, size_t size_bytes",
        "memory_info() -> size_t free_bytes, size_t total_bytes",
    ),
    "mappings": (
        "reserve_range(size_t size_bytes, size_t alignment) -> void *address",
        "free_range(const void *address, size_t size_bytes)",
        "create_block(size_t size_bytes) -> unsigned long long block",
        "check_block(uint64_t block)",
        "retain_block(const void *address) -> unsigned long long block",
        "release_block(uint64_t block)",
        "map_block(const void *address, size_t size_bytes, size_t offset, uint64_t block)",
        "set_access(const void *address, size_t size_bytes, int access)",
        "unmap_range(const void *address, size_t size_bytes)",
    ),
    "managed": (
        "prefetch(const void *address, size_t size_bytes, int location, void *stream)",
        "advise(const void *address, size_t size_bytes, int advice, int location)",
        "range_attribute(const void *address, size_t size_bytes, int attribute) -> Bytes values",
        "attach(const void *address, size_t size_bytes, unsigned flags, void *stream)",
    ),
    "transfers": (
        f"copy({_BOX}, const void *source, size_t source_pitch, size_t source_slice_bytes, {_EXTENT})",
        f"fill({_BOX}, unsigned pattern, size_t element_bytes, {_EXTENT})",
        "stage(size_t size_bytes, const void *counterpart, void *stream) -> size_t staged",
        f"upload(void *destination, size_t pitch, size_t staged, {_ROWS})",
        f"download(const void *source, size_t pitch, {_ROWS}) -> size_t staged",
        "unstage(size_t staged)",
    ),
    "images": (
        "prepare_input(Bytes data, Bytes name, int kind, unsigned max_registers) -> Bytes text",
        "check_link(Bytes text)",
        "take_complaint() -> Bytes text",
    ),
    "modules": (
        "load_module(Bytes containers) -> uint64_t module",
        "load_image(Bytes image, Bytes name, unsigned max_registers) -> uint64_t module",
        "list_kernels(uint64_t module) -> Bytes names",
        "unload_module(uint64_t module)",
        "find_function(uint64_t module, Bytes name, const void *stub)"
        " -> uint64_t function, size_t parameter_bytes, Bytes places",
        "find_variable(uint64_t module, Bytes name) -> void *address, size_t size_bytes",
        "describe_function(uint64_t function) -> size_t shared_bytes, size_t constant_bytes, size_t local_bytes,"
        " int max_threads, int registers, int target, int max_dynamic_bytes, int carveout",
        "set_function_attribute(uint64_t function, int attribute, int value)",
        "occupancy(uint64_t function, int threads, size_t dynamic_bytes) -> int blocks",
        "available_shared(uint64_t function, int blocks, int threads) -> size_t dynamic_bytes",
    ),
    "launcher": (
        "launch(uint64_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,"
        " unsigned block_y, unsigned block_z, size_t dynamic_bytes, int cooperative, void *stream, Bytes parameters)",
    ),
    "batches": ("launch_batch(Bytes batch, void *stream)",),
    "streams": (
        "synchronize()",
        "drain()",
        "create_stream(unsigned flags, int priority) -> cudaStream_t stream",
        "destroy_stream(void *stream)",
        "describe_stream(void *stream) -> unsigned flags, int priority, unsigned long long identity",
        "stream_attribute(void *stream, int attribute) -> Bytes value",
        "set_stream_attribute(void *stream, int attribute, Bytes value)",
        "copy_stream_attributes(void *stream, void *source)",
        "throttle(void *stream)",
        "query_stream(void *stream)",
        "synchronize_stream(void *stream)",
        "call_host(void *function, void *data, int is_callback, void *stream, void *alias)",
    ),
    "host_calls": (
        "next_host_call(uint64_t returned)"
        " -> uint64_t number, void *function, void *data, int is_callback, cudaStream_t stream, int status,"
        " Bytes copy",
    ),
    "events": (
        "create_event(unsigned flags) -> cudaEvent_t event",
        "destroy_event(void *event)",
        "record_event(void *event, void *stream, unsigned flags)",
        "wait_event(void *stream, void *event, unsigned flags)",
        "query_event(void *event)",
        "synchronize_event(void *event)",
        "elapsed(void *start, void *end) -> int64_t nanoseconds",
    ),
    "pools": (
        "allocate_async(size_t size_bytes, void *pool, void *stream) -> void *address",
        "free_async(void *address, void *stream)",
        "free_pooled(void *address)",
        "pool_of(const void *address) -> cudaMemPool_t pool",
        "device_pools() -> cudaMemPool_t standard, cudaMemPool_t current",
        "choose_pool(void *pool)",
        "create_pool(size_t max_bytes) -> cudaMemPool_t pool",
        "destroy_pool(void *pool)",
        "trim_pool(void *pool, size_t keep_bytes)",
        "pool_attribute(void *pool, int attribute) -> uint64_t value",
        "set_pool_attribute(void *pool, int attribute, uint64_t value)",
    ),
    "templates": (
        "create_graph(unsigned flags) -> cudaGraph_t graph",
        "clone_graph(void *original) -> cudaGraph_t clone",
        "destroy_graph(void *graph)",
        "find_in_clone(void *original, void *clone) -> cudaGraphNode_t node",
        f"add_node(void *graph, Bytes predecessors, {_CONTENT}) -> cudaGraphNode_t node",
        f"set_node(void *node, {_CONTENT})",
        "node_attribute(void *node, int attribute) -> Bytes value",
        "set_node_attribute(void *node, int attribute, Bytes value)",
        "copy_node_attributes(void *node, void *source)",
        "describe_node(void *node) -> int kind, Bytes content",
        "destroy_node(void *node)",
        "change_edges(void *graph, Bytes sources, Bytes targets, int present)",
        "list_nodes(void *graph, int only_roots) -> Bytes nodes",
        "list_edges(void *graph, int targets) -> Bytes nodes",
        "list_neighbours(void *node, int successors) -> Bytes nodes",
        "draw_graph(void *graph) -> Bytes text",
    ),
    "graph_memory": (
        "trim_graph_memory()",
        "graph_memory_attribute(int attribute) -> uint64_t value",
        "reset_graph_memory_mark(int attribute)",
    ),
    "user_objects": (
        "create_user_object(void *destructor, void *data, unsigned count, unsigned flags) -> cudaUserObject_t object",
        "retain_user_object(void *object, unsigned count)",
        "release_user_object(void *object, unsigned count)",
        "retain_in_graph(void *graph, void *object, unsigned count, unsigned flags)",
        "release_from_graph(void *graph, void *object, unsigned count)",
    ),
    "executables": (
        "instantiate(void *graph, uint64_t flags) -> cudaGraphExec_t executable",
        "destroy_executable(void *executable)",
        "executable_flags(void *executable) -> unsigned long long flags",
        "prepare_graph(void *executable, void *stream)",
        "launch_graph(void *executable, void *stream)",
        f"set_executable_node(void *executable, void *node, {_CONTENT})",
        "update_executable(void *executable, void *graph) -> int verdict, cudaGraphNode_t node, cudaGraphNode_t before",
        "enable_node(void *executable, void *node, unsigned enabled)",
        "node_enabled(void *executable, void *node) -> unsigned enabled",
    ),
    "captures": (
        "begin_capture(void *stream, int mode, void *graph, Bytes predecessors)",
        "end_capture(void *stream) -> cudaGraph_t graph",
        "describe_capture(void *stream) -> int status, unsigned long long identity, cudaGraph_t graph, Bytes frontier",
        "redirect_capture(void *stream, Bytes predecessors, unsigned replace)",
        "exchange_capture_mode(int mode) -> int previous",
    ),
    "textures": (
        "create_array(Bytes descriptor, size_t width, size_t height, size_t depth, unsigned levels, unsigned flags)"
        " -> void *array",
        "destroy_array(const void *array)",
        "array_level(const void *array, unsigned level) -> cudaArray_t part",
        "describe_array(const void *array) -> void *base, size_t row_bytes, size_t width, size_t height, size_t depth,"
        " unsigned flags, int channels, int channel_bytes, int kind",
        "create_array_texture(const void *array, Bytes sampler) -> cudaTextureObject_t texture",
        "create_memory_texture(const void *address, Bytes descriptor, size_t width, size_t height, size_t pitch,"
        " Bytes sampler) -> cudaTextureObject_t texture",
        "create_surface(const void *array) -> cudaSurfaceObject_t surface",
        "label_texture(uint64_t texture, Bytes label)",
        "texture_label(uint64_t texture) -> Bytes label",
        "destroy_texture(uint64_t texture)",
    ),
}


def _fields(text: str) -> tuple[Field, ...]:
    return tuple(Field(kind.strip(), name) for kind, name in re.findall(r"([^,]+?)(\w+)(?:,|$)", text))


def _request(part: str, row: str) -> Request:
    name, _, rest = row.partition("(")
    arguments, _, results = rest.partition(")")
    return Request(part, name, _fields(arguments), _fields(results.removeprefix(" -> ")))


REQUESTS = tuple(_request(part, row) for part, rows in _TABLE.items() for row in rows)
"""By number. Only the last result may be `Bytes`."""

SYNCHRONISING = frozenset({"synchronize", "drain", "synchronize_stream", "synchronize_event"})
"""These also report the failure of an earlier posted request."""
PRINTING = SYNCHRONISING | {"query_stream", "query_event", "download", "reset", "unload_module"}
"""Before the reply to these comes what kernels have printed. A program unloads its modules as it exits."""
UNSAFE_IN_CAPTURE = frozenset({"allocate", "drain", "create_array", "destroy_array"})
"""A graph would not repeat these, so a capture forbids them unless its mode says otherwise."""
DESPITE_STICKY_ERROR = frozenset({"describe_device", "attribute", "reset", "refuse", "next_host_call", "unload_module"})
