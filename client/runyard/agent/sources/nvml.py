"""The replica's GPUs, through NVIDIA's management library. The layouts are those of nvml.h."""

from __future__ import annotations

import ctypes
import os
from ctypes import Structure, byref, c_int, c_uint, c_ulonglong, c_void_p

LIBRARY = "libnvidia-ml.so.1"
_CORE_SENSOR = 0


class _Utilization(Structure):
    _fields_ = (("gpu", c_uint), ("memory", c_uint))


class _Memory(Structure):
    _fields_ = (("total", c_ulonglong), ("free", c_ulonglong), ("used", c_ulonglong))


class _MemoryV2(Structure):
    _fields_ = (("version", c_uint), *((name, c_ulonglong) for name in ("total", "reserved", "free", "used")))


class _Temperature(Structure):
    _fields_ = (("version", c_uint), ("sensor", c_uint), ("temperature", c_int))


def _version(layout: type[Structure], number: int) -> int:
    return number << 24 | ctypes.sizeof(layout)


class Gpus:
    """Numbered as the replica's CUDA numbers them. Raises OSError where there is no NVML."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(LIBRARY)
        if not self._call("nvmlInit_v2"):
            raise OSError("NVML could not reach the driver")
        # On a shared machine NVML shows every card; in a container, only the container's.
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        if visible is None:
            count = c_uint()
            self._call("nvmlDeviceGetCount_v2", byref(count))
            visible = ",".join(map(str, range(count.value)))
        self._handles = [self._handle(name.strip()) for name in visible.split(",") if name]

    def read(self) -> dict[str, float]:
        return {
            f"gpu{number}/{name}": value
            for number, handle in enumerate(self._handles)
            if handle
            for name, value in self._read_card(handle).items()
        }

    def _handle(self, name: str) -> c_void_p | None:
        handle = c_void_p()
        if name.isdigit():
            found = self._call("nvmlDeviceGetHandleByIndex_v2", c_uint(int(name)), byref(handle))
        else:
            found = self._call("nvmlDeviceGetHandleByUUID", name.encode(), byref(handle))
        return handle if found else None

    def _read_card(self, handle: c_void_p) -> dict[str, float]:
        found: dict[str, float] = {}
        utilization, whole = _Utilization(), c_uint()
        if self._call("nvmlDeviceGetUtilizationRates", handle, byref(utilization)):
            found["use"] = utilization.gpu
        # The older call counts what the driver reserves for itself as used.
        for function, memory in (
            ("nvmlDeviceGetMemoryInfo_v2", _MemoryV2(_version(_MemoryV2, 2))),
            ("nvmlDeviceGetMemoryInfo", _Memory()),
        ):
            if self._call(function, handle, byref(memory)):
                found["memory"] = memory.used
                break
        if self._call("nvmlDeviceGetPowerUsage", handle, byref(whole)):
            found["power"] = whole.value / 1000
        temperature = _Temperature(_version(_Temperature, 1), _CORE_SENSOR)
        if self._call("nvmlDeviceGetTemperatureV", handle, byref(temperature)):
            found["temperature"] = temperature.temperature
        elif self._call("nvmlDeviceGetTemperature", handle, c_uint(_CORE_SENSOR), byref(whole)):
            found["temperature"] = whole.value
        return found

    def _call(self, name: str, *arguments: object) -> bool:
        """Whether this driver has the function, and it succeeded."""
        function = getattr(self._library, name, None)
        return function is not None and function(*arguments) == 0
