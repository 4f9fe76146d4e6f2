"""What `costmodel cc` adds to whole builds, by the processor time of every process, with an empty cache and a full one.

python -m tools.bench.build_cost
python -m tools.bench.build_cost --projects zlib,flac,brotli,openjpeg2   # these are for tuning
"""

import argparse
import hashlib
import os
import shutil
import sysconfig
import tempfile
from pathlib import Path
from subprocess import DEVNULL

from costmodel.workflows.build.passing import LOG_VARIABLE
from tools.referees.libraries import run, unpack
from tools.referees.llvm import referee
from tools.referees.running import timed

FLAGS = "-O2 -g -march=x86-64-v3"
PROJECTS = {
    "flac": "-DWITH_OGG=0 -DWITH_ASM=0 -DINSTALL_MANPAGES=0 -DBUILD_DOCS=0 -DBUILD_TESTING=0 -DBUILD_EXAMPLES=0",
    "libwebp": "-DWEBP_BUILD_EXTRAS=0",
    "libpng1.6": "-DPNG_STATIC=0",
    "leveldb": "-DLEVELDB_BUILD_TESTS=0 -DLEVELDB_BUILD_BENCHMARKS=0",
    "woff2": "",
    "zlib": "",
    "brotli": "",
    "openjpeg2": "",
    "tiff": "-Dtiff-tests=0 -Dtiff-contrib=0 -Dtiff-docs=0",
    "libjsoncpp": "-DJSONCPP_WITH_TESTS=0 -DBUILD_STATIC_LIBS=0 -DBUILD_OBJECT_LIBS=0 -DCCACHE_EXECUTABLE=0",
    "libzip": "-DBUILD_REGRESS=0 -DBUILD_DOC=0",
    "libevent": "-DEVENT__DISABLE_TESTS=1 -DEVENT__DISABLE_OPENSSL=1 -DEVENT__LIBRARY_TYPE=STATIC",
}
REPORTED = "libwebp,libpng1.6,leveldb,woff2,tiff,libjsoncpp,libzip,libevent"


def build(top: Path, settings: list[str]) -> tuple[float, str]:
    """The processor time, and a digest of the objects."""
    clang, folder = referee("clang").path, top / "timed"
    compilers = [f"-DCMAKE_C_COMPILER={clang}", f"-DCMAKE_CXX_COMPILER={clang.replace('clang', 'clang++')}"]
    shutil.rmtree(folder, ignore_errors=True)
    run("cmake", "-GNinja", "-B", folder, *compilers, *settings, folder=top)
    seconds = timed(["ninja", "-j1", "-C", str(folder)], stdout=DEVNULL)[1]
    return seconds, hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.rglob("*.o")))).hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--projects", default=REPORTED, help=f"some of {', '.join(PROJECTS)}")
    options = parser.parse_args()
    launcher = os.path.join(sysconfig.get_path("scripts"), "costmodel-cc")
    for name in options.projects.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            top, log = unpack(name, Path(scratch)), Path(scratch, "log")
            (top / "win32").mkdir(exist_ok=True)
            (top / "win32/zlib1.rc").touch()  # Debian leaves it out of zlib, whose CMakeLists.txt names it.
            os.environ.update({"XDG_CACHE_HOME": scratch, "PYTHONDONTWRITEBYTECODE": "", LOG_VARIABLE: str(log)})
            plain = [*PROJECTS[name].split(), *(f"-DCMAKE_{each}_FLAGS={FLAGS}" for each in ("C", "CXX"))]
            ours = [*plain, *(f"-DCMAKE_{each}_COMPILER_LAUNCHER={launcher}" for each in ("C", "CXX"))]
            (alone, _), (empty, first) = build(top, plain), build(top, ours)
            lines = log.read_text().splitlines()
            full, second = build(top, ours)
            alone = (alone + build(top, plain)[0]) / 2  # A shared machine's speed drifts.
            print(
                f"{name}: clang takes {alone:.1f} s; {empty / alone:.2f} times that with an empty cache, "
                f"{full / alone:.2f} with a full one; {'the same' if first == second else 'OTHER'} objects; "
                f"{sum(line.endswith(' cycles') for line in lines)} functions improved, "
                f"{sum('kept clang' in line for line in lines)} objects left after a failure",
                flush=True,
            )


if __name__ == "__main__":
    main()
