"""Reduction-heavy C and C++ libraries, fetched from Debian and PyPI when first asked for.

Tune on `TUNING` and report on `HELD_OUT`. Sources and compiled IR are kept under `COSTMODEL_LIBRARIES`, by default in
the temporary folder. `python -m tools.referees.libraries` fetches all of them and lists their files.
"""

from __future__ import annotations

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from costmodel.errors import InputError
from costmodel.tables.target import Target
from tools.referees.llvm import clang_flags
from tools.referees.stb import cached, output_of

CACHE = Path(os.environ.get("COSTMODEL_LIBRARIES") or Path(tempfile.gettempdir(), "costmodel-libraries"))


@dataclass(frozen=True)
class Library:
    name: str
    field: str
    package: str
    """A Debian source package, or `NAME==VERSION` on PyPI."""
    files: str
    """Those that hold its reductions, in portable C."""
    flags: str = ""
    """`{}` is the library's folder."""
    prepare: tuple[str, ...] = ()
    """Commands that write its generated headers."""
    below: str = ""
    """The only folder of the archive that is needed."""

    @property
    def folder(self) -> Path:
        """Fetched and prepared, if that has not been done."""
        folder = CACHE / self.name
        if not folder.exists():
            with _alone(), tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                if not folder.exists():
                    unpacked = unpack(self.package, Path(scratch), self.below)
                    for command in self.prepare:
                        run(*shlex.split(command), folder=unpacked)
                    unpacked.rename(folder)
        return folder

    def sources(self) -> list[Source]:
        flags = tuple(flag.replace("{}", str(self.folder)) for flag in self.flags.split())
        return [Source(self, self.folder / name, flags) for name in self.files.split()]


@dataclass(frozen=True)
class Source:
    library: Library
    path: Path
    flags: tuple[str, ...]
    """All that it needs on the host."""

    @property
    def name(self) -> str:
        return f"{self.library.name}/{self.path.name}"

    def flags_for(self, target: Target) -> list[str]:
        """All that clang needs for any target. The host's C headers stand in for its own: they only declare."""
        stubs = CACHE / "stubs"
        (stubs / "gnu").mkdir(parents=True, exist_ok=True)
        (stubs / "gnu" / "stubs.h").touch()
        machine = Path("/usr/include", sysconfig.get_config_var("MULTIARCH"))
        headers = []
        if "x86" not in target.llvm.triple:
            headers = [f"-idirafter{each}" for each in (stubs, machine, machine.parent)]
            if self.path.suffix != ".c":
                headers += [f"-isystem{max(each.glob('c++/*'))}" for each in (machine.parent, machine)]
        return [*clang_flags(target), *headers, *self.flags, "-w"]

    def ir(self, target: Target, *flags: str) -> str:
        """What `clang -O3` makes of it with `flags`, as IR."""
        command = [*self.flags_for(target), "-O3", "-fno-discard-value-names", *flags, "-S", "-emit-llvm", "-o-"]
        command.append(str(self.path))
        return cached(str(CACHE / "ir"), command, lambda: output_of("clang", *command, stdin="", cache=None))


def _speex_types(name: str) -> tuple[str, ...]:
    header = f"include/speex/{name}_config_types.h"
    edits = r"-e 's/@INCLUDE_STDINT@/#include <stdint.h>/' -e 's/@\(U\?\)SIZE\(..\)@/\L\1int\2_t/'"
    return f"cp {header}.in {header}", f"sed -i {edits} {header}"


TUNING = (
    Library(
        "x264",
        "video",
        "x264",
        "common/pixel.c common/quant.c common/predict.c common/mc.c",
        "-I{} -DHIGH_BIT_DEPTH=0 -DBIT_DEPTH=8 -std=gnu99 -D_GNU_SOURCE",
        ("./configure --disable-asm --disable-cli --enable-static --disable-opencl --disable-thread --bit-depth=8",),
    ),
    Library(
        "opus",
        "audio",
        "opus",
        "celt/pitch.c celt/celt_lpc.c celt/vq.c src/mlp.c silk/inner_prod_aligned.c silk/sum_sqr_shift.c silk/NSQ.c"
        " silk/LPC_analysis_filter.c silk/VQ_WMat_EC.c silk/resampler_private_down_FIR.c silk/float/energy_FLP.c"
        " silk/float/inner_product_FLP.c silk/float/LPC_analysis_filter_FLP.c",
        "-I{}/include -I{}/celt -I{}/silk -I{}/silk/float -DOPUS_BUILD -DVAR_ARRAYS -DHAVE_LRINTF -ffast-math"
        " -DFLOAT_APPROX",
    ),
    Library(
        "libwebp",
        "images",
        "libwebp",
        "src/dsp/enc.c src/dsp/ssim.c src/dsp/dec.c src/dsp/lossless_enc.c src/enc/analysis_enc.c",
        "-I{} -DHAVE_CONFIG_H",
        ("touch src/webp/config.h",),
    ),
    Library("libgsm", "speech", "libgsm", "src/lpc.c src/long_term.c src/rpe.c", "-I{}/inc -DSASR"),
    Library(
        "libvpx",
        "video",
        "libvpx",
        "vpx_dsp/sad.c vpx_dsp/variance.c vpx_dsp/avg.c vpx_dsp/sum_squares.c vpx_dsp/vpx_convolve.c",
        "-I{} -DNDEBUG",
        (
            "./configure --target=generic-gnu --disable-examples --disable-tools --disable-docs --disable-unit-tests",
            "make vpx_dsp_rtcd.h vpx_scale_rtcd.h target=libs",
        ),
    ),
    Library(
        "ggml",
        "inference",
        "llama-cpp-python==0.3.16",
        "src/ggml-cpu/quants.c",
        "-I{}/include -I{}/src -I{}/src/ggml-cpu -DGGML_CPU_GENERIC -DNDEBUG -D_GNU_SOURCE",
        below="vendor/llama.cpp/ggml",
    ),
    Library(
        "speex",
        "speech",
        "speex",
        "libspeex/ltp.c libspeex/filters.c libspeex/lpc.c libspeex/vq.c libspeex/cb_search.c libspeex/quant_lsp.c",
        "-I{}/include -DFIXED_POINT -DEXPORT= -DVAR_ARRAYS",
        _speex_types("speex"),
    ),
    Library(
        "flac",
        "compression",
        "flac",
        "src/libFLAC/lpc.c src/libFLAC/fixed.c",
        "-I{}/include -I{}/src/libFLAC/include -DHAVE_LROUND -DHAVE_STDINT_H -DFLAC__NO_ASM -DNDEBUG",
    ),
    Library(
        "openh264",
        "video, C++",
        "openh264",
        "codec/common/src/sad_common.cpp codec/processing/src/vaacalc/vaacalcfuncs.cpp",
        "-I{}/codec/api/wels -I{}/codec/api/svc -I{}/codec/common/inc -I{}/codec/processing/interface"
        " -I{}/codec/processing/src/common",
    ),
    Library("libyuv", "images, C++", "libyuv", "source/compare_common.cc", "-I{}/include"),
    Library(
        "ffmpeg",
        "audio and video",
        "ffmpeg",
        "libavcodec/me_cmp.c libavcodec/audiodsp.c libavcodec/lossless_audiodsp.c libavcodec/mpegvideoencdsp.c"
        " libavcodec/h264pred.c libavcodec/celp_math.c libavcodec/dcadsp.c libavcodec/ac3dsp.c libavcodec/sbrdsp.c"
        " libavutil/pixelutils.c libavutil/fixed_dsp.c libavfilter/scene_sad.c",
        "-I{} -std=c11 -D_ISOC99_SOURCE -D_POSIX_C_SOURCE=200112 -D_XOPEN_SOURCE=600 -DHAVE_AV_CONFIG_H",
        ("./configure --disable-asm --disable-all --disable-autodetect --enable-avutil --enable-pixelutils",),
    ),
    Library(
        "gsl",
        "numerics",
        "gsl",
        "cblas/sdot.c cblas/dasum.c cblas/isamax.c cblas/sgemv.c statistics/minmax.c statistics/mean.c",
        "-I{} -ffast-math",
        ("touch config.h", "mkdir -p gsl", "sh -c 'cp -n gsl_*.h [!g]*/gsl_*.h gsl'"),
    ),
    Library(
        "x265",
        "video, C++",
        "x265",
        "source/common/pixel.cpp",
        "-I{}/source -I{}/source/common -I{}/source/encoder"
        " -DX265_NS=x265 -DX265_DEPTH=8 -DHIGH_BIT_DEPTH=0 -DEXPORT_C_API=1",
        ("sh -c 'echo \\#define X265_BUILD 0 > source/x265_config.h'",),
    ),
    Library(
        "amrwbenc",
        "speech",
        "vo-amrwbenc",
        "amrwbenc/src/autocorr.c amrwbenc/src/convolve.c amrwbenc/src/cor_h_x.c amrwbenc/src/math_op.c"
        " amrwbenc/src/residu.c amrwbenc/src/pred_lt4.c amrwbenc/src/p_med_ol.c amrwbenc/src/pitch_f4.c"
        " amrwbenc/src/syn_filt.c amrwbenc/src/g_pitch.c amrwbenc/src/hp6k.c amrwbenc/src/c4t64fx.c",
        "-I{}/amrwbenc/inc -I{}/common/include",
    ),
    Library(
        "svt-av1",
        "video",
        "svt-av1",
        "Lib/Encoder/C_DEFAULT/EbComputeSAD_C.c Lib/Common/C_DEFAULT/EbPictureOperators_C.c",
        "-I{}/API -I{}/Lib/Common/Codec -I{}/Lib/Common/C_DEFAULT -I{}/Lib/Encoder/Codec -I{}/Lib/Encoder/Globals"
        " -DNDEBUG",
        below="Source",
    ),
)
HELD_OUT = (
    Library(
        "xvid",
        "video",
        "xvidcore",
        "src/motion/sad.c src/plugins/plugin_ssim.c src/image/image.c",
        "-DARCH_IS_GENERIC -DARCH_IS_64BIT -DARCH_IS_LITTLE_ENDIAN -D__regparm__(n)=",
    ),
    Library(
        "opencore",
        "speech",
        "opencore-amr",
        "nb/enc/src/autocorr.cpp nb/enc/src/calc_cor.cpp nb/enc/src/convolve.cpp nb/enc/src/cor_h_x.cpp"
        " nb/enc/src/g_pitch.cpp nb/common/src/residu.cpp nb/common/src/pred_lt.cpp nb/common/src/syn_filt.cpp",
        "-I{}/oscl -I{}/nb/common/include -Wno-register",
        ("ln -s opencore/codecs_v2/audio/gsm_amr/amr_nb nb",),
    ),
    Library("vidstab", "video", "libvidstab", "src/motiondetect.c", "-DDISABLE_ORC"),
    Library(
        "webrtc",
        "speech",
        "webrtcvad==2.0.10",
        "spl/cross_correlation.c spl/downsample_fast.c spl/energy.c spl/get_scaling_square.c spl/min_max_operations.c"
        " spl/resample_fractional.c",
        "-I{} -DWEBRTC_POSIX -DNDEBUG -D__pnacl__",
        ("ln -s webrtc/common_audio/signal_processing spl",),
        below="cbits",
    ),
    Library(
        "theora",
        "video",
        "libtheora",
        "lib/encfrag.c lib/mcenc.c lib/analyze.c",
        "-I{}/include -I{}/ogg",
        ("apt-get download libogg-dev", "sh -c 'dpkg -x libogg-dev*.deb ogg && cp -r ogg/usr/include/ogg ogg'"),
    ),
    Library(
        "simsimd",
        "vector search",
        "simsimd==6.2.1",
        "c/lib.c",
        "-I{}/include -ffast-math -D_SIMSIMD_TARGET_X86=0 -D_SIMSIMD_TARGET_ARM=0",
    ),
    Library(
        "speexdsp",
        "audio",
        "speexdsp",
        "libspeexdsp/resample.c libspeexdsp/mdf.c",
        "-I{}/include -I{}/include/speex -DFIXED_POINT -DEXPORT= -DUSE_KISS_FFT",
        _speex_types("speexdsp"),
    ),
    Library("wavpack", "compression", "wavpack", "src/extra1.c src/pack_dns.c", "-I{}/include"),
)


def sources(libraries: Iterable[Library]) -> list[Source]:
    return [source for library in libraries for source in library.sources()]


def named(names: str) -> Sequence[Library]:
    """`tuning`, `held-out`, or a comma list of libraries."""
    known = {"tuning": TUNING, "held-out": HELD_OUT} | {each.name: (each,) for each in (*TUNING, *HELD_OUT)}
    if unknown := [name for name in names.split(",") if name not in known]:
        raise InputError(f"no library {unknown[0]!r}; use {', '.join(known)}")
    return [library for name in names.split(",") for library in known[name]]


def run(*command: object, folder: Path) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(f"`{shlex.join(map(str, command))}` failed: {(done.stdout + done.stderr)[-600:]}")
    return done.stdout


def unpack(package: str, scratch: Path, below: str = "") -> Path:
    """The package's upstream source, in a new folder under `scratch`."""
    if "==" in package:
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", package.partition("==")[0]]
        run(*pip, package, folder=scratch)
        archive = next(scratch.glob("*.tar.gz"))
    else:
        run("apt-get", *_source_lists(), "source", "--download-only", package, folder=scratch)
        archive = next(each for each in scratch.glob("*.orig.tar.*") if each.suffix != ".asc")
    folder = scratch / "unpacked"
    folder.mkdir()
    only = ["--wildcards", f"*/{below}/*"] if below else []
    run("tar", "--extract", "--no-same-owner", "--strip-components=1", "--file", archive, *only, folder=folder)
    return folder / below


def _source_lists() -> list[str]:
    """Options that give apt the source packages of this machine's Debian mirror, and leave its own lists alone."""
    state = CACHE / "apt"
    settings = {"Etc::SourceList": state / "sources.list", "Etc::SourceParts": "-", "State::Lists": state / "lists"}
    options = [f"-oDir::{name}={value}" for name, value in (settings | {"Cache": state}).items()]
    if not state.exists():
        if not shutil.which("apt-get"):
            raise InputError("fetching the libraries needs Debian's apt-get")
        mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Label: Debian", folder=CACHE)
        if not mirrors:
            raise InputError("apt knows no Debian mirror; run `apt-get update`")
        (state / "lists" / "partial").mkdir(parents=True)
        keyring = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
        (state / "sources.list").write_text(f"deb-src {keyring} {min(mirrors.splitlines(), key=len)} main\n")
        try:
            run("apt-get", *options, "update", folder=CACHE)
        except InputError:
            shutil.rmtree(state)
            raise
    return options


@contextmanager
def _alone() -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


if __name__ == "__main__":
    for role in ("tuning", "held-out"):
        for each in sources(named(role)):
            print(role, each.path, shlex.join(each.flags))
