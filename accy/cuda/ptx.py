"""Compiles to PTX through NVRTC, which needs neither CuPy nor a GPU."""

from accy.cuda.source import OPTIONS, source
from accy.errors import DeviceUnavailable, InvalidArtifact
from accy.model.kernel import Kernel

_INSTALL = "pip install 'cuda-bindings==13.*' 'nvidia-cuda-nvrtc==13.*' 'nvidia-cuda-runtime==13.*'"
_ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space")


def compile_ptx(kernel: Kernel, architecture: str, *more_options: str) -> tuple[str, str]:
    """The PTX, and NVRTC's log."""
    try:
        from cuda.bindings import nvrtc
        from cuda.pathfinder import find_nvidia_header_directory

        _, program = nvrtc.nvrtcCreateProgram(source(kernel).encode(), b"kernel.cu", 0, [], [])
    except (ImportError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise DeviceUnavailable(f"NVRTC cannot be loaded ({reason}); run: {_INSTALL}") from error
    headers = find_nvidia_header_directory("cudart")
    if headers is None:
        raise DeviceUnavailable(f"the CUDA headers are missing; run: {_INSTALL}")
    options = [*OPTIONS, *_ADDED_BY_CUPY, f"-I{headers}", f"-arch={architecture}", *more_options]
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1] + 1)
        nvrtc.nvrtcGetProgramLog(program, log)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise InvalidArtifact(f"{kernel.target} does not compile:\n{_text(log)}")
        ptx = bytes(nvrtc.nvrtcGetPTXSize(program)[1])
        nvrtc.nvrtcGetPTX(program, ptx)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return _text(ptx), _text(log)


def _text(terminated: bytes) -> str:
    return terminated.rstrip(b"\0").decode()
