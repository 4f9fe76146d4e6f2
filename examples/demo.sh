#!/bin/sh
# What `make demo` shows. Run it from the top of the checkout; it needs no LLVM.
set -e

say() { printf '\n\n== %s\n' "$1"; }
run() {
  printf '\n$ %s\n' "$*"
  "$@"
}

say "Count eight equal pairs. LLVM packs them on every target, which doubles the code on an AMD GPU."
run costmodel slp examples/count_pairs.ll -t gfx1201,x86,aarch64,riscv --cost-kind code-size --verify

say "Count the bytes that equal k. Our plan for that loop is several times as fast as LLVM's."
run costmodel loop examples/count_quotes.ll -t x86
run costmodel loop examples/count_quotes.ll -t aarch64,neoverse-n2,riscv,pwr10

say "Count the cycles of two kernels for Tenstorrent's SFPU: a GCD, and a tile of the Mandelbrot set."
run costmodel sfpu count examples/sfpu/gcd.sfpu --brief
run costmodel sfpu count examples/sfpu/mandelbrot-tuned.sfpu --brief
