"""One exception for each of the C API's statuses."""


class Error(Exception):
    """The encoder failed."""


class OptionError(Error, ValueError):
    """An option is unknown or has a bad value, or the settings are more than H.264 can code."""


class InputError(Error, ValueError):
    """A frame or an argument is unusable."""


class StateError(Error, RuntimeError):
    """A call came out of turn."""


class NoDeviceError(Error, RuntimeError):
    """There is no usable GPU."""


class OutOfMemoryError(Error, MemoryError):
    """Memory ran out, on the host or on the GPU."""


class DeviceError(Error, RuntimeError):
    """The GPU failed."""


class FileError(Error, OSError):
    """The file of the option recon-location could not be written."""


class CancelledError(Error):
    """Another thread cancelled the work."""
