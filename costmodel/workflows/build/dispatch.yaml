# How a running program finds out which features its processor has, for `cc --dispatch`.
#
# `detector` is a function in LLVM's layout that computes %word0, %word1 and so on. The tests of those words are added
# before its `ret`, which then returns their outcome. A feature is there if all its bits are set, each given as
# [word, bit]. A feature that is not listed is never used. Those that would change the rounding of half or bfloat
# arithmetic are left out on purpose.
x86_64:
  systems: [""]
  flags: [-march]
  # With this feature, `a * b + c` would be rounded once where the baseline rounds twice, unless it has one of those.
  fuses: {feature: fma, unless: [fma, fma4]}
  # The words are CPUID's 1:ECX, 7.0:EBX, 7.0:ECX, 7.1:EAX and 80000001h:ECX, and then XCR0, which says whose registers
  # the system saves. The bits are from Intel's manual, volume 2A.
  detector: |
    define internal i32 @costmodel.detect() cold noinline nounwind {
    entry:
      %most = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 0, i32 0)
      %leaves = extractvalue {i32, i32, i32, i32} %most, 0
      %one = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 1, i32 0)
      %word0 = extractvalue {i32, i32, i32, i32} %one, 2
      %seven = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 7, i32 0)
      %has.seven = icmp uge i32 %leaves, 7
      %valid = select i1 %has.seven, {i32, i32, i32, i32} %seven, {i32, i32, i32, i32} zeroinitializer
      %subleaves = extractvalue {i32, i32, i32, i32} %valid, 0
      %word1 = extractvalue {i32, i32, i32, i32} %valid, 1
      %word2 = extractvalue {i32, i32, i32, i32} %valid, 2
      %more = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 7, i32 1)
      %more.a = extractvalue {i32, i32, i32, i32} %more, 0
      %has.more = icmp ne i32 %subleaves, 0
      %word3 = select i1 %has.more, i32 %more.a, i32 0
      %extended = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 -2147483647, i32 0)
      %word4 = extractvalue {i32, i32, i32, i32} %extended, 2
      %osxsave = and i32 %word0, 134217728
      %has.xgetbv = icmp ne i32 %osxsave, 0
      br i1 %has.xgetbv, label %ask, label %done
    ask:
      %xcr = call {i32, i32} asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0)
      %saved = extractvalue {i32, i32} %xcr, 0
      br label %done
    done:
      %word5 = phi i32 [ 0, %entry ], [ %saved, %ask ]
      ret i32 %word0
    }
  features:
    sse3: [[0, 0]]
    ssse3: [[0, 9]]
    sse4.1: [[0, 19]]
    sse4.2: [[0, 20]]
    crc32: [[0, 20]]
    movbe: [[0, 22]]
    popcnt: [[0, 23]]
    avx: [[0, 28], [5, 1], [5, 2]]
    fma: [[0, 12]]
    f16c: [[0, 29]]
    bmi: [[1, 3]]
    avx2: [[1, 5]]
    bmi2: [[1, 8]]
    lzcnt: [[4, 5]]
    avx512f: [[1, 16], [5, 5], [5, 6], [5, 7]]
    avx512dq: [[1, 17]]
    avx512ifma: [[1, 21]]
    avx512cd: [[1, 28]]
    avx512bw: [[1, 30]]
    avx512vl: [[1, 31]]
    avx512vbmi: [[2, 1]]
    avx512vbmi2: [[2, 6]]
    gfni: [[2, 8]]
    avx512vnni: [[2, 11]]
    avx512bitalg: [[2, 12]]
    avx512vpopcntdq: [[2, 14]]
    avxvnni: [[3, 4]]
aarch64:
  systems: [linux]
  flags: [-mcpu, -march]
  fuses: {feature: sve, unless: [sve, fullfp16], type: half}
  # The words are the low halves of Linux's AT_HWCAP and AT_HWCAP2, whose bits are in its asm/hwcap.h.
  detector: |
    declare i64 @getauxval(i64)
    define internal i32 @costmodel.detect() cold noinline nounwind {
    entry:
      %first = call i64 @getauxval(i64 16)
      %word0 = trunc i64 %first to i32
      %second = call i64 @getauxval(i64 26)
      %word1 = trunc i64 %second to i32
      ret i32 %word0
    }
  features:
    crc: [[0, 7]]
    rdm: [[0, 12]]
    dotprod: [[0, 20]]
    # LLVM's SVE brings its arithmetic on half with it.
    sve: [[0, 22], [0, 9], [0, 10]]
    sve2: [[1, 1]]
    i8mm: [[1, 13]]
