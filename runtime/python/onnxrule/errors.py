"""The exceptions of this package."""


class Error(Exception):
    """The base of the others."""


class CompileError(Error):
    """The compiler refused the model or the options."""


class InternalError(Error):
    """The compiler crashed, which is a bug in it."""


class LoadError(Error):
    """The file is not a compiled model that this process can run."""


class InvalidArgument(Error, ValueError):
    """An input, an output name or an option is not what the model takes."""


class RunError(Error, RuntimeError):
    """A check inside the model failed, such as on an index, or memory ran out."""


class Stopped(RunError):
    """The run was cancelled, or its time ran out."""
