; What the sources beside this file do not make a compiler emit.
target datalayout = "e-p:64:64-p3:32:32-i64:64-i128:128-n32:64"

%"odd name" = type { i8, <3 x i32>, %0 }
%0 = type <{ i16, ptr addrspace(3) }>
%plain = type { i8, <3 x i32>, [1 x i8] }
%hidden = type opaque

@data = global [4 x %"odd name"] zeroinitializer
@0 = private constant [3 x i8] c"%a;"
@other = alias i8, ptr @data

declare i32 @personality(...)
declare void @callee(ptr byval(%0) align 2, ...)
declare token @llvm.experimental.convergence.entry()

define <vscale x 4 x i32> @scalable(<vscale x 4 x i32> %a, ptr %p, i32 %x) {
  %one = insertelement <vscale x 4 x i32> poison, i32 %x, i64 0
  %all = shufflevector <vscale x 4 x i32> %one, <vscale x 4 x i32> poison, <vscale x 4 x i32> zeroinitializer
  %next = getelementptr <vscale x 4 x i32>, ptr %p, i64 1
  %each = getelementptr inbounds nuw i32, ptr %next, <vscale x 4 x i32> %all
  %less = icmp samesign ult <vscale x 4 x i32> %a, splat (i32 -3)
  %r = select <vscale x 4 x i1> %less, <vscale x 4 x i32> %a, <vscale x 4 x i32> %all
  ret <vscale x 4 x i32> %r
}

define i64 @"quoted \22name\22"(i64 %"a b", i64, ptr addrspace(3) %"%x, y") {
"the: entry":
  %"1" = add nuw nsw i64 %"a b", %0
  %1 = or disjoint i64 %"1", ptrtoint (ptr getelementptr inbounds (%"odd name", ptr @data, i64 1, i32 2) to i64)
  %to = trunc nuw i64 %1 to i7
  %-.$ = zext nneg i7 %to to i64
  %flat = addrspacecast ptr addrspace(3) %"%x, y" to ptr
  %address = ptrtoaddr ptr %flat to i64
  br label %"; next"
"; next":
  %label = phi i64 [ %-.$, %"the: entry" ], [ %i32, %"; next" ], [ %i32, %"; next" ]
  %i32 = sub i64 %label, xor (i64 ptrtoint (ptr @0 to i64), i64 5)
  switch i64 %i32, label %"; next" [ i64 -1, label %"; next"
                                     i64 3, label %2 ]
2:
  %3 = freeze i64 %address
  ret i64 %3
}

define void @floats(half %h, bfloat %b, x86_fp80 %e, fp128 %q, ppc_fp128 %p, <2 x float> %v, ptr %out) {
  %1 = fadd fast half %h, 0xH3C00
  %2 = fmul reassoc nsz bfloat %b, 0xRC000
  %3 = frem x86_fp80 %e, 0xK3FFF8000000000000000
  %4 = fcmp nnan uno fp128 %q, 0xL00000000000000003FFF000000000000
  %5 = fneg ppc_fp128 %p
  %6 = fdiv arcp <2 x float> %v, <float 0x7FF8000000000000, float undef>
  %7 = fptrunc contract <2 x float> %6 to <2 x half>
  %8 = select ninf i1 %4, half %1, half -0.0
  %9 = atomicrmw volatile fmax ptr %out, half %8 syncscope("agent-one-as") monotonic, align 2
  %10 = cmpxchg weak ptr %out, ptr null, ptr blockaddress(@"quoted \22name\22", %"; next") acq_rel acquire
  store atomic ptr dso_local_equivalent @callee, ptr %out unordered, align 8
  store <2 x ptr> <ptr no_cfi @callee, ptr inttoptr (i64 8 to ptr)>, ptr %out, !nontemporal !0
  ret void
}

define { i8, [2 x i32] } @aggregates(ptr %list, target("spirv.Image", float, 1, 0) %image) convergent personality ptr @personality {
  %token = call token @llvm.experimental.convergence.entry()
  %slot = alloca %0, i32 4, align 16, addrspace(3)
  %n = va_arg ptr %list, i32
  %1 = insertvalue { i8, [2 x i32] } { i8 1, [2 x i32] [i32 2, i32 3] }, i32 %n, 1, 0
  %2 = insertvalue [2 x i8] c"a\00", i8 7, 1
  %3 = insertvalue { i8, [2 x i32] } %1, [2 x i32] [i32 4, i32 5], 1
  store <{ i16, ptr addrspace(3) }> <{ i16 1, ptr addrspace(3) null }>, ptr %list
  store %plain { i8 1, <3 x i32> zeroinitializer, [1 x i8] undef }, ptr %list
  store [2 x i32] [i32 6, i32 7], ptr %list
  %same = freeze target("spirv.Image", float, 1, 0) %image
  %wide = call range(i32 -1, 9) i32 @llvm.smax.i32(i32 range(i32 0, 4) %n, i32 noundef -1)
  %strict = call nofpclass(nan inf) float @llvm.experimental.constrained.sitofp.f32.i32(i32 %n, metadata !"round.dynamic", metadata !"fpexcept.strict")
  call void @llvm.assume(i1 true) [ "align"(ptr %list, i64 16), "cold"() ]
  call cc 77 addrspace(3) void %slot(ptr captures(address, read_provenance) initializes((0, 4), (8, 12)) %list)
  invoke void (ptr, ...) @callee(ptr byval(%0) align 2 %list, i32 signext %n) convergent [ "convergencectrl"(token %token) ]
      to label %fine unwind label %pad
fine:
  ret { i8, [2 x i32] } %3
pad:
  %caught = landingpad { ptr, i32 } cleanup catch ptr @data filter [1 x ptr] [ptr @other] filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %caught
}

!0 = !{i32 1}
