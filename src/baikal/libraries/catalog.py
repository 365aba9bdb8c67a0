"""The libraries that Baikal replaces: their names, where their headers come from, and how a function refuses."""

from dataclasses import dataclass

from baikal.driver.protocol import COMPUTE_CAPABILITY


@dataclass(frozen=True, kw_only=True)
class Library:
    name: str
    """As in `-lNAME`."""
    packages: dict[str, str]
    """For the end of each soname, the package of conda-forge that has the headers, if any. CUDA 13's comes first."""
    headers: tuple[str, ...]
    """Patterns for the headers that declare its functions."""
    prefix: str
    """Of its functions' names."""
    refusal: int | None
    """Its status for "not supported". With none that a caller would look at, a refusal throws a C++ exception."""
    folders: tuple[str, ...] = ()
    """Those under `c` with its sources. What they do not define refuses."""
    flags: tuple[str, ...] = ()
    declarations: str = ""
    """In place of headers that come only with hundreds of megabytes."""
    needs: tuple[str, ...] = ()
    """The libraries whose headers its own include."""
    loads: tuple[str, ...] = ()
    """The libraries that are loaded with NVIDIA's, so that programs find their functions through its handle."""
    is_stand_in: bool = False
    """Whether most or all of it refuses. Its versions and error texts then do so silently."""
    is_versioned: bool = True
    """Whether its symbols have the soname as their version."""

    @property
    def sonames(self) -> list[str]:
        return [f"lib{self.name}.so{ending}" for ending in self.packages]

    @property
    def link_names(self) -> list[str]:
        """A program that asks for the static library gets the shared one, since ld looks for that first."""
        return [f"lib{self.name}.so", f"lib{self.name}_static.so"]

    def loaded_with(self, soname: str) -> list[str]:
        """The sonames of `loads`, for the same release of CUDA."""
        return [soname.replace(self.name, other) for other in self.loads]

    def package(self, soname: str) -> str:
        return self.packages[soname.removeprefix(f"lib{self.name}.so")]


def _declare(result: str, pattern: str, names: str) -> str:
    return "".join(f"{result} {pattern.format(name)}();" for name in names.split())


_CUBLAS = {".13": "libcublas-dev-13.1.0.3-h676940d_0", ".12": "libcublas-dev-12.9.1.4-h676940d_1"}
_NCCL = _declare("const char *", "nccl{}", "GetErrorString GetLastError") + _declare(
    "ncclResult_t",
    "nccl{}",
    "AllGather AllReduce AlltoAll Bcast Broadcast CommAbort CommCount CommCuDevice CommDeregister CommDestroy "
    "CommFinalize CommGetAsyncError CommInitAll CommInitRank CommInitRankConfig CommInitRankScalable CommRegister "
    "CommRevoke CommShrink CommSplit CommUserRank CommWindowDeregister CommWindowRegister DevCommCreate DevCommDestroy "
    "Gather GetUniqueId GetVersion GroupEnd GroupSimulateEnd GroupStart MemAlloc MemFree Recv RedOpCreatePreMulSum "
    "RedOpDestroy Reduce ReduceScatter Scatter Send",
)
_MAGMA = "".join(
    _declare(
        "int",
        f"magma_{precision}{{}}",
        "geev gels_gpu geqrf2_gpu geqrf_gpu gesdd getrf_batched getrf_gpu getrf_nopiv_batched getrf_nopiv_gpu "
        "getrs_batched getrs_gpu potrf_batched potrf_gpu potrs_batched potrs_gpu "
        + ("syevd_gpu sytrf_gpu" if precision in "sd" else "heevd_gpu hetrf_gpu"),
    )
    + f"int magma_get_{precision}geqrf_nb(); int magmablas_{precision}trsm_batched();"
    for precision in "sdcz"
) + _declare(
    "int",
    "magma_{}",
    "queue_create_from_cuda_internal queue_destroy_internal queue_get_cublas_handle queue_sync_internal strerror",
)
"""What PyTorch calls of it."""

_ROWS = (
    Library(
        name="cublas",
        packages=_CUBLAS,
        headers=("cublas.h", "cublas_*.h", "cublasXt.h"),
        prefix="cublas",
        refusal=15,
        folders=("blas", "cublas"),
        loads=("cublasLt",),
    ),
    Library(
        name="cublasLt",
        packages=_CUBLAS,
        headers=("cublasLt.h",),
        prefix="cublasLt",
        refusal=15,
        folders=("blas", "cublasLt"),
    ),
    Library(
        name="cufft",
        packages={".12": "libcufft-dev-12.0.0.61-hecca717_0", ".11": "libcufft-dev-11.4.1.4-hecca717_1"},
        headers=("cufft.h", "cufftXt.h"),
        prefix="cufft",
        refusal=16,
        folders=("cufft",),
    ),
    Library(
        name="curand",
        packages={".10": "libcurand-dev-10.4.0.35-h676940d_1"},
        headers=("curand.h", "curand_kernel.h", "curand_mtgp32_host.h", "curand_philox4x32_x.h"),
        prefix="curand[A-Z]",
        refusal=204,  # it has no such status, and this one says that the GPU lacks a feature
        folders=("curand",),
        flags=("-O1",),  # for seeding, and the generators of the host
    ),
    Library(
        name="nvidia-ml",
        packages={".1": "cuda-nvml-dev-13.1.115-hffce074_0"},
        headers=("nvml.h",),
        prefix="nvml",
        refusal=3,
        folders=("nvml",),
        flags=(f"-DCOMPUTE_CAPABILITY={COMPUTE_CAPABILITY}",),
        is_versioned=False,
    ),
    Library(
        name="cudnn",
        packages={".9": "libcudnn-dev-9.20.0.48-h7bcfba5_0"},
        headers=("cudnn*.h",),
        prefix="cudnn",
        refusal=3000,
        is_stand_in=True,
    ),
    Library(
        name="cusparse",
        packages={".12": "libcusparse-dev-12.6.3.3-hecca717_0"},
        headers=("cusparse*.h",),
        prefix="cusparse",
        refusal=10,
        is_stand_in=True,
    ),
    Library(
        name="cusolver",
        packages={".12": "libcusolver-dev-12.0.4.66-h676940d_1", ".11": "libcusolver-dev-11.7.5.82-h676940d_2"},
        headers=("cusolver*.h",),
        prefix="cusolver",
        refusal=9,
        folders=("blas", "cusolver"),
        needs=("cublas", "cusparse"),
        is_stand_in=True,
    ),
    Library(
        name="cudss",
        packages={".0": "libcudss-dev-0.7.1.4-hee47b17_1"},
        headers=("cudss.h",),
        prefix="cudss",
        refusal=4,
        is_stand_in=True,
        is_versioned=False,
    ),
    Library(
        name="cufile",
        packages={".0": "libcufile-dev-1.15.1.6-hecca717_0"},
        headers=("cufile.h",),
        prefix="cuFile",
        refusal=5007,
        declarations="CUfileError_t cuFileDriverClose_v2();",
        is_stand_in=True,
        is_versioned=False,
    ),
    Library(
        name="nccl",
        packages={".2": ""},
        headers=(),
        prefix="nccl",
        refusal=5,
        declarations=_NCCL,
        is_stand_in=True,
        is_versioned=False,
    ),
    Library(
        name="magma",
        packages={"": ""},
        headers=(),
        prefix="magma",
        refusal=None,
        folders=("magma",),
        declarations=_MAGMA,
        is_stand_in=True,
        is_versioned=False,
    ),
)
LIBRARIES = {library.name: library for library in _ROWS}
FILES = {
    **{name: (library, library.sonames[0]) for library in _ROWS for name in library.link_names},
    **{soname: (library, soname) for library in _ROWS for soname in library.sonames},
}
"""For each name by which a linker or the loader may ask, the library and its soname."""
