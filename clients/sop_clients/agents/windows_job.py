"""Windows has no process groups to end. A job object ends all its processes when its handle is closed."""

import ctypes
import struct
from collections.abc import Callable
from typing import Any

CREATE_SUSPENDED = 0x4

_EXTENDED_LIMITS = 9
_KILL_ON_CLOSE = 0x2000
_SET_QUOTA_TERMINATE_AND_RESUME = 0x0100 | 0x0001 | 0x0800
_LIMITS_SIZE = 144 if ctypes.sizeof(ctypes.c_void_p) == 8 else 112


def resume_in_job(pid: int) -> Callable[[], object]:
    """Let a suspended process begin inside a new job, and return what ends the job. So does our own death."""
    windows: Any = ctypes
    kernel, handle = windows.WinDLL("kernel32", use_last_error=True), ctypes.c_void_p
    kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = handle
    job = handle(kernel.CreateJobObjectW(None, None))
    process = handle(kernel.OpenProcess(_SET_QUOTA_TERMINATE_AND_RESUME, False, pid))
    limits = struct.pack("16xI", _KILL_ON_CLOSE).ljust(
        _LIMITS_SIZE, b"\0"
    )  # the flags follow two time limits
    try:
        limited = kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits))
        if not (limited and kernel.AssignProcessToJobObject(job, process)):
            error = windows.WinError(windows.get_last_error())
            kernel.CloseHandle(job)
            raise error
        windows.WinDLL("ntdll").NtResumeProcess(process)
    finally:
        kernel.CloseHandle(process)
    return lambda: kernel.CloseHandle(job)
