import platform
import subprocess
from pathlib import Path

import pytest

KERNELS = """
#include <stddef.h>
static int calls;
static const char *label = "kernels";
size_t quotes(const char *text, size_t n) {
  size_t count = 0;
  for (size_t i = 0; i < n; i++) count += text[i] == '"';
  calls++;
  return count;
}
unsigned over(const int *a) {
  unsigned mask = 0;
  for (int i = 0; i < 8; i++) if (a[i] > 5) mask |= 1u << i;
  return mask;
}
void scale(int *a, int n) { for (int i = 0; i < n; i++) a[i] *= 3; }
int called(void) { return calls + label[0]; }
"""

MAIN = """
#include <stdio.h>
size_t quotes(const char *, size_t); unsigned over(const int *); void scale(int *, int); int called(void);
int main(void) {
  static char text[70000]; int a[8] = {1, 2, 0, 9, 1, 7, 2, 0}; size_t sum = 0;
  for (int i = 0; i < 70000; i++) text[i] = i % 7 ? '"' : 'a';
  for (size_t n = 0; n < 300; n++) sum += quotes(text, n);
  scale(a, 8);
  size_t all = quotes(text, 70000);
  printf("%zu %zu %u %d\\n", sum, all, over(a), called());
}
"""


@pytest.fixture
def kernels(tmp_path, llvm_tool):
    llvm_tool("clang"), llvm_tool("llvm-mca")
    (tmp_path / "kernels.c").write_text(KERNELS)
    return tmp_path / "kernels.c"


@pytest.fixture
def runs_right(tmp_path, llvm_tool):
    """Whether a program that is linked with some build of the kernels prints what it should."""
    if platform.machine() != "x86_64" or "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs x86-64 with AVX2")
    expected = f"{sum(n - (n + 6) // 7 for n in range(300))} 60000 {0b1101010} {301 + ord('k')}\n"

    def check(code):
        (tmp_path / "main.c").write_text(MAIN)
        subprocess.run([llvm_tool("clang"), "-w", tmp_path / "main.c", code, "-o", tmp_path / "main"], check=True)
        return subprocess.run([tmp_path / "main"], capture_output=True, text=True).stdout == expected

    return check
