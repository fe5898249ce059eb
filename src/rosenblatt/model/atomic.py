"""Replace a file all at once, or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str], *, rescue: bool = True) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` when the block ends without an error.

    An earlier file stays whole whatever happens, and passes on its permissions. A symbolic link
    is written through. A device or a pipe cannot be replaced, so it is yielded itself.

    Windows will not replace a file that another program has open. The finished file is then kept
    beside it, under a name that the error gives, unless `rescue` is off.
    """
    given = Path(path)
    if given.is_dir():
        raise IsADirectoryError(errno.EISDIR, "A folder stands where the file would go", str(path))
    if given.exists() and not given.is_file():
        yield given
        return
    target = Path(os.path.realpath(given))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    # The suffix is kept for writers that choose a format by it.
    temporary = target.with_name(f".{target.stem[:40]}.{os.urandom(6).hex()}.tmp{target.suffix}")
    rescued = False
    try:
        try:
            temporary.touch(exist_ok=False)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        try:
            temporary.replace(target)
        except PermissionError:
            if not rescue:
                raise
            problem = "The file cannot be replaced; another program may have it open"
            kept = _keep_beside(temporary, target)
            rescued = True
            message = f"{problem}. The new one is saved as {kept}"
            raise PermissionError(errno.EACCES, message, str(path)) from None
    finally:
        if not rescued and os.path.lexists(temporary):
            temporary.unlink()


def _keep_beside(temporary: Path, target: Path) -> Path:
    """Rename to the first free name such as out-2.csv.gz, or stay if even that is refused."""
    stem, dot, suffixes = target.name.partition(".")
    names = (target.with_name(f"{stem}-{number}{dot}{suffixes}") for number in count(2))
    try:
        return temporary.rename(next(name for name in names if not os.path.lexists(name)))
    except OSError:
        return temporary
